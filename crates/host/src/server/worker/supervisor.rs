//! The task that keeps one worker supplied with an instance. It starts each on a thread of its own,
//! and replaces it when it dies or hangs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use circlegame_core::Engine;
use circlegame_ta::boundary::Attestation;
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use super::batcher::Batcher;
use super::handle::InstanceHandle;
use super::renewal::Renewer;
use super::threads::{AbandonedThreads, DetachedThread};
use super::watchdog::{Watchdog, WatchedBackend};
use crate::server::limits::ServerLimits;
use crate::server::log::causes;
use crate::server::metrics::Metrics;
use crate::server::retained::RetainedDictionary;
use crate::{Attester, Backend, HostError};

/// The waits between tries to start another instance.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What every instance is started from.
pub(crate) struct WorkerConfig {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) engine: Engine,
    pub(crate) renew_every: Duration,
    pub(crate) limits: ServerLimits,
    /// The dictionary's name for the log, on a server that has several.
    pub(crate) label: Option<String>,
    /// The version in service.
    pub(crate) dictionary: watch::Receiver<RetainedDictionary>,
    pub(crate) metrics: Arc<Metrics>,
}

pub(super) enum WorkerState {
    /// It is between two instances.
    Down,
    /// It has an instance, which may still be loading.
    Up(Arc<InstanceHandle>),
    /// So many of its instances hang that it starts no other until one returns.
    Exhausted,
}

pub(super) struct Supervisor {
    config: Arc<WorkerConfig>,
    state: watch::Sender<WorkerState>,
    hung: AbandonedThreads,
    renewer: Renewer,
}

/// An instance that has loaded the dictionary, or waits for its key.
pub(super) struct LoadedInstance {
    thread: InstanceThread,
    attestation: Arc<Attestation>,
    attester: Option<Arc<dyn Attester>>,
}

/// The supervisor's side of an instance. Dropping it fails all that wait for the instance.
struct InstanceThread {
    handle: Arc<InstanceHandle>,
    attestation: watch::Sender<Option<Arc<Attestation>>>,
    watchdog: Arc<Watchdog>,
    exit: DetachedThread<()>,
}

impl Supervisor {
    pub(super) fn new(config: Arc<WorkerConfig>) -> Self {
        Self {
            state: watch::Sender::new(WorkerState::Down),
            hung: AbandonedThreads::new(&config.metrics),
            renewer: Renewer::new(config.renew_every, config.limits.call, config.metrics.clone()),
            config,
        }
    }

    pub(super) fn state(&self) -> watch::Receiver<WorkerState> {
        self.state.subscribe()
    }

    /// Opens `instance` to clients at once, and returns the task, which never ends.
    pub(super) fn supervise(mut self, mut instance: LoadedInstance) -> impl Future<Output = ()> {
        instance.publish();
        async move {
            loop {
                let error = self.run(instance).await;
                instance = self.restart(error).await;
                self.config.metrics.restarts.inc();
                tracing::info!("the trusted application is running again");
                instance.publish();
            }
        }
    }

    /// Keeps an instance's evidence fresh until it dies or hangs.
    async fn run(&mut self, instance: LoadedInstance) -> HostError {
        let LoadedInstance { mut thread, attester, .. } = instance;
        let InstanceThread { handle, attestation, watchdog, exit } = &mut thread;
        let error = tokio::select! {
            error = failure(exit, watchdog) => error,
            never = self.renewer.run(handle, attester, attestation) => match never {},
        };
        self.give_up(thread, error)
    }

    async fn restart(&mut self, mut error: HostError) -> LoadedInstance {
        let mut pause = FIRST_PAUSE;
        loop {
            tracing::error!(error = causes(&error), "the trusted application is down");
            if self.hung.is_full() {
                tracing::error!("too many instances hang to start another: restart the server");
                self.state.send_replace(WorkerState::Exhausted);
                self.hung.wait_for_one().await;
                self.state.send_replace(WorkerState::Down);
            }
            sleep(pause).await;
            match self.start_instance().await {
                Ok(instance) => return instance,
                Err(next) => error = next,
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    pub(super) async fn start_instance(&mut self) -> Result<LoadedInstance, HostError> {
        let (commands, inbox) = mpsc::channel();
        let (loaded, on_loaded) = oneshot::channel();
        let readiness = watch::Sender::default();
        let attestation = watch::Sender::default();
        let limits = &self.config.limits;
        let handle =
            InstanceHandle::new(commands, readiness.subscribe(), attestation.subscribe(), limits);
        let handle = Arc::new(handle);
        // Before the thread reads the version in service, so that a reload which changes it later
        // finds this instance.
        self.state.send_replace(WorkerState::Up(handle.clone()));

        let watchdog = Arc::new(Watchdog::new(limits.call));
        let config = self.config.clone();
        let calls = watchdog.clone();
        let exit = DetachedThread::spawn("carousel", move || {
            let backend = WatchedBackend { backend: &*config.backend, watchdog: calls };
            let dictionary = config.dictionary.borrow().clone();
            let mut batcher =
                Batcher::start(&backend, dictionary, config.engine, inbox, readiness)?;
            loaded.send(batcher.first_evidence()).ok();
            // The instance is dropped after a panic and not during it, where a second would abort.
            let outcome = catch_unwind(AssertUnwindSafe(|| batcher.run(&backend.watchdog)));
            drop(batcher);
            outcome.unwrap_or_else(|panic| resume_unwind(panic))
        });

        let mut thread = InstanceThread { handle, attestation, watchdog, exit };
        tokio::select! {
            Ok((attestation, attester)) = on_loaded => {
                Ok(LoadedInstance { thread, attestation: Arc::new(attestation), attester })
            }
            error = failure(&mut thread.exit, &thread.watchdog) => Err(self.give_up(thread, error)),
        }
    }

    /// Fails the instance's clients, and returns `error`.
    fn give_up(&mut self, thread: InstanceThread, error: HostError) -> HostError {
        self.state.send_replace(WorkerState::Down);
        if matches!(error, HostError::Hung(_)) {
            self.config.metrics.hangs.inc();
            self.hung.add(thread.exit);
        }
        error
    }
}

impl LoadedInstance {
    pub(super) fn kernel(&self) -> &str {
        &self.attestation.kernel
    }

    fn publish(&self) {
        self.thread.attestation.send_replace(Some(self.attestation.clone()));
    }
}

/// Returns once an instance has died or hung.
async fn failure(exit: &mut DetachedThread<()>, watchdog: &Watchdog) -> HostError {
    tokio::select! {
        // A thread ends without an error only once its handle is gone, and the supervisor holds it.
        Err(error) = exit.join() => error,
        error = watchdog.expired() => error,
    }
}
