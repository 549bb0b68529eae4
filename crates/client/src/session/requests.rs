//! An open session: it seals requests, and opens their replies.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use circlegame_oblivious::wipe;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{Envelope, FrameType, QueryTarget, RequestId};
use circlegame_protocol::message::{Description, Message, Refusal};

use super::batch::Batch;
use super::handshake::{Connecting, Served};
use super::merge::{HomeMask, home_hits, home_mask};
use super::shards::{ShardAnswers, join};
use crate::floor::SharedFloor;
use crate::{
    Answer, Assurance, Attestation, DictionaryInfo, Engine, Error, Identifier, Policy,
    ProtocolError, Reason, Unavailable, UnixTime,
};

/// An attested channel to a trusted application. Many requests can be in flight at once.
pub struct Session {
    policy: Policy,
    floor: SharedFloor,
    channel: Channel,
    pub(super) served: Served,
    attestation: Attestation,
    pub(super) handle: SessionHandle,
    asked: u64,
    in_flight: HashMap<RequestId, SentRequest>,
}

/// Tells one session from another, and lets whoever holds a reply retire its session.
#[derive(Clone, Debug, Default)]
pub(super) struct SessionHandle {
    is_retired: Arc<AtomicBool>,
}

struct SentRequest {
    count: u16,
    batch: Batch,
    /// The dictionary that the request named.
    dictionary: Arc<DictionaryInfo>,
    /// Why that dictionary cannot answer. The request goes out all the same, or the host would
    /// learn the kind.
    wrong_kind: Option<Error>,
    /// Present if that dictionary is a shard.
    home_mask: Option<HomeMask>,
}

/// The outcome of one request to one server.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The request.
    pub request: RequestId,
    /// An answer for each identifier, in order. After a [transient](Error::is_transient) error,
    /// ask again. One shard of several has no answers by itself: see [`combine`](super::combine).
    pub answers: Result<Vec<Answer>, Error>,
    pub(super) shard: Option<ShardAnswers>,
    pub(super) session: SessionHandle,
}

impl Session {
    pub(super) fn new(
        policy: Policy,
        floor: SharedFloor,
        channel: Channel,
        served: Served,
        attestation: Attestation,
    ) -> Self {
        let handle = SessionHandle::default();
        Self {
            policy,
            floor,
            channel,
            served,
            attestation,
            handle,
            asked: 0,
            in_flight: HashMap::new(),
        }
    }

    /// The dictionary that queries go to.
    pub fn dictionary(&self) -> &DictionaryInfo {
        &self.served.dictionary
    }

    /// The engine that answers them.
    pub fn engine(&self) -> Engine {
        self.served.engine
    }

    /// What the handshake verified. It counts as simulated while the engine's device does.
    pub fn attestation(&self) -> Attestation {
        match self.served.assurance {
            Assurance::Hardware => self.attestation,
            assurance => Attestation { assurance, ..self.attestation },
        }
    }

    /// The most identifiers in one request. It is lower where each
    /// [costs several queries](DictionaryInfo::queries_per_item).
    pub fn max_queries(&self) -> usize {
        self.served.capacity().identifiers(1).max(1)
    }

    /// The policy, with its least version raised to the newest seen.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether new requests belong on this session. If not, [reconnect](Self::reconnect). Requests
    /// that were already sent may still be answered.
    ///
    /// It is false once [`Self::receive`] has failed, the server drains or has failed, the
    /// dictionary has aged out, or this shard was found to lag behind the others.
    pub fn is_usable(&self, now: UnixTime) -> bool {
        !self.handle.is_retired() && self.check_dictionary(now).is_ok()
    }

    /// Fails if the dictionary no longer passes the policy, as when it has expired.
    pub fn check_dictionary(&self, now: UnixTime) -> Result<(), Error> {
        Ok(self.policy.judge_dictionary(self.dictionary(), now)?)
    }

    /// Like [`Connecting::new`], for the session that replaces this one. Neither accepts a version
    /// below one that the other has seen, so the client never steps back.
    pub fn reconnect(&self) -> (Connecting, Vec<u8>) {
        Connecting::above(self.policy.clone(), self.floor.clone())
    }

    /// Seals a request. Send the messages in the order in which they were sealed.
    pub fn ask(
        &mut self,
        identifiers: &[Identifier],
        now: UnixTime,
    ) -> Result<(RequestId, Vec<u8>), Error> {
        self.ask_items(identifiers, 1, now)
    }

