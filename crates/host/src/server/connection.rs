//! One client's session, from its hello to its last frame.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use circlegame_protocol::frame::{Envelope, FrameType, MAX_FRAME_LEN, RequestId};
use circlegame_protocol::message::{Greeting, Hello, KeyHello, Message as _, Reason, Refusal};
use tokio::time::{sleep, timeout};

use super::batcher::Reply;
use super::http::Admitted;
use super::metrics::Metrics;
use super::socket::{End, Socket};
use super::worker::Seat;
use super::{Shared, release};
use crate::Pump;

/// With this many frames unanswered, the server stops reading. That bounds the replies that can
/// pile up for a client that does not read.
const MAX_UNANSWERED: usize = 1024;

pub(super) async fn serve((upgraded, _place): Admitted, shared: Arc<Shared>) {
    let mut socket = Socket::new(upgraded, shared.limits.write).await;
    let Err(end) = converse(&mut socket, &shared).await;
    tracing::debug!(?end, "a connection ended");
    match end {
        End::Gone => {}
        End::TimedOut(limit) => shared.metrics.timeouts.count(limit),
        End::Refused(reason) => {
            socket.send([refuse(&shared.metrics, None, reason)]).await.ok();
        }
    }
    socket.close().await;
}

async fn converse(socket: &mut Socket, shared: &Shared) -> Result<Infallible, End> {
    let seat = tokio::select! {
        opened = timeout(shared.limits.handshake, open(socket, shared)) => {
            opened.map_err(|_| End::TimedOut("handshake"))??
        }
        () = shared.drain_begun() => return Err(Reason::DRAINING.into()),
    };
    shared.metrics.sessions.inc();
    Relay { seat, shared, unanswered: VecDeque::new() }.run(socket).await
}

async fn open<'a>(socket: &mut Socket, shared: &'a Shared) -> Result<Seat<'a>, End> {
    let hello = socket.receive(Hello::MAX_LEN).await?;
    let version = Hello::decode_either(&hello).map_err(|_| Reason::BAD_MESSAGE)?.negotiate();
    let version = version.map_err(|_| Reason::NO_COMMON_VERSION)?;
    if KeyHello::decode(&hello).is_ok() {
        release::converse(socket, shared, &hello, version).await?;
        return Err(End::Gone);
    }
    let ready = shared.workers.iter().filter_map(|worker| Some((worker, worker.attestation()?)));
    let excuse = || if shared.living_workers() > 0 { Reason::LOCKED } else { Reason::FAILED };
    let (worker, attestation) =
        ready.min_by_key(|(worker, _)| worker.seats()).ok_or_else(excuse)?;
    let mut seat = worker.seat();
    socket.send([Pump::offer(&attestation, version)]).await?;
    let greeting = socket.receive(Greeting::MAX_LEN).await?;
    let welcome = seat.open(attestation.channel_key, &hello, &greeting).await?;
    socket.send([welcome]).await?;
    Ok(seat)
}

/// Carries an open session's frames to its worker, and the replies back.
struct Relay<'a> {
    seat: Seat<'a>,
    shared: &'a Shared,
    /// With the times at which they came.
    unanswered: VecDeque<(RequestId, Instant)>,
}

impl Relay<'_> {
    async fn run(mut self, socket: &mut Socket) -> Result<Infallible, End> {
        let (shared, idle) = (self.shared, self.shared.limits.idle);
        let (mut drain_begun, mut alarm) = (pin!(shared.drain_begun()), pin!(sleep(idle)));
        let (mut active, mut replies) = (Instant::now(), Vec::new());
        loop {
            let is_quiet = self.unanswered.is_empty();
            tokio::select! {
                biased;
                () = &mut drain_begun, if is_quiet => return Err(Reason::DRAINING.into()),
                // The alarm is set anew only when it rings, which is cheaper than for each frame.
                () = &mut alarm, if is_quiet => match idle.checked_sub(active.elapsed()) {
                    Some(left) => alarm.set(sleep(left)),
                    None => return Err(End::TimedOut("idle")),
                },
                outcome = self.seat.replies(&mut replies) => {
                    outcome?;
                    socket.send(replies.drain(..).map(|reply| self.settle(reply))).await?;
                    active = Instant::now();
                }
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
    fn submit(&mut self, frame: &[u8]) -> Result<Option<Vec<u8>>, End> {
        let envelope = Envelope::peek(frame).ok().filter(|e| e.kind == FrameType::Queries);
        let envelope = envelope.ok_or(Reason::BAD_MESSAGE)?;
        let queued = match self.shared.is_draining() {
            true => Err(Reason::DRAINING),
            false => self.seat.submit(envelope, frame),
        };
        if let Err(reason) = queued {
            return Ok(Some(refuse(&self.shared.metrics, Some(envelope.request), reason)));
        }
        self.unanswered.push_back((envelope.request, Instant::now()));
        Ok(None)
    }

    /// Strikes a reply's request off, and returns the message for the client.
    fn settle(&mut self, reply: Reply) -> Vec<u8> {
        let metrics = &self.shared.metrics;
        let mut strike = |request| {
            let place = self.unanswered.iter().position(|(other, _)| *other == request)?;
            self.unanswered.remove(place).map(|(_, came)| came.elapsed())
        };
        match reply {
            Reply::Refused(request, reason) => {
                strike(request);
                refuse(metrics, Some(request), reason)
            }
            Reply::Sealed(frame) => {
                if let Ok(envelope) = Envelope::peek(&frame)
                    && let Some(waited) = strike(envelope.request)
                {
                    metrics.replied(envelope, waited);
                }
                frame
            }
        }
    }
}

fn refuse(metrics: &Metrics, request: Option<RequestId>, reason: Reason) -> Vec<u8> {
    metrics.refused(reason);
    Refusal { request, reason }.encode()
}
