//! The entry point, and what each call does.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::layout::MAX_CHUNK_LEN;
use circlegame_oblivious::{Gather, Line, SecretVec, wipe};
use circlegame_protocol::ProtocolError;
use circlegame_protocol::frame::{Envelope, FrameType, MAX_FRAME_LEN};
use circlegame_protocol::handshake::{Entropy, Responder};
use circlegame_protocol::message::{Greeting, Hello, KeyHello, Message, Welcome};
use zeroize::Zeroizing;

use crate::boundary::{
    Attestation, Call, HEAD_LEN, MAX_REPLY_LEN, Next, SessionId, Status, decode_head, encode_head,
    label_delivery,
};
use crate::budget::Budget;
use crate::carousel::Carousel;
use crate::load::Load;
use crate::oram::{Lookups, Planting};
use crate::orders::{Orders, has_trees};
use crate::service::Service;
use crate::sessions::Sessions;
use crate::tickets::Ticket;
use crate::{Fault, Input, Kernel, Tee};

/// Room for a frame, which is a little longer than a chunk.
const SCRATCH_LINES: usize = MAX_FRAME_LEN.div_ceil(size_of::<Line>());
const _: () = assert!(MAX_FRAME_LEN >= MAX_CHUNK_LEN);

/// The trusted application: a state machine that an untrusted host drives.
///
/// Whatever the host calls, and in whatever order, a client gets an error or the right answer for
/// a dictionary that it accepted, and the host learns only how many queries there were.
pub struct Ta<T> {
    tee: T,
    kernel: Kernel,
    budget: Budget,
    responder: Responder,
    sessions: Sessions,
    staged: Option<Staged>,
    service: Option<Service>,
    /// The private copy of a payload or a chunk.
    scratch: SecretVec<Line>,
    reply: Vec<u8>,
}

/// A dictionary on its way into service.
enum Staged {
    Tagging(Box<Load>),
    Planting(Box<Planting>),
}

impl<T: Tee> Ta<T> {
    /// Checks the kernel, and draws a new channel key.
    pub fn new(mut tee: T) -> Result<Self, Fault> {
        let (kernel, budget) = (tee.kernel(), Budget::divide(tee.memory_budget())?);
        if !Gather::self_test(kernel)? {
            return Err(Fault::KernelFailed);
        }
        let mut secret = Zeroizing::new([0; 32]);
        tee.fill_random(&mut *secret)?;
        let mut scratch = SecretVec::with_capacity(SCRATCH_LINES)?;
        scratch.reset(SCRATCH_LINES);
        Ok(Self {
            tee,
            kernel,
            budget,
            responder: Responder::new(secret),
            sessions: Sessions::new(budget.sessions)?,
            staged: None,
            service: None,
            scratch,
            reply: Vec::with_capacity(MAX_REPLY_LEN),
        })
    }

    /// Runs one call from the host. Return the reply to it as it is: it holds no secret, and is at
    /// most [`MAX_REPLY_LEN`] bytes. A call that fails says so in its reply.
    pub fn call(&mut self, input: &mut dyn Input) -> &[u8] {
        self.reply.clear();
        self.reply.resize(HEAD_LEN, 0);
        let outcome = self.dispatch(input).map(|()| self.status());
        if outcome.is_err() {
            self.reply.truncate(HEAD_LEN);
        }
        self.reply[..HEAD_LEN].copy_from_slice(&encode_head(&outcome));
        &self.reply
    }

    fn dispatch(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        if input.remaining() < HEAD_LEN {
            return Err(Fault::Malformed);
        }
        let mut head = [0; HEAD_LEN];
        input.copy_to(&mut head);
        match decode_head(&head)? {
            Call::Attest => self.attest(input),
            Call::Load(engine) => {
                self.staged = None;
                let header = copy_payload(input, &mut self.scratch)?;
                let load = Load::start(header, engine, &mut self.tee)?;
                self.staged = Some(Staged::Tagging(Box::new(load)));
                Ok(())
            }
            Call::Tag(count) => self.tag(count, input),
            Call::Switch => self.switch(),
            Call::Open(hello_len) => self.open(hello_len.into(), input),
            Call::Close(session) => self.sessions.close(session),
            Call::Admit(session) => self.admit(session, input),
            Call::Turn(count) => {
                let Some(Service::Carousel(carousel)) = &mut self.service else {
                    return Err(Fault::OutOfOrder);
                };
                carousel.turn(count, input, &mut self.scratch)?;
                self.collect()
            }
            Call::Collect => self.collect(),
            Call::Fill => self.fill(input),
            Call::Walk => self.walk(input),
            Call::OpenRelease(hello_len) => self.open_release(hello_len.into(), input),
            Call::Release(channel) => {
                let load = tagging(&mut self.staged)?;
                load.unlock(channel, copy_payload(input, &mut self.scratch)?, &mut self.reply)
            }
        }
    }

    fn status(&self) -> Status {
        self.service.as_ref().map_or(Status { next: Next::Idle, room: 0 }, Service::status)
    }

    fn attest(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        let channel_key = *self.responder.key();
        let evidence = self.tee.attest(&channel_key, copy_payload(input, &mut self.scratch)?)?;
        let attestation = Attestation { channel_key, evidence, kernel: self.kernel.name().into() };
        self.reply.resize(MAX_REPLY_LEN, 0);
        let written = postcard::to_slice(&attestation, &mut self.reply[HEAD_LEN..]);
        let len = written.map_err(|_| Fault::OutOfMemory)?.len();
        self.reply.truncate(HEAD_LEN + len);
        Ok(())
    }

