//! The handle to a running server.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};

use circlegame_core::DictionaryInfo;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::catalog::Catalog;
use super::net::ServerState;
use super::reload::{ReloadError, ReloadRequest};
use crate::Dictionary;

/// A running server. Dropping it stops it at once, and its clients' queries in flight get errors.
/// [`Self::drain`] stops it without losing any.
///
/// It also answers `GET /healthz`, `/readyz` and `/metrics`, and logs through `tracing`.
pub struct Server {
    /// The listener, the supervisors and the check of dates. Dropping it ends them.
    pub(super) _tasks: JoinSet<()>,
    pub(super) address: SocketAddr,
    pub(super) kernel: String,
    pub(super) state: Arc<ServerState>,
    pub(super) catalog: Arc<Catalog>,
    /// One for each dictionary, in the catalog's order.
    pub(super) reloads: Vec<mpsc::Sender<ReloadRequest>>,
    /// Closes when the listener has ended.
    pub(super) stopped: Option<oneshot::Receiver<()>>,
    /// The runtime that `bind_blocking` made.
    pub(super) runtime: Option<Runtime>,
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

    /// The dictionary in service, or the first one while it waits for its key. With several, it is
    /// the first of [`Self::dictionaries`].
    pub fn dictionary(&self) -> DictionaryInfo {
        self.catalog.0[0].pool.dictionary().info().clone()
    }

    /// The version in service of each dictionary, in the order in which they were added.
    pub fn dictionaries(&self) -> Vec<DictionaryInfo> {
        self.catalog.0.iter().map(|served| served.pool.dictionary().info().clone()).collect()
    }

    /// Loads a new version beside the one in service, and returns once the workers have switched
    /// to it. Clients follow by themselves. After an error, the old version is still in service.
    /// With several dictionaries, it replaces the one that has its name.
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
        let name = dictionary.info().name();
        if let Some(index) = self.catalog.position(name) {
            self.reloads[index].send(ReloadRequest::Replace(dictionary.into(), report)).ok();
        } else {
            report.send(Err(ReloadError::UnknownName(name.into()))).ok();
        }
        outcome
    }

    /// Has each [watched](crate::ServerBuilder::watch) file read again, even if it looks unchanged.
    /// It returns at once, and the outcome goes to the log and the metrics.
    pub fn reload(&self) {
        for watcher in &self.reloads {
            watcher.send(ReloadRequest::ReadFile).ok();
        }
    }

    /// Takes no new work, answers the queries that it has, tells each client to go elsewhere, and
    /// stops. It waits no longer than the [drain time-out](crate::ServerBuilder::drain_timeout).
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
        self.state.begin_drain();
        self.stopped.take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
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
