//! Secret dictionaries, on the command line.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use super::process::Process;
use crate::support::{Desk, Outcome, hex};

/// Version `n` holds item `n` alone.
fn build(desk: &Desk, n: u64, flags: &str) -> Outcome {
    desk.pipe(&format!("build - --key apps.key --dictionary-version {n} {flags}"), &hex(n))
}

fn publish(desk: &Desk, n: u64) {
    build(desk, n, "--output apps.cgd --secret apps.keys").exits(0);
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn release_key_unlocks_a_server_once_or_for_each_build() {
    let desk = Desk::new();
    publish(&desk, 1);
    let (mut server, address) = Process::start(&mut desk.command("serve apps.cgd --workers 2"));
    let strict = format!("--server ws://{address} --provider apps.pub");
    let target = format!("{strict} --allow-simulated");
    let query = |n| desk.run(&format!("query {} {target}", hex(n)));

    let withheld = desk.run(&format!("release-key apps.keys {strict}"));
    assert_eq!(withheld.fails_with("--allow-simulated").stdout, "");
    desk.run(&format!("release-key apps.key {target}")).fails_with("line 1 is not the key");
    let release = || desk.run(&format!("release-key apps.keys {target}")).exits(0);
    assert_eq!(release().stdout.matches("the key of apps, version 1,").count(), 2);
    assert!(release().stderr.contains("nothing at"));
    query(1).exits(1);

    let mut watch = Killed(desk.spawn(&format!("release-key apps.keys {target} --watch")));
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    for n in [2, 3] {
        publish(&desk, n);
        assert!(lines.by_ref().take(2).all(|line| line.contains(&format!("version {n},"))));
        assert_eq!(server.logs("switched")["version"], n);
        query(n).exits(1);
    }
    query(1).exits(0);
}

#[test]
fn release_key_holds_back_an_older_version_unless_it_is_named() {
    let desk = Desk::new();
    build(&desk, 1, "--output old.cgd --secret old.keys").exits(0);
    build(&desk, 2, "--output new.cgd --secret new.keys --shards 2").exits(0);
    build(&desk, 3, "--output games.cgd --secret new.keys --name games").exits(0);
    let release = |address, flags: &str| {
        let target = format!("--server ws://{address} --provider apps.pub --allow-simulated");
        desk.run(&format!("release-key new.keys old.keys {target} {flags}"))
    };
    let start =
        |file: &str| Process::start(&mut desk.command(&format!("serve {file} --workers 1")));

    for least in [0, 1] {
        let (_server, address) = start("old.cgd");
        let withheld = release(address, "").fails_with("older than the newest, 2");
        assert_eq!(withheld.fails_with("--min-version 1").stdout, "");
        release(address, "--min-version 2").fails_with("too old");
        let allowed = release(address, &format!("--min-version {least}")).exits(0);
        assert!(allowed.stdout.contains("version 1,"));
    }
    for shard in ["new.0-of-2.cgd", "new.1-of-2.cgd"] {
        let (_server, address) = start(shard);
        assert!(release(address, "").exits(0).stdout.contains("version 2,"));
    }
}

#[test]
fn release_key_holds_back_a_version_that_has_given_way() {
    let desk = Desk::new();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
    build(&desk, now + 7_200_000_000, "--output ahead.cgd --secret apps.keys").exits(0);
    publish(&desk, now);
    let release = |file: &str| {
        let (_server, address) =
            Process::start(&mut desk.command(&format!("serve {file} --workers 1")));
        let target = format!("--server ws://{address} --provider apps.pub --allow-simulated");
        desk.run(&format!("release-key apps.keys {target}"))
    };
    assert_eq!(release("ahead.cgd").fails_with("has given way").stdout, "");
    assert!(release("apps.cgd").exits(0).stdout.contains(&format!("version {now},")));
}

#[test]
fn a_version_that_does_not_rise_is_built_with_a_warning() {
    let desk = Desk::new();
    for flags in ["--output one.cgd --secret apps.keys", "--output set.cgd --shards 2"] {
        let warnings = [5, 6, 6, 4].map(|n| build(&desk, n, flags).exits(0).stderr);
        assert_eq!(
            warnings.each_ref().map(|text| text.contains("as older")),
            [false, false, true, true]
        );
        assert!(warnings[3].contains("warning: version 4 replaces version 6"));
    }
}

#[test]
fn the_key_file_is_private_and_keeps_the_keys_of_earlier_builds() {
    let desk = Desk::new();
    build(&desk, 1, "--output old.cgd --secret apps.keys").exits(0);
    publish(&desk, 2);
    assert_eq!(desk.path("apps.keys").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(desk.run("inspect apps.cgd --json").exits(0).json()[0]["secret"], true);

    let query = |flags| desk.run(&format!("query {} --dictionary {flags}", hex(1)));
    query("old.cgd --dictionary-key apps.keys").exits(1);
    query("apps.cgd --dictionary-key apps.keys").exits(0);
    query("apps.cgd").fails_with("needs --dictionary-key");
    desk.run("serve apps.cgd --listen 127.0.0.1:0 --engine paged").fails_with("to the host");

    let before = [desk.read("apps.keys"), desk.read("apps.key")];
    build(&desk, 3, "--output apps.keys").fails_with("holds keys");
    build(&desk, 3, "--output apps.cgd --secret apps.key").fails_with("line 1 is not the key");
    assert_eq!([desk.read("apps.keys"), desk.read("apps.key")], before);
}
