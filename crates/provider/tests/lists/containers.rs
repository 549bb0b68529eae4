//! Compression, encodings, folders and limits.

use std::fs;
use std::io::{self, Cursor, Write};

use circlegame_core::{Identifier, Kind};
use circlegame_provider::lists::{ListError, Outcome, Reader, Row, Skip};
use flate2::write::GzEncoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{ALL, Expect, Reading, fill, read, read_bytes, read_path};

const LIST: &str = "<md5>\n<sha1>\n<sha256>\n";

fn unpack(bytes: &[u8]) -> Reading {
    read_bytes(&Reader::new(), "wrong.txt", bytes)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, SimpleFileOptions::default().large_file(true)).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

type Packer = fn(&[u8]) -> Vec<u8>;

const PACKERS: [Packer; 3] = [gzip, zstd, |bytes| zip(&[("a", bytes)])];

#[test]
fn every_format_reads_the_same_in_every_encoding_and_archive() {
    let json = r#"{"list": ["<md5>",
        "<sha1>", "<sha256>"]}"#;
    for list in [LIST, "é,md5,sha1,sha256\n\n,<md5>,<sha1>,<sha256>", json] {
        for (mark, line_end) in [("", "\r\n"), ("\u{feff}", "\r")] {
            let text = format!("{mark}{}", fill(list).replace('\n', line_end));
            let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
            for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
            {
                if mark.is_empty() && bytes.contains(&0) {
                    unpack(&bytes).fails_with("UTF-16 without a byte order mark");
                    continue;
                }
                unpack(&bytes).gives(ALL);
                PACKERS.iter().for_each(|pack| _ = unpack(&pack(&bytes)).gives(ALL));
            }
        }
    }
}

#[test]
fn every_member_and_frame_is_read_but_for_a_readme() {
    let list = fill(LIST).into_bytes();
    let (start, end) = list.split_at(50);
    unpack(&[gzip(start), gzip(end)].concat()).gives(ALL);
    unpack(&[zstd(start), zstd(end)].concat()).gives(ALL);
    let other = fill("<x32>").into_bytes();
    let members =
        [("README.txt", &*other), ("a/b.gz", &gzip(&list)), ("__MACOSX/c", &other), ("d", &list)];
    assert_eq!(unpack(&zip(&members)).gives(&ALL.repeat(2)).skipped, [Skip::File; 2]);
    unpack(&zip(&[("a", &list), ("b", b"<html>")])).fails_with("wrong.txt/b: it is an HTML");
}

#[test]
fn a_readme_that_is_the_report_is_read() {
    let (report, list) = (fill("# Samples\n\n- <md5>\n- <sha1>\n- <sha256>\n"), fill("<md5>\n"));
    unpack(&zip(&[("README.md", report.as_bytes()), ("b", list.as_bytes())]))
        .gives(&[ALL, &ALL[..1]].concat());
}

#[test]
fn a_zip_whose_count_wrapped_is_refused() {
    let list = fill(LIST).into_bytes();
    let mut archive = zip(&[("a", &list), ("b", &list)]);
    let end = archive.len() - 22;
    (archive[end + 8], archive[end + 10]) = (1, 1);
    unpack(&archive).fails_with("more members than its end record counts");
}

#[test]
fn zstd_may_have_a_long_window() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(29).unwrap();
    encoder.write_all(fill(LIST).as_bytes()).unwrap();
    unpack(&encoder.finish().unwrap()).gives(ALL);
}

