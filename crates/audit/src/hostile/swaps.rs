//! Attacks that change what is served under a client.

use circlegame_client::{Error, Unavailable, Untrusted};
use circlegame_core::Engine;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{FrameType, RequestId, Target};
use circlegame_protocol::handshake::Initiator;
use circlegame_protocol::message::{Hello, Message, VERSIONS, Welcome};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, SessionId};

use super::Scene;
use crate::fixtures::versions;
use crate::stage::{Heard, NOW};

/// The application turns a frame back at once, and takes none of its queries.
#[track_caller]
fn bounce(scene: &mut Scene, frame: &[u8]) -> Error {
    let [(_, message)] = scene.stage.admit(scene.guest.id, frame).unwrap().try_into().unwrap();
    assert_eq!(scene.stage.turn(&scene.chunks), Err(Fault::OutOfOrder));
    match scene.hear(&message) {
        Heard::Error(error) => error,
        heard => panic!("{heard:?}"),
    }
}

fn serve(scene: &mut Scene, version: usize) {
    scene.chunks = scene.stage.serve(&versions()[version]).unwrap();
}

/// A session without a client's own checks.
fn open_bare(scene: &mut Scene) -> (SessionId, Channel) {
    let hello = Hello { versions: VERSIONS.to_vec(), dictionary: "audit".into() }.encode();
    let key = scene.stage.channel_key();
    let (initiator, greeting) = Initiator::greet(&hello, VERSIONS[0], &key, &[9; 96]).unwrap();
    let mail = scene.stage.post(Call::Open(hello.len() as u16), [&hello, &greeting.encode()]);
    let [(id, welcome)] = mail.unwrap().try_into().unwrap();
    (id, initiator.finish(&Welcome::decode(&welcome).unwrap()).unwrap().0)
}

/// The first question `count` times, for version 1 on that engine.
fn seal(scene: &Scene, channel: &mut Channel, engine: Engine, count: u16) -> Vec<u8> {
    let target = Target { header: *versions()[1].info().header().digest(), engine }.encode();
    let (digests, mut frame) = (scene.questions[0].digest().repeat(count.into()), Vec::new());
    let parts = [&target[..], &digests];
    channel.seal(FrameType::Queries, RequestId(0), count, parts.into_iter(), &mut frame);
    frame
}

pub(super) fn dictionary_mid_cycle(scene: &mut Scene) {
    for done in [0, 3] {
        scene.admit();
        scene.stage.turn(&scene.chunks[..done]).unwrap();
        assert_eq!(scene.stage.serve(&versions()[2]).err(), Some(Fault::OutOfOrder));
        let mail = scene.stage.turn(&scene.chunks[done..]).unwrap();
        scene.expect_answers(mail, 1);
    }
}

pub(super) fn dictionary_mid_session(scene: &mut Scene) {
    let (first, held_back) = (scene.ask(), scene.ask());
    serve(scene, 2);
    assert!(matches!(bounce(scene, &first), Error::Unavailable(Unavailable::Changed)));

    // The held frame names version 1, which the client has left behind.
    serve(scene, 1);
    scene.stage.admit(scene.guest.id, &held_back).unwrap();
    let [(_, message)] = scene.cycle().try_into().unwrap();
    assert!(matches!(scene.hear(&message), Heard::Error(Error::Unavailable(Unavailable::Changed))));

    serve(scene, 2);
    scene.expect_service(2);
}

pub(super) fn engine(scene: &mut Scene) {
    let (other, header) = (Engine::from_code(0x7fff), versions()[1].info().header());
    let refused = Err(Fault::UnknownEngine(other));
    assert_eq!(scene.stage.call(Call::Load(other), [header.bytes(), &[]]), refused);
    scene.admit();
    scene.stage.turn(&scene.chunks[..1]).unwrap();
    assert_eq!(scene.stage.call(Call::Load(other), [header.bytes(), &[]]), refused);
    assert_eq!(scene.stage.switch(), Err(Fault::OutOfOrder));
    let mail = scene.stage.turn(&scene.chunks[1..]).unwrap();
    scene.expect_answers(mail, 1);

    // A client that accepted the other engine, as if the host had swapped it since.
    let (id, mut channel) = open_bare(scene);
    let frame = seal(scene, &mut channel, other, 1);
    let [(_, mut reply)] = scene.stage.admit(id, &frame).unwrap().try_into().unwrap();
    assert_eq!(channel.open(&mut reply).unwrap().0.kind, FrameType::Changed);
    assert_eq!(scene.stage.turn(&scene.chunks), Err(Fault::OutOfOrder));
}

/// A frame that no batch can hold is turned back if it was meant for another, and refused if not.
pub(super) fn to_a_smaller_batch(scene: &mut Scene) {
    scene.stage.engine = Engine::PAGED;
    serve(scene, 1);
    let count = u16::try_from(scene.stage.status().room + 1).unwrap();
    let (id, mut channel) = open_bare(scene);
    let frame = seal(scene, &mut channel, Engine::ROUTED, count);
    let [(_, mut reply)] = scene.stage.admit(id, &frame).unwrap().try_into().unwrap();
    assert_eq!(channel.open(&mut reply).unwrap().0.kind, FrameType::Changed);
    let frame = seal(scene, &mut channel, Engine::PAGED, count);
    assert_eq!(scene.stage.admit(id, &frame), Err(Fault::Full));
    assert_eq!(scene.stage.turn(&scene.chunks), Err(Fault::OutOfOrder));
}

/// No query reaches `paged` from a client that did not allow it, whenever it was sealed.
pub(super) fn to_a_leaky_engine(scene: &mut Scene) {
    let is_refused = |error: &Error| matches!(error, Error::Untrusted(Untrusted::LeakyEngine(_)));
    let (first, held_back) = (scene.ask(), scene.ask());
    scene.stage.engine = Engine::PAGED;
    serve(scene, 1);
    assert!(is_refused(&bounce(scene, &first)));
    bounce(scene, &held_back);
    if let Ok((_, later)) = scene.guest.session.ask(&scene.questions, NOW) {
        bounce(scene, &later);
    }
    let newcomer = scene.stage.connect_with(scene.stage.policy(), |_, _| ());
    assert!(is_refused(newcomer.err().unwrap().downcast_ref().unwrap()));

    // So it is the policy that kept them out.
    scene.guest = scene.stage.connect_with(scene.stage.policy().allow_paged(), |_, _| ()).unwrap();
    scene.expect_service(1);
}

/// The client gets to judge the new engine before any query runs on it.
pub(super) fn to_a_safe_engine(scene: &mut Scene) {
    let frame = scene.ask();
    scene.stage.engine = Engine::ROUTED;
    serve(scene, 1);
    assert!(matches!(bounce(scene, &frame), Error::Unavailable(Unavailable::Changed)));
    scene.expect_service(1);
}

pub(super) fn older_version(scene: &mut Scene) {
    let is_too_old =
        |error: &Error| matches!(error, Error::Untrusted(Untrusted::OldVersion { .. }));
    serve(scene, 0);
    let frame = scene.ask();
    assert!(is_too_old(&bounce(scene, &frame)));
    let again = scene.stage.connect_with(scene.guest.session.policy().clone(), |_, _| ());
    assert!(is_too_old(again.err().unwrap().downcast_ref().unwrap()));
}
