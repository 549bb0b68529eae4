//! Moves the workers to a new version. It alone changes the version in service.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;
use std::{io, thread};

use circlegame_core::header::Hash;
use circlegame_core::{DictionaryInfo, Patch, open_regular};
use tokio::sync::watch;

use super::error::ReloadError;
use super::rules::ReloadRules;
use crate::dictionary::{read_header, read_patch};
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

    /// Checks the headers first, so that a file which will be refused takes no memory. If only the
    /// patch is new, the base is not read.
    pub(super) fn load_file(
        &self,
        path: &Path,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Reloaded, ReloadError> {
        let (offered, old) = (OfferedFile::read(path)?, self.pool.dictionary());
        self.rules.check(offered.info(), old.info())?;
        let has_base = is_same_build(&offered.base, old.base()) && !old.is_damaged();
        match offered.patch.filter(|patch| !is_same_build(patch.info(), old.info())) {
            Some(patch) if has_base => self.move_to(old.with_patch(patch), is_withdrawn),
            // To read it again would write a whole copy to the disk.
            None if has_base && old.scratch().is_some() => Ok(Reloaded::Unchanged),
            _ => self.load(Dictionary::open_into(path, old.scratch())?, is_withdrawn),
        }
    }

    pub(super) fn load(
        &self,
        new: Dictionary,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Reloaded, ReloadError> {
        // Held to the end, so that this thread frees it and no worker stalls over that.
        let old = self.pool.dictionary();
        self.rules.check(new.info(), old.info())?;
        if old.is_damaged() && is_same_build(new.base(), old.base()) {
            old.replace_copy(new.clone());
        }
        if is_same_build(new.info(), old.info()) {
            return Ok(Reloaded::Unchanged);
        }
        let new = match new.patch.clone().filter(|_| is_same_build(new.base(), old.base())) {
            Some(patch) => old.with_patch(patch),
            None => RetainedDictionary::new(new),
        };
        match self.move_to(new.clone(), is_withdrawn) {
            // No worker can start on the old version, so the next ones start on this.
            Err(ReloadError::NoWorker) if old.is_damaged() => {
                self.in_service.send_replace(new);
                Ok(Reloaded::Switched)
            }
            outcome => outcome,
        }
    }

    fn move_to(
        &self,
        new: RetainedDictionary,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Reloaded, ReloadError> {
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
                Ok(outcome) => loaded = Ok(outcome?),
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
                Err(refusal) => switched = switched.or(Err(refusal)),
            }
        }
        switched
    }

    /// Frees the memory of the host's copy, once every worker holds the dictionary inside.
    pub(super) fn free_host_copy(&self) {
        let dictionary = self.pool.dictionary();
        let build = Some(*dictionary.base().header().digest());
        if self.pool.is_resident()
            && dictionary.scratch().is_none()
            && self.moved.replace(build) != build
        {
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
                let (added, removed) = info.patch().map(|it| (it.added, it.removed)).unzip();
                tracing::info!(
                    version,
                    entries,
                    added,
                    removed,
                    expires_at,
                    "switched to a new dictionary"
                );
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

    /// Whether the server's own copy of the version in service is unfit to start a worker from.
    pub(super) fn is_copy_damaged(&self) -> bool {
        self.pool.dictionary().is_damaged()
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
        let in_service = self.pool.dictionary();
        OfferedFile::read(path)
            .is_ok_and(|offered| is_same_build(offered.info(), in_service.info()))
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

/// The header of a dictionary's file, and the whole patch beside it.
pub(super) struct OfferedFile {
    base: DictionaryInfo,
    patch: Option<Arc<Patch>>,
}

impl OfferedFile {
    pub(super) fn read(path: &Path) -> Result<Self, OpenError> {
        let (base, _) = read_header(open_regular(path)?)?;
        Ok(Self { patch: read_patch(path, &base)?, base })
    }

    pub(super) fn has_patch(&self) -> bool {
        self.patch.is_some()
    }

    fn info(&self) -> &DictionaryInfo {
        self.patch.as_deref().map_or(&self.base, Patch::info)
    }
}
