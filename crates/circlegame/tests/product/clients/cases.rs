//! The cases.

use std::time::{Duration, Instant};

use super::{Ask, Settings};
use crate::support::{Desk, Serving, free_address, sha256};

type Connect<'a> = &'a dyn for<'d> Fn(&'d Desk, &Settings) -> Ask<'d>;

const HIT: &str = "44d88612fea8a8f36de82e1278abb02f";
const MISS: &str = "00112233445566778899aabbccddeeff";
const BUILD: &str = "build --key apps.key --output apps.cgd --value source emotet.txt zones.txt";

pub(super) fn run(connect: Connect<'_>) {
    let desk = Desk::new();
    desk.write("emotet.txt", format!("{HIT}\n{}\n", sha256("bad")));
    desk.write("zones.txt", "*.bad.example\n");
    desk.run(BUILD).exits(0);
    for case in [answers, shards, trust, tokens, outages, updates] {
        case(&desk, connect);
    }
}

fn of(servers: &[&Serving]) -> Settings {
    let urls = servers.iter().map(|server| server.url.clone()).collect();
    Settings { urls, provider: "apps.pub", allow_simulated: true, token: None }
}

#[track_caller]
fn fails(outcome: String, cause: &str) {
    assert!(outcome.starts_with("error ") && outcome.contains(cause), "{outcome}");
}

/// Asks until the outcome is no longer what it `was`.
fn changed(ask: &mut Ask<'_>, item: &str, was: &str) -> String {
    let start = Instant::now();
    loop {
        let outcome = ask("query", item);
        if !outcome.starts_with(was) || start.elapsed() > Duration::from_secs(30) {
            return outcome;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn answers(desk: &Desk, connect: Connect<'_>) {
    let server = desk.serve("apps.cgd");
    let mut ask = connect(desk, &of(&[&server]));
    for (item, expected) in [
        (HIT, "listed emotet"),
        (&HIT.to_uppercase(), "listed emotet"),
        (MISS, "clear"),
        ("www.Bad.example", "listed zones"),
        ("hxxps://bücher.bad[.]example/a?b", "listed zones"),
        ("notbad.example", "clear"),
    ] {
        assert_eq!(ask("query", item), expected, "{item}");
    }
    fails(ask("query", "abc123"), "not a hash");
    fails(ask("query", "pat@bad.example"), "holds no");
    fails(ask("password", "hunter2"), "lists no passwords");
    for (contents, expected) in [("bad", "listed emotet"), ("good", "clear")] {
        desk.write("file", contents);
        assert_eq!(ask("file", desk.path("file").to_str().unwrap()), expected);
    }
}

fn shards(desk: &Desk, connect: Connect<'_>) {
    desk.write("counted.txt", (1..=12).map(|n| format!("pässword{n} {n}\n")).collect::<String>());
    let flags = "--format counted-passwords --value count --shards 2";
    desk.run(&format!("build counted.txt {flags} --key apps.key --output set.cgd")).exits(0);
    let [first, second] =
        [0, 1].map(|index| desk.serve_at(&format!("set.{index}-of-2.cgd"), &free_address()));
    let mut ask = connect(desk, &of(&[&second, &first]));
    for n in 1..=12 {
        assert_eq!(ask("password", &format!("pässword{n}")), format!("listed {n}"));
    }
    assert_eq!([ask("query", "pässword3"), ask("password", "other")], ["listed 3", "clear"]);
    fails(connect(desk, &of(&[&first]))("password", "other"), "shard 1 is missing");
    drop(second);
    fails(ask("password", "other"), "cannot connect");
}

fn trust(desk: &Desk, connect: Connect<'_>) {
    let server = desk.serve("apps.cgd");
    let strict = Settings { allow_simulated: false, ..of(&[&server]) };
    fails(connect(desk, &strict)("query", MISS), "only simulated");
    desk.run("keygen other").exits(0);
    let pinning_another = Settings { provider: "other.pub", ..of(&[&server]) };
    fails(connect(desk, &pinning_another)("query", MISS), "another provider");
}

fn tokens(desk: &Desk, connect: Connect<'_>) {
    let token = r#"a/b+c=,"d;"#;
    desk.write("tokens", token);
    let server = desk.serve("apps.cgd --token-file tokens");
    let ask = |token| connect(desk, &Settings { token, ..of(&[&server]) })("query", HIT);
    assert_eq!(ask(Some(token)), "listed emotet");
    let refusal = ask(Some("wrong"));
    fails(refusal.replace("401", "token"), "token");
}

fn outages(desk: &Desk, connect: Connect<'_>) {
    let address = free_address();
    let mut ask = connect(desk, &Settings { urls: vec![format!("ws://{address}")], ..of(&[]) });
    fails(ask("query", MISS), "cannot connect");
    let server = desk.serve_at("apps.cgd", &address);
    assert_eq!(changed(&mut ask, MISS, "error"), "clear");
    drop(server);
    fails(ask("query", MISS), "cannot connect");
    fails(ask("file", desk.path("file").to_str().unwrap()), "cannot connect");
}

fn updates(desk: &Desk, connect: Connect<'_>) {
    desk.write("old.cgd", desk.read("apps.cgd"));
    let address = free_address();
    let server = desk.serve_at("apps.cgd", &address);
    let mut ask = connect(desk, &of(&[&server]));
    assert_eq!(ask("query", MISS), "clear");
    // The new build has another kind too, for which the item must be read.
    desk.write("mail.txt", "pat@bad.example\n");
    desk.run(&format!("{BUILD} mail.txt")).exits(0);
    assert_eq!(changed(&mut ask, "pat@bad.example", "error"), "listed mail");
    desk.write("urgent.txt", format!("{MISS}\n"));
    desk.run("patch apps.cgd --add urgent.txt --key apps.key").exits(0);
    assert_eq!(changed(&mut ask, MISS, "clear"), "listed urgent");

    drop(server);
    let _rolled_back = desk.serve_at("old.cgd", &address);
    fails(ask("query", MISS), "too old");
}
