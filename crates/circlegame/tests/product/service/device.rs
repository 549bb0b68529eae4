//! A server that keeps its dictionary on a TrustOre device.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use circlegame::trustore::wire::{BLOCK_LEN, Head};
use circlegame::trustore::{Model, Transport};

use super::process::Process;
use crate::support::{Desk, builder, hex, key};

const SERVE: &str = "serve apps.cgd --engine trustore --device";

/// `None` while it is unplugged.
type Board = Arc<Mutex<Option<Model>>>;

/// It has room for two copies of 20,000 entries.
fn board(secret: u8) -> Option<Model> {
    Some(Model::with_secret([secret; 32], 200 << 10, |entropy| entropy.fill(3)))
}

/// Puts a board behind the socket `board.sock`.
fn plug_in(desk: &Desk) -> Board {
    let listener = UnixListener::bind(desk.path("board.sock")).unwrap();
    let board = Arc::new(Mutex::new(board(1)));
    let shared = board.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let board = shared.clone();
            std::thread::spawn(move || relay(stream?, &board));
        }
    });
    board
}

fn relay(mut stream: UnixStream, board: &Board) -> io::Result<()> {
    loop {
        let mut packet = vec![0; BLOCK_LEN];
        stream.read_exact(&mut packet)?;
        packet.resize(Head::read(&packet).unwrap().packet_blocks() * BLOCK_LEN, 0);
        stream.read_exact(&mut packet[BLOCK_LEN..])?;
        let mut board = board.lock().unwrap();
        board.as_mut().ok_or(io::ErrorKind::NotConnected)?.exchange(&mut packet).unwrap();
        stream.write_all(&packet)?;
    }
}

fn publish(desk: &Desk, version: u64, entries: u64) {
    builder(entries).version(version).write(desk.path("apps.cgd"), &key()).unwrap();
}

fn enrol(desk: &Desk, file: &str, flags: &str) {
    desk.write(file, desk.run(&format!("enrol --device {flags}")).exits(0).stdout);
}

#[test]
fn a_query_and_a_key_need_a_policy_that_lists_the_device() {
    let desk = Desk::new();
    plug_in(&desk);
    desk.pipe("build - --key apps.key --output apps.cgd --secret apps.keys", &hex(1)).exits(0);
    enrol(&desk, "other.toml", "board.sock --real");
    enrol(&desk, "model.toml", "model");
    desk.run("enrol --device model --real").fails_with("the published development key");

    let (_server, address) = Process::start(&mut desk.command(&format!("{SERVE} model")));
    let target = format!("--server ws://{address} --provider apps.pub --allow-simulated");
    for (command, code) in [("release-key apps.keys".into(), 0), (format!("query {}", hex(1)), 1)] {
        for policy in ["", "--policy other.toml"] {
            let refusal = desk.run(&format!("{command} {target} {policy}"));
            refusal.fails_with("a TrustOre device that the policy does not list (see --policy)");
        }
        desk.run(&format!("{command} {target} --policy model.toml")).exits(code);
    }
}

#[test]
fn the_engine_and_the_device_come_together() {
    let desk = Desk::new();
    publish(&desk, 1, 60_000);
    let serve = |flags: &str| desk.run(&format!("serve apps.cgd --listen 127.0.0.1:0 {flags}"));
    serve("--engine trustore").fails_with("--engine trustore needs --device");
    serve("--device model").fails_with("--device needs --engine trustore");
    serve("--engine trustore --device board.sock").fails_with("cannot use --device board.sock");
    plug_in(&desk);
    serve("--engine trustore --device board.sock").fails_with("the device has no room");
    desk.run("bench --entries 1000 --batch 64 --engine trustore --device model").exits(0);
}

#[test]
fn reloads_and_restarts_give_the_memory_back_and_a_failure_never_reads_as_clear() {
    let desk = Desk::new();
    let plugged = plug_in(&desk);
    desk.write("apps.pub", key().public_key().to_string());
    publish(&desk, 1, 20_000);
    // The first is killed with its copy on the device.
    let start = || Process::start(&mut desk.command(&format!("{SERVE} board.sock")));
    drop(start());
    let (mut server, address) = start();
    enrol(&desk, "board.toml", "board.sock");
    let query = |item, timeout: &str| {
        let target = format!("--server ws://{address} --provider apps.pub --policy board.toml");
        desk.run(&format!("query {} {target} --allow-simulated --timeout {timeout}", hex(item)))
    };

    for version in 2..5 {
        query(19_998 + version, "30s").exits(0);
        publish(&desk, version, 19_999 + version);
        assert_eq!(server.logs("switched")["version"], version);
        query(19_998 + version, "30s").exits(1);
    }

    let second = desk.run(&format!("{SERVE} board.sock --listen 127.0.0.1:0"));
    second.fails_with("another process is using it");

    // It is unplugged, and comes back with the old copy, beside which no reload would fit.
    let first = plugged.lock().unwrap().take();
    query(1, "1s").exits(2);
    *plugged.lock().unwrap() = first;
    query(1, "60s").exits(1);
    publish(&desk, 5, 20_004);
    assert_eq!(server.logs("switched")["version"], 5);

    // Another takes its place, and then it comes back empty.
    *plugged.lock().unwrap() = board(2);
    query(1, "1s").exits(2);
    *plugged.lock().unwrap() = board(1);
    query(20_003, "60s").exits(1);
}
