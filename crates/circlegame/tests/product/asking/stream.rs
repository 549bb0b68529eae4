//! `query - --stream`

use crate::support::{Desk, Process, hex};

const QUERY: &str = "query - --stream --dictionary apps.cgd";

fn desk(list: &str, flags: &str) -> Desk {
    let desk = Desk::new();
    desk.pipe(&format!("build - {flags} --key apps.key --output apps.cgd"), list).exits(0);
    desk
}

#[test]
fn each_line_gets_one_line_before_the_next_is_read() {
    let desk = desk(&(hex(1) + "\n"), "");
    let mut query = Process(desk.spawn(QUERY));
    for (line, status) in [(String::new(), "error"), (hex(1), "listed"), (hex(2), "clear")] {
        assert_eq!(query.converse(&line), format!("{line}: {status}"));
    }
    assert_eq!(query.0.wait().unwrap().code(), Some(2));

    let many: String = (0..5000).map(|n| hex(n) + "\n").collect();
    let statuses = desk.pipe(&format!("{QUERY} --json"), &many).exits(1).statuses();
    assert!(statuses.iter().map(|it| it == "listed").eq((0..5000).map(|n| n == 1)));
    desk.pipe(QUERY, "a\nb\n").fails_with("line 2");
    desk.pipe(QUERY, "").fails_with("no identifier");
    let long = desk.pipe(QUERY, &format!("{}\n{}\n", "a".repeat(5 << 20), hex(1)));
    assert_eq!(
        long.fails_with("longer than 4 MiB").stdout,
        format!(": error\n{}: listed\n", hex(1))
    );
    desk.run(&format!("{QUERY} other")).fails_with("give - and no other");
}

#[test]
fn a_text_keeps_all_but_its_line_end() {
    let desk = desk("hunter2\n", "--format passwords");
    let lines = "\u{feff}hunter2\r\nhunter2 \nhunter2";
    assert_eq!(
        desk.pipe(&format!("{QUERY} --json"), lines).statuses(),
        ["listed", "clear", "listed"]
    );
}
