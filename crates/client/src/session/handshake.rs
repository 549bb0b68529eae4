//! The steps from a hello to a session, and the checks on what the server offers.

use std::sync::Arc;

use circlegame_core::header::SignedHeader;
use circlegame_core::matching::Plan;
use circlegame_protocol::frame::MAX_QUERIES;
use circlegame_protocol::handshake::{Entropy, Initiator};
use circlegame_protocol::message::{
    Description, Hello, Message, Offer, Refusal, VERSIONS, Welcome,
};

use super::Session;
use super::batch::Capacity;
use crate::floor::SharedFloor;
use crate::{
    Assurance, Attestation, DictionaryInfo, Engine, Error, Policy, ProtocolError, Unavailable,
    UnixTime, Untrusted,
};

/// A session that waits for the server's evidence.
pub struct Connecting {
    policy: Policy,
    floor: SharedFloor,
    hello: Vec<u8>,
}

impl Connecting {
    /// Starts the first session with a server, and returns the first message to send. Later ones
    /// start from [`Session::reconnect`].
    pub fn new(policy: Policy) -> (Self, Vec<u8>) {
        Self::above(policy, SharedFloor::default())
    }

    /// Starts a session that shares its floor with the others of one server.
    pub(crate) fn above(policy: Policy, floor: SharedFloor) -> (Self, Vec<u8>) {
        let hello = hello(&policy).encode();
        Self::start(policy, floor, hello)
    }

    pub(super) fn start(policy: Policy, floor: SharedFloor, hello: Vec<u8>) -> (Self, Vec<u8>) {
        (Self { policy, floor, hello: hello.clone() }, hello)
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
        let assurance = self.policy.judge_evidence(&evidence, &channel_key, now)?;
        let attestation = Attestation { evidence: evidence.kind, assurance };
        let (initiator, greeting) = Initiator::greet(&self.hello, version, &channel_key, entropy)?;
        let Self { policy, floor, .. } = self;
        Ok((Attested { policy, floor, initiator, attestation }, greeting.encode()))
    }
}

/// A session that has accepted the evidence, and waits to hear what is served.
pub struct Attested {
    pub(super) policy: Policy,
    pub(super) floor: SharedFloor,
    pub(super) initiator: Initiator,
    attestation: Attestation,
}

impl Attested {
    /// Ends the handshake, and judges the dictionary and the engine.
    pub fn finish(mut self, reply: &[u8], now: UnixTime) -> Result<Session, Error> {
        let (channel, description) = self.initiator.finish(&expect::<Welcome>(reply)?)?;
        let served = Served::accept(&description, &mut self.policy, &self.floor, now)?;
        Ok(Session::new(self.policy, self.floor, channel, served, self.attestation))
    }
}

/// A dictionary and an engine that have passed the policy.
pub(super) struct Served {
    pub(super) dictionary: Arc<DictionaryInfo>,
    pub(super) engine: Engine,
    /// It is simulated if the engine's device is.
    pub(super) assurance: Assurance,
    pub(super) plan: Arc<Plan>,
    max_queries: usize,
}

impl Served {
    /// Judges what is offered, and raises the floors to its version.
    pub(super) fn accept(
        offered: &Description,
        policy: &mut Policy,
        floor: &SharedFloor,
        now: UnixTime,
    ) -> Result<Self, Untrusted> {
        let dictionary = DictionaryInfo::new(SignedHeader::parse(&offered.header)?);
        floor.level_with(&mut policy.floor);
        policy.judge_dictionary(&dictionary, now)?;
        let (engine, assurance) = (offered.engine, policy.judge_engine(offered)?);
        let plan = Plan::new(&dictionary)?.into();
        policy.floor.accept(&dictionary, now);
        floor.level_with(&mut policy.floor);
        let max_queries = usize::from(offered.max_queries).clamp(1, MAX_QUERIES);
        Ok(Self { dictionary: dictionary.into(), engine, assurance, plan, max_queries })
    }

    pub(super) fn capacity(&self) -> Capacity {
        Capacity { max_queries: self.max_queries, queries_per_item: self.plan.queries_per_item() }
    }
}

pub(super) fn hello(policy: &Policy) -> Hello {
    Hello { versions: VERSIONS.to_vec(), dictionary: policy.wanted_name().into() }
}

/// Reads a message of the handshake, in whose place the host may refuse.
pub(super) fn expect<M: Message>(reply: &[u8]) -> Result<M, Error> {
    check_refusal(reply)?;
    Ok(M::decode(reply)?)
}

pub(super) fn check_refusal(reply: &[u8]) -> Result<(), Unavailable> {
    Refusal::decode(reply).map_or(Ok(()), |refusal| Err(Unavailable::Refused(refusal.reason)))
}
