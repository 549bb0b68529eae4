use std::fs;

use serde_json::json;

use super::build;
use crate::support::{Desk, hex};

#[test]
fn the_report_has_counts_lines_and_plurals() {
    let desk = Desk::new();
    let list = format!("A title\n{0}\nd41d8cd98f00b204e9800998ecf8427e\n{0}\nbad\n", hex(1));
    let built = build(&desk, &list, "").exits(0);
    assert!(
        built.stdout.contains(": 1 entry in") && built.stdout.contains("(1 duplicate, 1 rejected)")
    );
    for message in [
        "note: left out 1 title or line of prose (list, line 1)",
        "warning: left out 1 hash of empty content (list, line 3)",
        "list, line 4: a duplicate of list, line 2",
        "warning: list, line 5: not a hash",
        "accepted 2 sha256; rejected 1",
    ] {
        assert!(built.stderr.contains(message), "{message}: {built:?}");
    }
    build(&desk, list.replace("bad", ""), "--strict").exits(0);
}

#[test]
fn flags_pick_columns_rows_and_counts() {
    let desk = Desk::new();
    let kinds = |list: &str, flags| build(&desk, list, flags).exits(0).json()[0]["kinds"].clone();
    let table = format!("a;b;score\n{};x.example;5\n{};y.example;1", hex(1), hex(2));
    assert_eq!(
        kinds(&table, "--json --column a --column 2 --where score>=2"),
        json!({"sha256": 1, "domain": 1})
    );
    let pwned = format!("{:032X}:9\n{:032X}:10", 1, 2);
    assert_eq!(kinds(&pwned, "--json --min-count 10 --format hibp"), json!({"ntlm": 1}));
    assert_eq!(kinds(&pwned, "--json --kind text"), json!({"text": 2}));
}

#[test]
fn a_doubtful_list_leaves_the_old_dictionary() {
    let desk = Desk::new();
    build(&desk, hex(1), "").exits(0);
    let before = desk.read("d");
    fs::create_dir(desk.path("ranges")).unwrap();
    desk.write("ranges/00000.txt", format!("{:035X}:1", 1));
    desk.write("good", hex(2));
    let footer = format!("{}\n# Number of entries: 2", hex(1));
    for (list, flags, cause) in [
        (&b"\x1f\x8b\x08\0\0\0"[..], "good", "cut short"),
        (footer.as_bytes(), "", "footer"),
        (b"", "good", "list: it has no entry"),
        (b"d41d8cd98f00b204e9800998ecf8427e", "good", "list: it has no entry"),
        (b"a.example", "ranges", "--allow-gaps"),
        (b"a.example", ".", "within one"),
    ] {
        build(&desk, list, flags).fails_with(cause);
        assert_eq!(desk.read("d"), before);
    }
    build(&desk, hex(1), "ranges --allow-gaps").exits(0);
}

#[test]
fn a_row_that_would_lose_its_entry_fails_unless_it_may_be_skipped() {
    let (desk, table) = (Desk::new(), format!("sha256,note\n{},a\n,{}\n", hex(1), hex(2)));
    build(&desk, &table, "").fails_with("line 3: it holds an entry");
    assert_eq!(build(&desk, &table, "--skip-bad-rows --json").exits(0).json()[0]["rejected"], 1);
    build(&desk, "type,value\nmutex,abc\n", "").fails_with("only values of other types");
}

#[test]
fn a_list_gives_its_purpose_to_the_dictionary_unless_the_user_does() {
    let (desk, list) = (Desk::new(), format!("{:040x}  a.exe\n", 1));
    build(&desk, &list, "").exits(0);
    desk.pipe("password --dictionary d", "hunter2").fails_with("files");
    build(&desk, &list, "--purpose any").exits(0);
    desk.pipe("password --dictionary d", "hunter2").exits(0);
}

#[test]
fn each_representation_is_built_and_asked_on_its_engines() {
    let desk = Desk::new();
    desk.write("list", format!("{}\n{}\n", hex(1), hex(2)));
    for representation in circlegame::Representation::ALL {
        desk.run(&format!("build list --key apps.key -o d --representation {representation}"))
            .exits(0);
        assert_eq!(desk.run("inspect d --json").json()[0]["representation"], representation.name());
        for engine in circlegame::Engine::TABLE.iter().map(|info| info.engine) {
            let asked = desk.run(&format!(
                "query {} {} --dictionary d --engine {engine} --json",
                hex(1),
                hex(3)
            ));
            if representation.engines().contains(&engine) {
                assert_eq!(asked.exits(1).statuses(), ["listed", "clear"]);
            } else {
                asked.fails_with(&format!(
                    "the {engine} engine cannot serve a {representation} dictionary"
                ));
            }
        }
    }
}

#[test]
fn shards_are_counted_together_and_asked_together() {
    let desk = Desk::new();
    desk.write("list", (0..100).map(|n| hex(n % 90) + "\n").collect::<String>());
    let built = desk.run("build list --key apps.key -o d.cgd --shards 2 --json").exits(0).json();
    let bytes = desk.read("d.0-of-2.cgd").len() + desk.read("d.1-of-2.cgd").len();
    let kinds = json!({"sha256": 90});
    assert_eq!(
        built,
        [json!({"entries": 90, "kinds": kinds, "duplicates": 10, "rejected": 0, "bytes": bytes,
            "excluded": 0, "exceptions": 0, "queries_per_item": 1})]
    );
    assert_eq!(desk.run("inspect d.1-of-2.cgd --json").json()[0]["shard"], 1);
    let asked =
        desk.run("query --file list --dictionary d.0-of-2.cgd --dictionary d.1-of-2.cgd --json");
    assert_eq!(asked.exits(1).statuses(), ["listed"; 100]);
}

#[cfg(unix)]
#[test]
fn a_build_that_runs_out_of_room_or_is_killed_leaves_the_old_dictionary_whole() {
    let desk = Desk::new();
    desk.write("list", (0..5000).map(|n| hex(n) + "\n").collect::<String>());
    desk.run("build list --key apps.key -o d").exits(0);
    let old = desk.read("d");
    // Past a limit on its files' size, a write fails if the signal is ignored, and kills otherwise.
    for (trap, code) in [("trap '' XFSZ;", Some(2)), ("", None)] {
        let script =
            format!("{trap} ulimit -c 0; ulimit -f 8; exec \"$0\" build list --key apps.key -o d");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_circlegame")]).current_dir(desk.path(""));
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), code, "{output:?}");
        assert_eq!(
            String::from_utf8_lossy(&output.stderr).contains("cannot write d"),
            code.is_some()
        );
        assert!(desk.read("d") == old);
    }
}
