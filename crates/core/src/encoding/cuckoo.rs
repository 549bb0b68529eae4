//! The 4-ary cuckoo table.
//!
//! One of an entry's four slots holds its fingerprint. Zero marks an empty slot and is nobody's
//! fingerprint, so empty slots match nothing. There is no stash.

use super::Grid;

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
}
