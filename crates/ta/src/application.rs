//! The entry point, and what each call does.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::Engine;
use circlegame_core::layout::MAX_CHUNK_LEN;
use circlegame_oblivious::{Gather, Line, SecretVec, wipe};
use circlegame_protocol::ProtocolError;
use circlegame_protocol::frame::{Envelope, FrameType, MAX_FRAME_LEN};
use circlegame_protocol::handshake::{Entropy, Responder};
use circlegame_protocol::message::{Greeting, Hello, KeyHello, Message, Welcome};
use zeroize::Zeroizing;

use crate::boundary::{
    Attestation, Call, HEAD_LEN, LoadNext, MAX_REPLY_LEN, Next, Residence, SessionId, Status,
    decode_head, encode_head, label_delivery,
};
use crate::budget::MemoryBudget;
use crate::exchange::CallBuffers;
use crate::load::{Filling, PendingLoad, Tagging};
use crate::patch::PatchLoader;
use crate::pending::PendingFrame;
use crate::service::Service;
use crate::sessions::Sessions;
use crate::{ChannelKey, Fault, Input, Kernel, Tee};

/// Room for a frame, which is a little longer than a chunk.
const SCRATCH_LINES: usize = MAX_FRAME_LEN.div_ceil(size_of::<Line>());
const _: () = assert!(MAX_FRAME_LEN >= MAX_CHUNK_LEN);

/// The trusted application: a state machine that an untrusted host drives.
///
/// Whatever the host calls, and in whatever order, a client gets an error or the right answer for
/// a dictionary that it accepted, and the host learns only how many queries there were.
pub struct Ta<T> {
    tee: T,
    state: TaState,
}

impl<T: Tee> Ta<T> {
    /// Checks the kernel, and draws a new channel key.
    pub fn new(mut tee: T) -> Result<Self, Fault> {
        Ok(Self { state: TaState::new(&mut tee)?, tee })
    }

    /// Runs one call from the host. Return the reply to it as it is: it holds no secret, and is at
    /// most [`MAX_REPLY_LEN`] bytes. A call that fails says so in its reply.
    pub fn call(&mut self, input: &mut dyn Input) -> &[u8] {
        self.state.call(input, &mut self.tee)
    }
}

/// All but the platform. It is not generic, so it is compiled once for every back end.
struct TaState {
    kernel: Kernel,
    budget: MemoryBudget,
    responder: Responder,
    sessions: Sessions,
    /// It never changes, so a query that names the engine names the device too.
    device: Option<ChannelKey>,
    load: Option<PendingLoad>,
    /// For that load, if there is one, and otherwise for the dictionary in service.
    patch: Option<Box<PatchLoader>>,
    service: Option<Box<Service>>,
    /// The private copy of a payload or a chunk.
    scratch: SecretVec<Line>,
    reply: Vec<u8>,
}

impl TaState {
    fn new(tee: &mut dyn Tee) -> Result<Self, Fault> {
        let kernel = tee.kernel();
        let budget = MemoryBudget::divide(tee.memory_budget())?;
        if !Gather::self_test(kernel)? {
            return Err(Fault::KernelFailed);
        }
        let mut secret = Zeroizing::new([0; 32]);
        tee.fill_random(&mut *secret)?;
        let scratch = SecretVec::zeroed(SCRATCH_LINES)?;
        Ok(Self {
            kernel,
            budget,
            responder: Responder::new(secret),
            sessions: Sessions::new(budget.sessions)?,
            device: None,
            load: None,
            patch: None,
            service: None,
            scratch,
            reply: Vec::with_capacity(MAX_REPLY_LEN),
        })
    }

    fn call(&mut self, input: &mut dyn Input, tee: &mut dyn Tee) -> &[u8] {
        self.reply.clear();
        self.reply.resize(HEAD_LEN, 0);
        let outcome = self.dispatch(input, tee).map(|()| self.status());
        if outcome.is_err() {
            self.reply.truncate(HEAD_LEN);
        }
        self.reply[..HEAD_LEN].copy_from_slice(&encode_head(&outcome));
        &self.reply
    }

