use serde_json::json;

use super::build;
use crate::support::{Desk, hex};

#[test]
fn a_bad_line_costs_only_its_own_result() {
    let desk = Desk::new();
    build(&desk, hex(1), "").exits(0);
    let list = format!("s3cret\n{}\r{}\ns3\0cret\x1b\n# note\n\n{0}", hex(1), hex(2));
    let asked = desk.pipe("query --file - --dictionary d --json", &list).exits(2);
    assert_eq!(asked.statuses(), ["error", "listed", "clear", "error", "listed"]);
    assert!(asked.stderr.contains("line 4") && !asked.stderr.contains("cret"), "{asked:?}");
    assert!(!desk.pipe("query - --dictionary d", &list).stdout.contains(['\0', '\x1b']));
}

#[test]
fn a_feed_is_asked_about_as_it_is_built() {
    let desk = Desk::new();
    build(&desk, "0.0.0.0 Bücher.example", "").exits(0);
    desk.write("asked", "seen,host\n1,other.example\n2,XN--BCHER-KVA.example.\n");
    let asked = desk.run("query bücher[.]EXAMPLE --file asked --dictionary d --json").exits(1);
    assert_eq!(asked.statuses(), ["listed", "clear", "listed"]);
    assert_eq!(asked.json()[1], json!({"id": "other.example", "status": "clear"}));
    desk.write("typed", "type,value\nip,192.0.2.1\ndomain,a.example");
    let asked = desk.run("query --file typed --dictionary d").exits(0);
    assert!(asked.stderr.contains("left out 1 title or row of typed"), "{asked:?}");
    desk.run("query https://bücher.example/ --dictionary d").exits(1);
    desk.run("query bücher --dictionary d").fails_with("not a domain");
}

#[test]
fn the_dictionary_settles_the_kind_or_the_user_does() {
    let (desk, hash) = (Desk::new(), "a".repeat(32));
    let query = |flags: &str| desk.run(&format!("query {hash} --dictionary d {flags}"));
    build(&desk, format!("{hash}:1"), "").exits(0);
    query("").exits(1);
    desk.write("md5", "b".repeat(32));
    build(&desk, format!("{hash}:1"), "md5").exits(0);
    query("").fails_with("give --kind");
    query("--kind ntlm").exits(1);
    query("--kind md5").exits(0);

    build(&desk, "#a\n b", "--kind text").exits(0);
    let asked = desk.pipe("query - --dictionary d --json", "#a\nb\n b\n");
    assert_eq!(asked.statuses(), ["listed", "clear", "listed"]);
}
