//! Real public lists, which are not ours to ship.
//!
//! `CIRCLEGAME_LISTS` names a folder with the lists and `EXPECTED.tsv`, whose columns are a file,
//! a kind, its distinct entries, and three samples.

use std::fs::read_to_string;
use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::support::Desk;

#[test]
#[ignore = "needs CIRCLEGAME_LISTS"]
fn every_list_builds_with_no_flag_to_its_counts() {
    let folder = PathBuf::from(std::env::var_os("CIRCLEGAME_LISTS").expect("CIRCLEGAME_LISTS"));
    let expected = read_to_string(folder.join("EXPECTED.tsv")).unwrap();
    let rows: Vec<Vec<_>> = expected.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for rows in rows.chunk_by(|one, next| one[0] == next[0]) {
        let (desk, file) = (Desk::new(), rows[0][0]);
        let mut build = desk.command("build --key apps.key --output d --json");
        let built = build.arg(folder.join(file)).output().unwrap();
        assert!(built.status.success(), "{built:?}");
        let report: Value = serde_json::from_slice(&built.stdout).unwrap();
        let kinds: Map<_, _> =
            rows.iter().map(|row| (row[1].into(), row[2].parse().unwrap())).collect();
        assert_eq!(report["kinds"], Value::Object(kinds), "{file}");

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

        // Read as queries, the list is all on itself, but for the rows that the build rejected.
        let mut query = desk.command("query --dictionary d --file");
        let results = query.arg(folder.join(file)).output().unwrap().stdout;
        let results = String::from_utf8(results).unwrap();
        let count = |word| results.lines().filter(|line| line.ends_with(word)).count() as u64;
        let [entries, duplicates, rejected] =
            ["entries", "duplicates", "rejected"].map(|name| report[name].as_u64().unwrap());
        assert_eq!(
            [": listed", ": error", ": clear"].map(count),
            [entries + duplicates, rejected, 0],
            "{file}"
        );
    }
}
