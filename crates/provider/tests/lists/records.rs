//! JSON, YAML and XML beyond single MISP events and STIX patterns.

use std::fs;

use circlegame_provider::lists::{Reader, Skip};

use crate::support::{ALL, Expect, Seen, fill, read, read_path, read_with};

const BOTH: &[&str] = &[ALL[0], "domain a.example"];

#[test]
fn json_may_be_an_array_records_or_lines() {
    for list in [
        r#"["<md5>", "a.example", "x.exe"]"#,
        r#"[{"kind": "md5", "ioc": "<md5>"}, {"kind": "domain", "ioc": "a.example"}, {"kind": "mutex", "ioc": "<x32>"}]"#,
        "{\"md5\": \"<md5>\", \"imphash\": \"<x32>\", \"id\": \"<x32>\"}\n{\"host\": \"a.example\", \"source\": \"x.example\"}\n",
        r#"{"files": [{"hashes": {"MD5": "<md5>"}, "name": "x.zip", "certificate": {"sha1": "<x40>"}}],
            "phishing": ["a.example"], "whitelist": ["x.example"], "references": ["x.example"]}"#,
        r#"{"<md5>": {"family": "x"}, "c2": {"type": "domain", "values": ["a.example"]}}"#,
        r#"[{"md5": "<md5>", "domain": "a.example"}, {"md5": "<x32>", "domains": ["x.example"], "revoked": true}]"#,
        r#"{"data": [{"type": "file", "id": "<md5>"}, {"type": "domain", "id": "a.example"}, {"type": "job", "id": "<x32>"}]}"#,
        r#"{"Event": {"md5": "<md5>", "payload": ["+.a.example"], "nameservers": [{"host": "x.example"}]}}"#,
        r#"{"1": [{"ioc_value": "<md5>", "ioc_type": "md5_hash", "threat_type": "payload", "malware": "win.x", "reference": "https://x.example/<x64>/"}],
            "2": [{"ioc_value": "a.example", "ioc_type": "domain", "threat_type": "botnet_cc", "tags": "x.example"}],
            "3": [{"ioc_value": "<x64><x32>", "ioc_type": "sha3_384_hash", "threat_type": "botnet_cc", "last_seen_utc": null}]}"#,
    ] {
        read(list).map(Seen::without_rules).lists(BOTH);
    }
}

