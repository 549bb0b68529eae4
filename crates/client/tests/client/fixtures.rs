//! A list, its signed headers, and the replies that a trusted application would give.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use circlegame_client::{Answer, Engine, Identifier, Item, Kind, Policy};
use circlegame_core::header::{Header, SignedHeader, sha256};
use circlegame_core::{DictionaryInfo, Digest, Shard};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{Envelope, FrameType, QueryTarget};
use circlegame_protocol::message::{Description, Message};
use circlegame_provider::{Builder, SecretKey, Signer};

/// The items below this are listed.
const LISTED: u8 = 100;

pub(crate) fn items(numbers: Range<u8>) -> Vec<Identifier> {
    numbers.map(|n| Identifier::sha256(&[n; 32])).collect()
}

/// Checks the answers to `items(0..200)`, and returns the version of each run of them.
pub(crate) fn versions(answers: &[Answer]) -> Vec<u64> {
    assert!(answers.iter().map(Answer::is_listed).eq((0..200).map(|n| n < LISTED)));
    let mut versions: Vec<_> = answers.iter().map(Answer::dictionary_version).collect();
    versions.dedup();
    versions
}

/// Each version has a set of its own.
pub(crate) fn shard(index: u16, count: u16, version: u8) -> Description {
    signed(&key(1), |header| {
        header.version = version.into();
        header.extensions.push(Shard::new(index, count, [version; 16]).unwrap().to_extension());
    })
}

pub(crate) fn holding(version: u64, kinds: &[Kind]) -> Description {
    let kinds = kinds.iter().map(|kind| (kind.label().into(), 1)).collect();
    signed(&key(1), |header| (header.version, header.kinds) = (version, kinds))
}

/// The first hundred are listed, by their SHA-256.
pub(crate) fn files() -> Vec<Item> {
    let others = [Identifier::md5(&[0; 16]), Identifier::sha1(&[0; 20])];
    let file = |sha256| Item::file_hashes(others.iter().cloned().chain([sha256]));
    items(0..200).into_iter().map(file).collect()
}

pub(crate) fn key(number: u8) -> SecretKey {
    format!("circlegame-secret-key 1 {number:064x} apps").parse().unwrap()
}

pub(crate) fn policy() -> Policy {
    Policy::new(key(1).public_key()).allow_simulated()
}

pub(crate) fn version(version: u64) -> Description {
    signed(&key(1), |header| header.version = version)
}

/// `items(0..200)` takes four frames of this.
pub(crate) fn signed(key: &SecretKey, change: impl FnOnce(&mut Header)) -> Description {
    let bytes = Builder::with_seed([1; 32]).add_all(items(0..1)).unwrap().into_bytes(key).unwrap();
    let mut fields = SignedHeader::parse(&bytes).unwrap().fields().clone();
    fields.version = 1;
    change(&mut fields);
    let mut header = fields.to_unsigned(key.public_key().ed25519()).unwrap();
    header.extend(key.sign(&header).unwrap());
    Description { header, engine: Engine::ROUTED, oblivious: true, max_queries: 50, device: None }
}

/// Replies to a frame, and adds its queries to `asked` if it answers them. A shard gives the wrong
/// answer about every item whose home is elsewhere.
pub(crate) fn answer(
    served: &Description,
    channel: &mut Channel,
    frame: &mut [u8],
    asked: &mut Vec<Digest>,
) -> Vec<u8> {
    static LIST: LazyLock<HashSet<Digest>> =
        LazyLock::new(|| items(0..LISTED).iter().map(|item| *item.digest()).collect());
    let (Envelope { request, count, .. }, plaintext) = channel.open(frame).unwrap();
    let target = QueryTarget { header: sha256(&served.header), engine: served.engine };
    let (kind, plaintext) = match target.strip(plaintext) {
        Some(digests) => {
            asked.extend(&*digests);
            let shard = DictionaryInfo::new(SignedHeader::parse(&served.header).unwrap()).shard();
            let is_home = |digest| shard.is_none_or(|shard| shard.home(digest) == shard.index());
            // Each answer has a value of one byte, as a later release's may.
            let records = digests.iter().map(|d| [u8::from(LIST.contains(d) == is_home(d)), 9]);
            (FrameType::Answers, [1].into_iter().chain(records.flatten()).collect())
        }
        None => (FrameType::Changed, served.encode()),
    };
    let mut reply = Vec::new();
    channel.seal(kind, request, count, [&plaintext[..]].into_iter(), &mut reply);
    reply
}