    fn dispatch(&mut self, input: &mut dyn Input, tee: &mut dyn Tee) -> Result<(), Fault> {
        if input.remaining() < HEAD_LEN {
            return Err(Fault::Malformed);
        }
        let mut head = [0; HEAD_LEN];
        input.copy_to(&mut head);
        match decode_head(&head)? {
            Call::Attest => self.attest(input, tee),
            Call::Open(hello_len) => self.open(hello_len.into(), input, tee),
            Call::Close(session) => self.sessions.close(session),
            Call::Admit(session) => self.admit(session, input),
            Call::Turn(count) => self.step(count, input),
            Call::Walk => self.step(0, input),
            Call::Collect => self.collect(),
            Call::Load(engine, residence) => {
                self.advance_load(|ta| ta.start_load(engine, residence, input, tee))
            }
            Call::OpenRelease(hello_len) => self.open_release(hello_len.into(), input, tee),
            Call::Release(channel) => self.advance_load(|ta| ta.release(channel, input)),
            Call::Tag(count) => self.advance_load(|ta| ta.tag(count, input, tee)),
            Call::Fill(count) => self.advance_load(|ta| ta.fill(count, input)),
            Call::Patch => self.advance_load(|ta| ta.start_patch(input)),
            Call::Append(count) => {
                self.advance_load(|ta| ta.append(count, input)).inspect_err(|_| self.abandon())
            }
            Call::Switch => self.switch(),
            Call::Abandon => {
                self.abandon();
                Ok(())
            }
            Call::Attach => self.attach(input),
        }
    }

    #[inline(always)]
    fn attach(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        if !cfg!(feature = "trustore") {
            return Err(Fault::UnknownEngine(Engine::TRUSTORE));
        }
        let key = ChannelKey::try_from(copy_payload(input, &mut self.scratch)?);
        let key = key.map_err(|_| Fault::Malformed)?;
        if *self.device.get_or_insert(key) == key { Ok(()) } else { Err(Fault::OtherDevice) }
    }

    #[inline(always)]
    fn abandon(&mut self) {
        (self.load, self.patch) = (None, None);
    }

    fn status(&self) -> Status {
        self.service.as_deref().map_or(Status::EMPTY, Service::status)
    }

    fn attest(&mut self, input: &mut dyn Input, tee: &mut dyn Tee) -> Result<(), Fault> {
        let channel_key = *self.responder.key();
        let evidence = tee.attest(&channel_key, copy_payload(input, &mut self.scratch)?)?;
        let attestation = Attestation { channel_key, evidence, kernel: self.kernel.name().into() };
        self.reply.resize(MAX_REPLY_LEN, 0);
        let written = postcard::to_slice(&attestation, &mut self.reply[HEAD_LEN..]);
        let len = written.map_err(|_| Fault::OutOfMemory)?.len();
        self.reply.truncate(HEAD_LEN + len);
        Ok(())
    }

    fn open(
        &mut self,
        hello_len: usize,
        input: &mut dyn Input,
        tee: &mut dyn Tee,
    ) -> Result<(), Fault> {
        let description = serving(&mut self.service)?.description();
        if self.sessions.is_full() {
            return Err(Fault::Full);
        }
        let (hello, greeting) = split_hello(copy_payload(input, &mut self.scratch)?, hello_len)?;
        Hello::decode(hello)?;
        let (channel, welcome) =
            self.responder.welcome(hello, &greeting, &description, &*entropy(tee)?)?;
        deliver_welcome(self.sessions.open(channel), &welcome, &mut self.reply);
        Ok(())
    }

