//! An honest host's calls, in the right order.

mod disk;
mod store;
mod supply;

use std::sync::Arc;
use std::time::{Duration, Instant};

use circlegame_core::{Engine, Patch};
use circlegame_protocol::ProtocolError;
use circlegame_protocol::message::{Greeting, Hello, Message, Offer, Version};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{
    Attestation, Call, LoadNext, Need, Next, Placement, Residence, SessionId, Status, decode_head,
    deliveries, split_load_reply,
};
use circlegame_ta::storage::StorageRequests;
pub use disk::DiskStore;
use supply::{Supply, patch_chunks};

use crate::{Backend, Dictionary, HostError, Link, StorageDevice};

/// One call of [`Pump::load_some`] starts no step of the engine after this long. It is about as long
/// as a call that tags chunks.
const FILL_TIME: Duration = Duration::from_micros(500);

/// Brings one instance of the trusted application whatever it needs next, a step at a time.
pub struct Pump {
    link: Link,
    attestation: Attestation,
    device: Option<Arc<dyn StorageDevice>>,
    /// `None` while the engine in service needs nothing from the host.
    serving: Option<Supply>,
    placement: Placement,
    staged: Option<StagedLoad>,
}

/// A dictionary, a patch or both, which are being loaded beside the version in service.
struct StagedLoad {
    /// `None` if the patch is for the dictionary in service.
    supply: Option<Supply>,
    patch: Option<Arc<Patch>>,
    next: LoadNext,
}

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
        let mut pump = Self {
            link,
            attestation,
            device: backend.storage_device(),
            serving: None,
            placement: Placement::default(),
            staged: None,
        };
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
        let device = self.device.as_ref().filter(|_| engine.uses_device());
        if let Some(device) = device {
            self.link.call(Call::Attach, [&device.key(), &[]])?;
        }
        let call = Call::Load(engine, Residence::IfItFits);
        let reply = self.link.call(call, [dictionary.base().header().bytes(), &[]])?;
        let (next, _) = split_load_reply(reply).ok_or(HostError::BadReply)?;
        let patch = dictionary.patch.clone();
        let supply = Supply::new(dictionary, device.map(|device| device.port()));
        self.stage_with(StagedLoad { supply: Some(supply), patch, next })
    }

    /// Like [`Self::stage`], for a patch on the dictionary in service, which stays where it is.
    pub fn stage_patch(&mut self, patch: Arc<Patch>) -> Result<(), HostError> {
        self.abandon()?;
        self.stage_with(StagedLoad { supply: None, patch: Some(patch), next: LoadNext::Switch })
    }

    fn stage_with(&mut self, mut staged: StagedLoad) -> Result<(), HostError> {
        if let Some(patch) = &staged.patch {
            let reply = self.link.call(Call::Patch, [patch.info().header().bytes(), &[]])?;
            note_next(&mut staged.next, reply)?;
        }
        self.staged = Some(staged);
        Ok(())
    }

    /// Drops the staged dictionary, if there is one, here and in the application.
    pub fn abandon(&mut self) -> Result<(), HostError> {
        self.staged = None;
        self.link.call(Call::Abandon, [&[], &[]]).map(drop)
    }

    /// Whether the staged dictionary cannot be loaded until its key comes.
    pub fn awaits_key(&self) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.next == LoadNext::Key)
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
        let reply = note_next(&mut staged.next, reply)?;
        Ok(deliveries(reply).next().ok_or(HostError::BadReply)?.1)
    }

    /// Loads a little more of the staged dictionary. True once there is nothing left to load.
    pub fn load_some(&mut self) -> Result<bool, HostError> {
        if self.awaits_key() {
            return Err(Fault::NoKey.into());
        }
        // It is taken out, so that a load that fails gives its storage back.
        let mut staged = self.staged.take().ok_or(Fault::OutOfOrder)?;
        staged.load_some(&mut self.link)?;
        Ok(self.staged.insert(staged).next == LoadNext::Switch)
    }

    /// Serves the staged dictionary, which must be loaded whole. No query may be in flight.
    pub fn switch(&mut self) -> Result<(), HostError> {
        let reply = self.link.call(Call::Switch, [&[], &[]])?;
        self.placement = decode_head(reply.first_chunk().ok_or(HostError::BadReply)?)?;
        let supply = self.staged.take().and_then(|staged| staged.supply).or(self.serving.take());
        self.serving = supply.filter(|_| !self.placement.is_resident);
        Ok(())
    }

    /// What the engine in service holds inside the application.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// What the application needs next, and how many queries it can admit.
    pub fn status(&self) -> Status {
        self.link.status()
    }

    /// The application's key and kernel, and its evidence from the start.
    pub fn attestation(&self) -> &Attestation {
        &self.attestation
    }

    /// The instance, for getting fresh evidence. Any other call would confuse the pump.
    pub fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    /// The reply to a hello, for the version that it led to.
    pub fn offer(attestation: &Attestation, version: Version) -> Vec<u8> {
        let Attestation { channel_key, evidence, .. } = attestation.clone();
        Offer { version, channel_key, evidence }.encode()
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

    /// Moves the batch one step along, or else the engine's upkeep. Returns the messages for clients.
    pub fn advance(&mut self) -> Result<impl Iterator<Item = (SessionId, &[u8])>, HostError> {
        let Status { next, upkeep, .. } = self.status();
        let reply = match (upkeep.map_or(next, Next::Step), &mut self.serving) {
            (Next::Idle, _) => &[],
            (Next::Collect, _) => self.link.call(Call::Collect, [&[], &[]])?,
            (Next::Step(Need::Nothing), None) => {
                let reply = self.link.call(Call::Walk, [&[], &[]])?;
                StorageRequests::split(reply).ok_or(HostError::BadReply)?.1
            }
            (Next::Step(need), supply) => {
                let supply = supply.as_mut().ok_or(HostError::BadReply)?;
                let (count, payload) = supply.payload(need)?;
                let call = if count == 0 { Call::Walk } else { Call::Turn(count) };
                let reply = self.link.call(call, payload)?;
                supply.finish_step(need, reply)?
            }
        };
        Ok(deliveries(reply))
    }
}

