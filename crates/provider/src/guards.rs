//! Checks on a build against the dictionary that it replaces.

use std::collections::BTreeMap;

use circlegame_core::UnixTime;

use crate::BuildError;
use crate::output::{History, Previous};

/// A list or a kind with fewer entries may shrink by any share.
const GUARDED_ENTRIES: u64 = 100;

/// Checks that keep a bad build from following a good one. With them, a build fails if:
///
/// - a list of 100 entries or more would shrink by more than half, or a kind of that size would;
/// - it has already expired, and the dictionary that it would replace has not;
/// - it is public, and the dictionary before it is secret.
///
/// A set of shards counts as one list. The first and the last check also look at a newer build of
/// the same name that went to the same path in another number of shards. A file whose header is
/// damaged, or that is no dictionary, is replaced without a check.
#[derive(Clone, Copy, Debug)]
pub struct Guards {
    max_shrink: u8,
    allow_public: bool,
}

/// What is known so far of the new dictionary.
pub(crate) struct Candidate {
    pub(crate) is_secret: bool,
    pub(crate) expires_at: Option<UnixTime>,
    /// The entries under each kind's label, once they are counted.
    pub(crate) kinds: Option<BTreeMap<&'static str, u64>>,
}

impl Guards {
    /// The default for [`Self::max_shrink`].
    pub const DEFAULT_MAX_SHRINK: u8 = 50;

    /// All the checks.
    pub fn new() -> Self {
        Self { max_shrink: Self::DEFAULT_MAX_SHRINK, allow_public: false }
    }

    /// Lets the list, and each of its kinds, lose up to this share of its entries. 100 allows any.
    pub fn max_shrink(mut self, percent: u8) -> Self {
        self.max_shrink = percent;
        self
    }

    /// Lets a public dictionary follow a secret one.
    pub fn allow_public(mut self) -> Self {
        self.allow_public = true;
        self
    }

    pub(crate) fn check(&self, new: &Candidate, history: &History) -> Result<(), BuildError> {
        let now = UnixTime::now();
        if let Some(expiry) = new.expires_at.filter(|expiry| *expiry <= now)
            && let Some(old) = history.replaced().filter(|old| !old.is_expired(now))
        {
            return Err(BuildError::Expired { path: old.path().into(), expiry });
        }
        for old in history.baselines(now) {
            if old.is_secret() && !new.is_secret && !self.allow_public {
                return Err(BuildError::NoLongerSecret { path: old.path().into() });
            }
            new.kinds.iter().try_for_each(|kinds| self.check_size(kinds, old))?;
        }
        Ok(())
    }

    /// Each kind counts too, since one feed's growth can hide the loss of another.
    fn check_size(&self, new: &BTreeMap<&str, u64>, old: &Previous) -> Result<(), BuildError> {
        let kinds = old.kinds();
        let total = kinds.values().fold(0u64, |sum, entries| sum.saturating_add(*entries));
        let each = kinds.iter().map(|(&label, &before)| SizeChange {
            kind: Some(label),
            before,
            after: new.get(label).copied().unwrap_or(0),
        });
        let whole = SizeChange { kind: None, before: total, after: new.values().sum() };
        let changes = [whole].into_iter().chain(each);
        let mut refused = changes.filter(|change| change.percent_lost() > self.max_shrink);
        let Some(first) = refused.next() else { return Ok(()) };
        Err(BuildError::Shrinks {
            path: old.path().into(),
            kind: first.kind.map(Into::into),
            before: first.before,
            after: first.after,
            percent: refused
                .map(|change| change.percent_lost())
                .fold(first.percent_lost(), u8::max),
        })
    }
}

impl Default for Guards {
    fn default() -> Self {
        Self::new()
    }
}

/// The entries of one kind, or of all.
struct SizeChange<'a> {
    kind: Option<&'a str>,
    before: u64,
    after: u64,
}

impl SizeChange<'_> {
    /// Rounded up.
    fn percent_lost(&self) -> u8 {
        if self.before < GUARDED_ENTRIES {
            return 0;
        }
        let lost = u128::from(self.before.saturating_sub(self.after));
        (100 * lost).div_ceil(self.before.into()) as u8
    }
}
