//! Pwned Passwords, and plain lists of passwords.

use std::fs;

use circlegame_core::{Identifier, Kind};
use circlegame_provider::lists::{Format, Reader, Skip};

use crate::support::{Expect, fill, lenient, read, read_bytes, read_path, read_with};

#[test]
fn one_file_has_counts_padding_marks_and_strays() {
    let list =
        "\u{feff}<SHA1>:1,352\r\n<x40>:0\r\n<x32>:7\r\n\u{feff}<sha1>:2\r\n<x40>:\r\n<x40>:3";
    let rejected = [(3, "wrong length for sha1"), (5, "count")];
    read(list).fails_with("line 5: its count is missing");
    let seen = read_with(&lenient(), list)
        .gives_and_rejects(&["sha1 <sha1>", "sha1 <sha1>", "sha1 <x40>"], &rejected);
    assert_eq!(seen.skipped, [Skip::Withdrawn]);
    read_with(&lenient().min_count(1352), list).gives_and_rejects(&["sha1 <sha1>"], &rejected);
    read("<MD5>:4").gives(&["ntlm <md5>"]);
    read_with(&Reader::new().kind(Kind::MD5), "<MD5>:4").gives(&["md5 <md5>"]);
    read_with(&Reader::new().min_count(2), "<sha1>").fails_with("no counts");
}

#[test]
fn a_range_takes_its_prefix_from_its_name() {
    for (hash, entry) in [("<SHA1>", "sha1 <sha1>"), ("<MD5>", "ntlm <md5>")] {
        let range = format!("{0}:3\r\n{0}:1", &fill(hash)[5..]);
        for name in ["0A1B2", "0A1B2.txt", "ntlm/0a/1b/0a1b2.gz"] {
            read_bytes(&Reader::new(), name, range.as_bytes()).gives(&[entry; 2]);
        }
        // As `cat` joins them.
        read(&range.repeat(2)).fails_with("only in the file's name");
    }
}

#[test]
fn a_folder_of_ranges_must_be_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (path, suffix) = (folder.path(), "7".repeat(35));
    fs::create_dir(path.join("00")).unwrap();
    for name in ["00/00000.txt", "00001.txt", "00003.txt"] {
        fs::write(path.join(name), format!("{suffix}:1")).unwrap();
    }
    read_path(&Reader::new(), path)
        .fails_with("lacks 1048573 of the 1048576 sha1 ranges, first 00002");
    fs::write(path.join("00002.txt"), "").unwrap();
    read_path(&Reader::new(), path).fails_with("00002.txt: it has no entry");
    let entries = [0, 1, 3].map(|range| format!("sha1 0000{range}{suffix}"));
    read_path(&Reader::new().allow_gaps(), path).gives(&entries.each_ref().map(String::as_str));
    read_path(&Reader::new(), &path.join("00001.txt")).gives(&[&entries[1]]);
}

#[test]
fn a_password_is_exactly_its_line() {
    let text = Reader::new().kind(Kind::TEXT);
    let list = "<b>\r\n#name?\n a \n\n \n<MD5>\n{\"a\"}\n$HEX[613a0a]\n$HEX[zz]\nroute 66";
    let entries = ["<b>", "#name?", " a ", " ", "<MD5>", "{\"a\"}", "a:\n", "$HEX[zz]", "route 66"];
    let entries = entries.map(|password| format!("text {password}"));
    read_with(&text, list).gives(&entries.each_ref().map(String::as_str));
    let latin = read_bytes(&text, "list", b"caf\xe9").unwrap();
    assert_eq!(
        latin.accepted[0].digest(),
        Identifier::new(Kind::TEXT, b"caf\xe9").unwrap().digest()
    );
    read_with(&text, "<!DOCTYPE html>\n<p>").fails_with("HTML");
}

#[test]
fn counts_beside_passwords_need_a_word_from_the_user() {
    let text = Reader::new().kind(Kind::TEXT);
    for list in [
        "123456     90\n#name?     12\nmy pass 1   3",
        "     90 123456\n     12 #name?\n      3 my pass 1",
    ] {
        read_with(&text, list).fails_with("--format counted-passwords");
        let entries = ["text 123456", "text #name?", "text my pass 1"];
        read_with(&Reader::new().format(Format::CountedPasswords), list).gives(&entries);
        read_with(&text.clone().min_count(12), list).gives(&entries[..2]);
    }
    read_with(&text.format(Format::Passwords), "a 1\nb 2").gives(&["text a 1", "text b 2"]);
}

#[test]
fn a_query_has_the_only_kind_that_fits() {
    let identify = |held: &[Kind], value| {
        let reader = Reader::new().queries_for(held.iter().copied());
        reader.identify(fill(value)).map(|id| id.kind()).map_err(|error| error.to_string())
    };
    assert_eq!(identify(&[Kind::NTLM, Kind::SHA1], "<md5>"), Ok(Kind::NTLM));
    assert_eq!(identify(&[Kind::TEXT], "<md5>"), Ok(Kind::TEXT));
    assert_eq!(identify(&[Kind::TEXT, Kind::MD5], "a.example"), Ok(Kind::TEXT));
    for held in [[Kind::MD5, Kind::NTLM], [Kind::MD5, Kind::TEXT]] {
        assert!(identify(&held, "<md5>").unwrap_err().contains("--kind"));
    }
    read_with(&Reader::new().queries_for([Kind::MD5, Kind::TEXT]), "md5,a\n<md5>,b")
        .fails_with("--kind");
}

#[test]
fn a_sorted_download_must_reach_from_the_first_hash_to_the_last() {
    let rows: Vec<_> =
        (0..1000).map(|n| format!("{:016X}{:024}:1\n", u64::MAX / 1000 * n, 0)).collect();
    assert_eq!(read(&rows.concat()).unwrap().accepted.len(), 1000);
    for part in
        [rows[..900].concat(), rows[100..].concat(), rows[..400].concat() + &rows[500..].concat()]
    {
        read(&part).fails_with("--allow-gaps");
        assert_eq!(read_with(&Reader::new().allow_gaps(), &part).unwrap().accepted.len(), 900);
    }
    // Sorted by count, the most common passwords are a list of their own.
    read(&rows[..900].iter().rev().cloned().collect::<String>()).unwrap();
}

#[test]
fn a_stray_cr_is_part_of_a_password_unless_all_lines_end_so() {
    let text = Reader::new().kind(Kind::TEXT);
    read_with(&text, "a\nb\rc\nd\r\n").gives(&["text a", "text b\rc", "text d"]);
    read_with(&text, "a\rb\r").gives(&["text a", "text b"]);
}

#[test]
fn binary_data_is_no_list_of_passwords() {
    let noise: Vec<_> = (0..4000_u32).map(|n| (n * n / 7 + n) as u8).collect();
    read_bytes(&Reader::new().kind(Kind::TEXT), "list", &noise).fails_with("no text");
}

#[test]
fn a_counted_row_need_not_be_a_hash_if_the_user_names_another_kind() {
    let reader = Reader::new().format(Format::Pwned).kind(Kind::DOMAIN);
    read_with(&reader, "a.example:5\na-longer-name.example:2\n")
        .gives(&["domain a.example", "domain a-longer-name.example"]);
}
