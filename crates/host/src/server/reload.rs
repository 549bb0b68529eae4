//! Which dictionary may take the place of the one in service, and how the workers move to it.

use std::cmp::Ordering;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};

use circlegame_core::{DictionaryInfo, UnixTime};
use circlegame_ta::Fault;

use super::access::Providers;
use super::update::{Goal, Order};
use super::validity::Validity;
use super::watcher::POLL;
use super::{Shared, causes};
use crate::dictionary::{open_regular, read_header};
use crate::{Dictionary, HostError, OpenError};

/// A dictionary cannot take the place of the one in service.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReloadError {
    /// Its file is unreadable or damaged.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The list of keys cannot be read.
    #[error("the listed keys cannot be read")]
    Keys(#[source] HostError),
    /// None of the listed keys signed it.
    #[error("it is signed by a key that is not listed")]
    UnlistedKey,
    /// It is another dictionary.
    #[error("it is named {offered:?}, not {serving:?}")]
    #[non_exhaustive]
    WrongName {
        /// Its name.
        offered: String,
        /// The name in service.
        serving: String,
    },
    /// Its shard's index or count differs, or only one of the two is a shard.
    #[error("it is not the same shard of the list as the one in service")]
    WrongShard,
    /// Its version is lower, or is the same and was built earlier.
    #[error("it is older: its version is {offered}, and {serving} is in service")]
    #[non_exhaustive]
    Older {
        /// Its version.
        offered: u64,
        /// The version in service.
        serving: u64,
    },
    /// Clients would refuse it.
    #[error("it expired at {0}")]
    Expired(UnixTime),
    /// The trusted application cannot serve it.
    #[error("the trusted application refused it")]
    Refused(#[source] Fault),
    /// No instance of the trusted application lived to serve it.
    #[error("no trusted application was running to load it")]
    NoWorker,
    /// It is secret, and was still waiting for its key when another came, or the server stopped.
    #[error("its key had not been released when it was withdrawn")]
    NoKey,
    /// Its build time is over an hour ahead of this machine's clock. In service, it would make
    /// every correctly dated build look older.
    #[error(
        "it is dated in the future, at {0}, over an hour ahead of this machine: check this \
         machine's clock and the builder's"
    )]
    FutureDated(UnixTime),
    /// It is another build with the version and the build time of the one in service, so it may
    /// be the older of the two.
    #[error(
        "it may be older: another build of version {0} from the same second is in service, so \
         give it a higher version"
    )]
    SameVersion(u64),
}

/// Asked now and then while a load waits for its key: whether to give it up.
pub(super) type IsWithdrawn<'a> = &'a mut dyn FnMut() -> bool;

/// What a reload that did not fail came to.
pub(super) enum Change {
    Switched,
    /// That very build was in service already.
    None,
}

pub(super) struct Reloader<'a> {
    pub(super) shared: &'a Shared,
    pub(super) providers: &'a Providers,
    /// The first dictionary, if it was dated in the future when the server started.
    future_dated: Option<DictionaryInfo>,
}

impl<'a> Reloader<'a> {
    pub(super) fn new(shared: &'a Shared, providers: &'a Providers) -> Self {
        let future_dated = Some(shared.dictionary().info().clone()).filter(is_future_dated);
        Self { shared, providers, future_dated }
    }

