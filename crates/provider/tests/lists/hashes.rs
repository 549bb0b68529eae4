//! Plain lists, checksum tools, Loki, ClamAV and vendors' reports.

use circlegame_core::Kind;
use circlegame_provider::lists::{Format, Reader, Skip};

use crate::support::{ALL, Expect, fill, read, read_bytes, read_with};

#[test]
fn comments_blanks_marks_and_case_change_nothing() {
    let list = "\u{feff}# <x32>\r\n\r\n <MD5> # <x40>\n\u{feff}<sha1>\u{a0}\r\t\n\"<SHA256>\",,";
    assert_eq!(read(list).gives(ALL).lines, [3, 4, 6]);
}

#[test]
fn a_damaged_row_is_rejected_and_never_a_title() {
    let list =
        "0a1b2c3d4e5f67890a1b2c3d4e5f678\n<md5>\nnot a hash\n<md5>0\n<md5>x\n1.2E+31\n<x64><x64>";
    let rejected = [1, 3, 4, 5, 6, 7].map(|line| (line, "not a hash"));
    read(list).gives_and_rejects(&["md5 <md5>"], &rejected);
    read("hunter2.\nletmein.").fails_with("--kind text");
}

#[test]
fn length_does_not_give_the_kind() {
    let ntlm = Reader::new().kind(Kind::NTLM);
    read_with(&ntlm, "NTLM\n<md5>\n<x40>")
        .gives_and_rejects(&["ntlm <md5>"], &[(3, "wrong length")]);
    read("NTLM\n<md5>").gives(&["ntlm <md5>"]);
    read("<md5>\n\nJA3 fingerprints:\n<x32>").gives(&["md5 <md5>"]);
    read_with(&Reader::new().kind(Kind::MD5), "imphash\n<md5>").gives(&["md5 <md5>"]);
    read("md5,imphash").fails_with("no entry");
    read("<md5>\nImphash: <x32>").gives(&["md5 <md5>"]);
}

#[test]
fn a_footer_must_agree_and_must_be_there() {
    let banner = format!(
        "{0}\n# MalwareBazaar test #\n# Last updated: 2026-01-01 00:00:00 UTC #\n{0}\n#\n",
        "#".repeat(64)
    );
    let export = |end: &str| format!("{banner}# sha256_hash\n<sha256>\n{end}");
    read(&export("# Number of entries: 1")).gives(&["sha256 <sha256>"]);
    read(&export("# Number of entries: 1\n").repeat(2)).gives(&["sha256 <sha256>"; 2]);
    read(&export("# Number of entries: 2"))
        .fails_with("line 8 gives 2 as the number of entries, but it is 1");
    read(&export("")).fails_with("may be cut short");
    read_with(&Reader::new().format(Format::Hashes), &export("")).gives(&["sha256 <sha256>"]);
    read("# Number of entries: 1\n<md5>").gives(&["md5 <md5>"]);
}

#[test]
fn virusshare_has_a_banner() {
    read(&format!("{}<md5>\n", "################################\n".repeat(6)))
        .gives(&["md5 <md5>"]);
}

#[test]
fn checksum_tools_give_the_hash_and_not_the_name() {
    for list in [
        "<md5>  <x40>\n<sha1> *<x64>\n\\<sha256>  a\\\\b, c\\n",
        "MD5 (<x32>) = <md5>\n\\SHA1 (a) = \\\\b) = <sha1>\nSHA2-256(<x64>)= <sha256>",
        "%%%% HASHDEEP-1.0\n%%%% size,md5,sha1,sha256,filename\n## from: /\n## $ hashdeep\n##\n\
         12,<md5>,<sha1>,<sha256>,/a, b,<x32>",
        "\nAlgorithm       Hash          Path\n---------       ----          ----\n\
         MD5             <MD5>         C:\\<x32>\nSHA1   <SHA1>   C:\\a, b\nSHA256 <SHA256> D:\\\n\n",
        "Algorithm : MD5\nHash      : <MD5>\nPath      : C:\\<x32>\n\nAlgorithm : SHA1\nHash      : <SHA1>\n\n\
         Hash : <SHA256>",
        "#TYPE Microsoft.Powershell.Utility.FileHash\n\"Algorithm\",\"Hash\",\"Path\"\n\
         \"MD5\",\"<MD5>\",\"<x32>\"\n\"SHA1\",\"<SHA1>\",\"b\"\n\"SHA256\",\"<SHA256>\",\"c\"",
        "MD5 hash of file <x32>:\n0a 1b 2c 3d 4e 5f 67 89 0a 1b 2c 3d 4e 5f 67 89\n\
         CertUtil: -hashfile command completed successfully.\nSHA1-Hash von a.exe:\n<sha1>\n\
         CertUtil: -hashfile-Befehl wurde erfolgreich ausgeführt.\nHachage SHA256 de b.exe :\n<sha256>",
    ] {
        read(list).gives(ALL);
    }
}

#[test]
fn a_shortened_hash_is_rejected_and_another_algorithm_left_out() {
    let list = "MD5 <MD5> a\nSHA256  0A1B2C3D4E5F67890A1B2C3D4E5F6789... C:\\a\nSHA3-256(a)= <x64>\n\
                Algorithm : RIPEMD160\nHash : <x40>";
    let rejected = [(2, "widen the console")];
    read(list).gives_and_rejects(&["md5 <md5>"], &rejected);
}

