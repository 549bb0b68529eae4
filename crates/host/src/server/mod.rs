//! The WebSocket server. Tasks carry the connections, each instance of the trusted application has
//! a thread of its own, and one more thread brings in new versions of the dictionary.

mod access;
mod batcher;
mod builder;
mod connection;
mod frame_limit;
mod http;
mod listener;
mod metrics;
mod queue;
mod release;
mod reload;
mod socket;
mod supervisor;
mod update;
mod validity;
mod watcher;
mod worker;

use std::error::Error;
use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, mpsc};

use circlegame_core::DictionaryInfo;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::AbortHandle;

use crate::Dictionary;
use access::Tokens;
use builder::Limits;
pub use builder::ServerBuilder;
use metrics::Metrics;
pub use reload::ReloadError;
use watcher::Request;
use worker::Worker;

/// A running server. Dropping it stops it at once, and its clients' queries in flight get errors.
/// [`Self::drain`] stops it without losing any.
///
/// It also answers `GET /healthz`, `/readyz` and `/metrics`, and logs through `tracing`.
pub struct Server {
    address: SocketAddr,
    kernel: String,
    shared: Arc<Shared>,
    requests: mpsc::Sender<Request>,
    listener: AbortHandle,
    /// Closes when the listener has ended.
    stopped: Option<oneshot::Receiver<()>>,
    /// The runtime that [`ServerBuilder::bind_blocking`] made.
    runtime: Option<Runtime>,
}

/// What the connections and the watcher work with. The workers stop when it is dropped.
struct Shared {
    workers: Vec<Worker>,
    limits: Limits,
    /// One for each WebSocket.
    places: Arc<Semaphore>,
    tokens: Tokens,
    /// The version in service, which is what a new instance loads.
    current: watch::Sender<Dictionary>,
    draining: watch::Sender<bool>,
    /// The connections that have brought a key.
    releases: AtomicUsize,
    metrics: Arc<Metrics>,
}

impl Server {
    /// The address that it listens on, with the real port if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL for a client on this machine.
    pub fn url(&self) -> String {
        format!("ws://{}", self.address)
    }

    /// The name of the vector kernel that the trusted application chose.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// The dictionary in service, or the first one while it waits for its key.
    pub fn dictionary(&self) -> DictionaryInfo {
        self.shared.dictionary().info().clone()
    }

    /// Loads a new version beside the one in service, and returns once the workers have switched
    /// to it. Clients follow by themselves. After an error, the old version is still in service.
    ///
    /// A secret dictionary waits for its key, until another version is offered.
    pub async fn replace(&self, dictionary: Dictionary) -> Result<(), ReloadError> {
        self.offer(dictionary).await.unwrap_or(Err(ReloadError::NoWorker))
    }

    /// Like [`Self::replace`], for code without a runtime.
    ///
    /// # Panics
    /// If it is called from asynchronous code.
    pub fn replace_blocking(&self, dictionary: Dictionary) -> Result<(), ReloadError> {
        self.offer(dictionary).blocking_recv().unwrap_or(Err(ReloadError::NoWorker))
    }

    fn offer(&self, dictionary: Dictionary) -> oneshot::Receiver<Result<(), ReloadError>> {
        let (report, outcome) = oneshot::channel();
        self.requests.send(Request::Replace(dictionary.into(), report)).ok();
        outcome
    }

    /// Has the [watched](ServerBuilder::watch) file read again, even if it looks unchanged. It
    /// returns at once, and the outcome goes to the log and the metrics.
    pub fn reload(&self) {
        self.requests.send(Request::Reload).ok();
    }

    /// Takes no new work, answers the queries that it has, tells each client to go elsewhere, and
    /// stops. It waits no longer than the [drain time-out](ServerBuilder::drain_timeout).
    pub async fn drain(mut self) {
        if let Some(stopped) = self.start_drain() {
            stopped.await.ok();
        }
    }

    /// Like [`Self::drain`], for code without a runtime.
    ///
    /// # Panics
    /// If it is called from asynchronous code.
    pub fn drain_blocking(mut self) {
        if let Some(stopped) = self.start_drain() {
            stopped.blocking_recv().ok();
        }
    }

    fn start_drain(&mut self) -> Option<oneshot::Receiver<()>> {
        self.shared.draining.send_replace(true);
        self.stopped.take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.abort();
        if let Some(runtime) = self.runtime.take() {
            // A plain drop would panic inside another runtime.
            runtime.shutdown_background();
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Shared {
    fn dictionary(&self) -> Dictionary {
        self.current.borrow().clone()
    }

    fn ready_workers(&self) -> usize {
        self.workers.iter().filter(|worker| worker.attestation().is_some()).count()
    }

    /// Those with an instance. With a secret dictionary, that does not make them ready.
    fn living_workers(&self) -> usize {
        self.workers.iter().filter(|worker| worker.standing().is_some()).count()
    }

    fn waiting_workers(&self) -> usize {
        self.workers.iter().filter(|worker| worker.awaiting_key().is_some()).count()
    }

    fn connections(&self) -> usize {
        self.limits.connections - self.places.available_permits()
    }

    fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    /// Returns once a drain has begun.
    async fn drain_begun(&self) {
        self.draining.subscribe().wait_for(|&draining| draining).await.ok();
    }
}

/// An error and its causes, for a log line.
fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
