//! An honest host's calls, in the right order.

mod evidence;
mod trees;

use circlegame_core::Engine;
use circlegame_protocol::ProtocolError;
use circlegame_protocol::message::{Greeting, Hello, Message};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{
    Attestation, Call, ChunkTag, HEAD_LEN, MAX_CHUNKS, Next, SessionId, Status, deliveries,
};
use circlegame_ta::orders::has_trees;
use trees::Trees;

use crate::{Backend, Dictionary, HostError, Link, MAX_CALL_LEN};

/// Circles one dictionary through one instance of the trusted application, a step at a time.
pub struct Pump {
    link: Link,
    attestation: Attestation,
    serving: Option<Tagged>,
    staged: Option<Tagged>,
}

/// A dictionary that the application has been shown, in part or whole.
struct Tagged {
    dictionary: Dictionary,
    engine: Engine,
    /// It is secret, and the application does not have its key.
    is_locked: bool,
    tags: Vec<ChunkTag>,
    /// Empty for an engine that has none.
    trees: Trees,
}

const TAG_LEN: usize = size_of::<ChunkTag>();

/// The calls that fill trees in one step of a load. They take about as long as one call of chunks.
const FILLS: usize = 64;

impl Pump {
    /// Starts an instance, and loads the dictionary into it.
    pub fn start(
        backend: &dyn Backend,
        dictionary: Dictionary,
        engine: Engine,
    ) -> Result<Self, HostError> {
        let mut pump = Self::staging(backend, dictionary, engine)?;
        pump.finish_load()?;
        Ok(pump)
    }

    /// Starts an instance, and only stages the dictionary. A secret one needs its key next.
    pub fn staging(
        backend: &dyn Backend,
        dictionary: Dictionary,
        engine: Engine,
    ) -> Result<Self, HostError> {
        let mut link = Link::start(backend)?;
        let attestation = link.attest()?;
        let mut pump = Self { link, attestation, serving: None, staged: None };
        pump.stage(dictionary, engine)?;
        Ok(pump)
    }

    /// Loads the rest of the staged dictionary, and serves it.
    pub fn finish_load(&mut self) -> Result<(), HostError> {
        while !self.load_some()? {}
        self.switch()
    }

    /// Starts to load a dictionary beside the one in service, in place of any other such load.
    pub fn stage(&mut self, dictionary: Dictionary, engine: Engine) -> Result<(), HostError> {
        self.staged = None;
        self.link.call(Call::Load(engine), [dictionary.info().header().bytes(), &[]])?;
        let (is_locked, tags, trees) =
            (dictionary.info().is_secret(), Vec::new(), Trees::default());
        self.staged = Some(Tagged { dictionary, engine, is_locked, tags, trees });
        Ok(())
    }

