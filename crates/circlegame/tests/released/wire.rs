//! One whole session, with all its randomness fixed. Each side is played against the recorded
//! other, and must send what it sent then.

use circlegame::backend::{Backend, BackendError, Instance, Kernel};
use circlegame::session::Connecting;
use circlegame::{
    ChannelKey, Engine, Error, Evidence, EvidenceType, Reason, Unavailable, UnixTime,
};
use circlegame_host::Pump;
use circlegame_protocol::message::{Message, Refusal, Version};
use circlegame_ta::boundary::Next;
use circlegame_ta::{Parts, Ta, Tee, TeeError};

use crate::{numbered, open, policy, text};

const NOW: UnixTime = UnixTime(0);

struct Fixed;

impl Tee for Fixed {
    fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), TeeError> {
        bytes.fill(7);
        Ok(())
    }

    fn attest(&mut self, _: &ChannelKey, _: &[u8]) -> Result<Evidence, TeeError> {
        Ok(Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() })
    }

    fn memory_budget(&self) -> usize {
        4 << 20
    }

    fn kernel(&self) -> Kernel {
        Kernel::PORTABLE
    }
}

impl Backend for Fixed {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        Ok(Box::new(Running(Ta::new(Self)?)))
    }
}

struct Running(Ta<Fixed>);

impl Instance for Running {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        Ok(self.0.call(&mut Parts::new(parts)))
    }
}

/// The recorded message of that name, which may start with another file's and a colon.
fn recorded(name: &str) -> Vec<u8> {
    let (file, name) = name.split_once(':').unwrap_or(("session.hex", name));
    let transcript = text(file);
    let hex = transcript.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    base16ct::lower::decode_vec(hex.expect(name)).unwrap()
}

#[track_caller]
fn expect(name: &str, sent: &[u8]) {
    assert!(sent == recorded(name), "now: {name} {}", base16ct::lower::encode_string(sent));
}

#[test]
fn the_client_talks_to_a_released_server() {
    let (connecting, hello) = Connecting::new(policy());
    expect("hello", &hello);
    let (attested, greeting) = connecting.attest(&recorded("offer"), NOW, &[9; 96]).unwrap();
    expect("greeting", &greeting);
    let mut session = attested.finish(&recorded("welcome"), NOW).unwrap();
    for name in ["queries", "late-queries", "refused-queries"] {
        expect(name, &session.ask(&numbered()[59..61], NOW).unwrap().1);
    }

    let mut hear = |name| session.receive(&recorded(name), NOW).unwrap().answers;
    assert!(hear("answers").unwrap().iter().map(|answer| answer.is_listed()).eq([true, false]));
    assert!(matches!(hear("changed"), Err(Error::Unavailable(Unavailable::Changed))));
    assert!(matches!(hear("refusal"), Err(Error::Unavailable(Unavailable::Refused(Reason::BUSY)))));
}

#[test]
fn the_server_talks_to_a_released_client() {
    let mut pump = Pump::start(&Fixed, open("paired"), Engine::ROUTED).unwrap();
    expect("offer", &Pump::offer(pump.attestation(), Version(1)));
    let (session, welcome) = pump.open(&recorded("hello"), &recorded("greeting")).unwrap();
    expect("welcome", welcome);

    assert_eq!(pump.admit(session, &recorded("queries")).unwrap().count(), 0);
    expect("answers", &run_cycle(&mut pump));

    pump.stage(open("cuckoo"), Engine::ROUTED).unwrap();
    pump.finish_load().unwrap();
    expect("changed", pump.admit(session, &recorded("late-queries")).unwrap().next().unwrap().1);

    let refused = circlegame_protocol::frame::Envelope::peek(&recorded("refused-queries")).unwrap();
    expect("refusal", &Refusal { request: Some(refused.request), reason: Reason::BUSY }.encode());
}

/// The client of 0.1.0 sent these messages, and read the right answers from these replies.
#[test]
fn a_released_client_is_answered_from_values_and_a_patch() {
    let name = |message: &str| format!("../patches/session.hex:{message}");
    let mut pump = Pump::start(&Fixed, open("../patches/counts"), Engine::ROUTED).unwrap();
    let (session, welcome) = pump.open(&recorded("hello"), &recorded("greeting")).unwrap();
    expect(&name("welcome"), welcome);
    assert_eq!(pump.admit(session, &recorded(&name("queries"))).unwrap().count(), 0);
    expect(&name("answers"), &run_cycle(&mut pump));
}

fn run_cycle(pump: &mut Pump) -> Vec<u8> {
    let mut answers = Vec::new();
    while pump.status().next != Next::Idle {
        answers.extend(pump.advance().unwrap().flat_map(|(_, message)| message));
    }
    answers
}
