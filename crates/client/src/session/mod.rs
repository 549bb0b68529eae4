//! The protocol without I/O. The caller carries the messages, and supplies time and randomness.
//!
//! Each step gives the value that the next one needs, so no query can be sealed before the
//! evidence and the dictionary have passed the policy:
//!
//! 1. [`Connecting::new`] gives a message to send.
//! 2. [`Connecting::attest`] takes the reply, and gives another.
//! 3. [`Attested::finish`] takes that one's reply, and gives the [`Session`].
//!
//! A list in shards takes a session with each shard. Ask every one of them about the same
//! identifiers, and give their replies to [`combine`].
//!
//! [`Expansion`] turns files and passwords into identifiers, for the session's dictionary.
//!
//! To release the key of a secret dictionary, start with [`Connecting::for_release`].

mod release;
mod shards;

use std::collections::{BTreeSet, HashMap};
use std::iter::once;
use std::sync::Arc;

use circlegame_core::header::SignedHeader;
use circlegame_oblivious::wipe;
use circlegame_protocol::channel::Channel;
pub use circlegame_protocol::frame::RequestId;
use circlegame_protocol::frame::{Envelope, FrameType, MAX_QUERIES, Target};
pub use circlegame_protocol::handshake::Entropy;
use circlegame_protocol::handshake::Initiator;
use circlegame_protocol::message::{
    Description, Hello, Message, Offer, Refusal, VERSIONS, Welcome,
};

#[cfg(feature = "websocket")]
use crate::floor::Floor;
pub use crate::item::Expansion;
use crate::{
    Answer, DictionaryInfo, Engine, Error, Identifier, Policy, ProtocolError, Unavailable,
    UnixTime, Untrusted,
};
pub use release::Released;
use shards::{Homes, Share};
pub use shards::{check_shards, combine};

/// The longest message that a server sends.
pub const MAX_MESSAGE_LEN: usize = Offer::MAX_LEN;

/// A session that waits for the server's evidence.
pub struct Connecting {
    policy: Policy,
    hello: Vec<u8>,
}

impl Connecting {
    /// Starts a session, and returns the first message to send.
    pub fn new(policy: Policy) -> (Self, Vec<u8>) {
        let hello = hello(&policy).encode();
        (Self { policy, hello: hello.clone() }, hello)
    }

    /// Judges the server's evidence, and returns the second message to send. `entropy` must be
    /// fresh from a secure generator.
    pub fn attest(
        self,
        reply: &[u8],
        now: UnixTime,
        entropy: &Entropy,
    ) -> Result<(Attested, Vec<u8>), Error> {
        let Offer { version, channel_key, evidence } = expect(reply)?;
        if !VERSIONS.contains(&version) {
            return Err(ProtocolError::NoCommonVersion.into());
        }
        self.policy.judge_evidence(&evidence, &channel_key, now)?;
        let (initiator, greeting) = Initiator::greet(&self.hello, version, &channel_key, entropy)?;
        Ok((Attested { policy: self.policy, initiator }, greeting.encode()))
    }
}

/// A session that has accepted the evidence, and waits to hear what is served.
pub struct Attested {
    policy: Policy,
    initiator: Initiator,
}

impl Attested {
    /// Ends the handshake, and judges the dictionary and the engine.
    pub fn finish(mut self, reply: &[u8], now: UnixTime) -> Result<Session, Error> {
        let (channel, description) = self.initiator.finish(&expect::<Welcome>(reply)?)?;
        let served = Served::accept(&description, &mut self.policy, now)?;
        Ok(Session { policy: self.policy, channel, served, asked: 0, pending: HashMap::new() })
    }
}

fn hello(policy: &Policy) -> Hello {
    Hello { versions: VERSIONS.to_vec(), dictionary: policy.wanted_name().into() }
}

