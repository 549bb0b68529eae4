//! The loop on an instance's thread. It gathers many clients' frames into each batch. A batch starts
//! when the last one ends, and an idle carousel stops. Background work, which is handshakes and
//! loading, fits between the steps of a cycle.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use circlegame_core::Engine;
use circlegame_protocol::message::Reason;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Attestation, Next, SessionId};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::command::{
    AttestRequest, FrameOutcome, InstanceCommand, KeyOutcome, KeyRequest, KeyStep, OpenRequest,
    Readiness,
};
use super::queue::{ConnectionId, FairQueue, QueuedFrame};
use super::update::Updater;
use super::watchdog::Watchdog;
use crate::server::retained::RetainedDictionary;
use crate::{Attester, Backend, HostError, Pump};

/// After each step of background work, queries in flight get this many times as long as it took.
/// So a crowd of new clients, or a reload, makes a cycle a third longer.
const QUERY_TIME_FACTOR: u32 = 3;

/// A step that the operating system held up must not put off the next for longer than this.
const LONGEST_BACKGROUND_DELAY: Duration = Duration::from_millis(100);

type Outboxes = HashMap<SessionId, UnboundedSender<FrameOutcome>>;

/// One instance, and its clients. Dropping it ends their sessions.
pub(super) struct Batcher {
    /// Dropped first, so that clients which lose their sessions are not sent back here.
    readiness: watch::Sender<Readiness>,
    inbox: Receiver<InstanceCommand>,
    sessions: HashMap<ConnectionId, SessionId>,
    outboxes: Outboxes,
    open_requests: VecDeque<OpenRequest>,
    key_requests: VecDeque<KeyRequest>,
    queue: FairQueue,
    updater: Updater,
    engine: Engine,
    next_background_step: Instant,
    /// The engine's room when it was last idle.
    batch_capacity: u32,
    /// Dropped last, since an instance can be slow to stop.
    pump: Pump,
}

impl Batcher {
    /// Starts an instance. Returns once the dictionary is loaded, or waits for its key.
    pub(super) fn start(
        backend: &dyn Backend,
        dictionary: RetainedDictionary,
        engine: Engine,
        inbox: Receiver<InstanceCommand>,
        readiness: watch::Sender<Readiness>,
    ) -> Result<Self, HostError> {
        let mut pump = Pump::staging(backend, dictionary.open(), engine)?;
        let batcher = Self {
            readiness,
            inbox,
            sessions: HashMap::new(),
            outboxes: HashMap::new(),
            open_requests: VecDeque::new(),
            key_requests: VecDeque::new(),
            queue: FairQueue::default(),
            updater: Updater::start(&mut pump, dictionary, engine)?,
            engine,
            next_background_step: Instant::now(),
            batch_capacity: 0,
            pump,
        };
        batcher.publish_readiness();
        Ok(batcher)
    }

    /// The evidence from the start, and the means to renew it.
    pub(super) fn first_evidence(&mut self) -> (Attestation, Option<Arc<dyn Attester>>) {
        (self.pump.attestation().clone(), self.pump.link().attester())
    }

    /// Serves until the inbox closes, or the instance dies.
    pub(super) fn run(&mut self, watchdog: &Watchdog) -> Result<(), HostError> {
        while self.receive(watchdog)? {
            if self.is_engine_idle() {
                self.updater.switch_if_due(&mut self.pump)?;
            }
            self.publish_readiness();
            // An engine that admits at any point of a cycle would otherwise never fall idle.
            if !self.updater.is_switch_due() {
                self.admit()?;
            }
            deliver(&self.outboxes, self.pump.advance()?);
            self.background_step()?;
        }
        Ok(())
    }

    /// Takes the waiting commands. If there is no work, it waits for one. False if none can come.
    fn receive(&mut self, watchdog: &Watchdog) -> Result<bool, HostError> {
        let has_work =
            self.has_queries() || self.has_background_work() || self.pump.status().upkeep.is_some();
        if !(has_work || self.updater.is_switch_due()) {
            let Ok(command) = watchdog.rest(|| self.inbox.recv()) else { return Ok(false) };
            self.accept(command)?;
        }
        loop {
            match self.inbox.try_recv() {
                Ok(command) => self.accept(command)?,
                Err(error) => return Ok(error == TryRecvError::Empty),
            }
        }
    }

    fn accept(&mut self, command: InstanceCommand) -> Result<(), HostError> {
        match command {
            InstanceCommand::Open(request) => self.open_requests.push_back(request),
            InstanceCommand::Frame(frame) => self.queue.push(frame),
            InstanceCommand::Close(connection) => self.close(connection)?,
            InstanceCommand::Key(request) => self.key_requests.push_back(request),
            InstanceCommand::Update(request) => self.updater.accept(*request, &mut self.pump)?,
            InstanceCommand::Attest(AttestRequest { request, reply }) => {
                let link = self.pump.link();
                let attestation = match request {
                    Some(request) => link.report(&request),
                    None => link.attest(),
                };
                reply.send(attestation).ok();
            }
        }
        Ok(())
    }

    fn close(&mut self, connection: ConnectionId) -> Result<(), HostError> {
        self.queue.remove(connection);
        let Some(session) = self.sessions.remove(&connection) else {
            self.open_requests.retain(|request| request.connection != connection);
            return Ok(());
        };
        self.outboxes.remove(&session);
        self.pump.close(session)
    }

