//! The blocklist's zone.

use std::net::UdpSocket;
use std::time::Duration;

use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};

use super::{alterations, start};
use crate::support::{Agent, exchange};

fn question(name: &str, kind: RecordType) -> Vec<u8> {
    let mut message = Message::query();
    message.add_query(Query::query(Name::from_ascii(name).unwrap(), kind));
    message.to_vec().unwrap()
}

fn send(agent: &Agent, request: &[u8]) -> Message {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket.send_to(request, &agent.dns).unwrap();
    let mut reply = [0; 512];
    let len = socket.recv(&mut reply).unwrap();
    Message::from_vec(&reply[..len]).unwrap()
}

/// The answer's data, or else the reply's code.
fn ask(agent: &Agent, name: &str, kind: RecordType) -> String {
    let reply = send(agent, &question(name, kind));
    assert!(reply.all_sections().all(|record| record.ttl == 0));
    assert!(reply.queries[0].name.eq_case(&Name::from_ascii(name).unwrap()));
    let code = format!("{:?}", reply.metadata.response_code);
    reply.answers.first().map_or(code, |record| record.data.to_string())
}

#[test]
fn names_addresses_and_hashes_are_answered() {
    let (_desk, server, agent) = start();
    let in_v6 = |network: &str| format!("1.{}{network}.1.0.0.2", "0.".repeat(23));
    for (item, expected) in [
        ("wWw.BAD.example", "127.0.0.2"),
        ("good.example", "NXDomain"),
        ("7.2.0.192", "127.0.0.2"),
        ("192.0.2.7", "NXDomain"),
        (&in_v6("8.B.d.0"), "127.0.0.2"),
        (&in_v6("9.b.d.0"), "NXDomain"),
        ("44d88612fea8a8f36de82e1278abb02f", "127.0.0.2"),
        ("00112233445566778899aabbccddeeff", "NXDomain"),
        // The entries for tests, whatever the list says.
        ("2.0.0.127", "127.0.0.2"),
        ("1.0.0.127", "NXDomain"),
        ("TEST", "127.0.0.2"),
        ("invalid", "NXDomain"),
        // On the way to other names.
        ("example", "NoError"),
        ("2.0.192", "NoError"),
        ("8.b.d.0.1.0.0.2", "NoError"),
        // No item, or of a kind that the list lacks.
        ("777.2.0.192", "ServFail"),
        (&"a".repeat(40), "ServFail"),
    ] {
        assert_eq!(ask(&agent, &format!("{item}.DBL.test."), RecordType::A), expected, "{item}");
    }
    assert_eq!(ask(&agent, "bad.example.dbl.test.", RecordType::TXT), "zones");
    assert_eq!(ask(&agent, "bad.example.dbl.test.", RecordType::AAAA), "NoError");
    assert!(ask(&agent, "dbl.test.", RecordType::SOA).ends_with(" 0"));
    assert_eq!(ask(&agent, "bad.example.", RecordType::A), "Refused");
    drop(server);
    for item in ["good.example", "2.0.0.127", "1.0.0.127"] {
        assert_eq!(ask(&agent, &format!("{item}.dbl.test."), RecordType::A), "ServFail");
    }
}

#[test]
fn a_malformed_question_is_refused_or_dropped() {
    let (_desk, _server, agent) = start();
    let good = question("bad.example.dbl.test.", RecordType::A);
    let looping = [&good[..12], b"\xc0\x0c\0\x01\0\x01"].concat();
    let counting = [&good[..4], &[0xff; 8], &good[12..]].concat();
    for bad in [&good[..20], &looping, &counting] {
        assert_eq!(send(&agent, bad).metadata.response_code, ResponseCode::FormErr);
    }
    assert_eq!(exchange(&agent.dns, b"\xff\xff"), "");

    // The flags stay, since a response gets no reply.
    for altered in alterations(&good, 4) {
        assert_eq!(send(&agent, &altered).metadata.id.to_be_bytes(), good[..2]);
    }
    assert!(!agent.log().contains("panic"));
}
