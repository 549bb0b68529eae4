//! A server that keeps its dictionary on disk, and what a failing disk does to it.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use circlegame::Client;
use nix::sys::signal::Signal;
use tokio::time::timeout;

use super::process::Process;
use super::wire::{eventually, metric};
use crate::support::{Desk, builder, items, key, listed, policy};

const SERVE: &str = "serve apps.cgd --scratch disk --engine";

/// With little room, the first has none for the engine's file, and the second none for its own copy.
const TOO_LARGE: [(u64, &str); 2] = [(100_000, "scratch"), (300_000, "unreadable")];
const NO_ROOM: &str = "cannot put 2 MiB in the scratch folder disk";

fn publish(desk: &Desk, version: u64, entries: u64) {
    builder(entries).version(version).write(desk.path("apps.cgd"), &key()).unwrap();
}

fn desk(entries: u64) -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("disk")).unwrap();
    publish(&desk, 1, entries);
    desk
}

/// The files that the server holds in the scratch folder, smallest first.
fn scratch_files(desk: &Desk, server: &Process) -> Vec<PathBuf> {
    let open = fs::read_dir(format!("/proc/{}/fd", server.child.id())).unwrap();
    let is_scratch =
        |it: &PathBuf| fs::read_link(it).is_ok_and(|it| it.starts_with(desk.path("disk")));
    let mut files: Vec<_> = open.map(|entry| entry.unwrap().path()).filter(is_scratch).collect();
    files.sort_by_key(|file| fs::metadata(file).map_or(0, |file| file.len()));
    files
}

fn wipe(server: &Process, files: &[PathBuf]) {
    server.signal(Signal::SIGSTOP);
    for file in files.iter().map(|path| File::options().write(true).open(path).unwrap()) {
        [0, file.metadata().unwrap().len()]
            .into_iter()
            .try_for_each(|len| file.set_len(len))
            .unwrap();
    }
    server.signal(Signal::SIGCONT);
}

/// The command, with files limited to 1 MiB, as on a disk that is nearly full.
fn with_little_room(desk: &Desk, engine: &str) -> Command {
    let script = format!("trap '' XFSZ; ulimit -f 1024; exec \"$0\" {SERVE} {engine}");
    let mut command = Command::new("bash");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_circlegame")]).current_dir(desk.path(""));
    command
}

async fn expect_answers(client: &Client, asked: Range<u64>, entries: u64) {
    let answers = client.query_all(&items(asked.clone())).await.unwrap();
    assert_eq!(listed(&answers), Vec::from_iter(asked.map(|n| n < entries)));
}

#[tokio::test]
async fn it_answers_from_the_disk_across_a_reload_and_a_kill_leaves_no_file() {
    for (engine, files) in [("horam", 2), ("routed --ta-memory 4MiB", 1)] {
        let desk = desk(300_000);
        let (mut server, address) = Process::start(&mut desk.command(&format!("{SERVE} {engine}")));
        let client = Client::connect(format!("ws://{address}"), policy()).await.unwrap();
        expect_answers(&client, 299_900..300_100, 300_000).await;
        assert_eq!(metric(&address, "workers_resident").await, 0);
        assert!(metric(&address, "scratch_written_bytes_total").await > 4 * 300_000);

        publish(&desk, 2, 500);
        server.logs("switched");
        expect_answers(&client, 450..550, 500).await;
        eventually(async || scratch_files(&desk, &server).len() == files).await;
        drop(server);
        assert_eq!(fs::read_dir(desk.path("disk")).unwrap().count(), 0);
    }
}

#[test]
fn a_folder_that_is_missing_or_too_small_stops_the_start() {
    let desk = desk(100_000);
    desk.run("serve apps.cgd --listen 127.0.0.1:0 --scratch absent")
        .fails_with("the scratch folder absent");
    for (entries, _) in TOO_LARGE {
        publish(&desk, entries, entries);
        let output = with_little_room(&desk, "horam --listen 127.0.0.1:0").output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(NO_ROOM), "{error}");
    }
}

#[tokio::test]
async fn a_reload_that_has_no_room_leaves_the_old_dictionary_in_service() {
    let desk = desk(500);
    let (mut server, address) = Process::start(&mut with_little_room(&desk, "horam"));
    let client = Client::connect(format!("ws://{address}"), policy()).await.unwrap();
    for (entries, reason) in TOO_LARGE {
        publish(&desk, entries, entries);
        let refusal = server.logs("refused a new dictionary");
        assert!(refusal["reason"] == reason && refusal.to_string().contains(NO_ROOM), "{refusal}");
        expect_answers(&client, 450..550, 500).await;
    }
}

#[tokio::test]
async fn a_wiped_file_gives_an_error_and_then_a_new_engine_answers() {
    let desk = desk(5000);
    let (mut server, address) = Process::start(&mut desk.command(&format!("{SERVE} horam")));
    let connect = async || Client::connect(format!("ws://{address}"), policy()).await;
    let client = connect().await.unwrap();
    wipe(&server, &scratch_files(&desk, &server)[1..]);

    // The client may ask the new engine by itself.
    if let Ok(answers) = client.query_all(&items(4990..5000)).await {
        assert_eq!(listed(&answers), [true; 10]);
    }
    let failure = server.logs("the trusted application is down").to_string();
    assert!(failure.contains("a page from the scratch folder failed authentication"), "{failure}");
    eventually(async || connect().await.is_ok()).await;
    expect_answers(&connect().await.unwrap(), 4990..5010, 5000).await;
}

#[tokio::test]
async fn a_damaged_copy_of_the_dictionary_is_named_and_then_made_anew() {
    for has_new_version in [false, true] {
        let desk = desk(5000);
        let (mut server, address) = Process::start(&mut desk.command(&format!("{SERVE} horam")));
        let connect = async || Client::connect(format!("ws://{address}"), policy()).await;
        let client = connect().await.unwrap();
        if has_new_version {
            fs::remove_file(desk.path("apps.cgd")).unwrap();
        }
        wipe(&server, &scratch_files(&desk, &server));
        timeout(Duration::from_millis(500), client.query_all(&items(0..10))).await.ok();
        let cause = "scratch folder disk: the copy of the dictionary there is damaged";
        assert!(
            (0..3).any(|_| server
                .logs("the trusted application is down")
                .to_string()
                .contains(cause))
        );
        if has_new_version {
            publish(&desk, 2, 5000);
            server.signal(Signal::SIGHUP);
        }
        eventually(async || connect().await.is_ok()).await;
        expect_answers(&connect().await.unwrap(), 4990..5010, 5000).await;
        assert_eq!(metric(&address, "dictionary_version").await, 1 + u64::from(has_new_version));
    }
}
