//! Puts one dictionary into service.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use circlegame_core::Engine;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{Instrument, Span};

use super::access::Tokens;
use super::catalog::ServedDictionary;
use super::limits::ServerLimits;
use super::metrics::ServerMetrics;
use super::reload::{ReloadRequest, Reloader, spawn_watcher};
use super::retained::RetainedDictionary;
use super::sources::OpenedSource;
use super::validity;
use super::worker::{WorkerConfig, WorkerPool};
use crate::{Backend, HostError};

/// What the dictionaries of one server share as they start.
pub(super) struct DictionaryStarter {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) engine: Engine,
    pub(super) renew_every: Duration,
    pub(super) limits: ServerLimits,
    pub(super) tokens: Arc<Tokens>,
    pub(super) metrics: Arc<ServerMetrics>,
    pub(super) has_several: bool,
}

pub(super) struct StartedDictionary {
    pub(super) served: ServedDictionary,
    pub(super) reloads: mpsc::Sender<ReloadRequest>,
    pub(super) kernel: String,
}

impl DictionaryStarter {
    /// Starts one dictionary's workers, its check of dates and its watcher.
    pub(super) async fn start(
        &self,
        source: OpenedSource,
        tasks: &mut JoinSet<()>,
    ) -> Result<StartedDictionary, HostError> {
        let OpenedSource { dictionary, watched, providers } = source;
        let metrics = self.metrics.for_dictionary(dictionary.info().name());
        let label = self.has_several.then(|| dictionary.info().name().to_owned());
        let in_service = watch::Sender::new(RetainedDictionary::new(dictionary));
        let config = WorkerConfig {
            backend: self.backend.clone(),
            engine: self.engine,
            renew_every: self.renew_every,
            limits: self.limits,
            label: label.clone(),
            dictionary: in_service.subscribe(),
            metrics: metrics.clone(),
        };
        let (pool, kernel) = WorkerPool::start(config, tasks).await?;
        let pool = Arc::new(pool);

        let span = match &label {
            Some(dictionary) => tracing::error_span!("watcher", dictionary),
            None => Span::none(),
        };
        tasks.spawn(validity::monitor(in_service.subscribe()).instrument(span.clone()));
        let reloader = Reloader::new(in_service, pool.clone(), providers, metrics.clone());
        let reloads = spawn_watcher(reloader, self.tokens.clone(), watched, span)?;
        Ok(StartedDictionary { served: ServedDictionary { label, pool, metrics }, reloads, kernel })
    }
}
