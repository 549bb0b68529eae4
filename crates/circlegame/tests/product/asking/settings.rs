//! The target in the environment, `--quiet`, and the help.

use crate::support::{Desk, free_address, hex};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("list.txt", format!("{0}\n{0}\n", hex(1)));
    desk.run("build list.txt --key apps.key --output apps.cgd").exits(0);
    desk
}

#[test]
fn a_flag_overrides_the_environment() {
    let desk = desk();
    desk.run("build list.txt --shards 2 --key apps.key --output set.cgd").exits(0);
    let shards = [0, 1].map(|index| desk.serve(&format!("set.{index}-of-2.cgd")));
    let (both, dead) = (format!("{},{}", shards[0].url, shards[1].url), free_address());
    let remote = [("SERVER", &*both), ("PROVIDER", "apps.pub"), ("ALLOW_SIMULATED", "1")];
    let whole = desk.serve("apps.cgd");
    let socks = format!("socks5://me:s3cret@{dead}");
    for (more, flags, code) in [
        (("PROXY", ""), "", 1),
        (("ALLOW_SIMULATED", "false"), "", 2),
        (("ALLOW_SIMULATED", "nope"), "", 2),
        (("NAME", "other"), "", 2),
        (("NAME", "other"), "--name apps", 1),
        (("PROXY", &socks), "", 2),
        (("PROXY", &socks), "--help", 0),
        (("PROXY", &socks), "--dictionary apps.cgd", 1),
        (("DICTIONARY", "apps.cgd"), "", 2),
        (("DICTIONARY", "missing.cgd"), &whole.target, 1),
    ] {
        let mut query = desk.command(&format!("query {} {flags}", hex(1)));
        let variables = remote.into_iter().chain([more]);
        query.envs(variables.map(|(name, value)| (format!("CIRCLEGAME_{name}"), value)));
        let done = query.output().unwrap();
        assert_eq!(done.status.code(), Some(code), "{more:?} {flags}: {done:?}");
        assert!(!format!("{done:?}").contains("s3cret"));
    }
    let mut pinned = desk.command("scan list.txt --dictionary apps.cgd");
    assert_eq!(pinned.env("CIRCLEGAME_NAME", "other").output().unwrap().status.code(), Some(2));
    let mut scan = desk.command("scan list.txt");
    assert!(scan.env("CIRCLEGAME_DICTIONARY", "apps.cgd").output().unwrap().status.success());
}

#[test]
fn quiet_leaves_the_exit_code_errors_warnings_and_json() {
    let desk = desk();
    for (words, code) in [
        ("-q keygen other".into(), 0),
        ("build list.txt --key apps.key --output apps.cgd --quiet".into(), 0),
        ("patch apps.cgd --key apps.key -q".into(), 0),
        (format!("query {} --dictionary apps.cgd -q", hex(1)), 1),
        ("scan list.txt --dictionary apps.cgd -q".into(), 0),
    ] {
        let done = desk.run(&words).exits(code);
        assert_eq!(done.stdout + &done.stderr, "");
    }
    desk.run("query nonsense --dictionary apps.cgd -q").fails_with("ID 1");
    let stale = "build list.txt --key apps.key --output apps.cgd --dictionary-version 1 -q --json";
    let done = desk.run(stale).exits(0);
    assert!(done.stderr.starts_with("warning:") && done.json()[0]["entries"] == 1);
}

#[test]
fn the_help_has_the_variables_and_an_example() {
    let help = Desk::new().run("password --help").exits(0).stdout;
    assert!(help.contains("CIRCLEGAME_SERVER") && help.contains("\n  circlegame password --"));
}
