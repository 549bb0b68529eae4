//! Attacks on the messages between a client and the application.

use circlegame_client::{Error, ProtocolError, Untrusted};
use circlegame_protocol::frame::{ENVELOPE_LEN, FrameType};
use circlegame_ta::Fault;

use super::Scenario;
use crate::manual::Received;

#[track_caller]
fn expect_rejected(scenario: &mut Scenario, message: &[u8]) -> ProtocolError {
    match scenario.receive(message) {
        Received::Error(Error::Untrusted(Untrusted::Protocol(error))) => error,
        received => panic!("{received:?}"),
    }
}

#[track_caller]
fn expect_refused(scenario: &mut Scenario, frame: &[u8]) -> ProtocolError {
    match scenario.host.admit(scenario.client.id, frame) {
        Err(Fault::Protocol(error)) => error,
        outcome => panic!("{outcome:?}"),
    }
}

pub(super) fn replay_and_reorder(scenario: &mut Scenario) {
    let frames = [scenario.ask(), scenario.ask(), scenario.ask()];
    scenario.host.admit(scenario.client.id, &frames[1]).unwrap();
    assert_eq!(expect_refused(scenario, &frames[1]), ProtocolError::Replayed);
    assert_eq!(expect_refused(scenario, &frames[0]), ProtocolError::Replayed);
    scenario.host.admit(scenario.client.id, &frames[2]).unwrap();

    let [earlier, later] = scenario.cycle().try_into().unwrap();
    scenario.expect_answers(vec![later.clone()], 1);
    assert_eq!(expect_rejected(scenario, &later.1), ProtocolError::Replayed);
    assert_eq!(expect_rejected(scenario, &earlier.1), ProtocolError::Replayed);
    assert_eq!(expect_refused(scenario, &frames[2]), ProtocolError::Replayed);
}

pub(super) fn reflect(scenario: &mut Scenario) {
    let mut frame = scenario.ask();
    scenario.host.admit(scenario.client.id, &frame).unwrap();
    let deliveries = scenario.cycle();
    assert_eq!(expect_refused(scenario, &deliveries[0].1), ProtocolError::Malformed);
    assert_eq!(expect_rejected(scenario, &frame), ProtocolError::Forged);
    frame[0] = FrameType::Answers as u8;
    assert_eq!(expect_rejected(scenario, &frame), ProtocolError::Forged);
    scenario.expect_answers(deliveries, 1);
}

/// A message cut at its seams, lengthened, and with a bit flipped in each of its fields.
fn damaged(message: &[u8]) -> Vec<Vec<u8>> {
    let len = message.len();
    let cuts = [0, 1, ENVELOPE_LEN, len - 16, len - 1].map(|at| message[..at].to_vec());
    let flips = [0, 1, 9, 11, ENVELOPE_LEN, ENVELOPE_LEN + 1, len - 17, len - 1]
        .map(|at| [&message[..at], &[message[at] ^ 1], &message[at + 1..]].concat());
    cuts.into_iter().chain(flips).chain([[message, &[0; 16]].concat()]).collect()
}

pub(super) fn cut_and_flip(scenario: &mut Scenario) {
    let frame = scenario.ask();
    for frame in damaged(&frame) {
        expect_refused(scenario, &frame);
    }
    // One query fewer, with an envelope to match.
    let mut shorter = frame[..frame.len() - 16].to_vec();
    shorter[9] -= 1;
    assert_eq!(expect_refused(scenario, &shorter), ProtocolError::Forged);

    scenario.host.admit(scenario.client.id, &frame).unwrap();
    let deliveries = scenario.cycle();
    for reply in damaged(&deliveries[0].1) {
        expect_rejected(scenario, &reply);
    }
    scenario.expect_answers(deliveries, 1);
}

pub(super) fn swap_sessions(scenario: &mut Scenario) {
    // The two requests have the same id, count and nonce.
    let mut other = scenario.host.connect();
    let theirs = other.ask(&vec![crate::fixtures::item(u64::MAX); scenario.questions.len()]);
    assert_eq!(expect_refused(scenario, &theirs), ProtocolError::Forged);
    scenario.admit();
    scenario.host.admit(other.id, &theirs).unwrap();

    let [ours, theirs] = scenario.cycle().try_into().unwrap();
    assert_eq!(expect_rejected(scenario, &theirs.1), ProtocolError::Forged);
    assert!(matches!(scenario.host.receive(&mut other, &ours.1), Received::Error(_)));
    scenario.expect_answers(vec![ours], 1);
}

pub(super) fn meddle_with_the_handshake(scenario: &mut Scenario) {
    let mut earlier = Vec::new();
    let policy = scenario.host.policy();
    scenario.host.connect_with(policy.clone(), |_, message| earlier.push(message.clone())).unwrap();
    let mut fails = |target: usize, change: &dyn Fn(&mut Vec<u8>)| {
        let meddle = |number, message: &mut Vec<u8>| (number == target).then(|| change(message));
        scenario.host.connect_with(policy.clone(), |n, m| meddle(n, m).unwrap_or(())).is_err()
    };
    for target in 0..4 {
        // In the offer, that byte is part of the channel key.
        assert!(fails(target, &|message| message[5] ^= 1), "flipped message {target}");
        assert!(fails(target, &|message| message.truncate(message.len() - 1)), "cut {target}");
    }
    assert!(fails(2, &|greeting| *greeting = earlier[2].clone()));
    assert!(fails(3, &|welcome| *welcome = earlier[3].clone()));
    assert!(fails(3, &|welcome| *welcome = earlier[2].clone()));
    scenario.expect_service(1);
}
