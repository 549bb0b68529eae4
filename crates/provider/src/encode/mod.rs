//! From a list's keys to the body of a dictionary.

mod differences;
mod placement;
mod probed;

use std::ops::Range;

use circlegame_core::encoding::{Encoding, width_for};
use circlegame_core::{Representation, Shard};

use crate::BuildError;
use crate::keys::{KeyCounts, Keys, ValuedKeys};
use crate::scratch::Scratch;

/// One dictionary to encode.
pub(crate) struct Job<'a> {
    pub(crate) keys: &'a Keys,
    pub(crate) shard: Option<Shard>,
    pub(crate) key_counts: &'a KeyCounts,
    pub(crate) fpr_bits: u8,
    pub(crate) value_len: u8,
    /// The most slots in a region.
    pub(crate) max_slots: u32,
    /// The first eight bytes made the keys. The rest may be changed.
    pub(crate) seed: [u8; 32],
    pub(crate) body: &'a Scratch,
    /// Hears how many keys are placed.
    pub(crate) progress: &'a (dyn Fn(u64) + Sync),
}

/// No more entries than this fit in one dictionary. The last percent may not fit either.
pub(crate) fn capacity(representation: Representation, max_slots: u32) -> u64 {
    match representation {
        Representation::Differences => u32::MAX.into(),
        _ => probed::capacity(representation, max_slots),
    }
}

impl Job<'_> {
    /// Encodes with the first of these representations that has room.
    pub(crate) fn encode_first_fit(
        &mut self,
        representations: &[Representation],
    ) -> Result<Encoding, BuildError> {
        let mut outcomes =
            representations.iter().map(|&representation| self.encode(representation));
        let fitting = outcomes.find(|outcome| !matches!(outcome, Err(BuildError::TooManyEntries)));
        fitting.unwrap_or(Err(BuildError::TooManyEntries))
    }

    /// Writes the body, and checks on the way that it holds every key.
    fn encode(&mut self, representation: Representation) -> Result<Encoding, BuildError> {
        let width = width_for(self.fpr_bits).ok_or(BuildError::FprBits(self.fpr_bits))?;
        match representation {
            Representation::Differences => differences::encode(self, width),
            _ => probed::encode(self, representation, width),
        }
    }

    fn keys_in(&self, buckets: Range<usize>) -> Result<ValuedKeys, BuildError> {
        let sorted = self.keys.sorted(buckets.clone(), self.shard)?;
        let count = self.key_counts.buckets[buckets].iter().sum::<u64>() as usize;
        let is_whole = sorted.keys.len() == count
            && sorted.values.len() == count * usize::from(self.value_len);
        if is_whole { Ok(sorted) } else { Err(BuildError::LostEntry) }
    }
}
