//! The versions below which a client does not step back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{DictionaryInfo, UnixTime};

/// The least versions that are accepted.
///
/// A client cannot tell whether its clock is slow or a builder's is fast. So a dictionary from the
/// future sets a floor only for others from the future: a slow clock still sees every rollback
/// among them, and one misdated build does not block the right ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct Floor {
    pub(crate) all: u64,
    future: u64,
}

impl Floor {
    pub(crate) fn least_for(self, dictionary: &DictionaryInfo, now: UnixTime) -> u64 {
        if is_from_future(dictionary, now) { self.all.max(self.future) } else { self.all }
    }

    pub(crate) fn accept(&mut self, dictionary: &DictionaryInfo, now: UnixTime) {
        let least = if is_from_future(dictionary, now) { &mut self.future } else { &mut self.all };
        *least = dictionary.version().max(*least);
    }
}

/// The floor of all the sessions with one server, since an old one can still get replies after a
/// new one has seen a newer version. Each shard has its own, because an update reaches the shards
/// one by one. It has no lock, which another thread could hold at a fork.
#[derive(Clone, Default)]
pub(crate) struct SharedFloor(Arc<[AtomicU64; 2]>);

impl SharedFloor {
    /// Raises this floor and one session's own to the higher of the two.
    pub(crate) fn level_with(&self, own: &mut Floor) {
        for (shared, own) in self.0.iter().zip([&mut own.all, &mut own.future]) {
            *own = shared.fetch_max(*own, Ordering::SeqCst).max(*own);
        }
    }
}

pub(crate) fn is_from_future(dictionary: &DictionaryInfo, now: UnixTime) -> bool {
    dictionary.built_at().is_future(now)
}
