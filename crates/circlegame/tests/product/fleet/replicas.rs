//! Two servers behind a real HAProxy, which runs the configuration in `deploy/`.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use super::{TRUST, address, desk, get, metric, wait_until};
use crate::support::{Desk, Serving, hex};

const CLIENTS: u64 = 8;

/// A process that does not outlive its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Writes the authority `ca.crt`, and `proxy.pem` with a certificate for 127.0.0.1 and its key.
fn issue_certificates(desk: &Desk) {
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    for own in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        "-subj /CN=proxy -keyout proxy.key -out proxy.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let words = common.split(' ').chain(own.split(' '));
        let output = Command::new("openssl").args(words).current_dir(desk.path("")).output();
        assert!(output.as_ref().expect("openssl").status.success(), "{output:?}");
    }
    desk.write("proxy.pem", [desk.read("proxy.crt"), desk.read("proxy.key")].concat());
}

/// Returns the addresses for `ws://` and `wss://`. HAProxy inherits those sockets, so no other
/// process can take their ports first.
fn start_haproxy(desk: &Desk, replicas: [&Serving; 2]) -> (Running, [SocketAddr; 2]) {
    let mut command = Command::new("haproxy");
    command.args(["-db", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/haproxy.cfg")]);
    command.env("CIRCLEGAME_KEEP_USER", "1").env("CIRCLEGAME_PEM", desk.path("proxy.pem"));
    command.env("CIRCLEGAME_REPLICA_1", address(replicas[0]).to_string());
    command.env("CIRCLEGAME_REPLICA_2", address(replicas[1]).to_string());
    let listeners = ["CIRCLEGAME_WS", "CIRCLEGAME_WSS"].map(|name| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        fcntl(&listener, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
        command.env(name, format!("fd@{}", listener.as_raw_fd()));
        listener
    });
    // HAProxy makes its log non-blocking, which would break all others who write to our own stream.
    let mut haproxy = command.stderr(Stdio::piped()).spawn().expect("haproxy");
    let mut log = haproxy.stderr.take().unwrap();
    std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::stderr()));
    (Running(haproxy), listeners.map(|listener| listener.local_addr().unwrap()))
}

#[test]
#[ignore = "needs haproxy and openssl"]
fn killing_one_of_two_replicas_under_load_fails_no_query() {
    let desk = desk();
    desk.write("token", "s3cret");
    issue_certificates(&desk);
    let [victim, survivor] = [(); 2].map(|()| desk.serve("d --token-file token"));
    let (_haproxy, [plain, secure]) = start_haproxy(&desk, [&victim, &survivor]);
    assert!(get(plain, "/readyz").starts_with("HTTP/1.1 200"));
    assert!(get(plain, "/metrics").starts_with("HTTP/1.1 404"));

    let flags = format!(
        "{TRUST} --token-file token --ca-file ca.crt --members members --json \
         --rate 5000 --seconds 6 --clients {CLIENTS}"
    );
    let mut loads = [format!("ws://{plain}"), format!("wss://{secure}/lists/apps")]
        .map(|url| Running(desk.spawn(&format!("load --server {url} {flags}"))));
    let sessions = |server: &Serving| metric(server, "sessions_total");
    wait_until(|| sessions(&victim) + sessions(&survivor) >= 2 * CLIENTS);
    wait_until(|| metric(&victim, "queries_total") >= 5000);
    drop(victim);

    for Running(load) in &mut loads {
        let report: Value = serde_json::from_reader(load.stdout.take().unwrap()).unwrap();
        println!("{report}");
        let counts = ["answered", "failed", "wrong"].map(|name| &report[name]);
        assert_eq!(json!(counts), json!([30_000, 0, 0]));
        assert!(load.wait().unwrap().success());
    }
    // So every client of the victim still had queries to send, and moved over.
    assert!(sessions(&survivor) >= 2 * CLIENTS);

    let query =
        |flags| desk.run(&format!("query {} --server wss://{secure} {TRUST} {flags}", hex(1)));
    query("--ca-file ca.crt --token-file token").exits(1);
    query("--ca-file ca.crt").fails_with("HTTP 401");
    query("--token-file token").fails_with("certificate");
}

#[test]
#[ignore = "needs haproxy and openssl"]
fn one_address_cannot_hold_every_place() {
    let desk = desk();
    issue_certificates(&desk);
    let server = desk.serve("d");
    let (_haproxy, [plain, _]) = start_haproxy(&desk, [&server, &server]);
    // A connection that stays open, if it is served.
    let from = |host: u8| {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, host], 0)).into()).unwrap();
        socket.connect(&plain.into()).ok()?;
        let (mut stream, mut status) = (TcpStream::from(socket), [0; 12]);
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").ok()?;
        stream.read_exact(&mut status).ok()?;
        (&status == b"HTTP/1.1 200").then_some(stream)
    };
    let mut held: Vec<_> = (0..100).filter_map(|_| from(2)).collect();
    assert_eq!(held.len(), 64);
    assert!(from(3).is_some());
    held.clear();
    wait_until(|| from(2).is_some());
}
