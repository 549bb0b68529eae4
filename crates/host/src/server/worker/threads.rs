//! Threads for a back end's code, which may never return. Nothing can stop such a thread, so
//! nothing joins it. Tokio's blocking pool will not do, because a runtime waits for it at the end.

use std::thread;

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::Span;

use crate::HostError;
use crate::server::metrics::Metrics;

/// The most threads in one [`AbandonedThreads`]. Each may hold a core, an enclave and a dictionary.
const MAX_ABANDONED: usize = 3;

pub(super) struct DetachedThread<T>(oneshot::Receiver<Result<T, HostError>>);

impl<T: Send + 'static> DetachedThread<T> {
    /// If there is no thread to be had, [`Self::join`] says so.
    pub(super) fn spawn(
        name: &str,
        work: impl FnOnce() -> Result<T, HostError> + Send + 'static,
    ) -> Self {
        let (done, outcome) = oneshot::channel();
        let span = Span::current();
        let run = move || drop(done.send(span.in_scope(work)));
        if let Err(error) = thread::Builder::new().name(name.into()).spawn(run) {
            let (done, outcome) = oneshot::channel();
            done.send(Err(HostError::Thread(error))).ok();
            return Self(outcome);
        }
        Self(outcome)
    }

    /// It is safe to cancel, but must not be called again once it has returned.
    pub(super) async fn join(&mut self) -> Result<T, HostError> {
        (&mut self.0).await.unwrap_or_else(|_| Err(HostError::Backend("it panicked".into())))
    }
}

/// Threads that hang. They are counted, so that their owner can stop adding to them.
pub(super) struct AbandonedThreads {
    /// One task for each, which ends if the thread does.
    waiting: JoinSet<()>,
    gauge: Gauge,
}

impl AbandonedThreads {
    pub(super) fn new(metrics: &Metrics) -> Self {
        Self { waiting: JoinSet::new(), gauge: metrics.abandoned_threads.clone() }
    }

    pub(super) fn add<T: Send + 'static>(&mut self, mut thread: DetachedThread<T>) {
        let gauge = self.gauge.clone();
        gauge.inc();
        self.waiting.spawn(async move {
            thread.join().await.ok();
            gauge.dec();
        });
    }

    pub(super) fn is_full(&mut self) -> bool {
        while self.waiting.try_join_next().is_some() {}
        self.waiting.len() >= MAX_ABANDONED
    }

    /// Returns once one of them has ended.
    pub(super) async fn wait_for_one(&mut self) {
        self.waiting.join_next().await;
    }
}
