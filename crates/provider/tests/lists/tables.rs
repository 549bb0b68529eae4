//! CSV, as feeds and spreadsheets save it.

use circlegame_core::Kind;
use circlegame_provider::lists::{Filter, Format, Reader, Skip};

use crate::support::{ALL, Expect, fill, filtered, lenient, read, read_bytes, read_with};

const BANNER: &str = "################\r\n# A feed, made up #\r\n################\r\n#\r\n";

#[test]
fn malwarebazaar_has_its_header_in_a_comment_and_spaces_before_quotes() {
    let header = r#"# "first_seen_utc","sha256_hash","md5_hash","sha1_hash","reporter","file_name","signature","imphash""#;
    let rows = [
        r##""2026-01-08 09:32:00", "<sha256>", "<md5>", "<sha1>", "a", "#1, ü "x".msi", "n/a", "<x32>""##,
        r#""2026-01-07 09:32:00", "<sha256>", "n/a", "", "b", "<x64>", "Stealer", "<x32>""#,
    ];
    let feed =
        |end| format!("{BANNER}{header}\r\n{}\r\n# Number of entries: {end}", rows.join("\r\n"));
    assert_eq!(read(&feed(2)).gives(&[ALL[2], ALL[0], ALL[1], ALL[2]]).lines, [6, 6, 6, 7]);
    read_with(&filtered("signature=stealer"), &feed(2)).gives(&[ALL[2]]);
    read_with(&filtered("first_seen_utc<=2026-01-07"), &feed(2)).gives(&[ALL[2]]);
    read_with(&Reader::new().kind(Kind::MD5), &feed(2)).gives(&[ALL[0]]);
    read(&feed(3)).fails_with("gives 3 as the number of entries, but it is 2");
    let cut = feed(2);
    read(&cut[..cut.rfind("<x64>").unwrap()]).fails_with("line 7 never closes");
}

#[test]
fn a_condition_compares_only_dates_that_exist() {
    let since = filtered("seen>=2026-01-31");
    let list = |other| format!("seen,md5\n2026-01-31T09:00:00Z,<md5>\n{other},<x32>\n");
    for earlier in ["2026-01-30 23:59", "0000-00-00 00:00:00"] {
        read_with(&since, &list(earlier)).gives(&ALL[..1]);
    }
    for wrong in ["2026-31-01", "20260101T0900", "31.01.2026"] {
        read_with(&since, &list(wrong)).fails_with("line 3");
    }
    assert!("seen>=2026-02-30".parse::<Filter>().is_err());
}

#[test]
fn a_spreadsheet_quotes_it_all_again() {
    let feed = r##"################,,,
"# A feed, made up #",,,
"# ""first_seen_utc""",sha256_hash,md5_hash,imphash
08/01/2026 09:32," ""<sha256>"""," ""<md5>"""," ""<x32>"""
,,,
# Number of entries: 1,,,"##;
    read(feed).gives(&[ALL[2], ALL[0]]);
}

