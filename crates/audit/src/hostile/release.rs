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

use super::Scene;
use crate::fixtures::{chunk_key, secret, signed, versions};
use crate::stage::Parcel;

/// Version 1, so that the scene's client can follow to it and back.
static SECRET: LazyLock<Dictionary> = LazyLock::new(|| secret(&versions()[1]));

const FORGED: Result<Vec<u8>, Fault> = Err(Fault::Protocol(ProtocolError::Forged));

/// The load still has no key.
#[track_caller]
fn expect_locked(scene: &mut Scene) {
    assert_eq!(scene.stage.call(Call::Tag(1), [SECRET.chunks(0, 1), &[]]), Err(Fault::NoKey));
}

/// A header of the host's making has the same key, and another seed, so it reads other slots.
pub(super) fn borrow_the_commitment(scene: &mut Scene) {
    let mut header = SECRET.info().header().fields().clone();
    (header.version, header.seed) = (9, [9; 32]);
    let copy = signed(&header, bytemuck::cast_slice(SECRET.body()));
    scene.stage.begin(&copy).unwrap();
    let error = scene.stage.parcel(&SECRET).err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(Error::KeyMissing { .. })));

    // Nor does the application take a key that names the real header.
    let hello =
        KeyHello(Hello { versions: VERSIONS.to_vec(), dictionary: "audit".into() }).encode();
    let key = scene.stage.channel_key();
    let (initiator, greeting) = Initiator::greet(&hello, VERSIONS[0], &key, &[9; 96]).unwrap();
    let mail =
        scene.stage.post(Call::OpenRelease(hello.len() as u16), [&hello, &greeting.encode()]);
    let [(id, welcome)] = mail.unwrap().try_into().unwrap();
    let (mut channel, _) = initiator.finish(&Welcome::decode(&welcome).unwrap()).unwrap();
    let (key, mut frame) = (chunk_key(&SECRET), Vec::new());
    let parts = [&SECRET.info().header().digest()[..], key.bytes()];
    channel.seal(FrameType::Key, RequestId(0), 1, parts.into_iter(), &mut frame);
    assert_eq!(scene.stage.deliver(id, &frame), Err(Fault::WrongKey));
    expect_locked(scene);
    scene.expect_service(1);
}

/// A release is for one load, whether it was delivered or held back.
pub(super) fn replay(scene: &mut Scene) {
    scene.stage.begin(&SECRET).unwrap();
    let [used, held] = [(); 2].map(|()| scene.stage.parcel(&SECRET).unwrap());
    scene.stage.deliver(used.channel, &used.frame).unwrap();
    assert_eq!(scene.stage.deliver(used.channel, &used.frame), Err(Fault::OutOfOrder));

    scene.stage.begin(&SECRET).unwrap();
    for Parcel { channel, frame, .. } in [used, held] {
        assert_eq!(scene.stage.deliver(channel, &frame), Err(Fault::UnknownSession));
        let fresh = scene.stage.parcel(&SECRET).unwrap();
        assert_eq!(scene.stage.deliver(fresh.channel, &frame), FORGED);
    }
    expect_locked(scene);
    assert_eq!(scene.stage.switch(), Err(DictionaryError::Cut.into()));
}

/// A stranger's key does not undo the provider's release.
pub(super) fn wrong_key(scene: &mut Scene) {
    scene.stage.begin(&SECRET).unwrap();
    let keys = DictionaryKeys::single(*SECRET.info().header().digest(), ChunkKey::default());
    let right = scene.stage.parcel(&SECRET).unwrap();
    let wrong = scene.stage.parcel_from(&keys).unwrap();
    assert_eq!(scene.stage.deliver(wrong.channel, &wrong.frame), Err(Fault::WrongKey));
    expect_locked(scene);
    let receipt = scene.stage.deliver(right.channel, &right.frame).unwrap();
    assert!(wrong.provider.confirm(&receipt).is_err());
    right.provider.confirm(&receipt).unwrap();
}

/// The key does not outlive its load, so the engine cannot be changed under it.
pub(super) fn paged(scene: &mut Scene) {
    let mut chunks = scene.stage.begin(&SECRET).unwrap();
    scene.stage.release(&SECRET).unwrap();
    scene.stage.engine = Engine::PAGED;
    assert_eq!(scene.stage.begin(&SECRET).err(), Some(Fault::Exposed(Engine::PAGED)));
    assert_eq!(scene.stage.tag(&mut chunks), Err(Fault::OutOfOrder));
    scene.expect_service(1);
}

/// A client's session takes no key, and a provider's channel no query.
pub(super) fn cross_the_channels(scene: &mut Scene) {
    scene.stage.begin(&SECRET).unwrap();
    let (Parcel { channel, frame, .. }, queries) =
        (scene.stage.parcel(&SECRET).unwrap(), scene.ask());
    assert_eq!(scene.stage.admit(scene.guest.id, &frame), Err(ProtocolError::Malformed.into()));
    assert_eq!(scene.stage.admit(channel, &queries), Err(Fault::UnknownSession));
    assert_eq!(scene.stage.deliver(scene.guest.id, &frame), Err(Fault::UnknownSession));
    assert_eq!(scene.stage.deliver(channel, &queries), FORGED);
    expect_locked(scene);
}

/// Counter mode lets the host flip any bit of the table, so each flip must be caught.
pub(super) fn alter_the_ciphertext(scene: &mut Scene) {
    let mut chunks = scene.stage.begin(&SECRET).unwrap();
    scene.stage.release(&SECRET).unwrap();
    chunks[0].bytes[0] ^= 1;
    scene.stage.tag(&mut chunks).unwrap();
    assert_eq!(scene.stage.switch(), Err(DictionaryError::Altered.into()));

    scene.chunks = scene.stage.serve(&SECRET).unwrap();
    scene.guest = scene.stage.connect();
    let mut chunks = scene.chunks.clone();
    chunks[0].bytes[0] ^= 1;
    scene.admit();
    assert_eq!(scene.stage.turn(&chunks), Err(Fault::BadChunk));
    scene.expect_service(1);
}
