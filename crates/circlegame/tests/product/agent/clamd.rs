//! clamd's protocol.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::{Shutdown, TcpStream};

use super::{BAD, alterations, desk, start};
use crate::asking::archives::zip;
use crate::support::{Agent, exchange, instream};

const FOUND: &str = "stream: Circlegame.files FOUND";

/// [`BAD`], as mail encodes it.
const IN_BASE64: &str = "base64\r\n\r\nYmFkIOkNCgBj\r\nb250ZW50cw==";
const QUOTED: &str = "quoted-printable\r\n\r\nbad =E9=0D=0A=00con=\r\ntents";

fn mail(boundary: &str, attachment: &str) -> String {
    format!(
        "Received: by a.example\r\nContent-Type: multipart/mixed;\r\n boundary={boundary}\r\n\r\n\
         --{boundary}\r\n\r\nHello\r\n--{boundary}\r\n{attachment}\r\n--{boundary}--\r\n"
    )
}

/// Sends these bytes and then the end of its input, and returns the reply.
fn say_only(agent: &Agent, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(&agent.clamd).unwrap();
    stream.write_all(request).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn archives_and_mail_are_opened() {
    let (desk, server, agent) = start();
    let attached = |encoded| {
        let kind = "Content-Type: text/plain; charset=latin1";
        mail("a", &format!("{kind}\r\nContent-Transfer-Encoding: {encoded}"))
    };
    let forwarded =
        mail("b", &format!("Content-Type: message/rfc822\r\n\r\n{}", attached(IN_BASE64)));
    let from_milter = format!("From clamav-milter\n{}", attached(IN_BASE64));
    let plain = attached(IN_BASE64);
    let spelt = ["base64 ", "\r\n BASE64 (x)", "\"base64\";"].map(|it| plain.replace("base64", it));
    let saved =
        ["\u{feff}", "\r\n", "1234  \n", ">From a\n"].map(|prefix| format!("{prefix}{plain}"));
    let others = [
        attached(QUOTED),
        forwarded,
        from_milter,
        plain.replace("\r\n", "\n"),
        plain.replace("Hello", "--a--not the end"),
        plain.replace("Hello", "--a--"),
        // As it would be stored with other line ends.
        attached("quoted-printable\r\n\r\nbad =E9=0A=00contents"),
    ];
    for message in others.into_iter().chain(spelt).chain(saved) {
        assert_eq!(agent.stream(message.as_bytes()), FOUND, "{message}");
        desk.write("message", message);
        let path = desk.path("message").display().to_string();
        assert_eq!(
            exchange(&agent.clamd, format!("nSCAN {path}\n")),
            FOUND.replace("stream", &path) + "\n"
        );
    }
    let archive = zip(&[("good", b"good"), ("bad", BAD)]);
    assert_eq!(agent.stream(&archive), FOUND);
    for harmless in [String::new(), attached("base64\r\n\r\nZ29vZA=="), "key: value\n\n".repeat(99)]
    {
        assert_eq!(agent.stream(harmless.as_bytes()), "stream: OK");
    }
    for unreadable in [
        zip(&[("OK", b"good")])[..50].to_vec(),
        attached("base64\r\n\r\n!?").into_bytes(),
        plain.replace("base64", "x-uuencode").into_bytes(),
        plain.replace("boundary=a", "boundary=a (comment)").into_bytes(),
        plain.replace("latin1", "latin1\r\nContent-Transfer-Encoding: 7bit").into_bytes(),
        plain.replace("latin1", &";".repeat(1 << 20)).into_bytes(),
        format!("From a\nSubject: one\n\nHello\n\nFrom b\n{plain}").into_bytes(),
        "Content-Type: message/rfc822\n\n".repeat(99).into_bytes(),
        mail("a", &"\n--a\n".repeat(70_000)).into_bytes(),
    ] {
        let reply = agent.stream(&unreadable);
        assert!(reply.ends_with(". ERROR") && !reply.contains("OK"), "{reply}");
    }
    let shut = desk.agent(&format!("--clamd 127.0.0.1:0 --no-archives {}", server.target));
    assert_eq!([shut.stream(&archive), shut.stream(BAD)], ["stream: OK", FOUND]);
}

#[test]
fn commands_come_in_each_form_and_in_sessions() {
    let (desk, _server, agent) = start();
    let say = |request: &[u8]| exchange(&agent.clamd, request);
    let pings = [&b"PING"[..], b"PING\r\n", b"nPING\n", b"zPING\0"].map(say);
    assert_eq!(pings, ["PONG\n", "PONG\n", "PONG\n", "PONG\0"]);
    assert_eq!(say(b"nVERSION\n").split('/').count(), 3);
    let session = [&b"zIDSESSION\0zPING\0"[..], &instream(BAD), &instream(b"good"), b"zEND\0"];
    assert_eq!(say(&session.concat()), format!("1: PONG\02: {FOUND}\03: stream: OK\0"));

    let folder = desk.path("all");
    std::fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink("nothing", folder.join("secret link")).unwrap();
    let scan = |word| say(format!("n{word} {}\n", folder.display()).as_bytes());
    assert_eq!(scan("CONTSCAN"), format!("{}: OK\n", folder.display()));
    for name in ["all/a: OK\n", "all/b"] {
        desk.write(name, BAD);
    }
    assert_eq!([scan("SCAN"), scan("CONTSCAN")].map(|reply| reply.lines().count()), [1, 2]);
    assert!(scan("MULTISCAN").lines().all(|line| line.ends_with("FOUND")));
    assert!(!agent.log().contains("secret"));
}

#[test]
fn a_malformed_or_oversized_request_is_refused() {
    let (desk, _server, agent) = start();
    nix::unistd::mkfifo(&desk.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let scan = |name| format!("zSCAN {}\0", desk.path(name).display()).into_bytes();
    for (request, cause) in [
        (b"zINSTREAM\0\x7f\xff\xff\xff".to_vec(), "size limit exceeded"),
        ([b'z'; 9000].into(), "too long"),
        (b"zFILDES\0x".into(), "no file descriptor"),
        (b"zSCAN -\0".into(), "not absolute"),
        (scan("missing"), "no such file"),
        (scan("pipe"), "no regular file"),
    ] {
        let reply = exchange(&agent.clamd, request);
        assert!(reply.contains(cause) && reply.ends_with(" ERROR\0"), "{reply}");
    }
    for unknown in ["SHUTDOWN\n", "POST / HTTP/1.1\r\n\r\nnPING\n"] {
        assert_eq!(exchange(&agent.clamd, unknown), "UNKNOWN COMMAND\n");
    }
    let whole = instream(b"good");
    for len in 10..whole.len() {
        assert!(say_only(&agent, &whole[..len]).ends_with("cut short. ERROR\0"));
    }
}

#[test]
fn an_altered_stream_of_mail_gets_one_verdict() {
    let desk = desk();
    let agent = desk.agent("--clamd 127.0.0.1:0 --dictionary apps.cgd");
    let attached = mail("a", &format!("Content-Transfer-Encoding: {IN_BASE64}"));
    let forwarded = mail("b", &format!("Content-Type: message/rfc822\r\n\r\n{attached}"));
    let mut verdicts = BTreeSet::new();
    for altered in alterations(&instream(forwarded.as_bytes()), b"zINSTREAM\0".len()) {
        let reply = say_only(&agent, &altered);
        assert_eq!(reply.matches('\0').count(), 1, "{reply}");
        verdicts.insert(reply.rsplit(' ').next().unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(verdicts), ["ERROR\0", "FOUND\0", "OK\0"]);
    assert!(!agent.log().contains("panic"));
}