#[test]
fn a_long_array_is_read_in_parts_and_keeps_its_label() {
    let items = |hash: &str| format!("\"{hash}\",").repeat(100_000) + "null";
    let list = format!(r#"{{"imphash": [{}], "md5": [{}]}}"#, items("<x32>"), items("<md5>"));
    assert_eq!(read(&list).lists(&ALL[..1]).accepted.len(), 100_000);
}

#[test]
fn yaml_is_read_by_its_keys() {
    let list = "# Made up\n- name: x.example\n  packages: [com.bad.app]\n  certificates:\n  - <x40>\n  samples:\n    - <md5>\n  \
                c2:\n    ips: [192.0.2.1]\n    domains:\n    - a.example # seen today\n";
    assert_eq!(read(list).gives(&[BOTH[0], "ip 192.0.2.1", BOTH[1]]).lines, [7, 9, 11]);
    read("- md5: 00000000000000000000000000000012\n")
        .gives(&["md5 00000000000000000000000000000012"]);
    // It starts as YAML, and is none.
    read("- MD5: <md5>\n- Note: see: *this\n- C2: a[.]example\n").gives(BOTH);
}

#[test]
fn openioc_gives_the_hashes_and_names_that_match_alone() {
    let item = |condition: &str, search: &str, value: &str| {
        format!(
            "<IndicatorItem {condition}><Context search=\"{search}\"/><Content type=\"x\">{value}</Content></IndicatorItem>\n"
        )
    };
    let is = r#"condition="is""#;
    let items = [
        item(r#"condition="contains""#, "Network/DNS", "a.example"),
        item(is, "FileItem/FileName", "x.zip"),
        item(is, "FileItem/PEInfo/Sections/Section/Md5sum", "<x32>"),
        item(r#"condition="isnot""#, "FileItem/Md5sum", "<x32>"),
        item(r#"condition="is" negate="true""#, "FileItem/Sha1sum", "<x40>"),
        format!(
            r#"<Indicator operator="AND">{}{}</Indicator>"#,
            item(is, "FileItem/Md5sum", "<md5>"),
            item(is, "Network/DNS", "x.example")
        ),
    ];
    for (root, body) in [("ioc", "definition"), ("OpenIOC", "criteria")] {
        let list = format!(
            "<?xml version=\"1.0\"?>\n<{root}><description>Of <x64></description><{body}><Indicator operator=\"OR\">{}</Indicator></{body}></{root}>",
            items.concat()
        );
        read(&list).lists(BOTH);
        read(&list[..list.len() - 8]).fails_with("cut short");
    }
    read("<?xml version=\"1.0\"?><Error><RequestId><x32></RequestId></Error>")
        .fails_with("XML page");
}

#[test]
fn stix_gives_what_was_observed() {
    let seen = r#"{"type": "file", "hashes": {"MD5": "<md5>", "SSDEEP": "3::"}, "name": "x.zip"}"#;
    let certificate = r#"{"type": "x509-certificate", "hashes": {"SHA-1": "<x40>"}}"#;
    let name = r#"{"type": "domain-name", "value": "a.example"}"#;
    read(&format!(r#"{{"type": "bundle", "objects": [{seen}, {certificate}, {name}]}}"#))
        .gives(BOTH);
    read(&format!(r#"{{"type": "observed-data", "objects": {{"0": {seen}, "1": {certificate}, "2": {name}}}}}"#)).gives(BOTH);
}

fn indicator(id: u8, month: u8, hash: &str, more: &str) -> String {
    format!(
        r#"{{"type": "indicator", "id": "indicator--{id}", "modified": "2026-0{month}-01T00:00:00Z", {more} "pattern": "[file:hashes.MD5 = '{hash}']"}}"#
    )
}

#[test]
fn a_later_version_withdraws_an_indicator_or_renews_it() {
    let (revoked, benign) = (r#""revoked": true,"#, r#""indicator_types": ["benign"],"#);
    let mut objects = [
        indicator(1, 1, "<x32>", ""),
        indicator(1, 2, "<x32>", revoked),
        indicator(2, 1, "<x32>", ""),
        indicator(2, 2, "<x32>", benign),
        indicator(3, 1, "<md5>", r#""valid_until": "2026-01-02T00:00:00Z","#),
        indicator(3, 2, "<md5>", ""),
    ];
    for _ in 0..2 {
        read(&format!(r#"{{"objects": [{}]}}"#, objects.join(","))).gives(&ALL[..1]);
        objects.reverse();
    }
}

#[test]
fn a_name_is_read_beside_its_address_or_its_port() {
    for pattern in [
        "[domain-name:value = 'a.example' AND domain-name:resolves_to_refs[*].value = '192.0.2.1']",
        "[network-traffic:dst_ref.value = 'a.example' AND network-traffic:dst_port = 443]",
        "[domain-name:value = 'a.example' OR domain-name:value LIKE '%.x.example']",
    ] {
        read(&format!(r#"{{"type": "indicator", "pattern": "{pattern}"}}"#)).gives(&BOTH[1..]);
    }
}

#[test]
fn a_taxii_collection_needs_its_last_page() {
    let page =
        |more| format!(r#"{{"more": {more}, "objects": [{}]}}"#, indicator(1, 1, "<md5>", ""));
    read(&page(true)).fails_with("more follow");
    read_with(&Reader::new().allow_gaps(), &page(true)).gives(&ALL[..1]);
    read(&(page(true) + &page(false))).lists(&ALL[..1]);
}

#[test]
fn a_misp_object_has_parts_that_are_no_entries() {
    let attribute = |sort, relation, value| {
        format!(r#"{{"type": "{sort}", "object_relation": "{relation}", "value": "{value}"}}"#)
    };
    let object = |name, attributes: &[String]| {
        format!(r#"{{"name": "{name}", "Attribute": [{}]}}"#, attributes.join(","))
    };
    let objects = [
        object(
            "file",
            &[
                attribute("md5", "md5", "<md5>"),
                attribute("sha1", "certificate", "<x40>"),
                attribute("md5", "richpe", "<x32>"),
            ],
        ),
        object(
            "whois",
            &[
                attribute("domain", "domain", "a.example"),
                attribute("hostname", "nameserver", "x.example"),
            ],
        ),
        object("victim", &[attribute("domain", "domain", "x.example")]),
    ];
    let objects = objects.join(",");
    for list in [r#"{"Event": {"Object": [%]}}"#, r#"{"info": "", "Object": [%]}"#, "[%]"] {
        read(&list.replace('%', &objects)).gives(BOTH);
    }
}

#[test]
fn a_misp_feed_gives_its_events_and_must_have_them_all() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), fill(text)).unwrap();
    let [one, two] = [1, 2].map(|n| format!("00000000-0000-0000-0000-00000000000{n}"));
    write(
        "manifest.json",
        &format!(r#"{{"{one}": {{"info": "<x64>"}}, "{two}": {{"info": ""}}}}"#),
    );
    write("hashes.csv", &format!("<x32>,{one}\n"));
    write(
        &format!("{one}.json"),
        r#"{"Event": {"Attribute": [{"type": "md5", "value": "<md5>"}]}}"#,
    );
    read_path(&Reader::new(), folder.path()).fails_with("lacks 1 of the 2 events");
    write(&format!("{two}.json"), r#"{"Event": {"info": ""}}"#);
    assert_eq!(read_path(&Reader::new(), folder.path()).gives(&ALL[..1]).skipped, [Skip::File; 2]);
}
