//! One client's session, from its hello to its last frame.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use circlegame_core::header::Hash;
use circlegame_protocol::frame::{Envelope, FrameType, MAX_FRAME_LEN, RequestId};
use circlegame_protocol::message::{Greeting, Hello, KeyHello, Message as _, Reason, Refusal};
use hyper::upgrade::OnUpgrade;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};

use super::key_release;
use super::socket::{ConnectionEnd, ServerSocket};
use super::state::ServerState;
use crate::Pump;
use crate::server::catalog::{Catalog, ServedDictionary};
use crate::server::metrics::{CountersByReason, Metrics};
use crate::server::quota::Charge;
use crate::server::worker::{FrameOutcome, WorkerSession};

/// With this many frames unanswered, the server stops reading. That bounds the replies that can
/// pile up for a client that does not read.
const MAX_UNANSWERED: usize = 1024;

/// A connection that is about to become a WebSocket.
pub(super) struct Upgrade {
    pub(super) stream: OnUpgrade,
    pub(super) catalog: Arc<Catalog>,
    /// The hash of its bearer token, if the server has tokens.
    pub(super) token: Option<Hash>,
    pub(super) slot: OwnedSemaphorePermit,
}

pub(super) async fn serve(upgrade: Upgrade, state: Arc<ServerState>) {
    let Upgrade { stream, catalog, token, slot: _slot } = upgrade;
    let Ok(stream) = stream.await else { return };
    let mut socket = ServerSocket::new(stream, state.limits.write).await;
    let mut picked = None;
    let Err(end) = serve_socket(&mut socket, &catalog, &mut picked, token, &state).await;
    let dictionary = picked.and_then(|served| served.label.as_deref());
    tracing::debug!(dictionary, ?end, "a connection ended");
    match end {
        ConnectionEnd::Gone => {}
        ConnectionEnd::TimedOut(limit) => state.metrics.timeouts.count(limit),
        ConnectionEnd::Refused(reason) => {
            let refusals =
                picked.map_or(&state.metrics.refusals, |served| &served.metrics.refusals);
            socket.send([refuse(refusals, None, reason)]).await.ok();
        }
    }
    socket.close().await;
}

/// `picked` gets the dictionary, once the hello has named one.
async fn serve_socket<'a>(
    socket: &mut ServerSocket,
    catalog: &'a Catalog,
    picked: &mut Option<&'a ServedDictionary>,
    token: Option<Hash>,
    state: &ServerState,
) -> Result<Infallible, ConnectionEnd> {
    let (session, metrics) = tokio::select! {
        opened = timeout(state.limits.handshake, handshake(socket, catalog, picked)) => {
            opened.map_err(|_| ConnectionEnd::TimedOut("handshake"))??
        }
        () = state.drain_begun() => return Err(Reason::DRAINING.into()),
    };
    metrics.sessions.inc();
    Relay { session, state, metrics, token, unanswered: VecDeque::new() }.run(socket).await
}

async fn handshake<'a>(
    socket: &mut ServerSocket,
    catalog: &'a Catalog,
    picked: &mut Option<&'a ServedDictionary>,
) -> Result<(WorkerSession, &'a Metrics), ConnectionEnd> {
    let hello = socket.receive(Hello::MAX_LEN).await?;
    let wanted = Hello::decode_either(&hello).map_err(|_| Reason::BAD_MESSAGE)?;
    let version = wanted.negotiate().map_err(|_| Reason::NO_COMMON_VERSION)?;
    *picked = catalog.find(&wanted.dictionary);
    let ServedDictionary { pool, metrics, .. } = picked.ok_or(Reason::UNKNOWN_DICTIONARY)?;
    if KeyHello::decode(&hello).is_ok() {
        key_release::serve(socket, pool, metrics, &hello, version).await?;
        return Err(ConnectionEnd::Gone);
    }
    let (instance, attestation) = pool.pick_for_client()?;
    let mut session = instance.session();
    socket.send([Pump::offer(&attestation, version)]).await?;
    let greeting = socket.receive(Greeting::MAX_LEN).await?;
    let welcome = session.open(&hello, &greeting).await?;
    socket.send([welcome]).await?;
    Ok((session, metrics))
}

/// Carries an open session's frames to its worker, and the replies back.
struct Relay<'a> {
    session: WorkerSession,
    state: &'a ServerState,
    metrics: &'a Metrics,
    token: Option<Hash>,
    unanswered: VecDeque<Unanswered<'a>>,
}