#[test]
fn an_archive_that_is_cut_anywhere_fails() {
    for list in [fill(LIST), fill(r#"{"list": ["<md5>"]}"#)] {
        for packed in PACKERS.map(|pack| pack(list.as_bytes())) {
            (4..packed.len()).for_each(|len| unpack(&packed[..len]).fails_with("cut short"));
        }
    }
    // Past the first block, where the readers have already begun.
    for list in [fill(LIST).repeat(3000), fill(r#"{"list": ["<md5>"]}"#) + &" ".repeat(400_000)] {
        let packed = gzip(list.as_bytes());
        unpack(&packed[..packed.len() - 1]).fails_with("archive is cut short");
    }
    let joined = [zip(&[("a", fill(LIST).as_bytes())]), zip(&[("b", b"a.example")])].concat();
    unpack(&joined).fails_with("damaged");
    let mut flipped = zip(&[("a", fill(LIST).as_bytes())]);
    flipped[60] ^= 1;
    unpack(&flipped).fails_with("damaged");
}

#[test]
fn what_is_no_list_is_named() {
    read("\n <!DOCTYPE html>\n<md5>").fails_with("HTML");
    read("<md5>\n\0\0\0\0").fails_with("line 2 has a zero byte");
    read("# Nothing today\n").fails_with("no entry");
    read("version https://git-lfs.github.com/spec/v1\noid sha256:<x64>").fails_with("Git LFS");
    unpack(b"7z\xbc\xaf\x27\x1c").fails_with("7z x -so");
    unpack(b"\xfd7zXZ\0").fails_with("xz -dc");
    unpack(b"BZh91AY&SY").fails_with("bzip2 -dc");
    unpack(b"Rar!\x1a\x07\x01\0").fails_with("RAR");
    unpack(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1").fails_with("save it as CSV");
    unpack(b"SQLite format 3\0").fails_with("sqlite3");
    unpack(&gzip(&[&[b'a'; 257][..], b"ustar\0"].concat())).fails_with("tar archive");
    unpack(&zip(&[("[Content_Types].xml", b"")])).fails_with("save it as CSV");
    unpack(&zip(&[])).fails_with("no entry");
}

#[test]
fn text_that_starts_like_a_binary_format_is_read() {
    let mustard = format!("#{}\nmustard", " ".repeat(254));
    for start in ["SQLi campaign", "BZh samples", "# These start with %PDF", &mustard] {
        read(&format!("{start}\n\n<md5>\n")).gives(&ALL[..1]);
    }
}

#[test]
fn zstd_may_start_with_a_skippable_frame_of_any_length() {
    let packed = zstd::encode_all(fill(LIST).as_bytes(), 1).unwrap();
    for len in [4u32, 4000] {
        let frame = [&b"\x50\x2a\x4d\x18"[..], &len.to_le_bytes(), &vec![0; len as usize]].concat();
        unpack(&[frame, packed.clone()].concat()).gives(ALL);
    }
}

#[test]
fn limits_refuse_even_what_never_ends() {
    let endless = Reader::new().read("list", io::repeat(b'a'), |_| Ok::<_, ListError>(()));
    assert!(endless.unwrap_err().to_string().contains("line 1 is longer than 1 MiB"));
    for (start, format) in [("```\n", "Markdown"), ("- a: b\n", "YAML"), ("<ioc>\n", "XML")] {
        let endless = io::Read::chain(start.as_bytes(), io::repeat(b'\n'));
        let error = Reader::new().read("list", endless, |_| Ok::<_, ListError>(())).unwrap_err();
        assert!(error.to_string().contains(&format!("{format} of more than 64 MiB")), "{error}");
    }
    let nested = |layers| (0..layers).fold(fill(LIST).into_bytes(), |bytes, _| gzip(&bytes));
    unpack(&nested(4)).gives(ALL);
    unpack(&nested(5)).fails_with("more than 4 deep");
}

#[test]
fn a_line_end_may_straddle_two_blocks() {
    for padding in (1 << 18) - 3..=1 << 18 {
        assert_eq!(read(&format!("{}\r\n<md5>", "#".repeat(padding))).gives(&ALL[..1]).lines, [2]);
    }
}

#[test]
fn a_long_list_keeps_each_value_with_its_line() {
    const ROWS: u64 = 30_000;
    type Text = fn(u64) -> String;
    let lists: [(Reader, Kind, Text, &str); 3] = [
        (Reader::new(), Kind::MD5, |n| format!("{n:032x}"), ""),
        (Reader::new(), Kind::SHA1, |n| format!("{n:040X}"), ":7"),
        (Reader::new().kind(Kind::TEXT), Kind::TEXT, |n| format!("p{n}"), ""),
    ];
    for (reader, kind, text, count) in lists {
        let list: String = (1..=ROWS).map(|n| format!("{}{count}\n\n", text(n))).collect();
        let mut n = 0;
        let check = |row: Row<'_>| {
            n += 1;
            let Outcome::Accepted(found) = row.outcome else { panic!("line {}", row.line) };
            let wanted = Identifier::parse(kind, &text(n)).unwrap();
            assert_eq!((row.line, found.digest()), (2 * n - 1, wanted.digest()));
            Ok::<_, ListError>(())
        };
        reader.read("list", list.as_bytes(), check).unwrap();
        assert_eq!(n, ROWS);
    }
}

#[test]
fn a_folder_is_read_in_order_and_no_file_may_fail() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    fs::create_dir(folder.path().join(".git")).unwrap();
    write(".git/HEAD", fill("<x40>").as_bytes());
    write("b", &zip(&[("c", fill("<sha1>\n<sha256>").as_bytes())]));
    write("a", fill("<md5>").as_bytes());
    read_path(&Reader::new(), folder.path()).gives(ALL);
    write("empty", b"");
    read_path(&Reader::new(), folder.path()).fails_with("empty: it has no entry");
    let absent = read_path(&Reader::new(), &folder.path().join("absent")).unwrap_err();
    assert_eq!(absent.io_error().unwrap().kind(), io::ErrorKind::NotFound);
}

#[test]
fn an_empty_file_fails_a_filtered_folder_wherever_it_stands() {
    let reader = Reader::new().filter("score>1".parse().unwrap());
    for (name, empty) in [("a", ""), ("z", ""), ("a", "[]"), ("z", "[]"), ("a.yml", "\n")] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("m"), fill(r#"[{"md5":"<md5>","score":2}]"#)).unwrap();
        fs::write(folder.path().join(name), empty).unwrap();
        read_path(&reader, folder.path()).fails_with(&format!("{name}: it has no entry"));
        read_path(&reader.clone().exclusions(), folder.path()).gives(&["md5 <md5>"]);
    }
}
