//! The 4-ary cuckoo table.
//!
//! One of an entry's four slots holds its fingerprint. Zero marks an empty slot and is nobody's
//! fingerprint, so empty slots match nothing. There is no stash.

use super::Grid;
use crate::hashing::{Key, scale};

/// A cuckoo table's size and hash functions.
#[derive(Clone, Copy)]
pub struct Cuckoo(Grid);

impl Cuckoo {
    /// The number of regions, and of an entry's candidate slots.
    pub const REGIONS: usize = 4;

    /// `None` unless the grid has four regions.
    pub fn new(grid: Grid) -> Option<Self> {
        (grid.regions() == Self::REGIONS).then_some(Self(grid))
    }

    /// Where the slots are.
    #[inline(always)]
    pub fn grid(&self) -> &Grid {
        &self.0
    }

    /// What is stored for a key, in constant time. It is never zero.
    #[inline(always)]
    pub fn fingerprint(&self, key: Key) -> u32 {
        scale(self.0.hash(key, Self::REGIONS), self.0.part().width.max()).wrapping_add(1)
    }

    pub(super) fn false_positive_rate(&self, entries: u64) -> f64 {
        // The four regions' loads add up to entries over one region's slots.
        let region = self.0.region();
        entries as f64 / f64::from(region.slots) / f64::from(region.width.max())
    }
}
