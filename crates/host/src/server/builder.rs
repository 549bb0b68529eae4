//! A server's settings, and its start.

use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use circlegame_core::Engine;
use circlegame_core::key::ProviderKey;
use futures_util::FutureExt;
use governor::clock::MonotonicClock;
use tokio::net::ToSocketAddrs;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

use super::access::{Providers, Tokens};
use super::catalog::Catalog;
use super::handle::Server;
use super::limits::ServerLimits;
use super::metrics::ServerMetrics;
use super::net::{Listener, ServerState};
use super::quota::TokenQuotas;
use super::reload::ReloadError;
use super::sources::{self, DictionarySource};
use super::starter::DictionaryStarter;
use crate::{Backend, Dictionary, HostError, OpenError};

/// A server's settings.
pub struct ServerBuilder {
    /// Never empty.
    sources: Vec<DictionarySource>,
    backend: Box<dyn Backend>,
    engine: Engine,
    renew_every: Duration,
    limits: ServerLimits,
    providers: Providers,
    tokens: Vec<String>,
    token_file: Option<PathBuf>,
    quota: Option<(NonZeroU32, Duration)>,
}

impl Server {
    /// Starts on the settings for serving `dictionary` from `backend`.
    pub fn builder(dictionary: Dictionary, backend: impl Backend + 'static) -> ServerBuilder {
        Self::builder_with(|| Ok(dictionary), backend)
    }

    /// Like [`Self::builder`], but `open` makes the dictionary once the server listens. So
    /// `/healthz` is answered while `|| Dictionary::open("apps.cgd")` reads a large file.
    pub fn builder_with(
        open: impl FnOnce() -> Result<Dictionary, OpenError> + Send + Sync + 'static,
        backend: impl Backend + 'static,
    ) -> ServerBuilder {
        ServerBuilder {
            sources: vec![DictionarySource { open: Box::new(open), watched: None }],
            backend: Box::new(backend),
            engine: Engine::default(),
            renew_every: Duration::from_hours(1),
            limits: ServerLimits::default(),
            providers: Providers::default(),
            tokens: Vec::new(),
            token_file: None,
            quota: None,
        }
    }
}

impl ServerBuilder {
    /// Serves one more dictionary, with workers of its own. Clients pick it by its name, which no
    /// other may have. All other settings but [`Self::watch`] hold for every dictionary.
    pub fn add_dictionary(self, dictionary: Dictionary) -> Self {
        self.add_dictionary_with(|| Ok(dictionary))
    }

    /// Like [`Self::add_dictionary`], but `open` makes the dictionary once the server listens.
    pub fn add_dictionary_with(
        mut self,
        open: impl FnOnce() -> Result<Dictionary, OpenError> + Send + Sync + 'static,
    ) -> Self {
        self.sources.push(DictionarySource { open: Box::new(open), watched: None });
        self
    }

    /// Sets the engine. The default is [`Engine::ROUTED`].
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        self
    }

    /// Sets how many instances of the trusted application run for each dictionary. Each takes a
    /// core and a share of the connections. Each keeps its own copy of a dictionary that fits in
    /// its memory, and all share one copy of any other. The default is 1.
    pub fn workers(mut self, workers: NonZeroUsize) -> Self {
        self.limits.workers = workers;
        self
    }

    /// Sets how often each worker gets fresh evidence, since SGX's collateral expires. The default
    /// is an hour.
    pub fn renew_evidence_every(mut self, period: Duration) -> Self {
        self.renew_every = period;
        self
    }

    /// Watches the dictionary's file, and [replaces](Server::replace) the dictionary whenever the
    /// file changes. With several, it is the file of the one that was [added](Self::add_dictionary)
    /// last.
    pub fn watch(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.last_mut().expect("a builder starts with one").watched = Some(path.into());
        self
    }

    /// Lists a key that may sign any of the dictionaries, their first versions too. If none is
    /// listed, a dictionary's later versions must have the key of its own first version.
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

    /// Limits the queries that are answered for each token, over all its connections and all the
    /// dictionaries. A token can use `queries` at once, and regains them evenly over `span`. An item
    /// can cost several queries. The counts live only in this server's memory.
    ///
    /// The server does not start if it has a quota and no tokens.
    pub fn quota(mut self, queries: NonZeroU32, span: Duration) -> Self {
        self.quota = Some((queries, span));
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

    /// Sets how long a session is kept with no query in flight and no ping.
    /// The default is 10 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle = timeout;
        self
    }

    /// Sets the longest that [`Server::drain`] waits. The default is 20 seconds.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.limits.drain = timeout;
        self
    }

    /// Sets how long one call into the back end, or one wait for the disk, may take. After that its
    /// instance counts as hung, its clients get a transient error, and another instance takes its
    /// place. The default is two minutes, which an SGX quote and its collateral can need. Time in which
    /// the whole process is stopped does not count.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.limits.call = timeout;
        self
    }

    /// Loads the dictionary into every worker, and serves on the current Tokio runtime. During the
    /// load it already answers `/healthz`, and gives `/readyz` and clients HTTP 503.
    ///
    /// A secret dictionary is loaded later, as each worker is given its key.
    pub async fn bind(self, address: impl ToSocketAddrs) -> Result<Server, HostError> {
        let mut tasks = JoinSet::new();
        let server = self.start(address, &mut tasks).await;
        // After an error, this closes the port before the caller can try it again.
        tasks.shutdown().await;
        server
    }

    /// On success, the server takes the tasks.
    async fn start(
        mut self,
        address: impl ToSocketAddrs,
        tasks: &mut JoinSet<()>,
    ) -> Result<Server, HostError> {
        let tokens = Arc::new(Tokens::new(&self.tokens, self.token_file)?);
        if self.quota.is_some() && !tokens.are_required() {
            return Err(HostError::QuotaWithoutTokens);
        }
        let quotas =
            self.quota.map(|(queries, span)| TokenQuotas::new(queries, span, MonotonicClock));
        let quotas = quotas.transpose()?;
        let count = self.sources.len();
        let metrics = Arc::new(ServerMetrics::new(count, ReloadError::LABELS));
        let state =
            Arc::new(ServerState::new(self.limits, tokens.clone(), quotas, metrics.clone()));
        let listener = Listener::bind(address).await.map_err(HostError::Listen)?;
        let address = listener.address;
        let (running, stopped) = oneshot::channel();
        tasks.spawn(listener.run(state.clone()).map(|()| drop(running)));
        tracing::debug!(%address, "listening, before the first load");

        let opened = sources::open_all(self.sources, &self.providers).await?;
        let dictionaries = NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        self.backend.expect_instances(self.limits.workers.saturating_mul(dictionaries));
        let starter = DictionaryStarter {
            backend: self.backend.into(),
            engine: self.engine,
            renew_every: self.renew_every,
            limits: self.limits,
            tokens,
            metrics,
            has_several: count > 1,
        };
        let mut served = Vec::new();
        let mut reloads = Vec::new();
        let mut kernel = String::new();
        for (index, source) in opened.into_iter().enumerate() {
            let started = starter.start(source, tasks).await;
            let started = started.map_err(|error| sources::blame(index, count, error))?;
            served.push(started.served);
            reloads.push(started.reloads);
            kernel = started.kernel;
        }

        let catalog = Arc::new(Catalog(served));
        state.open(catalog.clone());
        Ok(Server {
            _tasks: std::mem::take(tasks),
            address,
            kernel,
            state,
            catalog,
            reloads,
            stopped: Some(stopped),
            runtime: None,
        })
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