/// Reads a message of the handshake, in whose place the host may refuse.
fn expect<M: Message>(reply: &[u8]) -> Result<M, Error> {
    check_refusal(reply)?;
    Ok(M::decode(reply)?)
}

fn check_refusal(reply: &[u8]) -> Result<(), Unavailable> {
    Refusal::decode(reply).map_or(Ok(()), |refusal| Err(Unavailable::Refused(refusal.reason)))
}

/// A dictionary and an engine that have passed the policy.
struct Served {
    dictionary: Arc<DictionaryInfo>,
    engine: Engine,
    max_queries: usize,
}

impl Served {
    fn accept(
        offered: &Description,
        policy: &mut Policy,
        now: UnixTime,
    ) -> Result<Self, Untrusted> {
        let dictionary = DictionaryInfo::new(SignedHeader::parse(&offered.header)?);
        policy.judge_dictionary(&dictionary, now)?;
        if !(offered.oblivious || policy.allow_paged && offered.engine == Engine::PAGED) {
            return Err(Untrusted::LeakyEngine(offered.engine));
        }
        policy.floor.accept(&dictionary, now);
        let max_queries = usize::from(offered.max_queries).clamp(1, MAX_QUERIES);
        Ok(Self { dictionary: dictionary.into(), engine: offered.engine, max_queries })
    }
}

/// An attested channel to a trusted application. Many requests can be in flight at once.
pub struct Session {
    policy: Policy,
    channel: Channel,
    served: Served,
    asked: u64,
    pending: HashMap<RequestId, Pending>,
}

struct Pending {
    count: u16,
    /// The one that the request named.
    dictionary: Arc<DictionaryInfo>,
    /// Why it cannot answer. The request goes out all the same, or the host would learn the kind.
    missing: Option<Error>,
    /// If that dictionary is a shard, which of the queries are its own.
    homes: Option<Homes>,
}

/// The server's last word on one request.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The request.
    pub request: RequestId,
    /// An answer for each identifier, in order. After a [transient](Error::is_transient) error,
    /// ask again. One shard of several has no answers by itself: see [`combine`].
    pub answers: Result<Vec<Answer>, Error>,
    share: Option<Share>,
}

impl Reply {
    fn failed(request: RequestId, error: Unavailable) -> Self {
        Self { request, answers: Err(error.into()), share: None }
    }
}

impl Session {
    /// The dictionary that queries go to.
    pub fn dictionary(&self) -> &DictionaryInfo {
        &self.served.dictionary
    }

    /// The most identifiers in one request.
    pub fn max_queries(&self) -> usize {
        self.served.max_queries
    }

    /// The policy, with its least version raised to the newest seen. Start the next session with
    /// it, so that the client never steps back.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Takes up the versions that another session has seen.
    #[cfg(feature = "websocket")]
    pub(crate) fn raise_floor(&mut self, floor: Floor) {
        self.policy.floor.raise(floor);
    }

    /// Seals a request. Send the messages in the order in which they were sealed.
    pub fn ask(
        &mut self,
        identifiers: &[Identifier],
        now: UnixTime,
    ) -> Result<(RequestId, Vec<u8>), Error> {
        let Served { dictionary, engine, max_queries } = &self.served;
        if !(1..=*max_queries).contains(&identifiers.len()) {
            return Err(Error::Usage("a request has from one identifier up to `max_queries`"));
        }
        self.policy.judge_dictionary(dictionary, now)?;
        let missing = check_kinds(dictionary, identifiers).err();

        let (request, count) = (RequestId(self.asked), identifiers.len() as u16);
        self.asked += 1;
        let homes = dictionary.shard().map(|shard| Homes::new(shard, identifiers));
        let pending = Pending { count, dictionary: dictionary.clone(), missing, homes };
        self.pending.insert(request, pending);
        let target = Target { header: *dictionary.header().digest(), engine: *engine }.encode();
        let parts = once(&target[..]).chain(identifiers.iter().map(|id| &id.digest()[..]));
        let mut frame = Vec::new();
        self.channel.seal(FrameType::Queries, request, count, parts, &mut frame);
        Ok((request, frame))
    }

