//! A server's settings, and its start.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use circlegame_core::Engine;
use circlegame_core::key::ProviderKey;
use futures_util::future::try_join_all;
use tokio::net::ToSocketAddrs;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot, watch};

use super::access::{Providers, Tokens};
use super::metrics::Metrics;
use super::supervisor::Recipe;
use super::worker::Worker;
use super::{Server, Shared, listener, watcher};
use crate::{Backend, Dictionary, HostError};

/// A server's settings.
pub struct ServerBuilder {
    dictionary: Dictionary,
    backend: Box<dyn Backend>,
    engine: Engine,
    workers: NonZeroUsize,
    renew_every: Duration,
    limits: Limits,
    watched: Option<PathBuf>,
    providers: Providers,
    tokens: Vec<String>,
    token_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) connections: usize,
    pub(super) queued: usize,
    pub(super) queued_per_client: usize,
    pub(super) handshake: Duration,
    pub(super) write: Duration,
    pub(super) idle: Duration,
    pub(super) drain: Duration,
}

impl Server {
    /// Starts on the settings for serving `dictionary` from `backend`.
    pub fn builder(dictionary: Dictionary, backend: impl Backend + 'static) -> ServerBuilder {
        ServerBuilder {
            dictionary,
            backend: Box::new(backend),
            engine: Engine::default(),
            workers: NonZeroUsize::MIN,
            renew_every: Duration::from_hours(1),
            limits: Limits {
                connections: 4096,
                queued: 1 << 20,
                queued_per_client: 1 << 18,
                handshake: Duration::from_secs(10),
                write: Duration::from_secs(10),
                idle: Duration::from_mins(10),
                drain: Duration::from_secs(20),
            },
            watched: None,
            providers: Providers::default(),
            tokens: Vec::new(),
            token_file: None,
        }
    }
}

impl ServerBuilder {
    /// Sets the engine. The default is [`Engine::ROUTED`].
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        self
    }

    /// Sets how many instances of the trusted application run. Each takes a core and a share of
    /// the connections, and all share one copy of the dictionary. The default is 1.
    pub fn workers(mut self, workers: NonZeroUsize) -> Self {
        self.workers = workers;
        self
    }

    /// Sets how often each worker gets fresh evidence, since SGX's collateral expires. The default
    /// is an hour.
    pub fn renew_evidence_every(mut self, period: Duration) -> Self {
        self.renew_every = period;
        self
    }

    /// Watches the dictionary's file, and [replaces](Server::replace) the dictionary whenever the
    /// file changes.
    pub fn watch(mut self, path: impl Into<PathBuf>) -> Self {
        self.watched = Some(path.into());
        self
    }

    /// Lists a key that may sign the dictionary, the first version too. If none is listed, later
    /// versions must have the first one's key.
    pub fn provider(mut self, key: ProviderKey) -> Self {
        self.providers.keys.push(*key.ed25519());
        self
    }

    /// Lists the keys in a file, one on each line, or in a folder's `.pub` files. They are read
    /// again for each new version, so keys can rotate without a restart.
    pub fn provider_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.providers.paths.push(path.into());
        self
    }

    /// Adds a bearer token. Once there is one, a client without any gets HTTP 401.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.tokens.push(token.into());
        self
    }

    /// Sets a file of further tokens, one on each line. Changes to it hold for new connections.
    pub fn token_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.token_file = Some(path.into());
        self
    }

    /// Sets how many WebSockets are served at once. Further ones get HTTP 503. The default is
    /// 4,096.
    pub fn max_connections(mut self, connections: NonZeroUsize) -> Self {
        self.limits.connections = connections.get().min(Semaphore::MAX_PERMITS);
        self
    }

    /// Sets how many queries can wait for each worker's next batch. As the queue fills, clients
    /// hear "busy", and first those that have most in it. The default is 1,048,576. An empty queue
    /// always takes a frame.
    pub fn max_queued_queries(mut self, queries: usize) -> Self {
        self.limits.queued = queries;
        self
    }

    /// Sets how many of those can be one connection's, which bounds its share of a batch. The
    /// default is 262,144, and one frame always fits.
    pub fn max_queued_per_client(mut self, queries: usize) -> Self {
        self.limits.queued_per_client = queries;
        self
    }

    /// Sets how long a client may take over its HTTP request, and then over opening its session.
    /// The default is 10 seconds.
    pub fn handshake_timeout(mut self, timeout: Duration) -> Self {
        self.limits.handshake = timeout;
        self
    }

    /// Sets how long a write can wait for a client that does not read. The default is 10 seconds.
    pub fn write_timeout(mut self, timeout: Duration) -> Self {
        self.limits.write = timeout;
        self
    }

    /// Sets how long a session is kept with no query in flight. The default is 10 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle = timeout;
        self
    }

    /// Sets the longest that [`Server::drain`] waits. The default is 20 seconds.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.limits.drain = timeout;
        self
    }

    /// Loads the dictionary into every worker, and serves on the current Tokio runtime.
    ///
    /// A secret dictionary is loaded later, as each worker is given its key.
    pub async fn bind(self, address: impl ToSocketAddrs) -> Result<Server, HostError> {
        let Self { dictionary, backend, engine, renew_every, limits, .. } = self;
        let providers = self.providers.starting_with(dictionary.info())?;
        let tokens = Tokens::new(&self.tokens, self.token_file)?;
        let (socket, address) = listener::bind(address).await.map_err(HostError::Listen)?;

        let (current, metrics) = (watch::Sender::new(dictionary), Arc::new(Metrics::new()));
        let recipe = Arc::new(Recipe {
            backend,
            engine,
            renew_every,
            current: current.subscribe(),
            metrics: metrics.clone(),
        });
        let starting = (0..self.workers.get()).map(|n| Worker::start(n, recipe.clone(), limits));
        let workers = try_join_all(starting).await?;
        let kernel = workers[0].standing().map(|(made, _)| made.kernel.clone()).unwrap_or_default();

        let places = Semaphore::new(limits.connections).into();
        let (draining, releases) = Default::default();
        let shared = Arc::new(Shared {
            workers,
            limits,
            places,
            tokens,
            current,
            draining,
            releases,
            metrics,
        });
        let requests = watcher::start(shared.clone(), providers, self.watched)?;
        let (running, stopped) = oneshot::channel();
        let listener = tokio::spawn(listener::run(socket, shared.clone(), running)).abort_handle();
        let (stopped, runtime) = (Some(stopped), None);
        Ok(Server { address, kernel, shared, requests, listener, stopped, runtime })
    }

    /// Like [`Self::bind`], for code without a runtime. The server runs on threads of its own.
    ///
    /// # Panics
    /// If it is called from asynchronous code.
    pub fn bind_blocking(self, address: impl ToSocketAddrs) -> Result<Server, HostError> {
        let runtime = Runtime::new().map_err(HostError::Thread)?;
        let mut server = runtime.block_on(self.bind(address))?;
        server.runtime = Some(runtime);
        Ok(server)
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ServerBuilder");
        fields.field("engine", &self.engine).field("limits", &self.limits).finish_non_exhaustive()
    }
}