    fn admit(&mut self, session: SessionId, input: &mut dyn Input) -> Result<(), Fault> {
        let service = serving(&mut self.service)?;
        let frame = copy_payload(input, &mut self.scratch)?;
        let Envelope { kind, request, count, .. } = Envelope::peek(frame)?;
        if kind != FrameType::Queries {
            return Err(ProtocolError::Malformed.into());
        }
        // Refused before its nonce is spent, so that the host can bring it again. A frame that is
        // too large ever to be admitted is opened, since it may be meant for the last dictionary.
        let count = usize::from(count);
        if count > service.room() && count <= service.max_queries() {
            return Err(Fault::Full);
        }
        let opened = self.sessions.channel(session)?.open(frame).map(|(_, plaintext)| {
            let pending = PendingFrame { session, request, count };
            service.admit(pending, plaintext, &mut self.sessions, &mut self.reply)
        });
        wipe(frame);
        opened?
    }

    fn step(&mut self, count: u8, input: &mut dyn Input) -> Result<(), Fault> {
        let call = CallBuffers { input, scratch: &mut self.scratch, reply: &mut self.reply };
        let outcome = serving(&mut self.service)?.step(count, call);
        self.service.take_if(|service| service.is_broken());
        outcome.and_then(|()| self.collect())
    }

    fn collect(&mut self) -> Result<(), Fault> {
        serving(&mut self.service)?.collect(&mut self.scratch, &mut self.sessions, &mut self.reply);
        Ok(())
    }

    /// Runs a call of a load, and starts its reply with what the load needs next.
    fn advance_load(
        &mut self,
        call: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.reply.resize(2 * HEAD_LEN, 0);
        let had_load = self.load.is_some();
        // A patch does not outlive the load that it was for.
        call(self).inspect_err(|_| _ = self.patch.take_if(|_| had_load && self.load.is_none()))?;
        let next = match (self.load.as_ref().map(PendingLoad::next), &self.patch) {
            (None | Some(LoadNext::Switch), Some(patch)) => patch.next(),
            (next, _) => next.ok_or(Fault::OutOfOrder)?,
        };
        self.reply[HEAD_LEN..2 * HEAD_LEN].copy_from_slice(&encode_head(&next));
        Ok(())
    }

    fn start_load(
        &mut self,
        engine: Engine,
        residence: Residence,
        input: &mut dyn Input,
        tee: &mut dyn Tee,
    ) -> Result<(), Fault> {
        self.abandon();
        let header = copy_payload(input, &mut self.scratch)?;
        let load = Tagging::start(header, engine, residence, self.device, tee)?;
        self.load = Some(PendingLoad::Tagging(load));
        Ok(())
    }

    fn open_release(
        &mut self,
        hello_len: usize,
        input: &mut dyn Input,
        tee: &mut dyn Tee,
    ) -> Result<(), Fault> {
        let patch = self.patch.as_deref().map(PatchLoader::header);
        let (description, channels) = tagging(&mut self.load)?.awaiting_key(patch)?;
        let (hello, greeting) = split_hello(copy_payload(input, &mut self.scratch)?, hello_len)?;
        KeyHello::decode(hello)?;
        let (channel, welcome) =
            self.responder.welcome(hello, &greeting, &description, &*entropy(tee)?)?;
        deliver_welcome(channels.open(channel), &welcome, &mut self.reply);
        Ok(())
    }

    fn release(&mut self, channel: SessionId, input: &mut dyn Input) -> Result<(), Fault> {
        let (load, patch) =
            (tagging(&mut self.load)?, self.patch.as_deref().map(PatchLoader::header));
        load.unlock(channel, copy_payload(input, &mut self.scratch)?, patch, &mut self.reply)
    }

    fn tag(&mut self, count: u8, input: &mut dyn Input, tee: &mut dyn Tee) -> Result<(), Fault> {
        let tagger = &mut tagging(&mut self.load)?.tagger;
        tagger.tag(
            count,
            CallBuffers { input, scratch: &mut self.scratch, reply: &mut self.reply },
        )?;
        if tagger.next_run().most == 0
            && let Some(PendingLoad::Tagging(load)) = self.load.take()
        {
            let taken = self.service.as_deref().map_or(0, |it| it.placement().memory as usize);
            let load = load.finish(self.kernel, self.budget.engine, taken, tee)?;
            self.load = Some(PendingLoad::Filling(load));
        }
        Ok(())
    }