impl StagedLoad {
    fn load_some(&mut self, link: &mut Link) -> Result<(), HostError> {
        let Self { supply, patch, next } = self;
        match (*next, supply, patch) {
            (LoadNext::Tag(run), Some(supply), _) => {
                let (count, chunks) = supply.chunks(run)?;
                let reply = link.call(Call::Tag(count), [chunks, &[]]);
                let tags = note_next(next, reply.map_err(|error| supply.blame_disk(error))?)?;
                supply.keep_tags(count, tags)
            }
            (LoadNext::Fill(_), Some(supply), _) => fill_some(supply, next, link),
            (LoadNext::Append(run), _, Some(patch)) => {
                let (count, chunks) = patch_chunks(patch, run)?;
                note_next(next, link.call(Call::Append(count), [chunks, &[]])?).map(drop)
            }
            (LoadNext::Switch, ..) => Ok(()),
            _ => Err(HostError::BadReply),
        }
    }
}

fn fill_some(supply: &mut Supply, next: &mut LoadNext, link: &mut Link) -> Result<(), HostError> {
    let start = Instant::now();
    while let LoadNext::Fill(need) = *next
        && !supply.store.prepare_some()
    {
        let (count, payload) = supply.payload(need)?;
        let before = Instant::now();
        let reply = link.call(Call::Fill(count), payload)?;
        supply.timing = (before.elapsed().as_nanos() as u64).to_le_bytes();
        supply.finish_step(need, note_next(next, reply)?)?;
        if start.elapsed() >= FILL_TIME {
            break;
        }
    }
    Ok(())
}

/// Notes what a reply says that the load needs next, and returns the rest of it.
fn note_next<'a>(next: &mut LoadNext, reply: &'a [u8]) -> Result<&'a [u8], HostError> {
    let rest;
    (*next, rest) = split_load_reply(reply).ok_or(HostError::BadReply)?;
    Ok(rest)
}
