//! The count or the text that goes with each entry.

use circlegame_core::Kind;
use circlegame_provider::lists::{ListError, Outcome, Reader};

use crate::support::{Expect, fill, read_with};

fn valued(column: &str) -> Reader {
    Reader::new().value_column(column)
}

/// Each entry's count or text, or else a question mark and the columns that its list has.
fn values_in(reader: &Reader, name: &str, list: &str) -> Vec<String> {
    let mut values = Vec::new();
    let read = reader.read(name, fill(list).as_bytes(), |row| {
        if let Outcome::Accepted(_) = row.outcome {
            let value = row.value.map(String::from).or(row.count.map(|count| count.to_string()));
            values.push(value.unwrap_or_else(|| format!("?{}", row.other_columns.join(" "))));
        }
        Ok::<_, ListError>(())
    });
    read.map(|()| values).unwrap()
}

#[track_caller]
fn check(reader: &Reader, list: &str, expected: &[&str]) {
    assert_eq!(values_in(reader, "list", list), expected, "{list}");
}

#[test]
fn lists_of_passwords_give_their_counts() {
    check(&Reader::new(), "<SHA1>:1,352\r\n<x40>:7", &["1352", "7"]);
    check(&Reader::new(), "<MD5>:9\n", &["9"]);
    let range = format!("{}:3\r\n{}:0", "A".repeat(35), "B".repeat(35));
    assert_eq!(values_in(&Reader::new(), "000E7.txt", &range), ["3"]);
    let texts = Reader::new().kind(Kind::TEXT).counts();
    check(&texts, "hunter2 12\nletmein\t3\n", &["12", "3"]);
    check(&texts, "     12 hunter2\n      3 1234\n", &["12", "3"]);
    check(&texts.column("password"), "password,count\nhunter2,12\n", &["12"]);
}

