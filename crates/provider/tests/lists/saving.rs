//! A hash list, a table, a hosts file and a report, saved in other ways and cut short.

use circlegame_provider::lists::Reader;
use ring::digest::{SHA256, digest};

use crate::support::{Expect, read, read_bytes};

const ROWS: usize = 120;

fn hash(n: usize) -> String {
    base16ct::lower::encode_string(digest(&SHA256, &n.to_le_bytes()).as_ref())
}

/// Each has `#` for a row's number, `%` for its hash, and `~` for the separator.
const LISTS: [(&str, &str); 9] = [
    ("", "%"),
    ("", "%  #.exe"),
    ("", "#.exe~%"),
    ("first_seen~sha256~file name\n", "2026-01-02~%~#.zip"),
    ("Type~Comment~Indicator\n", "SHA256~Loader #~%\ndomain~Server~n#.example"),
    ("", "0.0.0.0~n#.example"),
    ("A campaign\n\nSamples:\n\n", "- %~#.doc\n- n#[.]example~192.0.2[.]1"),
    ("A campaign\n\n", "File name: #.exe\nSHA256: %\n"),
    ("## Samples\n\n| Name | SHA-256 |\n| --- | --- |\n", "| #.exe | `%` |"),
];

fn write((head, row): (&str, &str), separator: &str) -> String {
    let rows = (0..ROWS).map(|n| row.replace('#', &n.to_string()).replace('%', &hash(n)) + "\n");
    (head.to_owned() + &rows.collect::<String>()).replace('~', separator)
}

#[test]
fn separators_line_ends_case_and_titles_change_nothing() {
    for list in LISTS {
        let hashes =
            (0..ROWS).filter(|_| list.1.contains('%')).map(|n| format!("sha256 {}", hash(n)));
        let names = (0..ROWS)
            .filter(|_| list.1.contains("example"))
            .map(|n| format!("domain n{n}.example"));
        let address = list.1.contains("192").then(|| "ip 192.0.2.1".to_owned());
        let entries: Vec<_> = hashes.chain(names).chain(address).collect();
        let entries: Vec<_> = entries.iter().map(String::as_str).collect();
        for (separator, line_end) in
            [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n"), (", ", "\r\n")]
        {
            for title in
                ["", "Our list\n", "Export of 2026-01-02, by the SOC\n\n", "# Made today\n"]
            {
                let text = format!("{title}{}", write(list, separator)).replace('\n', line_end);
                for text in [text.to_uppercase(), text.trim_end().into(), text] {
                    println!("{list:?} {separator:?} {title:?}");
                    read_bytes(&Reader::new(), "list", text.as_bytes()).lists(&entries);
                }
            }
        }
    }
}

#[test]
fn hashes_may_all_stand_on_one_line() {
    for separator in [",", ";", " ", "  ", "\t", "|"] {
        assert_eq!(read(&["<md5>"; 3].join(separator)).unwrap().accepted.len(), 3);
    }
}

#[test]
fn a_cut_within_a_hash_fails() {
    for list in LISTS.into_iter().filter(|(_, row)| row.contains('%')) {
        let text = write(list, ",");
        for row in [1, 2, ROWS - 1] {
            let start = text.find(&hash(row)).unwrap();
            for digits in 1..64 {
                println!("{list:?} {row} {digits}");
                read_bytes(&Reader::new(), "list", &text.as_bytes()[..start + digits])
                    .fails_with("cut short");
            }
        }
    }
}

#[test]
fn any_other_cut_fails_where_it_shows() {
    for end in ["0.0.", "0.0.0.0", "0.0.0.0 b", "0.0.0.0 b.", "0.0.0.0 b.exam"] {
        read(&format!("0.0.0.0 a.example\n{end}")).fails_with("cut short");
    }
    for end in ["- b.exe (0a1", "Loader hash: 0a", "It also drops 0a1b2c3d4e"] {
        read(&format!("- a.exe (<md5>)\n{end}")).fails_with("cut short");
    }
    for list in [
        "||a.example^\n||b.example",
        "address=/a.example/#\naddress=/b.example",
        "local-zone: \"a.example\" static\nlocal-zone: \"b.example",
        "a.example CNAME .\nb.example CNAME .\nc.example",
        "<sha256>, <sha256>, 0a",
        "name,md5,note\nx,<md5>,y\n\"a\nb\",0a",
    ] {
        read(list).fails_with("cut short");
    }
    read("a[.]example\nb[.").fails_with("cut short");
    read("md5,name,seen\n<md5>,a,2026\n<md5>,b").fails_with("cut short");
}

#[test]
fn a_whole_list_needs_no_last_line_end() {
    for list in [
        "<md5>\n<sha256>\n<md5>",
        "<sha256>\nMD5: <md5>",
        "<md5>;55",
        "<md5>\n\nSeen on port 443",
        "<md5>\n192.0.2.1",
        "md5,crc\n<md5>,aa6a7b16",
    ] {
        assert!(read(list).is_ok(), "{list}");
    }
}
