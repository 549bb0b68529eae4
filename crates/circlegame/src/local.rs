//! A client, a host and a trusted application, joined without a network.

use std::collections::VecDeque;
use std::time::Duration;
use std::{fmt, mem};

use circlegame_client::session::{
    Action, Attested, Connecting, Inquiry, Retry, Session, check_shards,
};
use circlegame_host::{Backend, Pump};
use circlegame_protocol::message::Hello;
use circlegame_ta::boundary::{Next, Placement, SessionId};
use ring::rand::{SystemRandom, generate};

use crate::{
    Answer, Dictionary, DictionaryInfo, DictionaryKeys, Engine, Error, HostError, Identifier, Item,
    Policy, ProviderKey, Sim, Term, UnixTime,
};

/// Sealed queries wait for a cycle until there are this many, which take 256 MiB.
const MAX_WAITING: usize = 1 << 24;

/// Queries a dictionary in this process, through the same trusted application and channel as a
/// server. Each call takes at least one whole cycle, so ask about many identifiers at once.
pub struct Local {
    /// One for each shard, so never empty.
    shards: Vec<LocalShard>,
}

/// One trusted application, a session with it, and the messages between them.
struct LocalShard {
    pump: Pump,
    id: SessionId,
    session: Session,
    /// Sealed requests that the application has not seen, each with its number of queries.
    requests: Vec<(usize, Vec<u8>)>,
    /// The queries in those requests.
    waiting: usize,
    /// The application's replies that the session has not seen.
    replies: VecDeque<Vec<u8>>,
}

/// A [`Local`] has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LocalError {
    /// As a host would report it.
    #[error(transparent)]
    Host(#[from] HostError),
    /// As a client would report it.
    #[error(transparent)]
    Client(#[from] Error),
}

impl Local {
    /// Runs on [`Sim`], and trusts whoever signed the dictionary. An expired one is still refused.
    pub fn new(dictionary: Dictionary) -> Result<Self, LocalError> {
        let policy = Self::trusting(&dictionary);
        Self::start(dictionary, &Sim::new(), Engine::default(), policy)
    }

    /// The policy that [`Self::new`] uses.
    pub fn trusting(dictionary: &Dictionary) -> Policy {
        let info = dictionary.info();
        let key = ProviderKey::new(*info.signing_key(), info.name());
        Policy::new(key.expect("a checked header has a valid name")).allow_simulated()
    }

    /// Runs on any back end, with any engine and policy. It refuses one shard of several, which
    /// would call most of its list clear.
    pub fn start(
        dictionary: Dictionary,
        backend: &dyn Backend,
        engine: Engine,
        policy: Policy,
    ) -> Result<Self, LocalError> {
        Self::start_shards([dictionary], backend, engine, policy)
    }

    /// Like [`Self::start`], for every shard of a list, in any order. They take turns on one
    /// thread.
    pub fn start_shards(
        shards: impl IntoIterator<Item = Dictionary>,
        backend: &dyn Backend,
        engine: Engine,
        policy: Policy,
    ) -> Result<Self, LocalError> {
        Self::start_secret(shards, &DictionaryKeys::default(), backend, engine, policy)
    }

    /// Like [`Self::start_shards`], for a secret dictionary or its shards. Each key goes only to a
    /// trusted application that passes the policy.
    pub fn start_secret(
        shards: impl IntoIterator<Item = Dictionary>,
        keys: &DictionaryKeys,
        backend: &dyn Backend,
        engine: Engine,
        policy: Policy,
    ) -> Result<Self, LocalError> {
        let shards: Vec<_> = shards.into_iter().collect();
        check_shards(shards.iter().map(Dictionary::info))?;
        let start = |shard| LocalShard::start(shard, keys, backend, engine, policy.clone());
        Ok(Self { shards: shards.into_iter().map(start).collect::<Result<_, _>>()? })
    }

    /// The dictionary that queries go to. Of several shards, it is the first that was given.
    pub fn dictionary(&self) -> &DictionaryInfo {
        self.shards[0].session.dictionary()
    }

    /// The same, unless it has since expired or grown too old for the policy.
    pub fn ready(&self) -> Result<&DictionaryInfo, LocalError> {
        let check = |shard: &LocalShard| shard.session.check_dictionary(UnixTime::now());
        self.shards.iter().try_for_each(check)?;
        Ok(self.dictionary())
    }

    /// Asks about one file or password.
    pub fn check(&mut self, item: &Item) -> Result<Answer, LocalError> {
        Ok(self.check_all(std::slice::from_ref(item))?[0])
    }

    /// Asks about many files or passwords, by each of [their kinds](Item::kinds) in the
    /// dictionary, and returns an answer for each, in order.
    pub fn check_all(&mut self, items: &[Item]) -> Result<Vec<Answer>, LocalError> {
        Ok(self.run(Inquiry::check(items, Retry::never()), &mut || ())?.finish()?)
    }

    /// Asks about terms, and returns an outcome for each, in order.
    pub fn look_up(
        &mut self,
        terms: &[Term<'_>],
    ) -> Result<Vec<Result<Answer, Error>>, LocalError> {
        let inquiry = Inquiry::look_up(terms, Some(self.dictionary().clone()), Retry::never());
        Ok(self.run(inquiry, &mut || ())?.finish_each()?)
    }

    /// Asks about one identifier.
    pub fn query(&mut self, identifier: &Identifier) -> Result<Answer, LocalError> {
        Ok(self.query_all(std::slice::from_ref(identifier))?[0])
    }

    /// Asks about many identifiers, and returns an answer for each, in order.
    pub fn query_all(&mut self, identifiers: &[Identifier]) -> Result<Vec<Answer>, LocalError> {
        self.query_watched(identifiers, &mut || ())
    }

    /// For benchmarks: calls `mark` just before the host's part of the work, and just after.
    #[doc(hidden)]
    pub fn query_watched(
        &mut self,
        identifiers: &[Identifier],
        mark: &mut dyn FnMut(),
    ) -> Result<Vec<Answer>, LocalError> {
        Ok(self.run(Inquiry::query(identifiers, Retry::never()), mark)?.finish()?)
    }

    /// The name of the vector kernel that the trusted application chose.
    pub fn kernel(&self) -> &str {
        &self.shards[0].pump.attestation().kernel
    }

    /// For benchmarks: what the first shard's engine holds inside the trusted application.
    #[doc(hidden)]
    pub fn placement(&self) -> Placement {
        self.shards[0].pump.placement()
    }

    /// The most queries in one cycle.
    pub fn max_batch(&self) -> usize {
        let rooms = self.shards.iter().map(|shard| shard.pump.status().room);
        rooms.fold(u32::MAX, u32::min) as usize
    }

    /// No error in this process passes with time, so the inquiry has one try and needs no clock.
    fn run<'a>(
        &mut self,
        mut inquiry: Inquiry<'a>,
        mark: &mut dyn FnMut(),
    ) -> Result<Inquiry<'a>, LocalError> {
        while let Some(action) = inquiry.next_action(Duration::ZERO) {
            match self.act(action, &mut inquiry, mark) {
                Ok(()) => {}
                Err(LocalError::Client(error)) => inquiry.fail(error),
                Err(error) => return Err(error),
            }
        }
        Ok(inquiry)
    }

    fn act(
        &mut self,
        action: Action,
        inquiry: &mut Inquiry<'_>,
        mark: &mut dyn FnMut(),
    ) -> Result<(), LocalError> {
        match action {
            Action::Connect => self.shards.iter().for_each(|to| inquiry.add_shard(&to.session)),
            Action::Send { shard, queries } => {
                let shard = &mut self.shards[shard];
                let (_, frame) = inquiry.seal(&mut shard.session, UnixTime::now())?;
                shard.requests.push((queries, frame));
                shard.waiting += queries;
                if shard.waiting >= MAX_WAITING {
                    shard.run_requests(mark)?;
                }
            }
            Action::Receive { shard } => {
                let shard = &mut self.shards[shard];
                let message = shard.next_reply(mark)?;
                inquiry.receive(shard.session.receive(&message, UnixTime::now())?);
            }
            Action::Sleep(pause) => std::thread::sleep(pause),
        }
        Ok(())
    }
}

