//! Reports in text and in Markdown.

use circlegame_core::Purpose;

use crate::support::{ALL, Expect, lenient, read, read_with};

const EVERY: &[&str] = &[ALL[0], ALL[1], ALL[2], "domain a.example", "domain b.example"];

#[test]
fn a_text_report_gives_its_entries_and_not_its_prose() {
    read(
        "2026-03-04 (WEDNESDAY): A LOADER\n\nREFERENCES:\n\n- https://x.example/<x64>\n- x.example\n\n\
         We thank our friends at y.example, z.example and elsewhere.\n\nFILES:\n\n\
         - SHA256 hash: <sha256>\n- File name: <x32>\n- Location: C:\\Users\\<x32>\\x.zip\n- Mutex: <x32>\n\
         1. x.zip (<md5>)\n\u{2022} It drops <sha1>, whose imphash is <x32>.\n\nTRAFFIC:\n\n\
         - 192.0.2[.]1 port 443 - a[.]example - GET /x.php\n- 192.0.2.2:80 - b.example\n\
         - hxxps://x[.]example/x\n- me@x[.]example\n\nHTTPS TRAFFIC TO LEGITIMATE DOMAINS:\n\n- port 443 - x.example\n",
    )
    .lists(&[EVERY, &["ip 192.0.2.1", "ip 192.0.2.2", "url x.example/x", "email me@x.example"]].concat());
}

#[test]
fn a_name_that_is_mimicked_is_not_listed() {
    read("Domains:\na[.]example - x.example\nb.example (x.example)\n").lists(&EVERY[3..]);
}

#[test]
fn markdown_gives_its_tables_lists_and_code() {
    read(
        "# A loader\n\nSee [x.example](https://x.example), or www.y.example for more.\n\n## Samples\n\n\
         | File | MD5 | Imphash | Note |\n|:--|--|--|--|\n| x.zip | `<md5>` | <x32> | Calls **a[.]example** |\n\n\
         * [<sha1>](https://x.example/<x64>)\n* ~~<x40>~~\n\n| Key | Value |\n|-|-|\n| SHA-256 | <sha256> |\n| JA3 | <x32> |\n\n\
         ## Certificates\n\n### SHA-1\n\n<x40>\n\n<x40>\n\n## File names\n\n```\nx.zip\n```\n\n## Servers\n\n    b.example\n\n\
         <!-- <x64> -->\n## References\n\n- x.example\n",
    )
    .lists(EVERY);
}

#[test]
fn rows_keep_their_lines_in_markdown() {
    let seen = read("# T\n\n```\n<md5>\n\n<sha1>\n```\n\n| sha256 |\n| -- |\n| <sha256> |\n");
    assert_eq!(seen.gives(ALL).lines, [4, 6, 11]);
}

#[test]
fn a_heading_keeps_out_only_what_it_surely_means() {
    read("Imphashes:\n<x32>\n<x32>\n\n<sha256>\n").gives(&ALL[2..]);
    read("Samples signed with a stolen certificate:\n<sha1>\n").gives(&ALL[1..2]);
    read("False positives:\n<x32>\n\n<md5>\n").gives(&ALL[..1]);
    for report in [
        "Imphashes:\n<x32>\n\n<x32>\n",
        "MD5  Imphash\n<x32>  <x32>\n",
        "The stolen certificate:\n<x40>\n",
    ] {
        read(report).fails_with("--skip-bad-rows");
    }
}

#[test]
fn a_row_that_holds_an_entry_is_read_or_fails_and_any_other_is_a_warning() {
    let list = "<md5>\n<x64>.bin\n";
    read(list).fails_with("line 2: a hash is joined to other text");
    read("<md5>\nsample_<x32>\n").fails_with("joined");
    read("md5,note\n\x1b[31m<x32>\x1b[0m,a\n").fails_with("joined");
    read_with(&lenient(), list).gives_and_rejects(&ALL[..1], &[(2, "joined")]);
    let rejected = [(2, "32 hex digits")];
    read("<md5>\n0a1b2c3d4e5f67890a1b2c3d4e5f678\nhxxp://x[.]example/<x32>\n192.0.2[.]1\n")
        .gives_and_rejects(&[ALL[0], "url x.example/<x32>", "ip 192.0.2.1"], &rejected);
}