    fn tag(&mut self, count: u8, input: &mut dyn Input) -> Result<(), Fault> {
        let load = tagging(&mut self.staged)?;
        if load.is_locked() {
            return Err(Fault::NoKey);
        }
        load.dictionary.check_run(load.cursor, count, input.remaining())?;
        let scratch: &mut [u8] = bytemuck::cast_slice_mut(&mut self.scratch);
        for _ in 0..count {
            let chunk = &mut scratch[..load.dictionary.chunk_len(load.cursor)];
            input.copy_to(chunk);
            self.reply.extend(load.tag(chunk));
        }
        Ok(())
    }

    /// Any error drops what was staged.
    fn fill(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        let mut orders = Orders::new(&mut self.reply);
        let planting = match self.staged.take() {
            Some(Staged::Tagging(load)) if has_trees(load.dictionary.engine) => {
                let taken = match &self.service {
                    Some(Service::Oram(lookups)) => lookups.taken(),
                    Some(Service::Carousel(_)) => self.budget.engine,
                    None => 0,
                };
                let (dictionary, tee) = (load.verify()?, &mut self.tee);
                Box::new(Planting::start(
                    dictionary,
                    self.kernel,
                    self.budget,
                    taken,
                    tee,
                    &mut orders,
                )?)
            }
            Some(Staged::Planting(mut planting)) => {
                planting.fill(input, &mut self.scratch, &mut orders)?;
                planting
            }
            _ => return Err(Fault::OutOfOrder),
        };
        self.staged = Some(Staged::Planting(planting));
        Ok(())
    }

    fn switch(&mut self) -> Result<(), Fault> {
        if self.status().next != Next::Idle {
            return Err(Fault::OutOfOrder);
        }
        // The old engine goes first, since the budget has room for one.
        self.service = Some(match self.staged.take() {
            Some(Staged::Tagging(load)) if !has_trees(load.dictionary.engine) => {
                let dictionary = load.verify()?;
                self.service = None;
                Service::Carousel(Box::new(Carousel::new(dictionary, self.kernel, self.budget)?))
            }
            Some(Staged::Planting(planting)) => {
                let trees = planting.finish().ok_or(Fault::OutOfOrder)?;
                self.service = None;
                Service::Oram(Box::new(Lookups::new(trees, self.budget)?))
            }
            _ => return Err(Fault::OutOfOrder),
        });
        Ok(())
    }

    fn open(&mut self, hello_len: usize, input: &mut dyn Input) -> Result<(), Fault> {
        let description = serving(&mut self.service)?.description();
        if self.sessions.is_full() {
            return Err(Fault::Full);
        }
        let (hello, greeting) = split_hello(copy_payload(input, &mut self.scratch)?, hello_len)?;
        Hello::decode(hello)?;
        let (channel, welcome) =
            self.responder.welcome(hello, &greeting, &description, &*entropy(&mut self.tee)?)?;
        deliver_welcome(self.sessions.open(channel), &welcome, &mut self.reply);
        Ok(())
    }

    fn open_release(&mut self, hello_len: usize, input: &mut dyn Input) -> Result<(), Fault> {
        let (description, release) = tagging(&mut self.staged)?.awaiting_key()?;
        let (hello, greeting) = split_hello(copy_payload(input, &mut self.scratch)?, hello_len)?;
        KeyHello::decode(hello)?;
        let (channel, welcome) =
            self.responder.welcome(hello, &greeting, &description, &*entropy(&mut self.tee)?)?;
        deliver_welcome(release.open(channel), &welcome, &mut self.reply);
        Ok(())
    }

    fn admit(&mut self, session: SessionId, input: &mut dyn Input) -> Result<(), Fault> {
        let service = serving(&mut self.service)?;
        let frame = copy_payload(input, &mut self.scratch)?;
        let Envelope { kind, request, count, .. } = Envelope::peek(frame)?;
        if kind != FrameType::Queries {
            return Err(ProtocolError::Malformed.into());
        }
        // Before the nonce is spent, so that the host can bring the frame again. One that no batch
        // can hold is opened, since it may have been sized for the last dictionary.
        if u32::from(count) > service.status().room && usize::from(count) <= service.capacity() {
            return Err(Fault::Full);
        }
        let opened = self.sessions.channel(session)?.open(frame).map(|(_, plaintext)| {
            let ticket = Ticket { session, request, count: count.into() };
            service.admit(ticket, plaintext, &mut self.sessions, &mut self.reply)
        });
        wipe(frame);
        opened?
    }

    fn walk(&mut self, input: &mut dyn Input) -> Result<(), Fault> {
        let Some(Service::Oram(lookups)) = &mut self.service else { return Err(Fault::OutOfOrder) };
        if let Err(fault) = lookups.walk(input, &mut self.scratch, &mut self.reply) {
            // To go on would show the host a path twice, and so link two queries.
            self.service = None;
            return Err(fault);
        }
        self.collect()
    }

    fn collect(&mut self) -> Result<(), Fault> {
        serving(&mut self.service)?.collect(&mut self.scratch, &mut self.sessions, &mut self.reply);
        Ok(())
    }
}

fn serving(service: &mut Option<Service>) -> Result<&mut Service, Fault> {
    service.as_mut().ok_or(Fault::OutOfOrder)
}

fn tagging(staged: &mut Option<Staged>) -> Result<&mut Load, Fault> {
    let Some(Staged::Tagging(load)) = staged else { return Err(Fault::OutOfOrder) };
    Ok(load)
}

fn split_hello(payload: &[u8], hello_len: usize) -> Result<(&[u8], Greeting), Fault> {
    let (hello, greeting) = payload.split_at_checked(hello_len).ok_or(Fault::Malformed)?;
    Ok((hello, Greeting::decode(greeting)?))
}

fn entropy(tee: &mut impl Tee) -> Result<Zeroizing<Entropy>, Fault> {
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
