//! `circlegame patch`

use serde_json::json;

use crate::support::{Desk, hex};

const BUILD: &str = "build list.csv --key apps.key --output apps.cgd";
const PATCH: &str = "patch apps.cgd --key apps.key";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("list.csv", format!("sha256,family\n{},Emotet\n{},Qakbot\n", hex(1), hex(2)));
    desk.write("new.txt", format!("{}\n{}\n", hex(3), hex(2)));
    desk.write("wrong.txt", hex(1));
    desk
}

/// The values of the first four hashes, with a dash for a miss.
fn values(desk: &Desk, target: &str) -> Vec<String> {
    let hashes = [1, 2, 3, 4].map(hex).join(" ");
    let results = desk.run(&format!("query {hashes} --json {target}")).exits(1).json();
    let value = |result: &serde_json::Value| match result["status"].as_str() {
        Some("listed") => result["value"].as_str().unwrap_or("listed").into(),
        _ => "-".to_string(),
    };
    results.iter().map(value).collect()
}

#[test]
fn it_adds_and_removes_with_values_and_each_command_finds_the_patch() {
    let desk = desk();
    desk.run(&format!("{BUILD} --value family --dictionary-version 7")).exits(0);
    let base = desk.read("apps.cgd");
    let plain = desk.run(&format!("{PATCH} --add new.txt --exclude wrong.txt")).exits(0);
    assert!(plain.stdout.starts_with("Wrote apps.cgd.patch: 2 added and 1 removed"), "{plain:?}");
    assert!(plain.stderr.contains("get an empty value if new to the dictionary"), "{plain:?}");
    assert_eq!(values(&desk, "--dictionary apps.cgd"), ["-", "Qakbot", "", "-"]);

    desk.write("more.csv", format!("threat,sha256\nA name of over 16 bytes,{}\n", hex(4)));
    desk.run(&format!("{PATCH} --add more.csv --value thread")).fails_with("no column \"thread\"");
    let report = desk.run(&format!("{PATCH} --add more.csv --value threat --json")).exits(0).json();
    let counts = ["version", "added", "removed", "values_cut"].map(|name| &report[0][name]);
    assert_eq!(counts, [9, 3, 1, 1]);
    let expected = ["-", "Qakbot", "", "A name of over 1"];
    assert_eq!(values(&desk, &desk.serve("apps.cgd").target), expected);

    let inspected = desk.run("inspect apps.cgd --json").exits(0).json().remove(0);
    let bytes = desk.read("apps.cgd.patch").len();
    assert_eq!(
        inspected["patch"],
        json!({"added": 3, "removed": 1, "base_version": 7, "bytes": bytes})
    );
    assert!(inspected["version"] == 9 && desk.read("apps.cgd") == base);

    let rebuilt = desk.run(&format!("{BUILD} --dictionary-version 8")).exits(0).stderr;
    assert!(rebuilt.contains("with 4 changes, does not") && rebuilt.contains("replaces version 9"));
    assert_eq!(values(&desk, "--dictionary apps.cgd"), ["listed", "listed", "-", "-"]);
}

#[test]
fn it_renews_with_no_change_and_reads_rules_as_a_build_does() {
    let desk = desk();
    desk.run(&format!("{BUILD} --expires 2020-01-01")).exits(0);
    desk.run(&format!("query {} --dictionary apps.cgd", hex(1))).fails_with("expired");
    desk.run(&format!("{PATCH} --expires 2020-01-02")).fails_with("would have expired");
    assert!(
        desk.run(&format!("{PATCH} --expires never")).exits(0).stdout.ends_with("expires never\n")
    );

    desk.pipe(&format!("{PATCH} --add -"), "||bad.example^\n@@||ok.bad.example^\n192.0.2.0/24\n")
        .exits(0);
    desk.pipe(&format!("{PATCH} --exclude -"), "192.0.2.128/25\n").exits(0);
    let asked = format!("{} a.bad.example a.ok.bad.example 192.0.2.1 192.0.2.200", hex(1));
    let statuses = desk.run(&format!("query {asked} --json --dictionary apps.cgd")).statuses();
    assert_eq!(statuses, ["listed", "listed", "clear", "listed", "clear"]);
}

#[test]
fn a_list_is_not_read_as_a_kind_or_a_purpose_that_the_dictionary_lacks() {
    let desk = desk();
    desk.write("ntlm.txt", "8846f7eaee8fb117ad06bdd830b7586c\n");
    desk.write("more.txt", "32ed87bdb5fdc5e9cba88547376818d4\n");
    desk.run("build ntlm.txt --kind ntlm --key apps.key --output apps.cgd").exits(0);
    for flag in ["--add", "--exclude"] {
        desk.run(&format!("{PATCH} {flag} more.txt")).fails_with("may be ntlm: give --kind");
    }
    desk.run(&format!("{PATCH} --add more.txt --kind ntlm")).exits(0);
    desk.pipe("password --dictionary apps.cgd", "123456").exits(1);

    desk.run(&format!("{BUILD} --purpose files")).exits(0);
    let sha1 = "7C4A8D09CA3762AF61E59520943DC26494F8941B";
    desk.pipe(&format!("{PATCH} --add -"), &format!("{sha1}:9\n")).fails_with("lists files");
    let notes = desk.pipe(&format!("{PATCH} --add - --exclude more.txt"), sha1).exits(0).stderr;
    assert!(notes.contains("had no sha1 entries") && notes.contains("no md5 entries to exclude"));
    desk.pipe("password --dictionary apps.cgd", "123456").fails_with("not of passwords");
}

#[test]
fn secret_shards_are_patched_together() {
    let desk = desk();
    desk.run(&format!("{BUILD} --value source --shards 2 --secret apps.keys")).exits(0);
    let patch = "patch --key apps.key --add new.txt apps.1-of-2.cgd";
    desk.run(patch).fails_with("all the shards of one build");
    desk.run(&format!("{patch} apps.0-of-2.cgd")).fails_with("--secret");
    desk.run(&format!("{patch} apps.0-of-2.cgd --secret apps.keys")).exits(0);
    let target =
        "--dictionary apps.0-of-2.cgd --dictionary apps.1-of-2.cgd --dictionary-key apps.keys";
    assert_eq!(values(&desk, target), ["list", "new", "new", "-"]);
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_last_patch() {
    let desk = desk();
    desk.run(BUILD).exits(0);
    desk.run(&format!("{PATCH} --add new.txt")).exits(0);
    let last = desk.read("apps.cgd.patch");
    desk.run("keygen other").exits(0);
    desk.write("long.txt", String::from_iter((0..250_001).map(|n| format!("{n:032x}\n"))));
    for (words, cause) in [
        ("patch apps.cgd --key other.key".into(), "not signed by the key that signed"),
        ("patch list.csv --key apps.key".into(), "not a circlegame dictionary"),
        ("patch apps.cgd.patch --key apps.key".into(), "it is a patch"),
        (format!("{PATCH} --add missing.txt"), "missing.txt"),
        (format!("{PATCH} --add list.csv --value family"), "was built with values"),
        (format!("{PATCH} --add long.txt"), "build the dictionary afresh"),
    ] {
        desk.run(&words).fails_with(cause);
        assert!(desk.read("apps.cgd.patch") == last, "{words}");
    }
    desk.write("apps.cgd.patch", &last[..last.len() - 1]);
    desk.run(&format!("query {} --dictionary apps.cgd", hex(3))).fails_with("apps.cgd.patch");
    desk.run("serve apps.cgd --listen 127.0.0.1:0").fails_with("cut short");
}
