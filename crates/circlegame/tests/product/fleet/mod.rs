//! Clients of several servers: replicas, shards and proxies.

pub(crate) mod by_hand;
mod load;
#[cfg(unix)]
mod replicas;
mod shards;
mod tokens;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::support::{Desk, Serving, builder, hex, key};

/// With the first 1,000 items in the dictionary `d` and the list `members`, and `d`'s key in
/// `apps.pub`.
pub(crate) fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("members", (0..1000).map(|n| hex(n) + "\n").collect::<String>());
    desk.write("apps.pub", key().public_key().to_string());
    desk.write("d", builder(1000).version(4).into_bytes(&key()).unwrap());
    desk
}

/// The flags that a target needs beside its servers.
const TRUST: &str = "--provider apps.pub --allow-simulated";

fn url(server: &Serving) -> &str {
    server.target.split(' ').find(|word| word.starts_with("ws://")).unwrap()
}

fn address(server: &Serving) -> SocketAddr {
    url(server).trim_start_matches("ws://").parse().unwrap()
}

fn get(address: SocketAddr, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn metric(server: &Serving, name: &str) -> u64 {
    let (page, prefix) = (get(address(server), "/metrics"), format!("circlegame_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&prefix)).expect(&page).parse().unwrap()
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to pass");
        std::thread::sleep(Duration::from_millis(5));
    }
}