    /// Whether the staged dictionary cannot be loaded until its key comes.
    pub fn awaits_key(&self) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.is_locked)
    }

    /// Opens a channel for the staged dictionary's key, and returns its welcome.
    pub fn open_release(
        &mut self,
        hello: &[u8],
        greeting: &[u8],
    ) -> Result<(SessionId, &[u8]), HostError> {
        self.greet(Call::OpenRelease, hello, greeting)
    }

    /// Passes on the frame that has the key, and returns the receipt.
    pub fn release(&mut self, channel: SessionId, frame: &[u8]) -> Result<&[u8], HostError> {
        let staged = self.staged.as_mut().ok_or(Fault::OutOfOrder)?;
        let reply = self.link.call(Call::Release(channel), [frame, &[]])?;
        staged.is_locked = false;
        Ok(deliveries(reply).next().ok_or(HostError::BadReply)?.1)
    }

    /// Loads a little more of the staged dictionary. True once there is nothing left to load.
    pub fn load_some(&mut self) -> Result<bool, HostError> {
        let Tagged { dictionary, tags, .. } = self.staged.as_mut().ok_or(Fault::OutOfOrder)?;
        let next = tags.len() as u64;
        let Some(count) = run_len(dictionary, next) else {
            // The application has dropped a load that failed, and its trees are large.
            return self.fill_some().inspect_err(|_| self.staged = None);
        };
        let reply = self.link.call(Call::Tag(count), [dictionary.chunks(next, count), &[]])?;
        if reply.len() != usize::from(count) * TAG_LEN {
            return Err(HostError::BadReply);
        }
        tags.extend(reply.as_chunks().0);
        Ok(false)
    }

    /// Fills a little more of the staged dictionary's trees. True once they are full.
    fn fill_some(&mut self) -> Result<bool, HostError> {
        let staged = self.staged.as_mut().ok_or(Fault::OutOfOrder)?;
        for _ in 0..FILLS {
            if !has_trees(staged.engine) || staged.trees.is_at_rest {
                return Ok(true);
            }
            if staged.trees.clear_some() {
                break;
            }
            let reply = self.link.call(Call::Fill, [&staged.trees.fetched, &[]])?;
            staged.obey(reply)?;
        }
        Ok(false)
    }

    /// Serves the staged dictionary, which must be loaded whole. No query may be in flight.
    pub fn switch(&mut self) -> Result<(), HostError> {
        self.link.call(Call::Switch, [&[], &[]])?;
        self.serving = self.staged.take();
        Ok(())
    }

    /// What the application needs next, and how many queries it can admit.
    pub fn status(&self) -> Status {
        self.link.status()
    }

    /// Opens a session, and returns its welcome.
    pub fn open(&mut self, hello: &[u8], greeting: &[u8]) -> Result<(SessionId, &[u8]), HostError> {
        self.greet(Call::Open, hello, greeting)
    }

    fn greet(
        &mut self,
        call: fn(u16) -> Call,
        hello: &[u8],
        greeting: &[u8],
    ) -> Result<(SessionId, &[u8]), HostError> {
        if hello.len() > Hello::MAX_LEN || greeting.len() > Greeting::MAX_LEN {
            return Err(Fault::Protocol(ProtocolError::Malformed).into());
        }
        let reply = self.link.call(call(hello.len() as u16), [hello, greeting])?;
        deliveries(reply).next().ok_or(HostError::BadReply)
    }

    /// Closes a session.
    pub fn close(&mut self, session: SessionId) -> Result<(), HostError> {
        self.link.call(Call::Close(session), [&[], &[]]).map(drop)
    }

    /// Adds a frame of queries to the batch, and returns the messages for clients.
    pub fn admit<'a>(
        &'a mut self,
        session: SessionId,
        frame: &[u8],
    ) -> Result<impl Iterator<Item = (SessionId, &'a [u8])> + use<'a>, HostError> {
        self.link.call(Call::Admit(session), [frame, &[]]).map(deliveries)
    }

    /// Moves the batch one step along, and returns the messages for clients.
    pub fn advance(&mut self) -> Result<impl Iterator<Item = (SessionId, &[u8])>, HostError> {
        let reply = match self.status().next {
            Next::Idle => &[],
            Next::Turn(first) => {
                let Tagged { dictionary, tags, .. } =
                    self.serving.as_ref().ok_or(HostError::BadReply)?;
                let count = run_len(dictionary, first).ok_or(HostError::BadReply)?;
                let tags = tags[first as usize..][..count.into()].as_flattened();
                self.link.call(Call::Turn(count), [tags, dictionary.chunks(first, count)])?
            }
            Next::Collect => self.link.call(Call::Collect, [&[], &[]])?,
            Next::Walk => {
                let serving = self.serving.as_mut().ok_or(HostError::BadReply)?;
                let reply = self.link.call(Call::Walk, [&serving.trees.fetched, &[]])?;
                serving.obey(reply)?
            }
        };
        Ok(deliveries(reply))
    }
}

/// The chunks that go in one call from `first` on, or `None` past the last.
fn run_len(dictionary: &Dictionary, first: u64) -> Option<u8> {
    let layout = dictionary.info().header().fields().layout;
    let most = (MAX_CALL_LEN - HEAD_LEN) / (layout.chunk_len as usize + TAG_LEN);
    let count = layout.chunks().saturating_sub(first).min(most.min(MAX_CHUNKS) as u64);
    (count > 0).then_some(count as u8)
}