    fn fill(&mut self, count: u8, input: &mut dyn Input) -> Result<(), Fault> {
        // It is taken out, so that any error drops it.
        let Some(PendingLoad::Filling(mut load)) = self.load.take() else {
            return Err(Fault::OutOfOrder);
        };
        load.step(
            count,
            CallBuffers { input, scratch: &mut self.scratch, reply: &mut self.reply },
        )?;
        self.load = Some(PendingLoad::Filling(load));
        Ok(())
    }

    fn start_patch(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        self.patch = None;
        let base = match &self.load {
            Some(load) => load.header(),
            None => serving(&mut self.service)?.dictionary().header(),
        };
        let header = copy_payload(input, &mut self.scratch)?;
        self.patch = Some(PatchLoader::start(header, base, self.kernel, self.budget.patch)?);
        Ok(())
    }

    fn append(&mut self, count: u8, input: &mut dyn Input) -> Result<(), Fault> {
        let base = match &self.load {
            Some(PendingLoad::Filling(load)) => &load.dictionary,
            Some(PendingLoad::Tagging(_)) => return Err(Fault::OutOfOrder),
            None => serving(&mut self.service)?.dictionary(),
        };
        self.patch.as_mut().ok_or(Fault::OutOfOrder)?.append(count, input, base)
    }

    #[inline(never)]
    fn switch(&mut self) -> Result<(), Fault> {
        if self.status().next != Next::Idle {
            return Err(Fault::OutOfOrder);
        }
        let (load, patch) = (self.load.take(), self.patch.take());
        let load = load.map(PendingLoad::into_ready).transpose()?;
        let base = match &load {
            Some(load) => &load.dictionary,
            None if patch.is_some() => serving(&mut self.service)?.dictionary(),
            None => return Err(Fault::OutOfOrder),
        };
        let patch = patch.map(|patch| patch.finish(base)).transpose()?;
        if let Some(load) = load {
            let Filling { dictionary, engine, loader } = *load;
            // The old engine goes first, since the budget has room for only one batch.
            self.service = None;
            self.service = Some(Service::new(dictionary, engine, loader, self.budget.frames)?);
        }
        let service = serving(&mut self.service)?;
        service.set_patch(patch);
        self.reply.extend(encode_head(&service.placement()));
        Ok(())
    }
}

fn serving(service: &mut Option<Box<Service>>) -> Result<&mut Service, Fault> {
    service.as_deref_mut().ok_or(Fault::OutOfOrder)
}

fn tagging(load: &mut Option<PendingLoad>) -> Result<&mut Tagging, Fault> {
    let Some(PendingLoad::Tagging(load)) = load else { return Err(Fault::OutOfOrder) };
    Ok(load)
}

fn split_hello(payload: &[u8], hello_len: usize) -> Result<(&[u8], Greeting), Fault> {
    let (hello, greeting) = payload.split_at_checked(hello_len).ok_or(Fault::Malformed)?;
    Ok((hello, Greeting::decode(greeting)?))
}

fn entropy(tee: &mut dyn Tee) -> Result<Zeroizing<Entropy>, Fault> {
    let mut entropy = Zeroizing::new([0; size_of::<Entropy>()]);
    tee.fill_random(&mut *entropy)?;
    Ok(entropy)
}

fn deliver_welcome(session: SessionId, welcome: &Welcome, reply: &mut Vec<u8>) {
    let welcome = welcome.encode();
    label_delivery(reply, session, welcome.len());
    reply.extend(welcome);
}

/// Copies the rest of a call into private memory.
fn copy_payload<'a>(input: &mut dyn Input, scratch: &'a mut [Line]) -> Result<&'a mut [u8], Fault> {
    let scratch: &mut [u8] = bytemuck::cast_slice_mut(scratch);
    let payload = scratch.get_mut(..input.remaining()).ok_or(Fault::Malformed)?;
    input.copy_to(payload);
    Ok(payload)
}