#[test]
fn threatfox_says_in_each_row_what_its_value_is() {
    for (name, field) in [("", ""), (r#""is_compromised","#, r#""False", "#)] {
        let row = |value: &str, sort: &str, level: u8| {
            format!(
                r#""2026-01-08", "1", "{value}", "{sort}", "{level}", {field}"https://a.example/<x64>/", "a,b""#
            )
        };
        let feed = [
            format!(r#"{BANNER}# "first_seen_utc","ioc_id","ioc_value","ioc_type","confidence_level",{name}"reference","tags""#),
            row("http://b.example/<x64>", "url", 100),
            row("192.0.2.1:443", "ip:port", 100),
            row("<md5>", "md5_hash", 50),
            row("<sha256>", "sha256_hash", 100),
            row("C.example", "domain", 75),
        ]
        .join("\n");
        read(&feed).gives(&[
            "url b.example/<x64>",
            "ip 192.0.2.1",
            ALL[0],
            ALL[2],
            "domain c.example",
        ]);
        read_with(&filtered("ioc_type=md5_hash|sha256_hash"), &feed).gives(&[ALL[0], ALL[2]]);
        read_with(
            &filtered("confidence_level>50").filter("ioc_type!=domain".parse().unwrap()),
            &feed,
        )
        .gives(&["url b.example/<x64>", "ip 192.0.2.1", ALL[2]]);
        read_with(&Reader::new().kind(Kind::DOMAIN).column("ioc_value"), &feed)
            .gives(&["domain c.example"]);
    }
}

#[test]
fn nsrl_has_upper_case_and_names_in_any_encoding() {
    let start = fill(
        "\"SHA-1\",\"MD5\",\"CRC32\",\"FileName\",\"FileSize\"\r\n\"<SHA1>\",\"<MD5>\",\"AA6A7B16\",\"",
    );
    let list = [start.as_bytes(), b"\xe9\xff.gif\",2226\r\n"].concat();
    read_bytes(&Reader::new(), "NSRLFile.txt", &list).gives(&[ALL[1], ALL[0]]);
    // From sqlite3, with and without its header.
    read("sha256|sha1|md5|file_name\n<SHA256>|<SHA1>|<MD5>|a").gives(&[ALL[2], ALL[1], ALL[0]]);
    read("<SHA256>|<SHA1>|<MD5>|AA6A7B16|a").gives(&[ALL[2], ALL[1], ALL[0]]);
}

#[test]
fn androzoo_needs_a_threshold_and_has_a_stray_comma() {
    let list = "sha256,pkg_name,vercode,vt_detection,markets\n<SHA256>,a.b,c,1,9,play\n\
                <x64>,a.b,c,70,0,play\n<x64>,a.c,1,,play\n<x64>,a.d,1,many,play";
    read_with(&filtered("vt_detection>=4"), list).fails_with("--skip-bad-rows");
    let seen = read_with(&filtered("vt_detection>=4").skip_bad_rows(), list)
        .gives_and_rejects(&[ALL[2]], &[(5, "--where")]);
    assert_eq!(seen.skipped, [Skip::Filtered; 2]);
    assert_eq!(read(list).unwrap().lines, [2, 3, 4, 5]);
    // With no known place for the comma, the imphash could pass as the MD5.
    read_with(&lenient(), "note,imphash,md5\na,<x32>,<md5>\na,b,<x32>,<md5>")
        .gives_and_rejects(&[ALL[0]], &[(3, "more fields")]);
}

#[test]
fn separators_titles_and_empty_rows_change_nothing() {
    let table = "Name,MD5,Certificate,File SHA-1,SHA256 hash\n,,,,\n\"a\n\"\"b\"\",\nc\",<md5>,<x40>,,\n\n\
                 #2.exe,,<x40>,=\"<sha1>\", <SHA256> \n";
    for separator in [",", ";", "\t", "|"] {
        for title in [
            "",
            "sep=,\n",
            "MD5 and SHA1, by month\n\n",
            "Hashes,,,,\nMade,2026,,,\n,,,,\n",
            "md5\n",
        ] {
            for line_end in ["\n", "\r\n", "\r"] {
                read(&format!("{title}{table}").replace(',', separator).replace('\n', line_end))
                    .gives(ALL);
            }
        }
    }
}

#[test]
fn a_field_may_span_lines_in_the_header_and_in_the_only_row() {
    read("md5,\"Score\n(0 to 9)\",sha1\n<md5>,1,<sha1>").gives(&ALL[..2]);
    read("name,md5,note\n\"a\nb,md5\nc,\",<md5>,\"d\ne\"").gives(&ALL[..1]);
    read("name,md5,note\n\"a\n\",<md5>,\"b\n\"").gives(&ALL[..1]);
    read("name,md5,imphash,note\n\"a\n\"\",\",<md5>,<x32>,\", b\"\",\n\"").gives(&ALL[..1]);
    read("md5,note\n<md5>,\"Runs:\n```\n{\n```\"\n").gives(&ALL[..1]);
    read("name,md5,note\na.example,<md5>,sha1\nb\\.c,<md5>,sha1\n").gives(&[ALL[0]; 2]);
    read("\"Best\" samples\n\"md5\",\"sha1\"\n<md5>,<sha1>").gives(&ALL[..2]);
}

#[test]
fn a_later_header_moves_the_columns() {
    read("md5,imphash\n<md5>,<x32>\n\u{feff}imphash,md5,sha1\n<x32>,<md5>,<sha1>")
        .gives(&[ALL[0], ALL[0], ALL[1]]);
}

#[test]
fn a_stray_quote_loses_no_later_row() {
    let list = "name,md5\n\"a,<x32>\nb,<md5>\n\"c\",<md5>";
    read(list).fails_with("line 2: it has a quote that never closes");
    read_with(&lenient(), list).gives_and_rejects(&[ALL[0]; 2], &[(2, "never closes")]);
}

#[test]
fn a_doubtful_column_must_be_picked() {
    let list = "sha256,parent_sha256\n<sha256>,<x64>";
    read(list).fails_with("column 2 of the header on line 1");
    read_with(&Reader::new().column("SHA-256"), list).gives(&[ALL[2]]);
    read("ja3_md5,seen\n<x32>,1").fails_with("--column");
    read("a.exe,<md5>\nb.exe,<md5>").gives(&[ALL[0]; 2]);
    read_with(&Reader::new().column("2"), "a.exe,<md5>\nb.exe,<md5>").gives(&[ALL[0]; 2]);
    read_with(&Reader::new().column("2"), "Datei;Prüfsumme\na.exe;<md5>").gives(&[ALL[0]]);
    read_with(&Reader::new().column("prüfsumme"), "Datei;PRÜFSUMME\na.exe;<md5>").gives(&[ALL[0]]);
    read_with(&Reader::new().column("sha1"), list).fails_with("no header has \"sha1\"");
    read_with(&filtered("score>1"), "<md5>").fails_with("no header has \"score\"");
    read_with(&filtered("a=b").format(Format::Hashes), list).fails_with("need a table");
}

#[test]
fn domains_and_hashes_are_read_unasked_and_passwords_on_request() {
    read("rank,Domain\n1,a.example").gives(&["domain a.example"]);
    read("domain,md5\na.example,<md5>").gives(&["domain a.example", ALL[0]]);
    read("hash,type\n<md5>,exe\n<sha1>,dll").gives(&ALL[..2]);
    read("Type,Indicator\nFileHash-MD5,<md5>\nimphash,<x32>\nhostname,a.example")
        .gives(&[ALL[0], "domain a.example"]);
    let passwords = Reader::new().kind(Kind::TEXT).column("password");
    read_with(&passwords, "password,user\n#a ,b\nn/a,c\n\"x,\"\"y\",d").gives(&[
        "text #a ",
        "text n/a",
        "text x,\"y",
    ]);
}

#[test]
fn queries_come_from_the_columns_that_the_dictionary_holds() {
    let reader = Reader::new().queries_for([Kind::SHA256]);
    read_with(&reader, "md5,sha256\n<x32>,<sha256>\n<x32>,")
        .gives_and_rejects(&[ALL[2]], &[(3, "no value")]);
}

#[test]
fn a_filter_needs_a_column_a_sign_and_a_bound() {
    assert!(
        ["", "a", "=b", "a=>1", "a>b", "a<", "a>nan"]
            .iter()
            .all(|text| text.parse::<Filter>().is_err())
    );
}

#[test]
fn a_row_that_starts_with_a_spreadsheets_missing_value_is_no_comment() {
    read("md5,sha1,sha256\n<md5>,,\n#N/A,<sha1>,<sha256>\n").gives(ALL);
}

#[test]
fn a_table_of_domains_above_one_of_hashes_is_read_too() {
    read("domain,seen\nevil.example,2026\nbad.example,2026\n\nmd5,name\n<md5>,a.exe\n").gives(&[
        "domain evil.example",
        "domain bad.example",
        "md5 <md5>",
    ]);
}

#[test]
fn a_row_without_its_value_is_no_header() {
    read("sha256,source,note\n<sha256>,x.example,ok\n,host,pending\n<SHA256>,vendor.example,ok\n")
        .gives(&["sha256 <sha256>", "sha256 <sha256>"]);
}

#[test]
fn a_type_column_may_have_any_name() {
    let rows = "sha256,<sha256>,x\nHostname,a.example,x\nurl,b.example,x\nurl,http://x.example/,x\n\
                Mutex,<x32>,x\nfile name,x.zip,x\nimphash,<x32>,x\npackage,x.example,x\n";
    for header in [
        "Art,Wert,Notiz\n",
        "Indicator,Value,Note\n",
        "kind,content,comment\n",
        "Indicator_type,Data,Note\n",
        "",
    ] {
        read(&format!("{header}{rows}")).lists(&[
            ALL[2],
            "domain a.example",
            "domain b.example",
            "url x.example",
        ]);
    }
}

#[test]
fn a_cell_may_hold_several_values() {
    for cell in [
        "\"<md5>,<sha1>, <sha256>\"",
        "<md5> <sha1> <sha256>",
        "\"<md5>\n<sha1>\n<sha256>\"",
        "<md5>/<sha1>/<sha256>",
        "<md5>+<sha1>|<sha256>",
        "MD5=<md5>;IMPHASH=<x32>;SHA1=<sha1>;SHA256=<sha256>",
    ] {
        read(&format!("hashes,note\n{cell},x\n")).gives(ALL);
    }
    read("domain,note\na.example; b[.]example,x\n")
        .lists(&["domain a.example", "domain b.example"]);
}

#[test]
fn every_column_with_a_files_hash_is_read() {
    read("Hash,Loader Hash,Stage two,Name,Certificate,Comment\n<md5>,<sha1>,<sha256>,<x32>,<x40>,<x64>\n").gives(ALL);
    read("md5,sha256\n<md5>,<sha1>\n").gives(&ALL[..2]);
}

#[test]
fn a_row_whose_entry_is_in_the_wrong_column_fails() {
    read("md5,filename\n<md5>,a.exe\nb.exe,<x32>\n").fails_with("line 3: it holds an entry");
    read("type,value,note\nmd5,<md5>,a\nmd5,,<x32>\n").fails_with("line 3: it holds an entry");
    let table = "md5,comment\n<md5>,a\n,<x32>\n";
    read(table).fails_with("line 3: it holds an entry, but not in the columns that are read");
    read_with(&lenient(), table).gives_and_rejects(&ALL[..1], &[(3, "not in the columns")]);
}

#[test]
fn a_revoked_row_is_left_out() {
    read("md5,status,revoked\n<md5>,active,no\n<x32>,False positive,no\n<x32>,active,TRUE\n")
        .gives(&ALL[..1]);
}

#[test]
fn the_text_around_a_table_is_read_too() {
    let report = "C2: a[.]example\n\nname,md5,imphash\na.exe,<md5>,<x32>\n\nLater:\n- <sha1>\n\n\
                  type;value\nsha256;<sha256>\nmutex;<x32>\n";
    read(report).gives(&["domain a.example", ALL[0], ALL[1], ALL[2]]);
}

#[test]
fn a_row_of_words_is_no_new_header() {
    read("Tactic,Step,Indicator\nx,y,<md5>\nEvading,Buying domains,Using many accounts\nx,y,<sha1>\n").lists(&ALL[..2]);
}

#[test]
fn a_query_or_a_condition_overrules_a_rows_status() {
    let table = "md5,status\n<md5>,deleted\n";
    read_with(&Reader::new().queries_for([Kind::MD5]), table).gives(&ALL[..1]);
    read_with(&filtered("status=deleted"), table).gives(&ALL[..1]);
}

#[test]
fn domains_beside_hashes_need_no_known_header() {
    let entries = [ALL[0], "domain a.example", "domain b.example"];
    for (header, separator) in [("md5,Ziel\n", ","), ("", ","), ("", ";"), ("MD5  C2\n", "  ")] {
        read(&format!("{header}<md5>{separator}a.example\n<md5>{separator}b.example\n"))
            .lists(&entries);
    }
    read("md5,Quelle\n<md5>,x.example\n<md5>,x.example\n").lists(&ALL[..1]);
    read("<md5>  eicar.com\n<md5>  x.exe\n").lists(&ALL[..1]);
}

#[test]
fn other_tools_name_their_types_in_their_own_ways() {
    read("Indicator type,Indicator\nFileHash-MD5,<md5>\nFileHash-IMPHASH,<x32>\n").gives(&ALL[..1]);
    read("#fields\tindicator\tindicator_type\n<md5>\tIntel::FILE_HASH\n<x40>\tIntel::CERT_HASH\n")
        .gives(&ALL[..1]);
    read("Data,Indicator_type\nIndicators from a report,Description\n<md5>,md5\n").gives(&ALL[..1]);
    read("# ja3_md5,First,Last\n<x32>,1,2\n").gives(&[]);
}
