//! Gathers many clients' frames into each batch. A batch starts when the last one ends, and an
//! idle carousel stops. Handshakes and loading fit between the steps of a cycle.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use circlegame_core::Engine;
use circlegame_protocol::ChannelKey;
use circlegame_protocol::frame::RequestId;
use circlegame_protocol::message::Reason;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Next, SessionId};
use circlegame_ta::orders::has_trees;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};

use super::causes;
use super::queue::{Frame, Queue, SeatId};
use super::release::Errand;
use super::supervisor::{Recipe, Standing, State};
use super::update::{Order, Updater};
use crate::{HostError, Pump};

/// While queries are in flight, they get this many times as long as each chore took. So a crowd of
/// new clients, or a reload, makes a cycle a third longer.
const REST_FACTOR: u32 = 3;

/// A chore that the operating system held up must not put off the next for long.
const LONGEST_REST: Duration = Duration::from_millis(100);

pub(super) enum Command {
    Open(Opening),
    Frame(Frame),
    Close(SeatId),
    Update(Box<Order>),
    Release(Errand),
}

pub(super) struct Opening {
    pub(super) seat: SeatId,
    /// The key that the client was offered.
    pub(super) key: ChannelKey,
    pub(super) hello: Box<[u8]>,
    pub(super) greeting: Box<[u8]>,
    pub(super) welcome: oneshot::Sender<Result<Vec<u8>, Reason>>,
    pub(super) outbox: UnboundedSender<Reply>,
    pub(super) _permit: OwnedSemaphorePermit,
}

/// What becomes of a frame.
pub(super) enum Reply {
    Sealed(Vec<u8>),
    Refused(RequestId, Reason),
}

type Outboxes = HashMap<SessionId, UnboundedSender<Reply>>;

/// One instance, and its clients. Dropping it ends their sessions.
pub(super) struct Batcher {
    pump: Pump,
    updater: Updater,
    sessions: HashMap<SeatId, SessionId>,
    outboxes: Outboxes,
    openings: VecDeque<Opening>,
    errands: VecDeque<Errand>,
    queue: Queue,
    /// As it was last published.
    standing: Standing,
    next_chore: Instant,
    /// The engine's room when it was last idle.
    capacity: u32,
}

impl Batcher {
    pub(super) fn new(pump: Pump, updater: Updater) -> Self {
        let (sessions, outboxes, openings, errands, queue, standing) = Default::default();
        let next_chore = Instant::now();
        Self {
            pump,
            updater,
            sessions,
            outboxes,
            openings,
            errands,
            queue,
            standing,
            next_chore,
            capacity: 0,
        }
    }

    /// Serves until the inbox closes, or the instance dies.
    pub(super) fn run(
        &mut self,
        inbox: &Receiver<Command>,
        recipe: &Recipe,
        state: &watch::Sender<State>,
    ) -> Result<(), HostError> {
        self.publish(state);
        let mut renewed = Instant::now();
        while self.receive(inbox, recipe.renew_every.saturating_sub(renewed.elapsed()))? {
            if renewed.elapsed() >= recipe.renew_every {
                match self.pump.renew_evidence() {
                    Ok(()) => self.publish(state),
                    Err(error) => {
                        recipe.metrics.failed_renewals.inc();
                        tracing::warn!(error = causes(&error), "cannot renew the evidence");
                    }
                }
                renewed = Instant::now();
            }
            if self.is_idle() {
                self.updater.switch_if_due(&mut self.pump)?;
            }
            self.publish_change(state);
            // An engine that admits at any point of a cycle would otherwise never fall idle.
            if !self.updater.is_due() {
                self.admit(recipe.engine)?;
            }
            deliver(&self.outboxes, self.pump.advance()?);
            self.do_chores(state)?;
        }
        Ok(())
    }

    fn publish(&mut self, state: &watch::Sender<State>) {
        let before = std::mem::replace(&mut self.standing, self.updater.standing(&self.pump));
        if self.standing.awaits_key && !before.awaits_key {
            tracing::info!("waiting for the key of a secret dictionary");
        }
        state
            .send_replace(State::Running(Arc::new(self.pump.attestation().clone()), self.standing));
    }

    fn publish_change(&mut self, state: &watch::Sender<State>) {
        if self.standing != self.updater.standing(&self.pump) {
            self.publish(state);
        }
    }

    fn is_idle(&self) -> bool {
        self.pump.status().next == Next::Idle
    }

    fn has_chores(&self) -> bool {
        !self.openings.is_empty() || !self.errands.is_empty() || self.updater.is_loading(&self.pump)
    }

    /// Takes the waiting commands. If there is no work, it waits up to `patience` for one. False if
    /// none can come.
    fn receive(
        &mut self,
        inbox: &Receiver<Command>,
        patience: Duration,
    ) -> Result<bool, HostError> {
        let is_free = self.is_idle() && self.queue.is_empty();
        let has_work = !is_free || self.has_chores() || self.updater.is_due();
        let first = match inbox.recv_timeout(if has_work { Duration::ZERO } else { patience }) {
            Ok(command) => command,
            Err(error) => return Ok(error == RecvTimeoutError::Timeout),
        };
        for command in std::iter::once(first).chain(inbox.try_iter()) {
            match command {
                Command::Open(opening) => self.openings.push_back(opening),
                Command::Frame(frame) => self.queue.push(frame),
                Command::Close(seat) => self.close(seat)?,
                Command::Release(errand) => self.errands.push_back(errand),
                Command::Update(order) => self.updater.take(*order, &mut self.pump)?,
            }
        }
        Ok(true)
    }