impl LocalShard {
    fn start(
        dictionary: Dictionary,
        keys: &DictionaryKeys,
        backend: &dyn Backend,
        engine: Engine,
        policy: Policy,
    ) -> Result<Self, LocalError> {
        let mut pump = Pump::staging(backend, dictionary, engine)?;
        if pump.awaits_key() {
            let (connecting, hello) = Connecting::for_release(policy.clone());
            let (attested, greeting) = attest(&pump, connecting, &hello)?;
            let (channel, welcome) = pump.open_release(&hello, &greeting)?;
            let (released, frame) = attested.release(welcome, keys, UnixTime::now())?;
            released.confirm(pump.release(channel, &frame)?)?;
        }
        pump.finish_load()?;
        let (connecting, hello) = Connecting::new(policy);
        let (attested, greeting) = attest(&pump, connecting, &hello)?;
        let (id, welcome) = pump.open(&hello, &greeting)?;
        let session = attested.finish(welcome, UnixTime::now())?;
        Ok(Self { pump, id, session, requests: Vec::new(), waiting: 0, replies: VecDeque::new() })
    }

    /// Runs all the waiting requests together, if no reply is left from the last run.
    fn next_reply(&mut self, mark: &mut dyn FnMut()) -> Result<Vec<u8>, HostError> {
        if self.replies.is_empty() {
            self.run_requests(mark)?;
        }
        self.replies.pop_front().ok_or(HostError::BadReply)
    }

    fn run_requests(&mut self, mark: &mut dyn FnMut()) -> Result<(), HostError> {
        let requests = mem::take(&mut self.requests);
        self.waiting = 0;
        mark();
        let replies = self.run_cycles(&requests)?;
        mark();
        self.replies.extend(replies);
        Ok(())
    }

    /// The host's part: runs the frames through as few cycles as hold them.
    fn run_cycles(&mut self, frames: &[(usize, Vec<u8>)]) -> Result<Vec<Vec<u8>>, HostError> {
        let mut frames = frames.iter().peekable();
        let mut replies = Vec::new();
        loop {
            let status = self.pump.status();
            let is_idle = status.next == Next::Idle;
            match frames.next_if(|(count, _)| is_idle || *count <= status.room as usize) {
                Some((_, frame)) => {
                    replies.extend(self.pump.admit(self.id, frame)?.map(|(_, reply)| reply.into()));
                }
                None if is_idle => return Ok(replies),
                None => replies.extend(self.pump.advance()?.map(|(_, reply)| reply.into())),
            }
        }
    }
}

/// Answers a hello as a host would, and has the evidence judged.
fn attest(pump: &Pump, connecting: Connecting, hello: &[u8]) -> Result<(Attested, Vec<u8>), Error> {
    let offer = Pump::offer(pump.attestation(), Hello::decode_either(hello)?.negotiate()?);
    let entropy = generate(&SystemRandom::new())
        .map_err(|_| Error::Usage("the system's random number generator failed"))?;
    connecting.attest(&offer, UnixTime::now(), &entropy.expose())
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("dictionary", self.dictionary()).finish_non_exhaustive()
    }
}
