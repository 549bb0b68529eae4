//! The versions below which a client does not step back.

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

    #[cfg(feature = "websocket")]
    pub(crate) fn raise(&mut self, other: Self) {
        *self = Self { all: self.all.max(other.all), future: self.future.max(other.future) };
    }
}

pub(crate) fn is_from_future(dictionary: &DictionaryInfo, now: UnixTime) -> bool {
    dictionary.built_at().is_future(now)
}
