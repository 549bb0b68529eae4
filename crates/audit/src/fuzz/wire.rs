//! The wire messages: in the clear, during the handshake, and sealed by a peer that holds the keys.

use circlegame_client::session::Connecting;
use circlegame_core::Engine;
use circlegame_protocol::frame::{Envelope, FrameType, RequestId};
use circlegame_protocol::handshake::Responder;
use circlegame_protocol::message::{
    Description, Greeting, Hello, Message, Offer, Reason, Refusal, VERSIONS, Welcome,
};
use circlegame_protocol::{Evidence, EvidenceType};

use crate::fixtures::{item, policy, versions};
use crate::manual::NOW;

/// The step at which the rest of the input takes the place of an honest message.
pub(super) fn run(input: &[u8]) {
    let [step, bytes @ ..] = input else { return };
    round_trip::<Hello>(bytes);
    round_trip::<Offer>(bytes);
    round_trip::<Greeting>(bytes);
    round_trip::<Welcome>(bytes);
    round_trip::<Refusal>(bytes);
    round_trip::<Description>(bytes);
    Envelope::peek(bytes).ok();
    converse(|number, honest| if number == *step { bytes.to_vec() } else { honest });
}

fn round_trip<M: Message + PartialEq + std::fmt::Debug>(bytes: &[u8]) {
    if let Ok(message) = M::decode(bytes) {
        assert_eq!(M::decode(&message.encode()), Ok(message));
    }
}

/// A whole session between a client and a stand-in for the application. `None` if it breaks off.
fn converse(mut relay: impl FnMut(u8, Vec<u8>) -> Vec<u8>) -> Option<()> {
    let responder = Responder::new([1; 32].into());
    let evidence = Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() };
    let offer = Offer { version: VERSIONS[0], channel_key: *responder.key(), evidence };
    let header = versions()[1].info().header().bytes().to_vec();
    let described = Description {
        header,
        engine: Engine::ROUTED,
        oblivious: true,
        max_queries: 9,
        device: None,
    };

    let (connecting, hello) = Connecting::new(policy());
    let hello = relay(0, hello);
    let (attested, greeting) = connecting.attest(&relay(1, offer.encode()), NOW, &[2; 96]).ok()?;
    let greeting = Greeting::decode(&relay(2, greeting)).ok()?;
    let description = Description::decode(&relay(3, described.encode())).ok()?;
    let (mut channel, welcome) =
        responder.welcome(&hello, &greeting, &description, &[3; 96]).ok()?;
    let mut session = attested.finish(&relay(4, welcome.encode()), NOW).ok()?;
    assert!(description.oblivious, "a client accepted a leaky engine");

    let replies = [(FrameType::Answers, vec![0, 1, 0]), (FrameType::Changed, described.encode())];
    for (number, (kind, plaintext)) in (5..).step_by(3).zip(replies) {
        let (request, frame) = session.ask(&[item(0), item(1)], NOW).ok()?;
        channel.open(&mut relay(number, frame)).ok()?;
        let (plaintext, mut frame) = (relay(number + 1, plaintext), Vec::new());
        channel.seal(kind, request, 2, [&plaintext[..]].into_iter(), &mut frame);
        if let Ok(answers) = session.receive(&relay(number + 2, frame), NOW).ok()?.answers {
            assert_eq!(answers.len(), 2);
        }
    }
    Some(())
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let refusal = Refusal { request: Some(RequestId(0)), reason: Reason::BUSY }.encode();
    let mut seeds = vec![[&[7], &refusal[..]].concat()];
    let finished = converse(|number, message| {
        seeds.push([&[number], &message[..]].concat());
        message
    });
    finished.expect("an honest session reaches its end");
    seeds
}
