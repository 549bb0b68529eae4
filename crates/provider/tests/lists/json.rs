//! MISP and STIX 2.

use circlegame_core::Kind;
use circlegame_provider::lists::{Reader, Skip};

use crate::support::{ALL, Expect, lenient, read, read_with};

const EVENT: &str = r#"{"Event": {"info": "<x32>", "Attribute": [
    {"value": "<MD5>", "type": "md5", "to_ids": false, "ShadowAttribute": [{"type": "md5", "value": "<x32>"}]},
    {"type": "filename|sha1", "value": "a|<x40>|<sha1>", "deleted": false},
    {"type": "imphash", "value": "<x32>"}, {"type": "filename", "value": "<x64>"},
    {"type": "x509-fingerprint-sha1", "value": "<x40>"}, {"type": "md5", "value": "<x32>", "deleted": true}],
  "RelatedEvent": [{"Event": {"Attribute": [{"type": "md5", "value": "<x32>"}]}}],
  "Object": [{"Attribute": [{"type": "sha256", "value": "<x64>"}], "name": "pe-section"},
    {"Attribute": [{"type": "sha256", "value": "<x64>"}], "deleted": "1"},
    {"name": "file", "Attribute": [{"type": "sha256", "value": "<sha256>"},
      {"type": "domain|ip", "value": "a.example|192.0.2.1"}, {"type": "malware-sample", "value": "a|<md5>"}]}]}}"#;

fn bundle(patterns: &[&str]) -> String {
    let objects = patterns
        .iter()
        .map(|pattern| format!(r#"{{"pattern": "{pattern}", "type": "indicator"}}"#));
    format!(r#"{{"type": "bundle", "objects": [{}]}}"#, objects.collect::<Vec<_>>().join(",\n"))
}

#[test]
fn an_event_gives_its_attributes_in_any_wrapping() {
    let entries = [ALL, &["domain a.example", "ip 192.0.2.1", ALL[0]]].concat();
    for text in
        [EVENT.into(), format!(r#"{{"response": [{EVENT}]}}"#), format!("\u{feff}[{EVENT}]")]
    {
        assert_eq!(read(&text).gives(&entries).lines, [2, 3, 9, 10, 10, 10]);
    }
    read(&format!("{EVENT}\r\n\u{feff}{EVENT}")).gives(&entries.repeat(2));
    read_with(&Reader::new().kind(Kind::SHA1), EVENT).gives(&[ALL[1]]);
}

#[test]
fn a_warning_list_mixes_in_other_hashes() {
    let list = format!(
        r#"{{"list": ["<md5>", "{}", "<x64><x64>", "3::", "<sha256>", ".a.example"]}}"#,
        "e".repeat(56)
    );
    read(&list).gives(&[ALL[0], ALL[2], "domain a.example", "subdomains a.example"]);
    read(r#"{"list": ["<x32>"], "matching_attributes": ["ja3-fingerprint-md5"]}"#)
        .fails_with("--kind");
}

#[test]
fn a_pattern_gives_file_hashes_and_names() {
    let seen = read(&bundle(&[
        "[file:hashes.MD5 = '<md5>' OR file:hashes.'SHA-1'='<sha1>']",
        "[file:name = 'it\\\\'s ] OR' AND (file:hashes.sha256='<SHA256>')]",
        "[domain-name:value IN ('a.example', 'B.example')] OR [url:value='http://x.example']",
        "[app:cert.sha256='<x64>']",
        "[x509-certificate:hashes.'SHA-1'='<x40>']",
        "[file:extensions.'windows-pebinary-ext'.sections[*].hashes.MD5='<x32>']",
    ]));
    let seen =
        seen.gives(&[ALL, &["domain a.example", "domain b.example", "url x.example"]].concat());
    assert_eq!(seen.skipped, [Skip::OtherType; 3]);
}

#[test]
fn a_pattern_that_a_list_cannot_say_is_rejected() {
    let patterns = bundle(&[
        "[file:hashes.MD5 != '<x32>']",
        "[file:hashes.MD5 NOT IN ('<x32>')]",
        "[domain-name:value='x.example'] AND [process:name='a']",
        "[file:hashes.MD5='<x32>'] FOLLOWEDBY [process:name='a']",
        "[domain-name:value='x..example']",
        "[file:hashes.MD5='<x32>",
        "[file:hashes.MD5='<md5>']",
    ]);
    read(&patterns).fails_with("line 4: it matches a hash only together with");
    let rejected =
        [(3, "only together"), (4, "only together"), (5, "not a domain"), (6, "not valid")];
    read_with(&lenient(), &patterns).gives_and_rejects(&[ALL[0]], &rejected);
}

#[test]
fn revoked_and_expired_indicators_are_left_out() {
    let indicator = |hash, more| {
        format!(r#"{{"type": "indicator", "pattern": "[file:hashes.MD5='{hash}']", {more}}}"#)
    };
    let objects = [
        indicator("<x32>", r#""revoked": true"#),
        indicator("<x32>", r#""valid_until": "2020-01-01T00:00:00.000Z""#),
        indicator("<x32>", r#""pattern_type": "yara""#),
        indicator("<md5>", r#""valid_until": "2999-01-01T00:00:00Z", "revoked": false"#),
    ];
    let seen = read(&format!(r#"{{"objects": [{}]}}"#, objects.join(","))).gives(&[ALL[0]]);
    assert_eq!(seen.skipped, [Skip::Withdrawn, Skip::Withdrawn, Skip::OtherType]);
}

#[test]
fn cut_foreign_or_outsized_json_fails() {
    read(&EVENT[..EVENT.len() - 1]).fails_with("cut short");
    read("// Saved today\n{\n}").fails_with("JSON below other text");
    read(r#"{"query_status": "no_api_key"}"#).fails_with("no entry");
    read(&format!(r#"{{"other": {}"#, "[".repeat(100_000))).fails_with("more than 64 deep");
    let long = "a".repeat((1 << 20) + 1);
    read(&format!(r#"{{"list": ["{long} "]}}"#)).fails_with("longer than 1 MiB");
    // An attachment may be longer.
    read(&format!(r#"{{"Attribute": [{{"data": "{long}", "type": "md5", "value": "<md5>"}}]}}"#))
        .gives(&[ALL[0]]);
}
