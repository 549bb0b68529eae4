//! Real public lists, which are not ours to ship, and small ones with known answers.
//!
//! `CIRCLEGAME_SAMPLES` names a folder of folders. Each has lists and their `EXPECTED.tsv`.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::matching::command::expect;
use crate::support::Desk;

fn expected(name: &str) -> (PathBuf, Vec<Vec<String>>) {
    table(name, "EXPECTED.tsv")
}

/// The expected counts are of hashes and names alone.
fn counted_kinds(report: &Value) -> Value {
    let mut kinds = report["kinds"].as_object().unwrap().clone();
    kinds.retain(|kind, _| {
        !["url", "ip", "network", "subdomains", "email", "phone"].contains(&&**kind)
    });
    kinds.into()
}

fn table(name: &str, file: &str) -> (PathBuf, Vec<Vec<String>>) {
    let folder =
        Path::new(&std::env::var_os("CIRCLEGAME_SAMPLES").expect("CIRCLEGAME_SAMPLES")).join(name);
    let text = read_to_string(folder.join(file)).unwrap();
    let rows: Vec<_> =
        text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect();
    assert!(!rows.is_empty());
    (folder, rows)
}

/// The columns are a file, whether to read or refuse it, its counts, its members, some that are
/// none, and the words of the refusal.
#[test]
#[ignore = "needs CIRCLEGAME_SAMPLES"]
fn every_small_list_is_read_or_refused_for_its_cause() {
    let (folder, rows) = expected("faults/small");
    for row in rows {
        let [file, outcome, kinds, members, others, cause] = &row[..] else { panic!("{row:?}") };
        let desk = Desk::new();
        let mut build = desk.command("build --key apps.key --output d --json");
        let built = build.arg(folder.join(file)).output().unwrap();
        if !built.status.success() {
            let message = String::from_utf8_lossy(&built.stderr);
            assert!(outcome != "read" && message.contains(cause), "{file}: {message}");
            continue;
        }
        let report: Value = serde_json::from_slice(&built.stdout).unwrap();
        assert_ne!(outcome, "refuse", "{file}");
        assert_eq!(counted_kinds(&report), kinds.parse::<Value>().unwrap(), "{file}");
        for (items, is_listed) in [(members, true), (others, false)] {
            for item in items.split_whitespace() {
                assert_eq!(
                    desk.run(&format!("query {item} --dictionary d")).code == 1,
                    is_listed,
                    "{item}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs CIRCLEGAME_SAMPLES"]
fn every_list_builds_with_no_flag_to_its_counts() {
    ["lists", "faults/real"].into_iter().for_each(check_counts);
}

/// The columns are a file, a kind, its distinct entries, and three samples.
fn check_counts(name: &str) {
    let (folder, rows) = expected(name);
    for rows in rows.chunk_by(|one, next| one[0] == next[0]) {
        let (desk, file) = (Desk::new(), &rows[0][0]);
        let mut build = desk.command("build --key apps.key --output d --json");
        let built = build.arg(folder.join(file)).output().unwrap();
        assert!(built.status.success(), "{built:?}");
        let report: Value = serde_json::from_slice(&built.stdout).unwrap();
        let kinds: Map<_, _> =
            rows.iter().map(|row| (row[1].clone(), row[2].parse().unwrap())).collect();
        assert_eq!(counted_kinds(&report), Value::Object(kinds), "{file}");

        let server = desk.serve("d");
        for row in rows {
            let other = if row[1] == "domain" {
                "unlisted.invalid".into()
            } else {
                "1".repeat(row[3].len())
            };
            let query = format!("query {} {other} {} --json", row[3..6].join(" "), server.target);
            assert_eq!(
                desk.run(&query).exits(1).statuses(),
                ["listed", "listed", "listed", "clear"]
            );
        }

        // Read as queries, the list is all on itself.
        let mut query = desk.command("query --dictionary d --file");
        let results = query.arg(folder.join(file)).output().unwrap().stdout;
        let results = String::from_utf8(results).unwrap();
        let count = |word| results.lines().filter(|line| line.ends_with(word)).count() as u64;
        let counts =
            ["/entries", "/duplicates", "/kinds/subdomains"].map(|path| report.pointer(path));
        let [entries, duplicates, rules] =
            counts.map(|count| count.and_then(Value::as_u64).unwrap_or(0));
        assert_eq!(count(": listed"), entries + duplicates - rules, "{file}");
        // A link to a source is no entry, but may be a query.
        let mut clear = results.lines().filter(|line| line.ends_with(": clear"));
        assert!(clear.all(|line| line.starts_with("https://")), "{file}");
    }
}

/// The columns are a name, a list, its flags, what it lists, and what it leaves clear.
#[test]
#[ignore = "needs CIRCLEGAME_SAMPLES"]
fn every_rule_matches_what_it_should() {
    for row in table("faults", "matching.tsv").1 {
        let [_, list, flags, listed, clear] = &row[..] else { panic!("{row:?}") };
        let desk = Desk::new();
        desk.write("list", list.replace(" ; ", "\n") + "\n");
        desk.run(&format!("build list {flags} --strict --key apps.key --output d")).exits(0);
        for (items, status) in [(listed, "listed"), (clear, "clear")] {
            expect(&desk, "", status, &items.split(" ; ").collect::<Vec<_>>());
        }
    }
}
