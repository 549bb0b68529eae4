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

use super::endpoint::{Endpoint, WebSocket};
use super::{ClientBuilder, lock};
use crate::session::{Attested, Connecting, Entropy, Inquiry, Reply, RequestId, Session};
use crate::{Error, ProtocolError, Unavailable, UnixTime};

/// The requests in flight: 256 small ones, or 64 full ones, which make a large batch.
const WINDOW: usize = 256;
const QUERIES_PER_PERMIT: usize = 1024;

/// How long the closing message may take to send.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The reply to a request that is in flight.
pub(super) struct PendingReply(oneshot::Receiver<Result<Reply, Error>>);

impl PendingReply {
    pub(super) async fn wait(self) -> Result<Reply, Error> {
        self.0.await.unwrap_or(Err(Unavailable::Disconnected.into()))
    }
}

/// Dropping it closes the socket.
pub(super) struct Connection {
    state: Arc<Mutex<ConnectionState>>,
    /// Bounded in effect, by `window`.
    frames: mpsc::UnboundedSender<Vec<u8>>,
    window: Arc<Semaphore>,
}

struct ConnectionState {
    session: Session,
    waiting: BTreeMap<RequestId, Waiter>,
    /// Why the connection ended.
    ended: Option<Error>,
}

struct Waiter {
    reply: oneshot::Sender<Result<Reply, Error>>,
    since: Instant,
    _permit: OwnedSemaphorePermit,
}

impl Connection {
    /// Connects and attests. The connection ends if a request waits longer than the time-out.
    pub(super) async fn open(
        endpoint: &Endpoint,
        start: (Connecting, Vec<u8>),
        settings: &ClientBuilder,
    ) -> Result<Self, Error> {
        let mut socket = endpoint.dial().await?;
        let (attested, welcome) = attest(&mut socket, start).await?;
        let session = attested.finish(&welcome, UnixTime::now())?;

        let state = ConnectionState { session, waiting: BTreeMap::new(), ended: None };
        let state = Arc::new(Mutex::new(state));
        let (frames, outbox) = mpsc::unbounded_channel();
        tokio::spawn(run(socket, outbox, state.clone(), settings.timeout, settings.keep_alive));
        Ok(Self { state, frames, window: Arc::new(Semaphore::new(WINDOW)) })
    }

    pub(super) fn is_usable(&self) -> bool {
        let ConnectionState { session, ended, .. } = &*lock(&self.state);
        ended.is_none() && !self.frames.is_closed() && session.is_usable(UnixTime::now())
    }

    pub(super) fn with_session<T>(&self, read: impl FnOnce(&Session) -> T) -> T {
        read(&lock(&self.state).session)
    }

    /// Sends the inquiry's next request, once the window has room for its queries.
    pub(super) async fn send(
        &self,
        inquiry: &mut Inquiry<'_>,
        queries: usize,
    ) -> Result<PendingReply, Error> {
        let permits = queries.div_ceil(QUERIES_PER_PERMIT) as u32;
        let permit = self.window.clone().acquire_many_owned(permits).await;
        let _permit = permit.map_err(|_| Unavailable::Disconnected)?;

        // Sealed and queued under one lock, so that nonces rise on the wire.
        let mut state = lock(&self.state);
        state.ended.clone().map_or(Ok(()), Err)?;
        let (request, frame) = inquiry.seal(&mut state.session, UnixTime::now())?;
        self.frames.send(frame).map_err(|_| Unavailable::Disconnected)?;
        let (reply, receiver) = oneshot::channel();
        state.waiting.insert(request, Waiter { reply, since: Instant::now(), _permit });
        Ok(PendingReply(receiver))
    }
}

/// Sends the hello, judges the evidence, greets, and returns the welcome.
pub(super) async fn attest(
    socket: &mut WebSocket,
    (connecting, hello): (Connecting, Vec<u8>),
) -> Result<(Attested, Bytes), Error> {
    let offer = exchange(socket, hello).await?;
    let mut entropy = Zeroizing::new([0; size_of::<Entropy>()]);
    let drawn = SystemRandom::new().fill(&mut *entropy);
    drawn.map_err(|_| Error::Usage("the system's random number generator failed"))?;
    let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &entropy)?;
    Ok((attested, exchange(socket, greeting).await?))
}

pub(super) async fn exchange(socket: &mut WebSocket, message: Vec<u8>) -> Result<Bytes, Error> {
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
async fn run(
    socket: WebSocket,
    mut outbox: mpsc::UnboundedReceiver<Vec<u8>>,
    state: Arc<Mutex<ConnectionState>>,
    reply_timeout: Duration,
    keep_alive: Duration,
) {
    let (mut sink, stream) = socket.split();
    let heard = AtomicBool::new(false);
    let ping = Notify::new();
    let mut stream = stream.inspect(|_| heard.store(true, Ordering::Relaxed));
    let write = async {
        if write(&mut sink, &mut outbox, &ping).await.is_err() {
            // The reader still gets what has arrived, and then sees the end.
            std::future::pending().await
        }
    };
    let error = tokio::select! {
        () = write => Unavailable::Disconnected.into(),
        Err(error) = read(&mut stream, &state) => error,
        () = watch(&state, &heard, &ping, reply_timeout, keep_alive) => {
            Unavailable::TimedOut.into()
        }
    };
    let mut state = lock(&state);
    for waiter in std::mem::take(&mut state.waiting).into_values() {
        waiter.reply.send(Err(error.clone())).ok();
    }
    state.ended = Some(error);
}

/// Returns when the [`Connection`] is dropped.
async fn write(
    sink: &mut SplitSink<WebSocket, Message>,
    outbox: &mut mpsc::UnboundedReceiver<Vec<u8>>,
    ping: &Notify,
) -> tungstenite::Result<()> {
    loop {
        let message = tokio::select! {
            frame = outbox.recv() => frame.map(Message::binary),
            () = ping.notified() => Some(Message::Ping(Bytes::new())),
        };
        let Some(message) = message else {
            timeout(CLOSE_TIMEOUT, sink.close()).await.ok();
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
    state: &Mutex<ConnectionState>,
) -> Result<Infallible, Error> {
    loop {
        let message = receive(stream).await?;
        let mut state = lock(state);
        let reply = state.session.receive(&message, UnixTime::now())?;
        if let Some(waiter) = state.waiting.remove(&reply.request) {
            waiter.reply.send(Ok(reply)).ok();
        }
    }
}

/// Returns when a request is overdue, or the server does not even answer a ping. A connection can
/// die in silence, and this notices by half the deadline, in time to try another. It also pings
/// once the connection has been idle for `keep_alive`.
async fn watch(
    state: &Mutex<ConnectionState>,
    heard: &AtomicBool,
    ping: &Notify,
    reply_timeout: Duration,
    keep_alive: Duration,
) {
    let mut heard_at = Instant::now();
    let mut pinged_at = None;
    loop {
        sleep((reply_timeout / 8).min(keep_alive / 2)).await;
        let oldest = lock(state).waiting.first_key_value().map(|(_, waiter)| waiter.since);
        if oldest.is_some_and(|since| since.elapsed() >= reply_timeout) {
            return;
        } else if heard.swap(false, Ordering::Relaxed) {
            (heard_at, pinged_at) = (Instant::now(), None);
        } else if oldest.is_some() || pinged_at.is_some() || heard_at.elapsed() >= keep_alive {
            if pinged_at.get_or_insert_with(Instant::now).elapsed() >= reply_timeout / 8 * 3 {
                return;
            }
            ping.notify_one();
        }
    }
}
