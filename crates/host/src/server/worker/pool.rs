//! All of one dictionary's workers, as connections and reloads see them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use circlegame_protocol::message::Reason;
use circlegame_ta::boundary::Attestation;
use futures_util::future::try_join_all;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::command::{Readiness, UpdateGoal, UpdateOutcome};
use super::handle::InstanceHandle;
use super::supervisor::{Supervisor, WorkerConfig, WorkerState};
use crate::HostError;
use crate::server::retained::RetainedDictionary;

pub(crate) struct WorkerPool {
    workers: Vec<watch::Receiver<WorkerState>>,
    dictionary: watch::Receiver<RetainedDictionary>,
    /// Counts the connections that have brought a key, so that waiting workers can take turns.
    key_connections: AtomicUsize,
}

type InstanceWithEvidence = (Arc<InstanceHandle>, Arc<Attestation>);

impl WorkerPool {
    /// Returns once every worker has loaded the dictionary, or waits for its key, with the name of
    /// their vector kernel. The supervisors run in `tasks`.
    pub(crate) async fn start(
        config: WorkerConfig,
        tasks: &mut JoinSet<()>,
    ) -> Result<(Self, String), HostError> {
        let config = Arc::new(config);
        let first_loads = (0..config.limits.workers.get()).map(|number| {
            let mut supervisor = Supervisor::new(config.clone());
            let span = tracing::error_span!("worker", dictionary = config.label, number);
            async move {
                let instance = supervisor.start_instance().instrument(span.clone()).await?;
                Ok::<_, HostError>((supervisor, instance, span))
            }
        });
        let started = try_join_all(first_loads).await?;
        let kernel = started[0].1.kernel().into();
        let mut workers = Vec::new();
        for (supervisor, instance, span) in started {
            workers.push(supervisor.state());
            tasks.spawn(supervisor.supervise(instance).instrument(span));
        }
        let dictionary = config.dictionary.clone();
        Ok((Self { workers, dictionary, key_connections: 0.into() }, kernel))
    }

    /// The version in service.
    pub(crate) fn dictionary(&self) -> RetainedDictionary {
        self.dictionary.borrow().clone()
    }

    /// The ready instance that has the fewest sessions.
    pub(crate) fn pick_for_client(&self) -> Result<InstanceWithEvidence, Reason> {
        let ready = self.candidates(|readiness| readiness.takes_clients);
        let refusal = || if self.living() > 0 { Reason::LOCKED } else { Reason::FAILED };
        ready.min_by_key(|(instance, _)| instance.sessions()).ok_or_else(refusal)
    }

    /// An instance that waits for a key. They take turns, so that one whose key nobody has does not
    /// hide the others.
    pub(crate) fn pick_for_key(&self) -> Result<InstanceWithEvidence, Reason> {
        let mut waiting: Vec<_> = self.candidates(|readiness| readiness.awaits_key).collect();
        let turn = self.key_connections.fetch_add(1, Ordering::Relaxed).checked_rem(waiting.len());
        Ok(waiting.swap_remove(turn.ok_or(Reason::NO_KEY_WANTED)?))
    }

    /// Sends every instance towards `goal`, also one that is still in its first load.
    pub(crate) fn update(
        &self,
        dictionary: &RetainedDictionary,
        goal: UpdateGoal,
    ) -> PendingUpdates {
        let pending = self.instances().map(|instance| {
            let outcome = instance.update(dictionary.clone(), goal);
            (instance, outcome)
        });
        PendingUpdates(pending.collect())
    }

    /// The workers that take clients.
    pub(crate) fn ready(&self) -> usize {
        self.candidates(|readiness| readiness.takes_clients).count()
    }

    /// The workers that hold the whole dictionary inside.
    pub(crate) fn resident(&self) -> usize {
        self.candidates(|readiness| readiness.placement.is_resident).count()
    }

    /// The workers that answer small batches through an ORAM that they hold inside.
    pub(crate) fn with_oram(&self) -> usize {
        self.candidates(|readiness| readiness.placement.oram_batch.is_some()).count()
    }

    /// Whether no worker needs the host's copy of the dictionary until it restarts.
    pub(crate) fn is_resident(&self) -> bool {
        self.resident() == self.workers.len()
    }

    pub(crate) fn awaiting_key(&self) -> usize {
        self.candidates(|readiness| readiness.awaits_key).count()
    }

    /// The workers whose instance is running, whether it is ready or waits for a key.
    pub(crate) fn living(&self) -> usize {
        self.candidates(|_| true).count()
    }

    /// Whether so many instances hang that no worker may start another.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.workers.iter().all(|worker| matches!(*worker.borrow(), WorkerState::Exhausted))
    }

    pub(crate) fn queued(&self) -> usize {
        self.instances().map(|instance| instance.queued()).sum()
    }

    fn candidates(
        &self,
        is_wanted: fn(Readiness) -> bool,
    ) -> impl Iterator<Item = InstanceWithEvidence> {
        self.instances().filter_map(move |instance| {
            let (attestation, readiness) = instance.status()?;
            is_wanted(readiness).then_some((instance, attestation))
        })
    }

    fn instances(&self) -> impl Iterator<Item = Arc<InstanceHandle>> {
        self.workers.iter().filter_map(|worker| match &*worker.borrow() {
            WorkerState::Up(instance) => Some(instance.clone()),
            WorkerState::Down | WorkerState::Exhausted => None,
        })
    }
}

/// The instances that have yet to give the outcome of an update.
pub(crate) struct PendingUpdates(VecDeque<(Arc<InstanceHandle>, Receiver<UpdateOutcome>)>);

impl PendingUpdates {
    /// Waits for each outcome, and looks every `poll` for instances that will give none.
    pub(crate) fn outcomes(mut self, poll: Duration) -> impl Iterator<Item = UpdateOutcome> {
        std::iter::from_fn(move || {
            loop {
                match self.recv_timeout(poll) {
                    Err(RecvTimeoutError::Timeout) => {}
                    outcome => return outcome.ok(),
                }
            }
        })
    }

    /// The next outcome, or `Disconnected` once there can be no more. An instance that dies or
    /// hangs gives none.
    pub(crate) fn recv_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<UpdateOutcome, RecvTimeoutError> {
        while let Some((instance, outcome)) = self.0.pop_front() {
            match outcome.recv_timeout(timeout) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) if !instance.has_stopped() => {
                    self.0.push_back((instance, outcome));
                    return Err(RecvTimeoutError::Timeout);
                }
                Err(_) => {}
            }
        }
        Err(RecvTimeoutError::Disconnected)
    }
}
