//! The cuckoo table whose four slots are two pairs, each within one row.
//!
//! It fills nearly as tightly as four free slots do, and a gather fetches a pair for the price of
//! one slot. Fingerprints and empty slots are as in the 4-ary table.

use circlegame_oblivious::{Reach, Secret};

use super::Grid;
use crate::hashing::QueryKey;

/// A paired table's size and hash functions.
#[derive(Clone, Copy)]
pub struct Paired(Grid);

impl Paired {
    /// The number of regions. An entry has a pair of slots in each.
    pub const REGIONS: usize = 2;

    /// `None` unless the grid has two regions.
    pub fn new(grid: Grid) -> Option<Self> {
        (grid.regions() == Self::REGIONS).then_some(Self(grid))
    }

    /// Where the first slot of each pair is.
    #[inline(always)]
    pub fn grid(&self) -> &Grid {
        &self.0
    }

    /// A key's pair in a region, as a gather asks for it, in constant time.
    #[inline(always)]
    pub fn request(&self, key: QueryKey, region: usize) -> Secret<u32> {
        Reach::pair(self.0.query_position(key, region), self.0.hash(key, region).as_u32())
    }
}
