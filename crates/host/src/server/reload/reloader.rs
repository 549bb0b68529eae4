//! Moves the workers to a new version. It alone changes the version in service.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;
use std::{io, thread};

use circlegame_core::DictionaryInfo;
use circlegame_core::header::Hash;
use tokio::sync::watch;

use super::error::ReloadError;
use super::rules::ReloadRules;
use crate::dictionary::{open_regular, read_header};
use crate::server::access::{Providers, SigningKey};
use crate::server::log::causes;
use crate::server::metrics::Metrics;
use crate::server::retained::RetainedDictionary;
use crate::server::worker::{UpdateGoal, WorkerPool, is_same_build};
use crate::{Dictionary, OpenError};

/// How often files, and workers that have not answered, are looked at.
pub(super) const POLL: Duration = Duration::from_millis(250);

/// Asked now and then while a load waits for its key: whether to give it up.
type IsWithdrawn<'a> = &'a mut dyn FnMut() -> bool;

/// The result of a reload that did not fail.
pub(super) enum Reloaded {
    Switched,
    /// That very build was in service already.
    Unchanged,
}

pub(crate) struct Reloader {
    in_service: watch::Sender<RetainedDictionary>,
    pool: Arc<WorkerPool>,
    rules: ReloadRules,
    metrics: Arc<Metrics>,
    /// The last build that was moved to disk, or could not be.
    moved: Cell<Option<Hash>>,
}

impl Reloader {
    pub(crate) fn new(
        in_service: watch::Sender<RetainedDictionary>,
        pool: Arc<WorkerPool>,
        providers: Providers,
        metrics: Arc<Metrics>,
    ) -> Self {
        let rules = ReloadRules::new(providers, pool.dictionary().info());
        Self { in_service, pool, rules, metrics, moved: Cell::new(None) }
    }

    /// Checks the header first, so that a file which will be refused takes no memory.
    pub(super) fn load_file(
        &self,
        path: &Path,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Reloaded, ReloadError> {
        self.rules.check(&header_of(path)?, self.pool.dictionary().info())?;
        self.load(Dictionary::open(path)?, is_withdrawn)
    }

    pub(super) fn load(
        &self,
        new: Dictionary,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Reloaded, ReloadError> {
        // Held to the end, so that this thread frees it and no worker stalls over that.
        let old = self.pool.dictionary();
        self.rules.check(new.info(), old.info())?;
        if is_same_build(new.info(), old.info()) {
            return Ok(Reloaded::Unchanged);
        }
        let new = RetainedDictionary::new(new);
        // All load before any switches, so that they differ for no more than a cycle.
        let outcome = self.load_all(&new, is_withdrawn).and_then(|()| self.switch_all(&new));
        // This drops a load that came to nothing, and moves on a worker that restarted meanwhile.
        self.pool
            .update(&self.pool.dictionary(), UpdateGoal::Serving)
            .outcomes(POLL)
            .for_each(drop);
        outcome.map(|()| Reloaded::Switched)
    }

    fn load_all(
        &self,
        new: &RetainedDictionary,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<(), ReloadError> {
        let mut pending = self.pool.update(new, UpdateGoal::Loaded);
        let mut loaded = Err(ReloadError::NoWorker);
        loop {
            match pending.recv_timeout(POLL) {
                Ok(outcome) => loaded = Ok(outcome.map_err(ReloadError::Refused)?),
                Err(RecvTimeoutError::Disconnected) => return loaded,
                Err(RecvTimeoutError::Timeout) => {
                    if new.info().is_secret() && self.pool.awaiting_key() > 0 && is_withdrawn() {
                        return Err(ReloadError::NoKey);
                    }
                }
            }
        }
    }

    fn switch_all(&self, new: &RetainedDictionary) -> Result<(), ReloadError> {
        let mut switched = Err(ReloadError::NoWorker);
        for outcome in self.pool.update(new, UpdateGoal::Serving).outcomes(POLL) {
            match outcome {
                // Clients never step back, so once one worker serves it, all must.
                Ok(()) => {
                    self.in_service.send_replace(new.clone());
                    switched = Ok(());
                }
                Err(fault) => switched = switched.or(Err(ReloadError::Refused(fault))),
            }
        }
        switched
    }

    /// Frees the memory of the host's copy, once every worker holds the dictionary inside.
    pub(super) fn free_host_copy(&self) {
        let dictionary = self.pool.dictionary();
        let build = Some(*dictionary.info().header().digest());
        if self.pool.is_resident() && self.moved.replace(build) != build {
            // On a thread of its own, since reloads and changed tokens must not wait for a disk.
            let span = tracing::Span::current();
            let work = move || span.in_scope(|| log_move(dictionary.move_to_disk()));
            let moving = thread::Builder::new().spawn(work);
            moving.map_or_else(|error| log_move(Err(error)), drop);
        }
    }

    /// Counts and logs an outcome.
    pub(super) fn record(&self, outcome: &Result<Reloaded, ReloadError>) {
        let info = self.pool.dictionary().info().clone();
        let version = info.version();
        match outcome {
            Ok(Reloaded::Switched) => {
                self.metrics.reloads.inc();
                let entries = info.entries();
                let expires_at = info.expires_at().map(tracing::field::display);
                tracing::info!(version, entries, expires_at, "switched to a new dictionary");
            }
            Ok(Reloaded::Unchanged) => tracing::info!(version, "the dictionary is unchanged"),
            Err(error) => {
                let reason = error.label();
                let error = causes(error);
                self.metrics.failed_reloads.count(reason);
                tracing::error!(reason, error, serving = version, "refused a new dictionary");
            }
        }
        self.metrics.is_stale.set(outcome.is_err().into());
    }

    pub(super) fn has_workers(&self) -> bool {
        self.pool.living() > 0
    }

    /// `None` if they cannot be read.
    pub(super) fn listed_keys(&self) -> Option<Vec<SigningKey>> {
        self.rules.providers.read().ok()
    }

    /// Whether the file has the header of the version in service.
    pub(super) fn is_in_service(&self, path: &Path) -> bool {
        header_of(path).is_ok_and(|info| is_same_build(&info, self.pool.dictionary().info()))
    }
}

fn log_move(outcome: io::Result<()>) {
    match outcome {
        Ok(()) => tracing::debug!("moved the host's copy to the temporary folder"),
        Err(error) => tracing::info!(
            %error,
            "the host's copy stays in memory, since the temporary folder cannot take it"
        ),
    }
}

fn header_of(path: &Path) -> Result<DictionaryInfo, OpenError> {
    Ok(read_header(open_regular(path)?)?.0)
}
