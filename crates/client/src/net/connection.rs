//! One WebSocket, its session, and the task that moves its messages.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::SplitSink;
use futures_util::{SinkExt, Stream, StreamExt};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::{self, Bytes, Message};
use zeroize::Zeroizing;

use super::endpoint::{Endpoint, Socket};
use super::{ClientBuilder, lock};
use crate::floor::Floor;
use crate::session::{Attested, Connecting, Entropy, Reply, RequestId, Session};
use crate::{DictionaryInfo, Error, Identifier, ProtocolError, Reason, Unavailable, UnixTime};

/// The requests in flight: 256 small ones, or 64 full ones, which make a large batch.
const WINDOW: usize = 256;
const QUERIES_PER_PERMIT: usize = 1024;

/// How long the closing message may take to send.
const FAREWELL: Duration = Duration::from_secs(1);

/// Stands for a request in flight.
pub(super) struct Ticket(oneshot::Receiver<Result<Reply, Error>>);

impl Ticket {
    pub(super) async fn reply(self) -> Result<Reply, Error> {
        self.0.await.unwrap_or(Err(Unavailable::Disconnected.into()))
    }
}

/// Dropping it closes the socket.
pub(super) struct Connection {
    state: Arc<Mutex<State>>,
    /// Bounded in effect, by `window`.
    frames: mpsc::UnboundedSender<Vec<u8>>,
    window: Arc<Semaphore>,
}

struct State {
    session: Session,
    waiting: BTreeMap<RequestId, Waiter>,
    /// Why the connection ended.
    ended: Option<Error>,
    /// The server still answers what it has taken, but new requests belong on a new connection.
    is_retired: bool,
}

struct Waiter {
    reply: oneshot::Sender<Result<Reply, Error>>,
    since: Instant,
    _permit: OwnedSemaphorePermit,
}

impl Connection {
    /// Connects and attests. `newest` rises with each version that is accepted.
    pub(super) async fn open(
        endpoint: &Endpoint,
        settings: &ClientBuilder,
        newest: Arc<Mutex<Floor>>,
    ) -> Result<Self, Error> {
        let mut socket = endpoint.dial().await?;
        let mut policy = settings.policy.clone();
        policy.floor = *lock(&newest);
        let (attested, welcome) = attest(&mut socket, Connecting::new(policy)).await?;
        let session = attested.finish(&welcome, UnixTime::now())?;
        lock(&newest).raise(session.policy().floor);

        let state = State { session, waiting: BTreeMap::new(), ended: None, is_retired: false };
        let state = Arc::new(Mutex::new(state));
        let (frames, outbox) = mpsc::unbounded_channel();
        tokio::spawn(drive(socket, outbox, state.clone(), newest, settings.timeout));
        Ok(Self { state, frames, window: Arc::new(Semaphore::new(WINDOW)) })
    }

    /// False also once the dictionary has aged out, since the server may have a newer one.
    pub(super) fn is_usable(&self) -> bool {
        let State { session, ended, is_retired, .. } = &*lock(&self.state);
        let verdict = session.policy().judge_dictionary(session.dictionary(), UnixTime::now());
        ended.is_none() && !is_retired && !self.frames.is_closed() && verdict.is_ok()
    }

    pub(super) fn retire(&self) {
        lock(&self.state).is_retired = true;
    }

    pub(super) fn dictionary(&self) -> DictionaryInfo {
        lock(&self.state).session.dictionary().clone()
    }

    pub(super) fn max_queries(&self) -> usize {
        lock(&self.state).session.max_queries()
    }

    /// Sends one request, once the window has room for it. A request names its dictionary, so only
    /// one with the kinds of `chosen_for` can answer it.
    pub(super) async fn ask(
        &self,
        identifiers: &[Identifier],
        chosen_for: Option<&DictionaryInfo>,
    ) -> Result<Ticket, Error> {
        let permits = identifiers.len().div_ceil(QUERIES_PER_PERMIT) as u32;
        let permit = self.window.clone().acquire_many_owned(permits).await;
        let _permit = permit.map_err(|_| Unavailable::Disconnected)?;

        // Sealed and queued under one lock, so that nonces rise on the wire.
        let mut state = lock(&self.state);
        state.ended.clone().map_or(Ok(()), Err)?;
        if chosen_for.is_some_and(|old| !has_same_kinds(old, state.session.dictionary())) {
            return Err(Error::KindsChanged);
        } else if identifiers.len() > state.session.max_queries() {
            return Err(Unavailable::Changed.into());
        }
        let (request, frame) = state.session.ask(identifiers, UnixTime::now())?;
        self.frames.send(frame).map_err(|_| Unavailable::Disconnected)?;
        let (reply, receiver) = oneshot::channel();
        state.waiting.insert(request, Waiter { reply, since: Instant::now(), _permit });
        Ok(Ticket(receiver))
    }
}