    /// One handshake, and one step each of a release and a load, unless queries are owed time.
    fn do_chores(&mut self, state: &watch::Sender<State>) -> Result<(), HostError> {
        if !self.has_chores() {
            return Ok(());
        }
        let (start, is_free) = (Instant::now(), self.is_idle() && self.queue.is_empty());
        if is_free || start >= self.next_chore {
            if let Some(opening) = self.openings.pop_front() {
                self.open(opening)?;
            }
            if let Some(errand) = self.errands.pop_front() {
                self.run_errand(errand, state)?;
            }
            self.updater.load_some(&mut self.pump)?;
            self.next_chore = Instant::now() + LONGEST_REST.min(REST_FACTOR * start.elapsed());
        }
        Ok(())
    }

    fn open(&mut self, opening: Opening) -> Result<(), HostError> {
        let Opening { seat, key, hello, greeting, welcome, outbox, _permit } = opening;
        if key != self.pump.attestation().channel_key {
            // The offer came from an instance that has died since.
            return Ok(());
        }
        let outcome = match self.pump.open(&hello, &greeting) {
            Ok((session, message)) => {
                self.sessions.insert(seat, session);
                self.outboxes.insert(session, outbox);
                Ok(message.to_vec())
            }
            Err(error) => Err(blame(error, Reason::BUSY)?),
        };
        // First, since the client's next connection may need it.
        drop(_permit);
        welcome.send(outcome).ok();
        Ok(())
    }

    fn run_errand(
        &mut self,
        errand: Errand,
        state: &watch::Sender<State>,
    ) -> Result<(), HostError> {
        let Errand { key, step, reply, _permit } = errand;
        let is_wanted = self.standing.awaits_key && key == self.pump.attestation().channel_key;
        let outcome = if is_wanted { step.run(&mut self.pump)? } else { Err(Reason::BUSY) };
        if is_wanted && !self.pump.awaits_key() {
            tracing::info!("received the key of a secret dictionary");
        }
        // Both first, since the provider comes straight back for the next worker.
        self.publish_change(state);
        drop(_permit);
        reply.send(outcome).ok();
        Ok(())
    }

    fn close(&mut self, seat: SeatId) -> Result<(), HostError> {
        self.queue.remove(seat);
        let Some(session) = self.sessions.remove(&seat) else {
            self.openings.retain(|opening| opening.seat != seat);
            return Ok(());
        };
        self.outboxes.remove(&session);
        self.pump.close(session)
    }

    /// Admits frames while the batch has room.
    fn admit(&mut self, engine: Engine) -> Result<(), HostError> {
        loop {
            let (room, is_idle) = (self.pump.status().room, self.is_idle());
            if is_idle {
                self.capacity = room;
            } else if self.capacity.saturating_sub(room) >= enough_in_flight(engine) {
                return Ok(());
            }
            // What an empty batch has no room for can never be admitted, so let it be refused.
            let is_due = |frame: &mut Frame| u32::from(frame.envelope.count) <= room || is_idle;
            // Its claim goes here, before any reply can prompt the client's next frame.
            let Some(Frame { seat, envelope, bytes, .. }) = self.queue.pop_if(is_due) else {
                return Ok(());
            };
            let Some(&session) = self.sessions.get(&seat) else { continue };
            match self.pump.admit(session, &bytes) {
                Ok(messages) => deliver(&self.outboxes, messages),
                Err(error) => {
                    let reply = Reply::Refused(envelope.request, blame(error, Reason::TOO_LARGE)?);
                    post(&self.outboxes, session, reply);
                }
            }
        }
    }
}

/// With this many queries in flight, more would make the engine little faster, and a newcomer wait
/// longer. No engine can reorder or drop what it has taken. So the rest wait in the queue, where
/// they take turns, and where those of a client that leaves are dropped.
fn enough_in_flight(engine: Engine) -> u32 {
    match engine {
        // It looks queries up one after another.
        _ if has_trees(engine) => 64,
        // Its cycle grows in step with the batch.
        Engine::PAGED => 4000,
        _ => u32::MAX,
    }
}

/// What to tell a client whose message was refused. Any other error is the instance's own.
fn blame(error: HostError, if_full: Reason) -> Result<Reason, HostError> {
    match error {
        HostError::Refused(Fault::Full) => Ok(if_full),
        HostError::Refused(Fault::Protocol(_)) => Ok(Reason::BAD_MESSAGE),
        error => Err(error),
    }
}

fn deliver<'a>(outboxes: &Outboxes, messages: impl Iterator<Item = (SessionId, &'a [u8])>) {
    for (session, message) in messages {
        post(outboxes, session, Reply::Sealed(message.to_vec()));
    }
}

fn post(outboxes: &Outboxes, session: SessionId, reply: Reply) {
    if let Some(outbox) = outboxes.get(&session) {
        outbox.send(reply).ok();
    }
}
