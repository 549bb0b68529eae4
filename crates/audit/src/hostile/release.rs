//! Attacks on a secret dictionary, and on the release of its key.

use std::sync::LazyLock;

use circlegame_client::Error;
use circlegame_core::header::DictionaryError;
use circlegame_core::secret::ChunkKey;
use circlegame_core::{DictionaryKeys, Engine};
use circlegame_host::Dictionary;
use circlegame_protocol::ProtocolError;
use circlegame_protocol::frame::{FrameType, RequestId};
use circlegame_protocol::handshake::Initiator;
use circlegame_protocol::message::{Hello, KeyHello, Message, VERSIONS, Welcome};
use circlegame_ta::Fault;
use circlegame_ta::boundary::Call;

use super::Scenario;
use crate::fixtures::{chunk_key, secret, signed, versions};
use crate::manual::SealedKey;

/// Version 1, so that the scenario's client can follow to it and back.
static SECRET: LazyLock<Dictionary> = LazyLock::new(|| secret(&versions()[1]));

const FORGED: Result<Vec<u8>, Fault> = Err(Fault::Protocol(ProtocolError::Forged));

/// The load still has no key.
#[track_caller]
fn expect_locked(scenario: &mut Scenario) {
    assert_eq!(scenario.host.call(Call::Tag(1), [SECRET.chunks(0, 1), &[]]), Err(Fault::NoKey));
}

/// A header of the host's making has the same key, and another seed, so it reads other slots.
pub(super) fn borrow_the_commitment(scenario: &mut Scenario) {
    let mut header = SECRET.info().header().fields().clone();
    (header.version, header.seed) = (9, [9; 32]);
    let copy = signed(&header, bytemuck::cast_slice(SECRET.body()));
    scenario.host.begin(&copy).unwrap();
    let error = scenario.host.seal_key(&SECRET).err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(Error::KeyMissing { .. })));

    // Nor does the application take a key that names the real header.
    let hello =
        KeyHello(Hello { versions: VERSIONS.to_vec(), dictionary: "audit".into() }).encode();
    let key = scenario.host.channel_key();
    let (initiator, greeting) = Initiator::greet(&hello, VERSIONS[0], &key, &[9; 96]).unwrap();
    let deliveries =
        scenario.host.send(Call::OpenRelease(hello.len() as u16), [&hello, &greeting.encode()]);
    let [(id, welcome)] = deliveries.unwrap().try_into().unwrap();
    let (mut channel, _) = initiator.finish(&Welcome::decode(&welcome).unwrap()).unwrap();
    let (key, mut frame) = (chunk_key(&SECRET), Vec::new());
    let parts = [&SECRET.info().header().digest()[..], key.bytes()];
    channel.seal(FrameType::Key, RequestId(0), 1, parts.into_iter(), &mut frame);
    assert_eq!(scenario.host.deliver(id, &frame), Err(Fault::WrongKey));
    expect_locked(scenario);
    scenario.expect_service(1);
}

/// A release is for one load, whether it was delivered or held back.
pub(super) fn replay(scenario: &mut Scenario) {
    scenario.host.begin(&SECRET).unwrap();
    let [used, held] = [(); 2].map(|()| scenario.host.seal_key(&SECRET).unwrap());
    scenario.host.deliver(used.channel, &used.frame).unwrap();
    assert_eq!(scenario.host.deliver(used.channel, &used.frame), Err(Fault::OutOfOrder));

    scenario.host.begin(&SECRET).unwrap();
    for SealedKey { channel, frame, .. } in [used, held] {
        assert_eq!(scenario.host.deliver(channel, &frame), Err(Fault::UnknownSession));
        let fresh = scenario.host.seal_key(&SECRET).unwrap();
        assert_eq!(scenario.host.deliver(fresh.channel, &frame), FORGED);
    }
    expect_locked(scenario);
    assert_eq!(scenario.host.switch(), Err(DictionaryError::Cut.into()));
}

/// A stranger's key does not undo the provider's release.
pub(super) fn wrong_key(scenario: &mut Scenario) {
    scenario.host.begin(&SECRET).unwrap();
    let keys = DictionaryKeys::single(*SECRET.info().header().digest(), ChunkKey::default());
    let right = scenario.host.seal_key(&SECRET).unwrap();
    let wrong = scenario.host.seal_key_from(&keys).unwrap();
    assert_eq!(scenario.host.deliver(wrong.channel, &wrong.frame), Err(Fault::WrongKey));
    expect_locked(scenario);
    let receipt = scenario.host.deliver(right.channel, &right.frame).unwrap();
    assert!(wrong.provider.confirm(&receipt).is_err());
    right.provider.confirm(&receipt).unwrap();
}

/// The key does not outlive its load, so the engine cannot be changed under it.
pub(super) fn paged(scenario: &mut Scenario) {
    let mut chunks = scenario.host.begin(&SECRET).unwrap();
    scenario.host.release(&SECRET).unwrap();
    scenario.host.engine = Engine::PAGED;
    assert_eq!(scenario.host.begin(&SECRET).err(), Some(Fault::Exposed(Engine::PAGED)));
    assert_eq!(scenario.host.tag(&mut chunks), Err(Fault::OutOfOrder));
    scenario.expect_service(1);
}

/// A client's session takes no key, and a provider's channel no query.
pub(super) fn cross_the_channels(scenario: &mut Scenario) {
    scenario.host.begin(&SECRET).unwrap();
    let (SealedKey { channel, frame, .. }, queries) =
        (scenario.host.seal_key(&SECRET).unwrap(), scenario.ask());
    assert_eq!(
        scenario.host.admit(scenario.client.id, &frame),
        Err(ProtocolError::Malformed.into())
    );
    assert_eq!(scenario.host.admit(channel, &queries), Err(Fault::UnknownSession));
    assert_eq!(scenario.host.deliver(scenario.client.id, &frame), Err(Fault::UnknownSession));
    assert_eq!(scenario.host.deliver(channel, &queries), FORGED);
    expect_locked(scenario);
}

/// Counter mode lets the host flip any bit of the table, so each flip must be caught.
pub(super) fn alter_the_ciphertext(scenario: &mut Scenario) {
    let mut chunks = scenario.host.begin(&SECRET).unwrap();
    scenario.host.release(&SECRET).unwrap();
    chunks[0].bytes[0] ^= 1;
    assert_eq!(scenario.host.tag(&mut chunks), Err(DictionaryError::Altered.into()));
    assert_eq!(scenario.host.switch(), Err(Fault::OutOfOrder));

    scenario.chunks = scenario.host.serve(&SECRET).unwrap();
    scenario.client = scenario.host.connect();
    let mut chunks = scenario.chunks.clone();
    chunks[0].bytes[0] ^= 1;
    scenario.admit();
    assert_eq!(scenario.host.turn(&chunks), Err(Fault::BadChunk));
    scenario.expect_service(1);
}
