use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;
use serde_json::json;

use super::build;
use crate::support::Desk;

/// The MD5 of `a`, the SHA-1 of `b` and the SHA-256 of `c`, from coreutils.
const LIST: &str = "0cc175b9c0f1b6a831c399e269772661\ne9d71f5ee7c92d6dc9e92ffdad17b8bd49418f98\n\
                    2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6";

fn desk() -> Desk {
    let desk = Desk::new();
    build(&desk, LIST, "").exits(0);
    fs::create_dir_all(desk.path("top/sub")).unwrap();
    desk
}

#[test]
fn a_file_is_listed_by_any_of_its_hashes() {
    let desk = desk();
    for (name, contents) in [(".a", "a"), ("b", "b"), ("empty", ""), ("sub/c", "c"), ("sub/d", "d")]
    {
        desk.write(&format!("top/{name}"), contents);
    }
    let server = desk.serve("d");
    let scanned = desk.pipe(&format!("scan top - {} --json", server.target), "c").exits(1);
    assert_eq!(scanned.statuses(), ["listed", "listed", "clear", "listed", "clear", "listed"]);
    assert_eq!(
        scanned.json()[3],
        json!({"path": "top/sub/c", "status": "listed", "kind": "sha256", "hash": LIST[LIST.len() - 64..]})
    );
    assert_eq!(desk.run("scan top/sub/d --dictionary d").exits(0).stdout, "top/sub/d: clear\n");
}

#[test]
fn loops_pipes_and_odd_names_do_no_harm() {
    let desk = desk();
    desk.write("outside", "a");
    for (target, link) in
        [("..", "sub/up"), ("self", "self"), ("gone", "broken"), ("../outside", "link")]
    {
        symlink(target, desk.path("top").join(link)).unwrap();
    }
    nix::unistd::mkfifo(&desk.path("top/pipe"), Mode::S_IRWXU).unwrap();
    fs::write(desk.path("top").join(OsStr::from_bytes(b"x\n\x1b[2J\xc2\x9b\xff")), "d").unwrap();
    let scanned = desk.run("scan top --dictionary d").exits(1);
    assert_eq!(scanned.stdout, "top/link: listed\ntop/x\\n\\u{1b}[2J\\u{9b}\\xff: clear\n");
    assert_eq!(scanned.stderr.matches("passed over").count(), 4);
    let scanned = desk.run("scan top --dictionary d --json");
    assert_eq!(scanned.json()[1]["path"], "top/x\n\x1b[2J\u{9b}\u{fffd}");
    assert_eq!(scanned.json()[1]["path_hex"], "746f702f780a1b5b324ac29bff");
    assert!(!scanned.stdout.contains('\u{9b}'));
    desk.run("scan top/pipe --dictionary d").fails_with("no regular file");
}

#[test]
fn what_cannot_be_scanned_is_an_error() {
    let desk = desk();
    desk.run("scan top --dictionary d").fails_with("no file to scan");
    desk.write("top/a", "a");
    let scanned =
        desk.run("scan absent top --dictionary d --json").fails_with("cannot read absent");
    assert_eq!(scanned.statuses(), ["error", "listed"]);
    // It opens, and then fails to read, even for root.
    #[cfg(target_os = "linux")]
    desk.run("scan /proc/self/mem --dictionary d").fails_with("cannot read");
    build(&desk, "a.example", "").exits(0);
    let scanned = desk.run("scan top --dictionary d --json").fails_with("holds no md5 or sha1");
    assert_eq!(scanned.statuses(), ["error"]);
}

#[test]
fn standard_input_that_cannot_be_read_is_not_taken_as_empty() {
    let desk = desk();
    desk.run("scan - - --dictionary d").fails_with("only once");
    for words in ["scan -", "password", "query 0cc175b9c0f1b6a831c399e269772662 -"] {
        let write_only = fs::File::create(desk.path("input")).unwrap();
        let mut command = desk.command(&format!("{words} --dictionary d"));
        let output = command.stdin(write_only).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains("os error 9"), "{stderr}");
    }
}