    /// Admits frames while the batch has room.
    fn admit(&mut self) -> Result<(), HostError> {
        loop {
            let room = self.pump.status().room;
            let is_idle = self.is_engine_idle();
            if is_idle {
                self.batch_capacity = room;
            } else if self.batch_capacity.saturating_sub(room) >= enough_in_flight(self.engine) {
                return Ok(());
            }
            // A frame that an empty batch has no room for can never be admitted. It is passed on
            // all the same, so that it is refused.
            let is_due =
                |frame: &mut QueuedFrame| u32::from(frame.envelope.count) <= room || is_idle;
            // Its reservation is dropped here, before any reply can prompt the client's next frame.
            let Some(QueuedFrame { connection, envelope, bytes, .. }) = self.queue.pop_if(is_due)
            else {
                return Ok(());
            };
            let Some(&session) = self.sessions.get(&connection) else { continue };
            match self.pump.admit(session, &bytes) {
                Ok(messages) => deliver(&self.outboxes, messages),
                Err(error) => {
                    let reason = refusal_reason(error, Reason::TOO_LARGE)?;
                    post(&self.outboxes, session, FrameOutcome::Refused(envelope.request, reason));
                }
            }
        }
    }

    /// One handshake, and one step each of a key's release and a load, unless queries are owed time.
    fn background_step(&mut self) -> Result<(), HostError> {
        if !self.has_background_work() {
            return Ok(());
        }
        let start = Instant::now();
        if !self.has_queries() || start >= self.next_background_step {
            if let Some(request) = self.open_requests.pop_front() {
                self.open(request)?;
            }
            if let Some(request) = self.key_requests.pop_front() {
                self.release_key(request)?;
            }
            self.updater.load_some(&mut self.pump)?;
            let delay = LONGEST_BACKGROUND_DELAY.min(QUERY_TIME_FACTOR * start.elapsed());
            self.next_background_step = Instant::now() + delay;
        }
        Ok(())
    }

    fn open(&mut self, request: OpenRequest) -> Result<(), HostError> {
        let OpenRequest { connection, hello, greeting, welcome, outbox, permit } = request;
        let outcome = match self.pump.open(&hello, &greeting) {
            Ok((session, message)) => {
                self.sessions.insert(connection, session);
                self.outboxes.insert(session, outbox);
                Ok(message.to_vec())
            }
            Err(error) => Err(refusal_reason(error, Reason::BUSY)?),
        };
        // Before the reply, since the client's next connection may need it.
        drop(permit);
        welcome.send(outcome).ok();
        Ok(())
    }

    fn release_key(&mut self, request: KeyRequest) -> Result<(), HostError> {
        let KeyRequest { step, reply, permit } = request;
        let is_wanted = self.readiness.borrow().awaits_key;
        let outcome = if is_wanted { key_step(&mut self.pump, &step)? } else { Err(Reason::BUSY) };
        if is_wanted && !self.pump.awaits_key() {
            tracing::info!("received the key of a secret dictionary");
        }
        // Both before the reply, since the provider comes straight back for the next worker.
        self.publish_readiness();
        drop(permit);
        reply.send(outcome).ok();
        Ok(())
    }

    fn publish_readiness(&self) {
        let readiness = self.updater.readiness(&self.pump);
        let before = *self.readiness.borrow();
        if readiness.awaits_key && !before.awaits_key {
            tracing::info!("waiting for the key of a secret dictionary");
        }
        if readiness != before {
            self.readiness.send_replace(readiness);
        }
    }

    fn has_queries(&self) -> bool {
        !self.is_engine_idle() || !self.queue.is_empty()
    }

    fn has_background_work(&self) -> bool {
        !self.open_requests.is_empty()
            || !self.key_requests.is_empty()
            || self.updater.is_loading(&self.pump)
    }

    fn is_engine_idle(&self) -> bool {
        self.pump.status().next == Next::Idle
    }
}

/// No engine can reorder or drop what it has taken. So queries past this number wait in the queue,
/// where they take turns, and where those of a client that leaves are dropped.
fn enough_in_flight(engine: Engine) -> u32 {
    engine.info().and_then(|info| info.enough_in_flight).unwrap_or(u32::MAX)
}

/// An error is the instance's own. Whatever a stranger sends, the load goes on waiting.
fn key_step(pump: &mut Pump, step: &KeyStep) -> Result<KeyOutcome, HostError> {
    let outcome = match step {
        KeyStep::Open { hello, greeting } => pump.open_release(hello, greeting),
        KeyStep::Deliver { channel, frame } => {
            pump.release(*channel, frame).map(|receipt| (*channel, receipt))
        }
    };
    match outcome {
        Ok((channel, message)) => Ok(Ok((channel, message.to_vec()))),
        Err(HostError::Refused(Fault::UnknownSession)) => Ok(Err(Reason::BUSY)),
        Err(HostError::Refused(Fault::WrongKey)) => Ok(Err(Reason::WRONG_KEY)),
        Err(HostError::Refused(Fault::Protocol(_))) => Ok(Err(Reason::BAD_MESSAGE)),
        Err(error) => Err(error),
    }
}

/// What to tell a client whose message was refused. Any other error is the instance's own.
fn refusal_reason(error: HostError, if_full: Reason) -> Result<Reason, HostError> {
    match error {
        HostError::Refused(Fault::Full) => Ok(if_full),
        HostError::Refused(Fault::Protocol(_)) => Ok(Reason::BAD_MESSAGE),
        error => Err(error),
    }
}

fn deliver<'a>(outboxes: &Outboxes, messages: impl Iterator<Item = (SessionId, &'a [u8])>) {
    for (session, message) in messages {
        post(outboxes, session, FrameOutcome::Sealed(message.to_vec()));
    }
}

fn post(outboxes: &Outboxes, session: SessionId, outcome: FrameOutcome) {
    if let Some(outbox) = outboxes.get(&session) {
        outbox.send(outcome).ok();
    }
}