#[test]
fn tables_and_records_give_an_evident_count() {
    let counts = Reader::new().counts();
    for name in ["count", "Prevalence", "times_seen", "BreachCount"] {
        check(&counts, &format!("md5,country,{name}\n<md5>,7,5\n<x32>,7,\n"), &["5", "1"]);
        check(&counts, &format!(r#"[{{"md5":"<md5>","{name}":5}}]"#), &["5"]);
    }
    for number in ["1200", "1,200", "1.200", "1 200", "1'200", "1200.0", "1200,00", "1.2E+03"] {
        check(&counts, &format!("md5;count\n<md5>;{number}\n"), &["1200"]);
    }
    for number in ["many", "-1", "1.5", "inf"] {
        read_with(&counts, &format!("md5,count\n<md5>,{number}\n")).fails_with("line 2: its count");
    }
    let two = "md5,a_count,b_count\n<md5>,1,2\n";
    check(&counts, two, &["?md5 a_count b_count"]);
    check(&counts.clone().value_column("b_count"), two, &["2"]);
    check(&counts, r#"{"<md5>": 4, "<sha1>": {"count": 2.0}}"#, &["4", "2"]);
    check(&counts, r#"{"count":9,"hashes":{"md5":"<md5>"}}"#, &["9"]);
    // The number of items is no entry's count.
    check(&counts, r#"{"count":9,"hashes":{"<md5>":{}}}"#, &["?"]);
    let misp = "<Event><info>a</info><attribute_count>1</attribute_count>\
        <Attribute><type>md5</type><value><md5></value></Attribute></Event>";
    check(&counts, misp, &["?type value"]);
    check(&counts, r#"{"count":9,"data":[{"md5":"<md5>"}]}"#, &["?md5"]);
    check(&Reader::new(), "md5,count\n<md5>,many\n", &["?"]);
}

#[test]
fn a_cell_arrives_as_it_was_written() {
    let list = "sha256,Malware Family,n\n<sha256>, Émotet ,1\n<x64>,,1\n<x64>,\"a, \"\"b\"\"\",1\n\
                <x64>,O'Neil';,1\n<x64>,\"two\nlines\",1\n<x64>,n/a,1\n";
    for column in ["Malware Family", "malware_family", "2"] {
        check(&valued(column), list, &["Émotet", "", "a, \"b\"", "O'Neil';", "two\nlines", "n/a"]);
    }
    let bazaar =
        "# \"first_seen_utc\",\"md5_hash\",\"signature\"\n\"2026-01-08\", \"<md5>\", \"Mirai\"\n";
    check(&valued("signature"), bazaar, &["Mirai"]);
    check(&valued("family"), bazaar, &["?first_seen_utc md5_hash signature"]);
    check(&valued("4"), bazaar, &["?first_seen_utc md5_hash signature"]);
    check(&valued("family"), "md5,family\n<md5>,\" \"\"Mirai\"\"\"\n", &["Mirai"]);
    check(&valued("family"), "md5,family\n<md5>,a\nfamily,md5\nb,<x32>\n", &["a", "b"]);
    check(&valued("family").column("2"), "family,thing\na,<md5>\n", &["a"]);
    check(&valued("family").subdomains(), "domain,family\na.example,x\n", &["x", "x"]);
}

#[test]
fn a_stray_separator_never_gives_another_field() {
    check(&valued("family"), "md5,family\n<md5>,a,b\n<x32>,c,\n", &["a,b", "c"]);
    let named = "md5,file_name,family\n<md5>,a,b.exe,Mirai\n";
    check(&valued("family"), named, &["Mirai"]);
    check(&valued("file_name"), named, &["a,b.exe"]);
    read_with(&valued("family"), "md5,note,family,n\n<x32>,a,b,1\n<md5>,a,b,c,1\n")
        .fails_with("line 3: it has more fields");
}

#[test]
fn a_column_has_a_number_without_a_header() {
    for separator in [",", ";", "\t", "|"] {
        let list = "<md5>~Emotet\n<sha1>~evil[.]example\n<sha256>~\n".replace('~', separator);
        check(&valued("2"), &list, &["Emotet", "evil[.]example", ""]);
    }
    check(&valued("1"), "\"a, b\",<md5>\nc,<sha1>\n", &["a, b", "c"]);
    check(&valued("1").column("2"), "a,<md5>\nb,<sha1>\n", &["a", "b"]);
    check(&valued("2"), "<md5>\n", &["?"]);
}

#[test]
fn the_value_column_gives_no_entry_unless_it_is_picked() {
    let table = "md5,c2,parent_sha256\n<md5>,a.example,\n";
    read_with(&valued("c2"), table).gives(&["md5 <md5>"]);
    read_with(&valued("c2").column("c2"), table).gives(&["domain a.example"]);
    read_with(&valued("parent_sha256"), "md5,parent_sha256\n<md5>,<x64>\n").gives(&["md5 <md5>"]);
    read_with(&valued("md5"), "md5,n\n<md5>,1\n").fails_with("the only column that has entries");
    for list in [
        r#"[{"md5":"<md5>","c2":"a.example"}]"#,
        r#"[{"md5":"<md5>","c2":["a.example"]}]"#,
        "| MD5 | C2 |\n|--|--|\n| <md5> | a[.]example |\n",
    ] {
        read_with(&valued("c2"), list).gives(&["md5 <md5>"]);
    }
    read_with(&valued("name"), "<md5>;a[.]example\n").gives(&["md5 <md5>"]);
    // It still gives a row's type.
    check(&valued("type"), "type,value\nmd5,<md5>\nmutex,<x32>\n", &["md5"]);
}

#[test]
fn markdown_tables_give_their_cells() {
    let report = "# A\n\n| Family | MD5 |\n|--|--|\n| **Emotet** | `<md5>` |\n| [Qbot](q.md) | <x32> |\n\n- <sha1>\n";
    check(&valued("family"), report, &["Emotet", "Qbot", "?"]);
    check(&valued("1"), report, &["Emotet", "Qbot", "?"]);
}

#[test]
fn records_go_by_the_nearest_field() {
    let family = valued("family");
    let nested = r#"{"family":"outer","items":[{"md5":"<md5>","family":" 'a' "},{"md5":"<md5>"},
        {"md5":"<md5>","family":null},{"md5":"<md5>","family":["a","b"]},{"md5":"<md5>","family":7.5},
        {"md5":"<md5>","threat":{"family":"c"}},{"md5":"<md5>","family":{"name":"d"}}]}"#;
    check(&family, nested, &["'a'", "outer", "", "a, b", "7.5", "c", "d"]);
    check(&family, "{\"md5\":\"<md5>\",\"Family\":\"a\"}\n{\"md5\":\"<x32>\"}\n", &["a", "?md5"]);
    check(&family, r#"{"<md5>":{"family":"a"}}"#, &["a"]);
    check(&valued("value"), r#"{"<md5>":"a"}"#, &["a"]);
    let yaml =
        "- md5: <md5>\n  family: &e Emotet\n- md5: <x32>\n  family: *e\n- md5: <x32>\n  family:\n";
    check(&family, yaml, &["Emotet", "Emotet", ""]);
}

#[test]
fn a_long_list_keeps_the_field_above_it_and_refuses_one_below() {
    let items = format!(r#"{{"md5":"<md5>","pad":"{}"}},"#, "z".repeat(1 << 19)).repeat(20);
    let list = |before, after| format!(r#"{{{before}"items":[{items}{{}}]{after}}}"#);
    assert_eq!(values_in(&valued("family"), "l", &list(r#""family":"a","#, "")), ["a"; 20]);
    read_with(&valued("family"), &list("", r#","family":"a""#)).fails_with("more than 8 MiB");
}

#[test]
fn misp_stix_and_openioc_give_their_fields() {
    let json = r#"{"Event":{"Attribute":[{"type":"md5","value":"<md5>","comment":"a","category":"c"}],
        "Object":[{"name":"file","comment":"o","Attribute":[{"type":"sha1","value":"<sha1>","comment":"",
        "category":"d"}]}],"info":"A & B","Tag":[{"name":"x"},{"name":"y"}]}}"#;
    let xml = "<response><Event><Attribute><type>md5</type><value><md5></value><comment>a</comment>\
        <category>c</category></Attribute><Object><name>file</name><comment>o</comment><Attribute>\
        <type>sha1</type><value><sha1></value><comment/><category>d</category></Attribute></Object>\
        <info>A &amp; B</info><Tag><name>x</name></Tag><Tag><name>y</name></Tag></Event></response>";
    for misp in [json, xml] {
        check(&valued("comment"), misp, &["a", ""]);
        check(&valued("category"), misp, &["c", "d"]);
        check(&valued("info"), misp, &["A & B"; 2]);
        check(&valued("tag"), misp, &["x, y"; 2]);
    }
    let stix = r#"{"type":"bundle","objects":[{"type":"indicator","id":"indicator--1","name":"Emotet",
        "labels":["a","b"],"pattern":"[file:hashes.MD5='<md5>']"}]}"#;
    check(&valued("name"), stix, &["Emotet"]);
    check(&valued("labels"), stix, &["a, b"]);
    let ioc = r#"<ioc by="A &amp; B"><short_description>Zeus</short_description><definition><Indicator
        operator="OR"><IndicatorItem condition="is"><Context search="FileItem/Md5sum"/>
        <Content><md5></Content></IndicatorItem></Indicator></definition></ioc>"#;
    check(&valued("short_description"), ioc, &["Zeus"]);
    check(&valued("by"), ioc, &["A & B"]);
}

#[test]
fn clamav_loki_and_checksum_lines_give_their_name() {
    for (line, other, name) in [
        ("<md5>:68:Win.Test.EICAR_HDB-1:73", "signature", "Win.Test.EICAR_HDB-1"),
        ("<md5>;Sofacy \"X\"", "comment", "Sofacy \"X\""),
        ("<md5>;55;Tool; old", "comment", "Tool; old"),
        ("<md5>  a b.exe", "file_name", "a b.exe"),
        ("<md5> *<x32>", "path", &fill("<x32>")),
        ("MD5 (a (1).exe) = <md5>", "file", "a (1).exe"),
    ] {
        let list = format!("{line}\n<sha1>\n");
        check(&valued("name"), &list, &[name, "?"]);
        check(&valued(other), &list, &[name, "?"]);
        check(&valued("family"), &list, &["?name"; 2]);
    }
    check(&valued("name"), "<md5>  <sha1>  <sha256>\n", &["?"; 3]);
}