#[test]
fn a_list_shows_its_purpose_unless_its_hashes_are_bare() {
    for (list, purpose) in [
        ("<sha1>\n", None),
        ("# This file has one hash\nsha1,count\n<sha1>,3\n", None),
        ("<sha1>  -\n", None),
        ("<sha1>:3\n", Some(Purpose::Passwords)),
        ("user,password hash\na,<sha1>\n", Some(Purpose::Passwords)),
        ("<sha1>  a\n", Some(Purpose::Files)),
        ("<sha1>  samples/1\n", Some(Purpose::Files)),
        ("md5,sha1,sha256\n,<sha1>,\n", Some(Purpose::Files)),
        ("<sha1>:68:Test\n", Some(Purpose::Files)),
        ("sha1,file_name\n<sha1>,a\n", Some(Purpose::Files)),
        ("# Malware of the day\n<sha1>\n", Some(Purpose::Files)),
        (r#"{"Attribute": [{"type": "sha1", "value": "<sha1>"}]}"#, Some(Purpose::Files)),
    ] {
        assert_eq!(read(list).gives(&ALL[1..2]).purposes, [purpose], "{list}");
    }
}

#[test]
fn a_threats_name_keeps_nothing_out() {
    for name in [
        "Wallet stealer",
        "Password stealer",
        "Key logger",
        "Key indicators",
        "Tiger RAT",
        "Files from the victim's host",
        "Trojanized legitimate tools",
    ] {
        read(&format!("{name}:\n<md5>\n")).gives(&ALL[..1]);
        read(&format!("indicator,category\n<md5>,{name}\n")).gives(&ALL[..1]);
        read(&format!(r#"{{"{name}": ["<md5>"]}}"#)).gives(&ALL[..1]);
    }
    read("Mutexes:\nGlobal\\x\nStage two\n<sha256>\n<md5>\n").lists(&[ALL[2], ALL[0]]);
    read("x.zip <sha256>- the loader\n").gives(&ALL[2..]);
}

#[test]
fn a_comment_in_a_list_cancels_no_row() {
    for comment in [
        "Report false positives to us",
        "Whitelisted: 0",
        "Keys",
        "Certificates",
        "Payloads",
        "MD5",
    ] {
        read(&format!("# {comment}\na.example\nb.example\n")).gives(&EVERY[3..]);
        read(&format!("# {comment}\n<md5>\n")).gives(&ALL[..1]);
    }
}

#[test]
fn a_remark_or_a_key_beside_a_value_may_keep_it_out() {
    read("<md5> - loader\n<x32> - imphash\n<x64> (benign)\nx[.]example # false positive\n")
        .lists(&ALL[..1]);
    read("| Item | Value |\n|--|--|\n| MD5 | <md5> |\n| Imphash | <x32> |\n| Build | 6 |\n| Language | VB.NET |\n| Packer | none |\n").lists(&ALL[..1]);
    read("== Samples\n\n|===\n|SHA-1|Filename\n|<sha1>|x.zip\n|===\n\n== Certificates\n\n|===\n|Company|Fingerprint|Valid on|Lost on\n|X|<x40>|1|2\n|===\n").lists(&ALL[1..2]);
}

#[test]
fn a_value_may_touch_words_in_a_script_without_spaces() {
    read("样本<md5>连接a[.]example下载\n").gives(&[ALL[0], "domain a.example"]);
}

#[test]
fn a_heading_about_servers_accuses_them_and_one_about_hosts_names_files() {
    read("<md5>\n\nMail servers\na.example\n\nHost-based indicators\n\nx.py\nx.zip\n\nC2\nb.example\n\nDateien\nx.sh\n").lists(&[ALL[0], EVERY[3], EVERY[4]]);
}
