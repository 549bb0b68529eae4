//! `circlegame serve`: its settings, its log and its signals.

use std::io::{BufRead, BufReader, Lines};
use std::net::SocketAddr;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use circlegame::{Client, Reason};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::time::timeout;

use super::wire::{Asker, eventually, metric, upgrade};
use crate::support::{Desk, builder, hex, item, key, policy};

/// A server that logs JSON.
pub(super) struct Process {
    pub(super) child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Process {
    pub(super) fn start(command: &mut Command) -> (Self, SocketAddr) {
        command.env("CIRCLEGAME_LOG_FORMAT", "json").env("CIRCLEGAME_LISTEN", "127.0.0.1:0");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut process = Self { child, log };
        let address = process.logs("serving at")["address"].as_str().unwrap().parse().unwrap();
        (process, address)
    }

    /// The next line with this message. Every line on the way must be JSON.
    pub(super) fn logs(&mut self, message: &str) -> Value {
        // A line that never comes must fail the test, and not hang it.
        let ((_waiting, ended), server) =
            (mpsc::channel::<()>(), Pid::from_raw(self.child.id() as i32));
        thread::spawn(move || {
            if ended.recv_timeout(Duration::from_secs(120)) == Err(RecvTimeoutError::Timeout) {
                kill(server, Signal::SIGKILL).ok();
            }
        });
        let mut lines = self.log.by_ref().map(|line| {
            let line = line.unwrap();
            serde_json::from_str::<Value>(&line).expect(&line)
        });
        lines.find(|line| line["message"].as_str().unwrap().starts_with(message)).expect(message)
    }

    pub(super) fn signal(&self, signal: Signal) {
        crate::support::signal(&self.child, signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn publish(desk: &Desk, version: u64) {
    builder(version).version(version).write(desk.path("apps.cgd"), &key()).unwrap();
}

fn desk() -> Desk {
    let desk = Desk::new();
    publish(&desk, 1);
    desk
}

#[tokio::test]
async fn it_follows_its_file_reloads_on_sighup_and_drains_on_sigterm() {
    let desk = desk();
    let (mut server, address) = Process::start(&mut desk.command("serve apps.cgd"));
    let client = Client::connect(format!("ws://{address}"), policy()).await.unwrap();
    publish(&desk, 2);
    assert_eq!(server.logs("switched")["version"], 2);
    assert!(client.query(&item(1)).await.unwrap().is_listed());
    server.signal(Signal::SIGHUP);
    server.logs("the dictionary is unchanged");

    desk.write("apps.cgd", hex(1));
    let refusal = server.logs("refused a new dictionary");
    assert_eq!([&refusal["level"], &refusal["reason"]], ["ERROR", "damaged"]);
    assert_eq!(refusal["serving"], 2);

    let mut asker = Asker::new(&address).await;
    server.signal(Signal::SIGTERM);
    assert_eq!(asker.hear().await, Err(Reason::DRAINING));
    drop((asker, client));
    server.logs("drained");
    assert!(server.child.wait().unwrap().success());
}

#[tokio::test]
async fn settings_come_from_the_environment_and_flags_win() {
    let desk = desk();
    desk.write("tokens", "filed\n");
    let mut command = desk.command("serve --workers 2");
    command.envs([
        ("CIRCLEGAME_FILE", "apps.cgd"),
        ("CIRCLEGAME_WORKERS", "3"),
        ("CIRCLEGAME_TOKEN", "one two"),
        ("CIRCLEGAME_TOKEN_FILE", "tokens"),
    ]);
    let (_server, address) = Process::start(&mut command);
    assert_eq!(metric(&address, "workers").await, 2);
    for (token, status) in [("one", 101), ("two", 101), ("filed", 101), ("three", 401)] {
        assert_eq!(upgrade(&address, "/", Some(&format!("Bearer {token}"))).await, status);
    }
}

#[tokio::test]
async fn a_closed_log_does_not_stop_the_server() {
    let desk = desk();
    let (mut server, address) = Process::start(&mut desk.command("serve apps.cgd"));
    // Any other pipe will do in its place.
    let mut other = desk.spawn("--version");
    server.log = BufReader::new(other.stderr.take().unwrap()).lines();
    other.wait().unwrap();
    for version in [2, 3] {
        publish(&desk, version);
        server.signal(Signal::SIGHUP);
        eventually(async || metric(&address, "dictionary_version").await == version).await;
    }
}

#[tokio::test]
async fn a_stalled_log_holds_up_no_reload_no_query_and_no_exit() {
    let desk = desk();
    let mut command = desk.command("serve apps.cgd --log-level debug");
    let (mut server, address) = Process::start(command.env("CIRCLEGAME_TOKEN", "right"));
    let log_lines = async |count| {
        for _ in 0..count {
            let status = timeout(Duration::from_secs(60), upgrade(&address, "/", None)).await;
            assert_eq!(status, Ok(401));
        }
    };
    // More than the pipe and the server's queue hold.
    log_lines(5500).await;
    publish(&desk, 2);
    eventually(async || metric(&address, "dictionary_version").await == 2).await;
    let client = Client::builder(format!("ws://{address}"), policy()).token("right");
    assert!(client.connect().await.unwrap().query(&item(1)).await.unwrap().is_listed());
    assert!(server.logs("dropped log lines")["total"].as_u64() > Some(0));

    log_lines(1000).await;
    server.signal(Signal::SIGTERM);
    eventually(async || server.child.try_wait().unwrap().is_some()).await;
    assert!(server.child.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn reloads_give_their_memory_back() {
    expect_no_growth("--ta-memory 4MiB", None).await;
    // glibc keeps some freed tables as small as these. With this, it returns them as it does large ones.
    expect_no_growth("", Some(("MALLOC_MMAP_THRESHOLD_", "131072"))).await;
}

/// A server grows by less than two dictionaries in eighteen reloads.
#[cfg(target_os = "linux")]
async fn expect_no_growth(options: &str, variable: Option<(&str, &str)>) {
    use circlegame::Dictionary;

    use crate::support::resigned;

    let desk = Desk::new();
    builder(500_000).version(1).write(desk.path("apps.cgd"), &key()).unwrap();
    let first = Dictionary::open(desk.path("apps.cgd")).unwrap();
    let (mut server, _) =
        Process::start(desk.command(&format!("serve apps.cgd {options}")).envs(variable));
    let status = format!("/proc/{}/status", server.child.id());
    let resident = || {
        let status = std::fs::read_to_string(&status).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        kib.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    };
    let before = resident();
    for version in 2..20 {
        desk.write("draft", resigned(&first, |header| header.version = version));
        std::fs::rename(desk.path("draft"), desk.path("apps.cgd")).unwrap();
        server.signal(Signal::SIGHUP);
        assert_eq!(server.logs("switched")["version"], version);
    }
    // It is logged once the last reload has let go of everything.
    server.signal(Signal::SIGHUP);
    server.logs("the dictionary is unchanged");
    // A copy may still be on its way to the disk.
    eventually(async || resident() < before + 2 * first.info().file_len()).await;
}

#[test]
fn it_listens_before_it_opens_the_dictionary() {
    let outcome = Desk::new().run("serve absent.cgd --listen 127.0.0.1:0 --log-level debug");
    assert!(outcome.stderr.contains("listening, before the first load"), "{outcome:?}");
    outcome.fails_with("error: cannot open absent.cgd: ");
}

#[test]
fn every_flag_has_a_variable() {
    let help = Desk::new().run("serve -h").exits(0).stdout;
    let flags = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    let names: Vec<_> = flags.map(|flag| flag.to_uppercase().replace('-', "_")).collect();
    assert!(names.len() >= 19, "{help}");
    for name in names {
        assert!(help.contains(&format!("[env: CIRCLEGAME_{name}")), "{name}");
    }
}

#[test]
fn a_bad_setting_stops_the_start() {
    let desk = desk();
    let serve = |flags| desk.run(&format!("serve apps.cgd --listen 127.0.0.1:0 {flags}"));
    serve("--provider apps.pub").fails_with("signed by a key that is not listed");
    serve("--provider apps.key").fails_with("cannot use apps.key: this is a secret key");
    serve("--token-file absent").fails_with("cannot use absent");
    serve("--idle-timeout 0s").fails_with("above zero");
    serve("--call-timeout 0s").fails_with("above zero");
    serve("--max-connections 0").fails_with("--max-connections");
    let mut blank = desk.command("serve apps.cgd --listen 127.0.0.1:0");
    let output = blank.env("CIRCLEGAME_TOKEN", " ").output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("holds no token"));
}
