//! `scan` of archives.

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};
use serde_json::json;
use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::build;
use crate::support::{Desk, Outcome};

const EVIL: &[u8] = b"a";
const GOOD: &[u8] = b"harmless";

type Members<'a> = &'a [(&'a str, &'a [u8])];

fn desk() -> Desk {
    let desk = Desk::new();
    // The MD5 of `EVIL`.
    build(&desk, "0cc175b9c0f1b6a831c399e269772661", "").exits(0);
    desk
}

fn scan(desk: &Desk, bytes: &[u8], flags: &str) -> Outcome {
    desk.write("f", bytes);
    desk.run(&format!("scan f --dictionary d {flags}"))
}

fn zip_with(options: SimpleFileOptions, members: Members<'_>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        zip.start_file(*name, options).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub(crate) fn zip(members: Members<'_>) -> Vec<u8> {
    zip_with(SimpleFileOptions::default(), members)
}

/// Each member's size comes after it.
fn jar(members: Members<'_>) -> Vec<u8> {
    let mut zip = ZipWriter::new_stream(Vec::new());
    for (name, contents) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar_with(mut header: Header, members: Members<'_>) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, contents) in members {
        header.set_size(contents.len() as u64);
        tar.append_data(&mut header, name, *contents).unwrap();
    }
    tar.into_inner().unwrap()
}

fn tar(members: Members<'_>) -> Vec<u8> {
    tar_with(Header::new_gnu(), members)
}

fn gzip(contents: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(contents).unwrap();
    gzip.finish().unwrap()
}

/// Overwrites the bytes that start `offset` after the last `mark`.
fn patched(mut bytes: Vec<u8>, mark: &[u8], offset: usize, patch: &[u8]) -> Vec<u8> {
    let at = memchr::memmem::rfind(&bytes, mark).unwrap() + offset;
    bytes[at..][..patch.len()].copy_from_slice(patch);
    bytes
}

/// Puts bytes between a zip's last member and its index.
fn with_gap(zip: Vec<u8>, gap: &[u8]) -> Vec<u8> {
    let index = memchr::memmem::find(&zip, b"PK\x01\x02").unwrap();
    let moved = u32::try_from(index + gap.len()).unwrap().to_le_bytes();
    patched([&zip[..index], gap, &zip[index..]].concat(), b"PK\x05\x06", 16, &moved)
}

fn without_index(zip: &[u8]) -> &[u8] {
    &zip[..memchr::memmem::find(zip, b"PK\x01\x02").unwrap()]
}

#[test]
fn a_member_that_the_index_leaves_out_is_found() {
    let desk = desk();
    let (good, evil) = (|| zip(&[("good", GOOD)]), jar(&[("evil", EVIL)]));
    let orphan = without_index(&evil);
    let skipped = u32::try_from(orphan.len()).unwrap();
    let index = skipped + u32::try_from(without_index(&good()).len()).unwrap();
    let first = patched([orphan, &good()].concat(), b"PK\x01\x02", 42, &skipped.to_le_bytes());
    let first = patched(first, b"PK\x05\x06", 16, &index.to_le_bytes());
    let uncounted =
        [b"#!/bin/sh\n", &patched(evil.clone(), b"PK\x05\x06", 8, &[0; 4])[..]].concat();
    for bytes in [first, with_gap(good(), orphan), [&good(), orphan].concat()] {
        assert_eq!(scan(&desk, &bytes, "").exits(1).stdout, "f -> evil: listed\nf: listed\n");
    }
    let encrypted = patched(orphan.into(), b"PK\x03\x04", 6, &[9]);
    scan(&desk, &with_gap(good(), &encrypted), "").fails_with("missing from its index");
    scan(&desk, &with_gap(good(), &orphan[..35]), "").fails_with("f -> evil");
    for (bytes, cause) in [
        ([&uncounted[..], b"\n"].concat(), "more members than"),
        (uncounted, "more members than"),
        ([b"PK\x07\x08", orphan].concat(), "cut short"),
        ([b"PK00", orphan].concat(), "cut short"),
    ] {
        assert_eq!(
            scan(&desk, &bytes, "").fails_with(cause).stdout,
            "f -> evil: listed\nf: error\n"
        );
    }

    let list = || zip(&[("list", b"0cc175b9c0f1b6a831c399e269772661\n")]);
    build(&desk, list(), "").exits(0);
    build(&desk, with_gap(list(), without_index(&list())), "").fails_with("missing from its index");
}

#[test]
fn an_archive_in_disguise_is_an_error() {
    let desk = desk();
    let mut holder =
        GzBuilder::new().extra(zip(&[("evil", EVIL)])).write(vec![], Compression::fast());
    holder.write_all(GOOD).unwrap();
    scan(&desk, &[gzip(GOOD), holder.finish().unwrap()].concat(), "").fails_with("holds a zip");
    let unmarked = patched(tar(&[("evil", EVIL)]), b"ustar", 0, b"U");
    scan(&desk, &unmarked, "").fails_with("checksum");
}