    /// Takes a message from the server. After an error, drop the session.
    pub fn receive(&mut self, message: &[u8], now: UnixTime) -> Result<Reply, Error> {
        if let Ok(Refusal { request, reason }) = Refusal::decode(message) {
            let error = Unavailable::Refused(reason);
            return match request.filter(|request| self.pending.remove(request).is_some()) {
                Some(request) => Ok(Reply::failed(request, error)),
                None => Err(error.into()),
            };
        }
        let mut frame = message.to_vec();
        let reply = self.open(&mut frame, now);
        wipe(&mut frame);
        reply
    }

    fn open(&mut self, frame: &mut [u8], now: UnixTime) -> Result<Reply, Error> {
        let (Envelope { kind, request, count, .. }, plaintext) = self.channel.open(frame)?;
        let pending = self.pending.remove(&request).filter(|pending| pending.count == count);
        let pending = pending.ok_or(ProtocolError::Malformed)?;
        match kind {
            FrameType::Answers
                if self.policy.judge_dictionary(&pending.dictionary, now).is_ok() =>
            {
                let answers = read_answers(plaintext, count, pending.dictionary.version())
                    .ok_or(ProtocolError::Malformed)?;
                let Pending { dictionary, missing, homes, .. } = pending;
                let answers = missing.map_or(Ok(answers), Err);
                Ok(match homes {
                    Some(homes) => Share::new(dictionary, homes, answers).into_reply(request),
                    None => Reply { request, answers, share: None },
                })
            }
            // The host held the request until its dictionary had expired, or a newer one was seen.
            FrameType::Answers => Ok(Reply::failed(request, Unavailable::Changed)),
            FrameType::Changed => {
                let offered = Description::decode(plaintext)?;
                self.served = Served::accept(&offered, &mut self.policy, now)?;
                Ok(Reply::failed(request, Unavailable::Changed))
            }
            FrameType::Queries | FrameType::Key | FrameType::Receipt => {
                Err(ProtocolError::Malformed.into())
            }
        }
    }
}

fn check_kinds(dictionary: &DictionaryInfo, identifiers: &[Identifier]) -> Result<(), Error> {
    // Each run of one sort is looked up once.
    let sort = |identifier: &Identifier| (identifier.kind(), identifier.purpose());
    let sorts = identifiers.chunk_by(|a, b| sort(a) == sort(b)).map(|run| sort(&run[0]));
    let check = |(kind, purpose): (_, Option<_>)| {
        if !dictionary.holds(kind) {
            let held = dictionary.kinds().map(|(label, _)| label.into()).collect();
            return Err(Error::KindMissing { kind, held });
        }
        purpose.map_or(Ok(()), |purpose| Error::check_purpose(dictionary, kind, purpose))
    };
    sorts.collect::<BTreeSet<_>>().into_iter().try_for_each(check)
}

/// Steps over the values that a later release's hits may carry.
fn read_answers(plaintext: &[u8], count: u16, dictionary_version: u64) -> Option<Vec<Answer>> {
    let (value_len, records) = plaintext.split_first()?;
    let record_len = 1 + usize::from(*value_len);
    let answer = |record: &[u8]| Answer { listed: record[0] != 0, dictionary_version };
    (records.len() == record_len * usize::from(count))
        .then(|| records.chunks(record_len).map(answer).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_from_a_later_release_are_stepped_over() {
        let answers = read_answers(&[2, 0, 9, 9, 1, 0, 0], 2, 1).unwrap();
        assert_eq!(answers.iter().map(Answer::is_listed).collect::<Vec<_>>(), [false, true]);
        assert!(read_answers(&[2, 0, 9, 9, 1, 0], 2, 1).is_none());
    }
}