struct Unanswered<'a> {
    request: RequestId,
    came: Instant,
    /// It is kept only if the request gets answers.
    charge: Option<Charge<'a>>,
}

impl<'a> Relay<'a> {
    async fn run(mut self, socket: &mut ServerSocket) -> Result<Infallible, ConnectionEnd> {
        let idle = self.state.limits.idle;
        let mut drain_begun = pin!(self.state.drain_begun());
        let mut given_up = pin!(self.session.given_up());
        let mut idle_timer = pin!(sleep(idle));
        let mut active = Instant::now();
        let mut outcomes = Vec::new();
        loop {
            let is_quiet = self.unanswered.is_empty();
            tokio::select! {
                biased;
                () = &mut drain_begun, if is_quiet => return Err(Reason::DRAINING.into()),
                // The timer is set anew only when it fires, which is cheaper than for each frame.
                () = &mut idle_timer, if is_quiet => {
                    let left = idle.checked_sub(active.elapsed().min(socket.pinged_at.elapsed()));
                    idle_timer.set(sleep(left.ok_or(ConnectionEnd::TimedOut("idle"))?));
                }
                received = self.session.outcomes(&mut outcomes) => {
                    received?;
                    socket.send(outcomes.drain(..).map(|outcome| self.finish(outcome))).await?;
                    active = Instant::now();
                }
                () = &mut given_up => return Err(Reason::FAILED.into()),
                frame = socket.receive(MAX_FRAME_LEN), if self.unanswered.len() < MAX_UNANSWERED => {
                    if let Some(refusal) = self.submit(&frame?)? {
                        socket.send([refusal]).await?;
                    }
                    active = Instant::now();
                }
            }
        }
    }

    /// Queues a frame, or returns its refusal.
    fn submit(&mut self, frame: &[u8]) -> Result<Option<Vec<u8>>, ConnectionEnd> {
        let envelope = Envelope::peek(frame).ok().filter(|e| e.kind == FrameType::Queries);
        let envelope = envelope.ok_or(Reason::BAD_MESSAGE)?;
        let request = envelope.request;
        // Replies are matched by id, so a small request could earn the refund of a large namesake.
        if self.state.quotas.is_some() && self.position(request).is_some() {
            return Err(Reason::BAD_MESSAGE.into());
        }
        match self.enqueue(envelope, frame) {
            Ok(charge) => {
                self.unanswered.push_back(Unanswered { request, came: Instant::now(), charge });
                Ok(None)
            }
            Err(reason) => Ok(Some(refuse(&self.metrics.refusals, Some(request), reason))),
        }
    }

    fn enqueue(&self, envelope: Envelope, frame: &[u8]) -> Result<Option<Charge<'a>>, Reason> {
        if self.state.is_draining() {
            return Err(Reason::DRAINING);
        }
        let payer = self.state.quotas.as_ref().zip(self.token);
        let charge =
            payer.map(|(quotas, token)| quotas.charge(token, envelope.count)).transpose()?;
        self.session.submit(envelope, frame)?;
        Ok(charge)
    }

    /// Takes a request off the unanswered ones, and returns the message for the client.
    fn finish(&mut self, outcome: FrameOutcome) -> Vec<u8> {
        match outcome {
            FrameOutcome::Refused(request, reason) => {
                self.remove(request);
                refuse(&self.metrics.refusals, Some(request), reason)
            }
            FrameOutcome::Sealed(frame) => {
                if let Ok(envelope) = Envelope::peek(&frame)
                    && let Some(Unanswered { came, charge, .. }) = self.remove(envelope.request)
                {
                    self.metrics.replied(envelope, came.elapsed());
                    if let (FrameType::Answers, Some(charge)) = (envelope.kind, charge) {
                        charge.keep();
                    }
                }
                frame
            }
        }
    }

    fn remove(&mut self, request: RequestId) -> Option<Unanswered<'a>> {
        self.unanswered.remove(self.position(request)?)
    }

    fn position(&self, request: RequestId) -> Option<usize> {
        self.unanswered.iter().position(|other| other.request == request)
    }
}

fn refuse(refusals: &CountersByReason, request: Option<RequestId>, reason: Reason) -> Vec<u8> {
    refusals.count_refusal(reason);
    Refusal { request, reason }.encode()
}