    /// Judges the header first, so that a file which will be refused takes no memory.
    pub(super) fn load_file(
        &self,
        path: &Path,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Change, ReloadError> {
        self.judge(&peek(path)?)?;
        self.load(Dictionary::open(path)?, is_withdrawn)
    }

    pub(super) fn load(
        &self,
        new: Dictionary,
        is_withdrawn: IsWithdrawn<'_>,
    ) -> Result<Change, ReloadError> {
        self.judge(new.info())?;
        // Held to the end, so that this thread frees it and no worker stalls over that.
        let old = self.shared.dictionary();
        if is_same(new.info(), old.info()) {
            return Ok(Change::None);
        }
        let outcome = self.roll_out(&new, is_withdrawn);
        // This drops a load that came to nothing, and moves on a worker that restarted meanwhile.
        self.order(&self.shared.dictionary(), Goal::Serving).iter().for_each(drop);
        outcome.map(|()| Change::Switched)
    }

    /// Counts and logs an outcome.
    pub(super) fn record(&self, outcome: &Result<Change, ReloadError>) {
        let (metrics, dictionary) = (&self.shared.metrics, self.shared.dictionary());
        let (version, entries) = (dictionary.info().version(), dictionary.info().entries());
        match outcome {
            Ok(Change::Switched) => {
                metrics.reloads.inc();
                let expires_at = dictionary.info().expires_at().map(tracing::field::display);
                tracing::info!(version, entries, expires_at, "switched to a new dictionary");
            }
            Ok(Change::None) => tracing::info!(version, "the dictionary is unchanged"),
            Err(error) => {
                let (reason, error) = (error.label(), causes(error));
                metrics.failed_reloads.count(reason);
                tracing::error!(reason, error, serving = version, "refused a new dictionary");
            }
        }
        metrics.is_stale.set(outcome.is_err().into());
    }

    fn judge(&self, new: &DictionaryInfo) -> Result<(), ReloadError> {
        let old = self.shared.dictionary().info().clone();
        let place = |info: &DictionaryInfo| info.shard().map(|s| (s.index(), s.count()));
        if !self.providers.read().map_err(ReloadError::Keys)?.contains(new.signing_key()) {
            Err(ReloadError::UnlistedKey)
        } else if new.name() != old.name() {
            Err(ReloadError::WrongName { offered: new.name().into(), serving: old.name().into() })
        } else if place(new) != place(&old) {
            Err(ReloadError::WrongShard)
        } else {
            self.judge_order(new, &old)?;
            match Validity::of(new) {
                Validity::Valid | Validity::ExpiresSoon(_) => Ok(()),
                Validity::Expired(expiry) => Err(ReloadError::Expired(expiry)),
                Validity::FutureDated(built_at) => Err(ReloadError::FutureDated(built_at)),
            }
        }
    }

    fn judge_order(&self, new: &DictionaryInfo, old: &DictionaryInfo) -> Result<(), ReloadError> {
        // Clients refuse such a build, so its version binds nobody. Only the first one is excused,
        // or a clock that is set back would allow a rollback from any other.
        let is_void = |first: &DictionaryInfo| is_same(first, old) && is_future_dated(first);
        if is_same(new, old) || self.future_dated.as_ref().is_some_and(is_void) {
            return Ok(());
        }
        let (offered, serving) = (new.version(), old.version());
        match (offered, new.built_at()).cmp(&(serving, old.built_at())) {
            Ordering::Less => Err(ReloadError::Older { offered, serving }),
            Ordering::Equal => Err(ReloadError::SameVersion(serving)),
            Ordering::Greater => Ok(()),
        }
    }

    /// All load before any switches, so that they differ for no more than a cycle.
    fn roll_out(&self, new: &Dictionary, is_withdrawn: IsWithdrawn<'_>) -> Result<(), ReloadError> {
        let (reports, mut loaded) = (self.order(new, Goal::Loaded), Err(ReloadError::NoWorker));
        loop {
            match reports.recv_timeout(POLL) {
                Ok(report) => loaded = Ok(report.map_err(ReloadError::Refused)?),
                Err(RecvTimeoutError::Disconnected) => break loaded?,
                Err(_)
                    if new.info().is_secret()
                        && self.shared.waiting_workers() > 0
                        && is_withdrawn() =>
                {
                    return Err(ReloadError::NoKey);
                }
                Err(_) => {}
            }
        }
        let mut outcome = Err(ReloadError::NoWorker);
        for report in self.order(new, Goal::Serving) {
            match report {
                // Clients never step back, so once one worker serves it, all must.
                Ok(()) => {
                    self.shared.current.send_replace(new.clone());
                    outcome = Ok(());
                }
                Err(fault) => outcome = outcome.or(Err(ReloadError::Refused(fault))),
            }
        }
        outcome
    }

    /// The reports of the workers whose instances live to make one.
    fn order(&self, dictionary: &Dictionary, goal: Goal) -> mpsc::Receiver<Result<(), Fault>> {
        let (report, reports) = mpsc::channel();
        for worker in &self.shared.workers {
            worker.order(Order { dictionary: dictionary.clone(), goal, report: report.clone() });
        }
        reports
    }
}

impl ReloadError {
    pub(super) const LABELS: &[&str] = &[
        "unreadable",
        "damaged",
        "unreadable_keys",
        "unlisted_key",
        "wrong_name",
        "wrong_shard",
        "older",
        "same_version",
        "expired",
        "future_dated",
        "refused",
        "no_worker",
        "no_key",
    ];

    fn label(&self) -> &'static str {
        match self {
            Self::Open(OpenError::Io(_)) => "unreadable",
            Self::Open(_) => "damaged",
            Self::Keys(_) => "unreadable_keys",
            Self::UnlistedKey => "unlisted_key",
            Self::WrongName { .. } => "wrong_name",
            Self::WrongShard => "wrong_shard",
            Self::Older { .. } => "older",
            Self::SameVersion(_) => "same_version",
            Self::Expired(_) => "expired",
            Self::FutureDated(_) => "future_dated",
            Self::Refused(_) => "refused",
            Self::NoWorker => "no_worker",
            Self::NoKey => "no_key",
        }
    }
}

/// What a file's header says, with its body unread.
pub(super) fn peek(path: &Path) -> Result<DictionaryInfo, OpenError> {
    Ok(read_header(open_regular(path)?)?.0)
}

fn is_future_dated(info: &DictionaryInfo) -> bool {
    info.built_at().is_future(UnixTime::now())
}

pub(super) fn is_same(one: &DictionaryInfo, other: &DictionaryInfo) -> bool {
    one.header().digest() == other.header().digest()
}