#[test]
fn loki_has_scores_comments_and_examples() {
    read("# <x32>;An example\n# MD5;COMMENT\n\n<MD5>;Tool, <x40>\n<sha1>;55;A # b\n<sha256>;<x32>")
        .gives(ALL);
}

#[test]
fn clamav_is_read_by_its_first_field_whatever_its_name() {
    let list = fill("<md5>:68:{MD5}Test\n<sha1>:*:Test:73\n<sha256>:130:<x32>.bin\n");
    read_bytes(&Reader::new(), "a.hdb", list.as_bytes()).gives(ALL);
    for name in ["a.fp", "a.sfp.gz"] {
        read_bytes(&Reader::new(), name, list.as_bytes()).fails_with("allow-list");
    }
    read_bytes(&Reader::new().format(Format::Hashes), "a.fp", list.as_bytes()).gives(ALL);
    read_bytes(&Reader::new(), "a.imp", list.as_bytes()).fails_with("import hashes");
    read("4096:<x32>:Test\n").fails_with(".mdb");
    read("ClamAV-VDB:01 Jan 2026 00-00 +0000:1:1:90:<x32>:x").fails_with("sigtool --unpack");
}

#[test]
fn reports_have_titles_and_rows_of_three() {
    let seen = read(
        "\u{feff}Campaign one\r\nSomeCry - SHA1\r\n<sha1>\r\nSomeCry - MD5\r\n<md5>\r\n\r\nLater samples\r\n<sha256>",
    );
    assert_eq!(seen.gives(&[ALL[1], ALL[0], ALL[2]]).skipped, [Skip::Title; 4]);
    for separator in [", ", ";", "\t", " ", "|"] {
        let row = ["<sha256>", "<sha1>", "<md5>"].join(separator);
        let thrice = [ALL[2], ALL[1], ALL[0]].repeat(2);
        read(&format!("Droppers, first wave\n{row}\n\nThe second stage\n{row}")).gives(&thrice);
    }
    read("MD5: <md5>\nSHA-1 = <sha1>\nSHA256,<sha256>").gives(ALL);
    read("<md5>\nhttp://b[.]example\nb.example/x\na.example").gives(&[
        ALL[0],
        "url b.example",
        "url b.example/x",
        "domain a.example",
    ]);
}

#[test]
fn two_unnamed_hashes_on_a_line_need_a_column() {
    let list = "<sha256>,app,<x40>\n";
    read(list).fails_with("--column NUMBER");
    read(&list.replace(',', ";").repeat(2)).fails_with("--column NUMBER");
    read_with(&Reader::new().column("1"), list).gives(&[ALL[2]]);
}

#[test]
fn the_hashes_of_empty_content_are_left_out_but_can_be_asked_about() {
    let empty = "d41d8cd98f00b204e9800998ecf8427e\nDA39A3EE5E6B4B0D3255BFEF95601890AFD80709\n\
                 e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\n<md5>";
    assert_eq!(read(empty).gives(&[ALL[0]]).skipped, [Skip::EmptyContent; 3]);
    assert_eq!(
        read_with(&Reader::new().queries_for([Kind::MD5]), empty).unwrap().lines,
        [1, 2, 3, 4]
    );
}

#[test]
fn the_hashes_of_a_lone_line_end_are_left_out() {
    for content in ["\n", "\r\n", "\r"] {
        for algorithm in [&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &ring::digest::SHA256] {
            let hash = ring::digest::digest(algorithm, content.as_bytes());
            let list = format!("<md5>\n{}\n", base16ct::lower::encode_string(hash.as_ref()));
            assert_eq!(read(&list).gives(&[ALL[0]]).skipped, [Skip::EmptyContent]);
        }
    }
}

#[test]
fn a_byte_that_is_no_utf8_is_a_space_beside_a_hash_and_a_fault_within_a_name() {
    let bytes = |list: &str| {
        fill(list).bytes().map(|byte| if byte == b'~' { 0xa0 } else { byte }).collect::<Vec<_>>()
    };
    read_bytes(&Reader::new(), "list", &bytes("<md5>~\n~<sha1>\n<sha256>~a.exe\n")).gives(ALL);
    read_bytes(&Reader::new(), "list", &bytes("a.example~\n")).gives(&["domain a.example"]);
    read_bytes(&Reader::new(), "list", &bytes("a.example\nb~cher.example\n"))
        .fails_with("not UTF-8");
}

#[test]
fn among_queries_every_doubtful_line_is_an_input() {
    let reader = Reader::new().queries_for([Kind::NTLM, Kind::DOMAIN]);
    let list = "no hash\n<md5>\ra\0b\n\nalso none\nA.example\nMD5:\n";
    let rejected = [(1, "not a hash"), (3, "zero byte"), (5, "not a hash")];
    read_with(&reader, list).gives_and_rejects(&["ntlm <md5>", "domain a.example"], &rejected);
    read_with(&reader, "Our own title\n\n<md5>").gives(&["ntlm <md5>"]);
}

#[test]
fn every_labelled_hash_of_a_line_is_read() {
    read("MD5=<md5>,IMPHASH=<x32>,SHA1=<SHA1>,SHA256=<sha256>\n").gives(ALL);
    read("MD5: <md5> SHA1: <sha1> SHA256: <sha256>\n").gives(ALL);
}

#[test]
fn unnamed_pairs_are_refused_even_if_one_lacks_its_second() {
    for mark in [";", ","] {
        read(&"<md5>;<sha256>\n<md5>;<sha256>\n<md5>;\n".replace(';', mark))
            .fails_with("several hashes");
    }
}
