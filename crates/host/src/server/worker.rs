//! The handle through which connections and reloads reach one instance of the trusted application.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use circlegame_protocol::ChannelKey;
use circlegame_protocol::frame::Envelope;
use circlegame_protocol::message::Reason;
use circlegame_ta::boundary::Attestation;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Semaphore, oneshot, watch};

use super::batcher::{Command, Opening, Reply};
use super::builder::Limits;
use super::queue::{Frame, Room, SeatId, Share};
use super::release::{Errand, Outcome, Step};
use super::supervisor::{self, Recipe, Standing, State};
use super::update::Order;
use crate::HostError;

/// The thread stops when this is dropped.
pub(super) struct Worker {
    /// Bounded in effect: a frame holds part of `room`, an opening or an errand holds one of
    /// `openings`, and a close follows an opening.
    commands: mpsc::Sender<Command>,
    room: Arc<Room>,
    openings: Arc<Semaphore>,
    state: watch::Receiver<State>,
    seats: AtomicUsize,
    next_seat: AtomicU64,
}

impl Worker {
    /// Returns once the dictionary is loaded, or waits for its key.
    pub(super) async fn start(
        number: usize,
        recipe: Arc<Recipe>,
        limits: Limits,
    ) -> Result<Self, HostError> {
        let (commands, inbox) = mpsc::channel();
        Ok(Self {
            state: supervisor::start(number, recipe, inbox).await?,
            commands,
            room: Room::new(limits.queued, limits.queued_per_client),
            openings: Semaphore::new(limits.connections).into(),
            seats: 0.into(),
            next_seat: 0.into(),
        })
    }

    /// What to offer a client, if the worker is ready for one.
    pub(super) fn attestation(&self) -> Option<Arc<Attestation>> {
        self.standing().filter(|(_, standing)| standing.takes_clients).map(|(offer, _)| offer)
    }

    /// What to offer a provider, if the worker waits for a key.
    pub(super) fn awaiting_key(&self) -> Option<Arc<Attestation>> {
        self.standing().filter(|(_, standing)| standing.awaits_key).map(|(offer, _)| offer)
    }

    /// `None` while it has no instance.
    pub(super) fn standing(&self) -> Option<(Arc<Attestation>, Standing)> {
        match &*self.state.borrow() {
            State::Running(attestation, standing) => Some((attestation.clone(), *standing)),
            State::Starting => None,
        }
    }

    /// Has the instance with `key` take one step of a release.
    pub(super) async fn release(&self, key: ChannelKey, step: Step) -> Outcome {
        let _permit = self.openings.clone().try_acquire_owned().map_err(|_| Reason::BUSY)?;
        let (reply, replied) = oneshot::channel();
        self.commands.send(Command::Release(Errand { key, step, reply, _permit })).ok();
        replied.await.unwrap_or(Err(Reason::FAILED))
    }

    pub(super) fn seats(&self) -> usize {
        self.seats.load(Ordering::Relaxed)
    }

    pub(super) fn queued(&self) -> usize {
        self.room.taken()
    }

    pub(super) fn seat(&self) -> Seat<'_> {
        self.seats.fetch_add(1, Ordering::Relaxed);
        let id = SeatId(self.next_seat.fetch_add(1, Ordering::Relaxed));
        Seat { worker: self, id, share: self.room.share(), replies: None }
    }

    /// A worker whose instance is down drops the order.
    pub(super) fn order(&self, order: Order) {
        self.commands.send(Command::Update(order.into())).ok();
    }
}

/// One connection's place at a worker. Dropping it closes the session.
pub(super) struct Seat<'a> {
    worker: &'a Worker,
    id: SeatId,
    share: Arc<Share>,
    /// There once the worker has heard of the seat. Bounded in effect: one for each frame.
    replies: Option<UnboundedReceiver<Reply>>,
}

impl Seat<'_> {
    /// Opens a session with the instance that has `key`, and returns the welcome.
    pub(super) async fn open(
        &mut self,
        key: ChannelKey,
        hello: &[u8],
        greeting: &[u8],
    ) -> Result<Vec<u8>, Reason> {
        let _permit = self.worker.openings.clone().try_acquire_owned().map_err(|_| Reason::BUSY)?;
        let ((outbox, replies), (welcome, welcomed)) = (unbounded_channel(), oneshot::channel());
        self.replies = Some(replies);
        let (seat, hello, greeting) = (self.id, hello.into(), greeting.into());
        self.send(Command::Open(Opening { seat, key, hello, greeting, welcome, outbox, _permit }))?;
        welcomed.await.unwrap_or(Err(Reason::FAILED))
    }

    /// Queues a frame for the next batch.
    pub(super) fn submit(&self, envelope: Envelope, frame: &[u8]) -> Result<(), Reason> {
        let claim = self.share.claim(envelope.count).ok_or(Reason::BUSY)?;
        // A copy, since a small frame would otherwise keep a whole read buffer alive.
        self.send(Command::Frame(Frame { seat: self.id, envelope, bytes: frame.into(), claim }))
    }

    /// Waits for a reply, and takes all that there are. It is safe to cancel.
    pub(super) async fn replies(&mut self, into: &mut Vec<Reply>) -> Result<(), Reason> {
        let replies = self.replies.as_mut().ok_or(Reason::FAILED)?;
        if replies.recv_many(into, usize::MAX).await > 0 { Ok(()) } else { Err(Reason::FAILED) }
    }

    fn send(&self, command: Command) -> Result<(), Reason> {
        self.worker.commands.send(command).map_err(|_| Reason::FAILED)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.worker.seats.fetch_sub(1, Ordering::Relaxed);
        if self.replies.is_some() {
            self.send(Command::Close(self.id)).ok();
        }
    }
}
