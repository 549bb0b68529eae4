//! The HTTP routes.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use super::start;
use crate::support::{Process, exchange, signal};

#[test]
fn each_item_gets_its_result_in_order_and_none_is_logged() {
    let (_desk, server, agent) = start();
    let items = r#"["a.bad.example", "secret!", 12, "\ud800", "good.example", "192.0.0.0/8"]"#;
    let (status, reply) = agent.post("/v1/query", format!("\u{feff}{{\"items\": {items}}}"));
    let results = reply["results"].as_array().unwrap();
    assert_eq!(results[0], json!({ "id": "a.bad.example", "status": "listed", "value": "zones" }));
    assert_eq!(results[4], json!({ "id": "good.example", "status": "clear" }));
    assert!([1, 2, 3, 5].iter().all(|place| results[*place]["status"] == "error"), "{reply}");
    assert_eq!((status, results.len()), (200, 6));

    let many: Vec<_> = (0..1 << 16).map(|n| format!("192.0.{}.1", n % 3)).collect();
    let (_, reply) = agent.post("/v1/query", json!({ "items": many, "kind": "ip" }));
    let statuses = reply["results"].as_array().unwrap().iter().map(|it| it["status"] == "listed");
    assert!(statuses.eq((0..1 << 16).map(|n| n % 3 == 2)));

    let ready = || agent.request("GET /readyz HTTP/1.1\r\nHost: localhost", "").0;
    assert_eq!(ready(), 200);
    drop(server);
    assert_eq!(agent.post("/v1/password", json!({ "password": "secret!" })).0, 503);
    assert_eq!(ready(), 503);
    let log = agent.log();
    assert!(!log.contains("secret") && !log.contains("example") && !log.contains("192.0"), "{log}");
}

#[test]
fn a_request_fails_when_its_server_dies_and_not_at_the_deadline() {
    let (desk, server, _) = start();
    let agent = desk.agent(&format!("--timeout 1h {}", server.target));
    let ask = || agent.post("/v1/query", json!({ "items": ["good.example"] })).0;
    assert_eq!(ask(), 200);
    signal(&server.process.0, Signal::SIGSTOP);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(ask);
        std::thread::sleep(Duration::from_millis(300));
        drop(server);
        assert_eq!(waiting.join().unwrap(), 503);
    });
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let (desk, server, agent) = start();
    let named = desk.agent(&format!("--allow-host Agent.internal {}", server.target));
    for (headers, statuses) in [
        ("Host: localhost:1", [200, 200]),
        ("Host: [::1]", [200, 200]),
        ("Host: agent.internal:80", [403, 200]),
        ("Host: localhost.example", [403, 403]),
        ("Host: a.example@localhost", [403, 403]),
        ("Host: 192.0.2.1", [403, 403]),
        ("Accept: */*", [403, 403]),
        ("Host: localhost\r\nOrigin: http://a.example", [403, 403]),
        ("Host: localhost\r\nOrigin: http://localhost:3000", [403, 403]),
        ("Host: localhost\r\nOrigin: null", [403, 403]),
    ] {
        let head = format!("GET /readyz HTTP/1.1\r\n{headers}");
        assert_eq!([&agent, &named].map(|to| to.request(&head, "").0), statuses, "{headers}");
    }
}

#[test]
fn a_malformed_or_oversized_request_is_refused_and_holds_up_no_other() {
    let (_desk, _server, agent) = start();
    let head =
        |len: u64| format!("POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len}");
    let _stalled: Vec<_> = (0..50)
        .map(|_| {
            let mut stream = TcpStream::connect(&agent.http).unwrap();
            write!(stream, "{}\r\n\r\n{{", head(1 << 20)).unwrap();
            stream
        })
        .collect();
    for (route, body, expected) in [
        ("/v1/query", "".into(), 400),
        ("/v1/query", r#"{"items": "a.example"}"#.into(), 400),
        ("/v1/query", r#"{"items": [], "kind": "sha"}"#.into(), 400),
        ("/v1/query", format!(r#"{{"items": [{}"#, "[".repeat(200_000)), 400),
        ("/v1/query", json!({ "items": vec![0; (1 << 16) + 1] }).to_string(), 413),
        ("/v1/password", r#"{"password": 271828}"#.into(), 400),
        ("/v1/password", r#"{"password": ""}"#.into(), 400),
        ("/v1/password", r#"{"password": "a", "min_count": 5}"#.into(), 400),
        ("/range/21BD1", "".into(), 404),
        ("/readyz", "".into(), 405),
    ] {
        let (status, reply) = agent.post(route, body);
        assert_eq!((status, &reply["status"]), (expected, &json!("error")), "{reply}");
        assert!(!reply.to_string().contains("271828"));
    }
    let chunked = "POST /v1/query HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked";
    assert_eq!(agent.request(chunked, "c\r\n{\"items\":[]}\r\n0\r\n\r\n").0, 200);
    // No body follows, so these come before any is read.
    assert_eq!(agent.request(&head((16 << 20) + 1), "").0, 413);
    assert_eq!(agent.request(&head(1 << 60), "").0, 413);
    assert!(
        exchange(&agent.http, format!("{:a<16384}", "GET / HTTP/1.1\r\nLong: ")).contains("431")
    );
    assert!(exchange(&agent.http, "\0\x01 nonsense\r\n\r\n").contains("400"));
    assert_eq!(agent.post("/v1/query", json!({ "items": ["a.example"] })).0, 200);
}

#[test]
fn a_unix_socket_is_taken_over_only_from_a_dead_agent() {
    let (desk, server, _) = start();
    let words = format!("agent --listen ./http.sock {}", server.target);
    for _ in 0..2 {
        let _agent = Process(desk.spawn(&words));
        let mut tries = std::iter::repeat_with(|| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            UnixStream::connect(desk.path("http.sock")).ok()
        });
        let mut stream = tries.by_ref().take(3000).flatten().next().unwrap();
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").unwrap();
        assert!(std::io::read_to_string(stream).unwrap().ends_with("\r\n\r\nready\n"));
        desk.run(&words).fails_with("in use");
    }
}