    /// Like [`Self::ask`], where each `forms` identifiers are the hashes of one item.
    pub(super) fn ask_items(
        &mut self,
        identifiers: &[Identifier],
        forms: usize,
        now: UnixTime,
    ) -> Result<(RequestId, Vec<u8>), Error> {
        let Served { dictionary, engine, plan, .. } = &self.served;
        if !(1..=self.served.capacity().check(forms)?).contains(&identifiers.len()) {
            return Err(Error::Usage("a request has from one identifier up to `max_queries`"));
        }
        self.policy.judge_dictionary(dictionary, now)?;

        let request = RequestId(self.asked);
        self.asked += 1;
        let (batch, queries) = Batch::new(plan, identifiers, forms);
        let count = queries.len() as u16;
        let sent = SentRequest {
            count,
            batch,
            dictionary: dictionary.clone(),
            wrong_kind: check_kinds(dictionary, identifiers).err(),
            home_mask: dictionary.shard().map(|shard| home_mask(shard, &queries)),
        };
        self.in_flight.insert(request, sent);
        let target =
            QueryTarget { header: *dictionary.header().digest(), engine: *engine }.encode();
        let parts = [&target[..], queries.as_flattened()].into_iter();
        let mut frame = Vec::new();
        self.channel.seal(FrameType::Queries, request, count, parts, &mut frame);
        Ok((request, frame))
    }

    /// Takes a message from the server. After an error, close the connection.
    pub fn receive(&mut self, message: &[u8], now: UnixTime) -> Result<Reply, Error> {
        self.floor.level_with(&mut self.policy.floor);
        let reply = if let Ok(refusal) = Refusal::decode(message) {
            self.read_refusal(refusal)
        } else {
            let mut frame = message.to_vec();
            let reply = self.read_frame(&mut frame, now);
            wipe(&mut frame);
            reply
        };
        reply.inspect_err(|_| self.handle.retire())
    }

    fn read_refusal(&mut self, Refusal { request, reason }: Refusal) -> Result<Reply, Error> {
        let error = Error::from(Unavailable::Refused(reason));
        let Some(request) = request.filter(|id| self.in_flight.remove(id).is_some()) else {
            return Err(error);
        };
        // A busy server is worth waiting for. One that drains or has failed is not.
        if reason.is_transient() && reason != Reason::BUSY {
            self.handle.retire();
        }
        Ok(self.reply(request, Err(error)))
    }

    fn read_frame(&mut self, frame: &mut [u8], now: UnixTime) -> Result<Reply, Error> {
        let (Envelope { kind, request, count, .. }, plaintext) = self.channel.open(frame)?;
        let sent = self.in_flight.remove(&request).filter(|sent| sent.count == count);
        let sent = sent.ok_or(ProtocolError::Malformed)?;
        match kind {
            FrameType::Answers if self.policy.judge_dictionary(&sent.dictionary, now).is_ok() => {
                return self.read_answers(request, sent, plaintext);
            }
            // The host held the request until its dictionary had expired, or a newer one was seen.
            FrameType::Answers => {}
            FrameType::Changed => {
                let offered = Description::decode(plaintext)?;
                self.served = Served::accept(&offered, &mut self.policy, &self.floor, now)?;
            }
            FrameType::Queries | FrameType::Key | FrameType::Receipt => {
                return Err(ProtocolError::Malformed.into());
            }
        }
        Ok(self.reply(request, Err(Unavailable::Changed.into())))
    }

    fn read_answers(
        &self,
        request: RequestId,
        SentRequest { count, batch, dictionary, wrong_kind, home_mask }: SentRequest,
        plaintext: &[u8],
    ) -> Result<Reply, Error> {
        let (value_len, records) = plaintext.split_first().ok_or(ProtocolError::Malformed)?;
        let record_len = 1 + usize::from(*value_len);
        // A later release may add to each record, which is stepped over.
        let has_values = *value_len >= dictionary.header().fields().value_len;
        if !has_values || records.len() != record_len * usize::from(count) {
            return Err(ProtocolError::Malformed.into());
        }
        Ok(match home_mask {
            None => {
                let answers = batch.fold(records, record_len, &dictionary);
                self.reply(request, wrong_kind.map_or(Ok(answers), Err))
            }
            Some(mask) => {
                let hits = wrong_kind.map_or(Ok(home_hits(mask, records, record_len)), Err);
                let part = ShardAnswers { dictionary, batch, hits };
                let answers = join(&[&part]);
                Reply { shard: Some(part), ..self.reply(request, answers) }
            }
        })
    }

    fn reply(&self, request: RequestId, answers: Result<Vec<Answer>, Error>) -> Reply {
        Reply { request, answers, shard: None, session: self.handle.clone() }
    }
}

impl SessionHandle {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.is_retired, &other.is_retired)
    }

    pub(super) fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Relaxed)
    }
}

fn check_kinds(dictionary: &DictionaryInfo, identifiers: &[Identifier]) -> Result<(), Error> {
    // Neighbours mostly share their kind and purpose, so each such run is looked up once.
    let key = |identifier: &Identifier| (identifier.kind(), identifier.purpose());
    let keys = identifiers.chunk_by(|a, b| key(a) == key(b)).map(|run| key(&run[0]));
    let check = |(kind, purpose): (_, Option<_>)| {
        if !dictionary.holds(kind) {
            return Err(Error::kind_missing(dictionary, kind));
        }
        purpose.map_or(Ok(()), |purpose| Error::check_purpose(dictionary, kind, purpose))
    };
    keys.collect::<BTreeSet<_>>().into_iter().try_for_each(check)
}
