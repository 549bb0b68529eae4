//! The thread that keeps one instance of the trusted application running.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use circlegame_core::Engine;
use circlegame_ta::boundary::Attestation;
use tokio::sync::{oneshot, watch};

use super::batcher::{Batcher, Command};
use super::causes;
use super::metrics::Metrics;
use super::update::Updater;
use crate::{Backend, Dictionary, HostError, Pump};

/// The waits between tries to start a dead instance again.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What every instance is started from.
pub(super) struct Recipe {
    pub(super) backend: Box<dyn Backend>,
    pub(super) engine: Engine,
    pub(super) renew_every: Duration,
    pub(super) current: watch::Receiver<Dictionary>,
    pub(super) metrics: Arc<Metrics>,
}

/// Whether a worker takes clients. The server is ready while any of its workers is.
pub(super) enum State {
    /// It has no instance yet, or its instance died.
    Starting,
    /// It has an instance, with this to offer.
    Running(Arc<Attestation>, Standing),
}

/// Whom an instance has use for. During a reload, it can be both.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) takes_clients: bool,
    pub(super) awaits_key: bool,
}

/// Starts the thread, which ends when `inbox` closes. Returns once the dictionary is loaded,
/// or waits for its key.
pub(super) async fn start(
    number: usize,
    recipe: Arc<Recipe>,
    inbox: Receiver<Command>,
) -> Result<watch::Receiver<State>, HostError> {
    let (publish, mut state) = watch::channel(State::Starting);
    let (failed, failure) = oneshot::channel();
    let run = move || {
        let _span = tracing::error_span!("worker", number).entered();
        match recipe.start() {
            Ok(batcher) => supervise(batcher, &recipe, &inbox, &publish),
            Err(error) => drop(failed.send(error)),
        }
    };
    std::thread::Builder::new().name("carousel".into()).spawn(run).map_err(HostError::Thread)?;
    match state.changed().await {
        Ok(()) => Ok(state),
        Err(_) => Err(failure.await.unwrap_or_else(|_| panicked())),
    }
}

/// Serves until the server is gone. When an instance dies, so do its sessions, and a new one
/// starts.
fn supervise(
    mut batcher: Batcher,
    recipe: &Recipe,
    inbox: &Receiver<Command>,
    publish: &watch::Sender<State>,
) {
    loop {
        let Err(mut error) = caught(|| batcher.run(inbox, recipe, publish)) else { return };
        // In this order, so that clients which lose their sessions are not sent back here.
        publish.send_replace(State::Starting);
        drop(batcher);
        let mut pause = FIRST_PAUSE;
        batcher = loop {
            tracing::error!(error = causes(&error), "the trusted application is down");
            if !refuse_for(pause, inbox) {
                return;
            }
            match recipe.start() {
                Ok(batcher) => break batcher,
                Err(next) => (error, pause) = (next, LONGEST_PAUSE.min(2 * pause)),
            }
        };
        recipe.metrics.restarts.inc();
        tracing::info!("the trusted application is running again");
    }
}

/// Drops commands for a while, which their senders take as a failure. False if the server is gone.
fn refuse_for(pause: Duration, inbox: &Receiver<Command>) -> bool {
    let until = Instant::now() + pause;
    while let Some(left) = until.checked_duration_since(Instant::now()) {
        if matches!(inbox.recv_timeout(left), Err(RecvTimeoutError::Disconnected)) {
            return false;
        }
    }
    true
}

impl Recipe {
    fn start(&self) -> Result<Batcher, HostError> {
        let dictionary = self.current.borrow().clone();
        caught(|| {
            let mut pump = Pump::staging(&self.backend, dictionary.clone(), self.engine)?;
            if pump.awaits_key() {
                return Ok(Batcher::new(pump, Updater::locked(dictionary, self.engine)));
            }
            pump.finish_load()?;
            Ok(Batcher::new(pump, Updater::new(dictionary, self.engine)))
        })
    }
}

/// A panic in a back end is one more way for an instance to die.
fn caught<T>(work: impl FnOnce() -> Result<T, HostError>) -> Result<T, HostError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()))
}

fn panicked() -> HostError {
    HostError::Backend("it panicked".into())
}