#[test]
fn harmless_oddities_are_clear() {
    let desk = desk();
    let good = || jar(&[("good", GOOD)]);
    let padding = [&b"PK\x03\x04"[..], &[0; 24], &[200, 0], &[0; 200]].concat();
    let folders = jar(&[("a/", b""), ("b/", b""), ("good", GOOD)]);
    let second = memchr::memmem::rfind(&folders, b"b/").unwrap();
    let false_end = b"PK\x05\x06\0\0\0\0\x01\0\x01\0\x2e\0\0\0\0\0\0\0\0\0 and more";
    for bytes in [
        with_gap(good(), &[&[0; 4000][..], b"APK Sig Block 42"].concat()),
        with_gap(good(), &padding),
        with_gap(good(), without_index(&good())),
        [b"MZ", &good()[..], &good()[..36]].concat(),
        [&folders[..second], b"a", &folders[second + 1..]].concat(),
        // A piece of a zip, as another compressor leaves it.
        [b"media", &good()[..36], &[0xff; 99]].concat(),
        [b"media", &good()[..32]].concat(),
        [&vec![0; 65 << 20][..], false_end].concat(),
    ] {
        assert_eq!(scan(&desk, &bytes, "").exits(0).stdout, "f: clear\n");
    }
}

#[test]
fn each_format_is_opened_by_its_contents() {
    let desk = desk();
    let formats: [fn(Members<'_>) -> Vec<u8>; 15] = [
        zip,
        jar,
        tar,
        |members| tar_with(Header::new_old(), members),
        |members| [tar(&[("first", GOOD)]), tar(members)].concat(),
        |members| [b"#!/bin/sh\n", &zip(members)[..]].concat(),
        |members| [b"MZ", &zip(members)[..], b"a signature"].concat(),
        |members| [gzip(&tar(members)), vec![0; 99]].concat(),
        |members| [&gzip(&tar(members))[..], b"\r\n\0 "].concat(),
        |members| [b"PK\x07\x08", &zip(members)[..]].concat(),
        |members| [b"#!/bin/sh\n", &jar(members)[..], &[b'x'; 200_000]].concat(),
        |members| [b"MZ", &zip(members)[..], &zip(&[("last", GOOD)])].concat(),
        |members| [b"MZ PK\x03\x04", &zip(members)[..], &[0; 70_000]].concat(),
        |members| [b"MZ", &patched(zip(members), b"PK\x05\x06", 3, &[9])[..]].concat(),
        |members| tar(members).chunks(700).flat_map(gzip).collect(),
    ];
    for format in formats {
        let infected = format(&[("good", GOOD), ("empty", b""), ("in/evil", EVIL)]);
        for bytes in [tar(&[("inner", &infected)]), infected] {
            let found = scan(&desk, &bytes, "").exits(1).stdout;
            assert!(found.ends_with(" -> in/evil: listed\nf: listed\n"), "{found}");
            assert_eq!(found.lines().count(), 2);
        }
        for members in [&[("good", GOOD)][..], &[]] {
            assert_eq!(scan(&desk, &format(members), "").exits(0).stdout, "f: clear\n");
        }
    }
    // A program that handles zips has their marks in it.
    scan(&desk, b"code PK\x03\x04 PK\x01\x02 PK\x05\x06 and much more code than that", "").exits(0);
}

#[test]
fn a_hit_is_named_through_each_layer_and_from_standard_input() {
    let desk = desk();
    let apk = zip(&[("good", GOOD), ("evil.gz", &gzip(EVIL))]);
    desk.write("a.tgz", gzip(&tar(&[("app.apk", &apk)])));
    let found = desk.run("scan a.tgz --dictionary d").exits(1).stdout;
    assert_eq!(found, "a.tgz -> a.tar -> app.apk -> evil.gz -> evil: listed\na.tgz: listed\n");

    desk.write("apk", &apk);
    let input = std::fs::File::open(desk.path("apk")).unwrap();
    let piped = desk.command("scan - --dictionary d --json").stdin(input).output().unwrap();
    let mut hasher = circlegame::FileHasher::new();
    hasher.update(EVIL);
    let hash = base16ct::lower::encode_string(&hasher.hash(circlegame::Kind::MD5).unwrap());
    let member = json!({
        "path": "-", "member": ["evil.gz", "evil"], "status": "listed", "kind": "md5", "hash": hash,
    });
    assert!(piped.stdout.starts_with(member.to_string().as_bytes()), "{piped:?}");
}

#[test]
fn flags_leave_archives_shut_or_show_only_hits() {
    let desk = desk();
    let archive = zip(&[("evil", EVIL)]);
    assert_eq!(scan(&desk, &archive, "--no-archives").exits(0).stdout, "f: clear\n");
    let found = scan(&desk, &archive, "--only-listed list absent").fails_with("absent");
    assert_eq!(found.stdout, "f -> evil: listed\nf: listed\n");
    assert_eq!(scan(&desk, GOOD, "--only-listed").exits(0).stdout, "");
}

#[test]
fn an_archive_is_listed_by_its_own_hash_even_if_it_is_damaged() {
    let (desk, archive) = (desk(), zip(&[("good", GOOD)]));
    for (bytes, code) in [(&archive[..], 1), (&archive[..archive.len() - 1], 2)] {
        let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
        build(&desk, base16ct::lower::encode_string(hash.as_ref()), "").exits(0);
        assert_eq!(scan(&desk, bytes, "").exits(code).stdout, "f: listed\n");
    }
}

#[test]
fn what_cannot_be_read_whole_is_an_error_and_its_hits_still_show() {
    const INDEX: &[u8] = b"PK\x01\x02";
    let desk = desk();
    let members: Members<'_> = &[("evil", EVIL), ("last", GOOD)];
    let plain = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let stored = || zip_with(plain, members);
    let cut = |bytes: Vec<u8>, lost: usize| bytes[..bytes.len() - lost].to_vec();
    let holder = zip_with(plain, &[("evil", EVIL), ("in", &zip(&[]))]);
    let inner_end = memchr::memmem::find(&holder, b"PK\x05\x06").unwrap() + 22;
    let mut sparse = tar::Builder::new(Vec::new());
    sparse.append_pax_extensions([("GNU.sparse.major", &b"1"[..])]).unwrap();
    let sparse = [&sparse.get_ref()[..], &tar(&[("holes", GOOD), ("evil", EVIL)])].concat();

    for (bytes, cause) in [
        (cut(stored(), 30), "cut short"),
        (cut(zip_with(plain.large_file(true), members), 30), "cut short"),
        (cut(jar(members), 30), "cut short"),
        (holder[..inner_end].to_vec(), "leaves out its start"),
        (patched(stored(), GOOD, 0, b"H"), "checksum"),
        (patched(stored(), INDEX, 8, &[1]), "encrypted"),
        (patched(stored(), INDEX, 10, &[12]), "method not supported"),
        (patched(stored(), INDEX, 46, b"evil"), "one name"),
        (patched(stored(), b"PK\x05\x06", 8, &[1, 0, 1, 0]), "more members than"),
        (patched(zip(members), INDEX, 24, &[0xf0; 4]), "unpacks to more than 1 GiB"),
        (cut(tar(members), 1024), "no end mark"),
        (cut(tar(members), 1533), "cut short"),
        (patched(tar(members), b"last", 0, b"L"), "checksum"),
        ([tar(members), vec![b'x'; 600]].concat(), "a header is not valid"),
        (sparse, "sparse"),
        (cut(gzip(&tar(members)), 4), "cut short"),
        ([gzip(&tar(members)), b"and then some more".into()].concat(), "other data follows"),
        ([gzip(&tar(members)), b"\n".into(), gzip(GOOD)].concat(), "other data follows"),
    ] {
        let found = scan(&desk, &bytes, "").fails_with(cause).stdout;
        assert!(found.contains("evil: listed\n") && found.ends_with("f: error\n"), "{found}");
    }
}

#[test]
fn no_cut_of_an_archive_reads_as_clear() {
    let desk = desk();
    let members: Members<'_> = &[("one", GOOD), ("two", &zip(&[("three", GOOD)]))];
    std::fs::create_dir(desk.path("cuts")).unwrap();
    // From the format's mark, to the end or the first block of a tar's end mark.
    let archives = [(jar(members), 4, 0), (gzip(&tar(members)), 3, 0), (tar(members), 265, 512)];
    for (number, (bytes, first, spare)) in archives.iter().enumerate() {
        for len in *first..bytes.len() - spare {
            desk.write(&format!("cuts/{number}-{len}"), &bytes[..len]);
        }
    }
    desk.run("scan cuts --dictionary d").fails_with("cut short");
}

#[test]
fn depth_and_headers_are_limited() {
    let desk = desk();
    let nested = |depth| (0..depth).fold(EVIL.to_vec(), |inner, _| zip(&[("in", &inner)]));
    scan(&desk, &nested(16), "").exits(1);
    scan(&desk, &nested(17), "").fails_with("more than 16 deep");
    scan(&desk, &gzip(&nested(16)), "").fails_with("more than 16 deep");

    let mut long_name = Header::new_gnu();
    long_name.set_entry_type(EntryType::GNULongName);
    let bytes = tar_with(long_name, &[("name", &vec![b'n'; 5 << 20])]);
    scan(&desk, &bytes, "").fails_with("4 MiB of headers");
}

#[test]
fn no_file_or_member_prints_as_another() {
    let desk = desk();
    let inner = zip(&[("b", EVIL)]);
    let members = [("a", &inner[..]), ("a -> b", EVIL), ("a\nb", EVIL), (r"a\nb", EVIL)];
    let lines = [r"a -> b", r"a -\x3e b", r"a\nb", r"a\\nb"].map(|m| format!("f -> {m}: listed\n"));
    assert_eq!(scan(&desk, &zip(&members), "").stdout, lines.concat() + "f: listed\n");

    let bytes = patched(inner, b"PK\x01\x02", 46, b"\xe9");
    assert_eq!(scan(&desk, &bytes, "--json").json()[0]["member_hex"], json!(["e9"]));
}