fn has_same_kinds(one: &DictionaryInfo, other: &DictionaryInfo) -> bool {
    one.kinds().map(|(label, _)| label).eq(other.kinds().map(|(label, _)| label))
        && one.purposes().eq(other.purposes())
}

/// Sends the hello, judges the evidence, greets, and returns the welcome.
pub(super) async fn attest(
    socket: &mut Socket,
    (connecting, hello): (Connecting, Vec<u8>),
) -> Result<(Attested, Bytes), Error> {
    let offer = exchange(socket, hello).await?;
    let mut entropy = Zeroizing::new([0; size_of::<Entropy>()]);
    let drawn = SystemRandom::new().fill(&mut *entropy);
    drawn.map_err(|_| Error::Usage("the system's random number generator failed"))?;
    let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &entropy)?;
    Ok((attested, exchange(socket, greeting).await?))
}

pub(super) async fn exchange(socket: &mut Socket, message: Vec<u8>) -> Result<Bytes, Error> {
    socket.send(Message::binary(message)).await.map_err(|_| Unavailable::Disconnected)?;
    receive(socket).await
}

async fn receive(
    stream: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> Result<Bytes, Error> {
    loop {
        match stream.next().await {
            Some(Ok(Message::Binary(bytes))) => return Ok(bytes),
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            Some(Ok(Message::Text(_))) => return Err(ProtocolError::Malformed.into()),
            _ => return Err(Unavailable::Disconnected.into()),
        }
    }
}

/// Reads and writes side by side, since the server stops reading while its replies go unread.
async fn drive(
    socket: Socket,
    mut outbox: mpsc::UnboundedReceiver<Vec<u8>>,
    state: Arc<Mutex<State>>,
    newest: Arc<Mutex<Floor>>,
    patience: Duration,
) {
    let (mut sink, stream) = socket.split();
    let (heard, ping) = (AtomicBool::new(false), Notify::new());
    let mut stream = stream.inspect(|_| heard.store(true, Ordering::Relaxed));
    let write = async {
        if write(&mut sink, &mut outbox, &ping).await.is_err() {
            // The reader still gets what has arrived, and then sees the end.
            std::future::pending().await
        }
    };
    let error = tokio::select! {
        () = write => Unavailable::Disconnected.into(),
        Err(error) = read(&mut stream, &state, &newest) => error,
        () = watch(&state, &heard, &ping, patience) => Unavailable::TimedOut.into(),
    };
    let mut state = lock(&state);
    for waiter in std::mem::take(&mut state.waiting).into_values() {
        waiter.reply.send(Err(error.clone())).ok();
    }
    state.ended = Some(error);
}

/// Returns when the [`Connection`] is dropped.
async fn write(
    sink: &mut SplitSink<Socket, Message>,
    outbox: &mut mpsc::UnboundedReceiver<Vec<u8>>,
    ping: &Notify,
) -> tungstenite::Result<()> {
    loop {
        let message = tokio::select! {
            frame = outbox.recv() => frame.map(Message::binary),
            () = ping.notified() => Some(Message::Ping(Bytes::new())),
        };
        let Some(message) = message else {
            timeout(FAREWELL, sink.close()).await.ok();
            return Ok(());
        };
        sink.feed(message).await?;
        if outbox.is_empty() {
            sink.flush().await?;
        }
    }
}

async fn read(
    stream: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
    state: &Mutex<State>,
    newest: &Mutex<Floor>,
) -> Result<Infallible, Error> {
    loop {
        let message = receive(stream).await?;
        let mut state = lock(state);
        state.session.raise_floor(*lock(newest));
        let reply = state.session.receive(&message, UnixTime::now())?;
        lock(newest).raise(state.session.policy().floor);
        if let Err(Error::Unavailable(Unavailable::Refused(reason))) = reply.answers {
            state.is_retired |= reason.is_transient() && reason != Reason::BUSY;
        }
        if let Some(waiter) = state.waiting.remove(&reply.request) {
            waiter.reply.send(Ok(reply)).ok();
        }
    }
}

/// Returns when a request is overdue, or the server does not even answer a ping. A connection can
/// die in silence, and this notices by half the deadline, in time to try another.
async fn watch(state: &Mutex<State>, heard: &AtomicBool, ping: &Notify, patience: Duration) {
    let mut silences = 0;
    while silences < 4 {
        sleep(patience / 8).await;
        let oldest = lock(state).waiting.first_key_value().map(|(_, waiter)| waiter.since);
        if oldest.is_some_and(|since| since.elapsed() >= patience) {
            return;
        } else if heard.swap(false, Ordering::Relaxed) || oldest.is_none() {
            silences = 0;
        } else {
            silences += 1;
            ping.notify_one();
        }
    }
}
