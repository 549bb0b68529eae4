//! `circlegame agent`, beyond the cases that every client passes.

mod clamd;
mod dns;
mod http;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use crate::support::{Agent, Desk, Serving, free_address, sha256};

const LISTENERS: &str = "--clamd 127.0.0.1:0 --dns 127.0.0.1:0 --zone dbl.test";
const BAD: &[u8] = b"bad \xe9\r\n\0contents";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("files.txt", sha256(BAD) + "\n");
    desk.write("hashes.txt", "44d88612fea8a8f36de82e1278abb02f\n");
    desk.write("zones.txt", "*.bad.example\n192.0.2.0/24\n2001:db8::/32\n127.0.0.0/8\n");
    desk.run(
        "build files.txt hashes.txt zones.txt --value source --key apps.key --output apps.cgd",
    )
    .exits(0);
    desk
}

fn start() -> (Desk, Serving, Agent) {
    let desk = desk();
    let server = desk.serve_at("apps.cgd", &free_address());
    let agent = desk.agent(&format!("{LISTENERS} --log-level debug {}", server.target));
    (desk, server, agent)
}

/// Copies of a request, each with two random bytes after the first `kept`.
fn alterations(good: &[u8], kept: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    (0..500).map(move |_| {
        let mut altered = good.to_vec();
        for _ in 0..2 {
            let at = kept + random.next_u32() as usize % (good.len() - kept);
            altered[at] = random.next_u32() as u8;
        }
        altered
    })
}

#[test]
fn a_dictionary_in_the_agent_is_followed() {
    let desk = desk();
    let agent = desk.agent(&format!("{LISTENERS} --dictionary apps.cgd"));
    let ask = || agent.post("/v1/query", json!({ "items": ["new.example"] }));
    assert_eq!(ask().1["results"][0]["status"], "clear");
    desk.write("new.txt", "new.example\n");
    desk.run("patch apps.cgd --add new.txt --key apps.key").exits(0);
    assert_eq!(ask().1["results"][0]["value"], "new");
    assert_eq!(agent.stream(BAD), "stream: Circlegame.files FOUND");

    // As `cp -p` would replace it, with the same length and time.
    let modified = desk.path("apps.cgd.patch").metadata().unwrap().modified().unwrap();
    desk.write("copy", vec![0; desk.read("apps.cgd.patch").len()]);
    std::fs::File::open(desk.path("copy")).unwrap().set_modified(modified).unwrap();
    std::fs::rename(desk.path("copy"), desk.path("apps.cgd.patch")).unwrap();
    assert_eq!(ask().0, 502);

    std::fs::remove_file(desk.path("apps.cgd.patch")).unwrap();
    assert!(ask().1["error"].as_str().unwrap().contains("too old"));
    desk.write("apps.cgd", "damaged");
    assert_eq!(ask().0, 502);
    assert_eq!(agent.request("GET /readyz HTTP/1.1\r\nHost: localhost", "").0, 503);
}

#[test]
fn wrong_settings_stop_the_start() {
    let (desk, server, agent) = start();
    let run = |words: &str| desk.run(&format!("agent {words}"));
    run(&format!("--listen {} {}", agent.http, server.target)).fails_with("cannot listen on");
    run("--listen ./apps.pub --dictionary apps.cgd").fails_with("cannot listen on");
    run("--server nonsense --provider apps.pub").fails_with("ws://");
    run("--dns 127.0.0.1:0 --dictionary apps.cgd").fails_with("--zone");
    assert!(!desk.read("apps.pub").is_empty());
}

/// Debian's own clients, with the server up and then down.
#[test]
#[ignore = "it needs clamdscan and dig"]
fn existing_software_works_unchanged() {
    let (desk, server, agent) = start();
    let local = desk.agent(&format!("--clamd ./clamd.sock {}", server.target));
    let run = |program: &str, words: &str| {
        let mut command = std::process::Command::new(program);
        let done = command.args(words.split(' ')).current_dir(desk.path("")).output().unwrap();
        (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap())
    };
    let port = |address: &str| address.rsplit(':').next().unwrap().to_owned();
    desk.write("tcp.conf", format!("TCPSocket {}\nTCPAddr 127.0.0.1\n", port(&agent.clamd)));
    desk.write("unix.conf", format!("LocalSocket {}\n", desk.path("clamd.sock").display()));
    std::fs::create_dir(desk.path("all")).unwrap();
    desk.write("all/bad", BAD);
    desk.write("all/good", "good");
    let scans = |codes: [i32; 3]| {
        for mode in ["", " --stream", " --fdpass", " -m", " -m --stream", " -m --fdpass", " -z"] {
            for (config, (path, code)) in ["tcp", "unix"].into_iter().flat_map(|config| {
                ["all/good", "all/bad", "all"].into_iter().zip(codes).map(move |it| (config, it))
            }) {
                let (found, text) = run("clamdscan", &format!("-c {config}.conf{mode} {path}"));
                assert!(code != 2 || text.contains("ERROR"), "{text}");
                assert_eq!(found, code, "{config}{mode} {path}: {text}");
                assert_eq!(text.contains("all/bad: Circlegame.files FOUND"), code == 1, "{text}");
            }
        }
    };
    let dig = |words| run("dig", &format!("-r @127.0.0.1 -p {} {words}", port(&agent.dns))).1;

    scans([0, 1, 1]);
    assert_eq!(dig("+short www.bad.example.dbl.test"), "127.0.0.2\n");
    assert_eq!(dig("+short +tcp 7.2.0.192.dbl.test TXT"), "\"zones\"\n");
    assert!(dig("good.example.dbl.test").contains("status: NXDOMAIN"));
    drop(server);
    scans([2; 3]);
    assert!(dig("+time=2 +tries=1 good.example.dbl.test").contains("status: SERVFAIL"));
    drop(local);
}
