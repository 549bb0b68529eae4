//! The Bloom filter, with a region of its own for each hash function.
//!
//! A slot is a word of 32 bits, and an entry sets one bit in each of its slots. At most half of a
//! region's bits are set, so each region halves the false-positive rate.

use circlegame_oblivious::{Secret, SlotWidth};

use super::Grid;
use crate::hashing::{Key, OF_AN_ENTRY, QueryKey};

/// A Bloom filter's size and hash functions.
#[derive(Clone, Copy)]
pub struct Bloom(Grid);

impl Bloom {
    /// The size of every filter's slots.
    pub const WIDTH: SlotWidth = SlotWidth::Bits32;

    /// `None` unless the grid's slots are words.
    pub fn new(grid: Grid) -> Option<Self> {
        (grid.part().width == Self::WIDTH).then_some(Self(grid))
    }

    /// Where the slots are.
    #[inline(always)]
    pub fn grid(&self) -> &Grid {
        &self.0
    }

    /// A word with the one bit that a key sets in its slot of a region, in constant time.
    #[inline(always)]
    pub(super) fn bit(&self, key: QueryKey, region: usize) -> Secret<u32> {
        // A product of fixed powers, since a shift's time can depend on its count.
        let number = self.0.hash(key, region).as_u32();
        (0..5).fold(Secret::new(1u32), |bit, place: u32| {
            let power = (number >> place & 1).wrapping_mul((1u32 << (1 << place)) - 1);
            bit.wrapping_mul(power.wrapping_add(1))
        })
    }

    /// An entry's slot, counted from the start of its segment's part of a region, and its bit there.
    #[inline(always)]
    pub fn vartime_place(&self, key: Key, region: usize) -> [u32; 2] {
        let key = QueryKey::from(key);
        [self.0.offset(key, region), self.bit(key, region)].map(|hash| hash.expose(OF_AN_ENTRY))
    }

    pub(super) fn false_positive_rate(&self, entries: u64) -> f64 {
        let bits = f64::from(self.0.region().slots) * f64::from(Self::WIDTH.bits());
        power(1.0 - power(1.0 - 1.0 / bits, entries), self.0.regions() as u64)
    }
}

/// `core` has no `powi`.
fn power(base: f64, exponent: u64) -> f64 {
    (0..u64::BITS).rev().fold(1.0, |product, place| {
        product * product * if exponent >> place & 1 == 1 { base } else { 1.0 }
    })
}
