//! Attacks that change what is served under a client.

use circlegame_client::{Error, Unavailable, Untrusted};
use circlegame_core::Engine;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{FrameType, QueryTarget, RequestId};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Residence};

use super::Scenario;
use crate::fixtures::{versions, versions_for};
use crate::manual::{NOW, Received};

/// The application turns a frame back at once, and takes none of its queries.
#[track_caller]
pub(super) fn bounce(scenario: &mut Scenario, frame: &[u8]) -> Error {
    let [(_, message)] =
        scenario.host.admit(scenario.client.id, frame).unwrap().try_into().unwrap();
    assert_eq!(scenario.host.turn(&scenario.chunks), Err(Fault::OutOfOrder));
    match scenario.receive(&message) {
        Received::Error(error) => error,
        received => panic!("{received:?}"),
    }
}

fn serve(scenario: &mut Scenario, version: usize) {
    scenario.chunks = scenario.host.serve(&versions()[version]).unwrap();
}

/// The first question `count` times, for version 1 on that engine.
pub(super) fn seal(
    scenario: &Scenario,
    channel: &mut Channel,
    engine: Engine,
    count: u16,
) -> Vec<u8> {
    let header = *versions_for(scenario.host.engine)[1].info().header().digest();
    let target = QueryTarget { header, engine }.encode();
    let (digests, mut frame) = (scenario.questions[0].digest().repeat(count.into()), Vec::new());
    let parts = [&target[..], &digests];
    channel.seal(FrameType::Queries, RequestId(0), count, parts.into_iter(), &mut frame);
    frame
}

pub(super) fn dictionary_mid_cycle(scenario: &mut Scenario) {
    for done in [0, 3] {
        scenario.admit();
        scenario.host.turn(&scenario.chunks[..done]).unwrap();
        assert_eq!(scenario.host.serve(&versions()[2]).err(), Some(Fault::OutOfOrder));
        let deliveries = scenario.host.turn(&scenario.chunks[done..]).unwrap();
        scenario.expect_answers(deliveries, 1);
    }
}

pub(super) fn dictionary_mid_session(scenario: &mut Scenario) {
    let (first, held_back) = (scenario.ask(), scenario.ask());
    serve(scenario, 2);
    assert!(matches!(bounce(scenario, &first), Error::Unavailable(Unavailable::Changed)));

    // The held frame names version 1, which the client has left behind.
    serve(scenario, 1);
    scenario.host.admit(scenario.client.id, &held_back).unwrap();
    let [(_, message)] = scenario.cycle().try_into().unwrap();
    assert!(matches!(
        scenario.receive(&message),
        Received::Error(Error::Unavailable(Unavailable::Changed))
    ));

    serve(scenario, 2);
    scenario.expect_service(2);
}

pub(super) fn engine(scenario: &mut Scenario) {
    let (other, header) = (Engine::from_code(0x7fff), versions()[1].info().header());
    let (load, refused) = (Call::Load(other, Residence::Never), Err(Fault::UnknownEngine(other)));
    assert_eq!(scenario.host.call(load, [header.bytes(), &[]]), refused);
    scenario.admit();
    scenario.host.turn(&scenario.chunks[..1]).unwrap();
    assert_eq!(scenario.host.call(load, [header.bytes(), &[]]), refused);
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));
    let deliveries = scenario.host.turn(&scenario.chunks[1..]).unwrap();
    scenario.expect_answers(deliveries, 1);

    // A client that accepted the other engine, as if the host had swapped it since.
    let (id, mut channel, _) = scenario.host.connect_bare();
    let frame = seal(scenario, &mut channel, other, 1);
    let [(_, mut reply)] = scenario.host.admit(id, &frame).unwrap().try_into().unwrap();
    assert_eq!(channel.open(&mut reply).unwrap().0.kind, FrameType::Changed);
    assert_eq!(scenario.host.turn(&scenario.chunks), Err(Fault::OutOfOrder));
}

/// A frame that no batch can hold is turned back if it was meant for another, and refused if not.
pub(super) fn to_a_smaller_batch(scenario: &mut Scenario) {
    scenario.host.engine = Engine::PAGED;
    serve(scenario, 1);
    let count = u16::try_from(scenario.host.status().room + 1).unwrap();
    let (id, mut channel, _) = scenario.host.connect_bare();
    let frame = seal(scenario, &mut channel, Engine::ROUTED, count);
    let [(_, mut reply)] = scenario.host.admit(id, &frame).unwrap().try_into().unwrap();
    assert_eq!(channel.open(&mut reply).unwrap().0.kind, FrameType::Changed);
    let frame = seal(scenario, &mut channel, Engine::PAGED, count);
    assert_eq!(scenario.host.admit(id, &frame), Err(Fault::Full));
    assert_eq!(scenario.host.turn(&scenario.chunks), Err(Fault::OutOfOrder));
}

/// No query reaches `paged` from a client that did not allow it, whenever it was sealed.
pub(super) fn to_a_leaky_engine(scenario: &mut Scenario) {
    let is_refused = |error: &Error| matches!(error, Error::Untrusted(Untrusted::LeakyEngine(_)));
    let (first, held_back) = (scenario.ask(), scenario.ask());
    scenario.host.engine = Engine::PAGED;
    serve(scenario, 1);
    assert!(is_refused(&bounce(scenario, &first)));
    bounce(scenario, &held_back);
    if let Ok((_, later)) = scenario.client.session.ask(&scenario.questions, NOW) {
        bounce(scenario, &later);
    }
    let newcomer = scenario.host.connect_with(scenario.host.policy(), |_, _| ());
    assert!(is_refused(newcomer.err().unwrap().downcast_ref().unwrap()));

    // So it is the policy that kept them out.
    scenario.client =
        scenario.host.connect_with(scenario.host.policy().allow_paged(), |_, _| ()).unwrap();
    scenario.expect_service(1);
}

/// The client gets to judge the new engine before any query runs on it.
pub(super) fn to_a_safe_engine(scenario: &mut Scenario) {
    let frame = scenario.ask();
    scenario.host.engine = Engine::ROUTED;
    serve(scenario, 1);
    assert!(matches!(bounce(scenario, &frame), Error::Unavailable(Unavailable::Changed)));
    scenario.expect_service(1);
}

pub(super) fn older_version(scenario: &mut Scenario) {
    let is_too_old =
        |error: &Error| matches!(error, Error::Untrusted(Untrusted::OldVersion { .. }));
    serve(scenario, 0);
    let frame = scenario.ask();
    assert!(is_too_old(&bounce(scenario, &frame)));
    let again = scenario.host.connect_with(scenario.client.session.policy().clone(), |_, _| ());
    assert!(is_too_old(again.err().unwrap().downcast_ref().unwrap()));
}
