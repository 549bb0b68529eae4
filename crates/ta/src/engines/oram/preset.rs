//! The built-in settings, and how a region's slots are packed into blocks.
//!
//! The host picks only the engine. Memory decides how much is cached, but never the buckets, the
//! utilisation or the stash, on which the odds of an overflow rest.

use circlegame_oblivious::blocks::field;
use circlegame_oblivious::{Kernel, LANES, Line, Secret, SlotWidth, Table};
use circlegame_oram::{Config, Recursion};

/// The tuned preset's blocks are from this long to twice as long.
const SHORTEST_BLOCK: u32 = 64;

const PAPER_BLOCK: u32 = 4096;

/// The cache stops this many levels above the leaves, so it holds at most a 64th of the blocks'
/// tree.
const STORED_LEVELS: u32 = 5;

/// Beyond this, a cached bucket is as far away as a stored one.
const MAX_CACHED_LEVELS: u32 = 13;

/// A row is one lane of a group of slots: eight slots in whole words, at each level of the region.
const ROW_SLOTS: u32 = SlotWidth::GROUP / LANES as u32;

/// Enough that a product with a row's number is exact, and fits.
const RECIPROCAL_BITS: u32 = 37;

/// How long a block is.
#[derive(Clone, Copy)]
pub(in crate::engines) enum Preset {
    /// As short as suits the table.
    Tuned,
    /// 4 KiB, as in the paper.
    Paper,
    /// As short as can be, for a table that is not in a tree.
    Shortest,
    /// One row, for a device that reads any of them.
    #[cfg(feature = "trustore")]
    Row,
}

/// A block is a run of rows, so no slot lies in two blocks.
#[derive(Clone, Copy)]
pub(in crate::engines) struct Packing {
    width: SlotWidth,
    /// The levels of a region: its fingerprints, and each piece of its values.
    pub(in crate::engines) depth: u32,
    /// The rows in a region.
    pub(super) rows: u32,
    block_rows: u32,
    pub(in crate::engines) block_len: u32,
    /// Divides by `block_rows`, in constant time.
    reciprocal: u64,
}

impl Packing {
    // Out of line, so that the audit can allow its divisions alone.
    #[inline(never)]
    pub(in crate::engines) fn new(
        preset: Preset,
        Table { width, slots }: Table,
        depth: u32,
    ) -> Self {
        let (rows, row_len) = (slots / ROW_SLOTS, depth * width.bits() * ROW_SLOTS / 8);
        let (block_rows, block_len) = match preset {
            Preset::Paper => (PAPER_BLOCK / row_len, PAPER_BLOCK),
            Preset::Shortest => {
                let block_rows = SHORTEST_BLOCK.div_ceil(row_len);
                (block_rows, block_rows * row_len)
            }
            #[cfg(feature = "trustore")]
            Preset::Row => (1, row_len),
            Preset::Tuned => {
                // Just under a power of two of blocks wastes no level of the tree.
                let blocks = (rows / SHORTEST_BLOCK.div_ceil(row_len)).max(1);
                let block_rows = rows.div_ceil(1 << blocks.ilog2());
                (block_rows, block_rows * row_len)
            }
        };
        let reciprocal = (1u64 << RECIPROCAL_BITS).div_ceil(block_rows.into());
        Self { width, depth, rows, block_rows, block_len, reciprocal }
    }

    /// The blocks in a region.
    #[inline(always)]
    pub(in crate::engines) fn blocks(&self) -> u32 {
        self.vartime_block(self.rows - 1) + 1
    }

    /// The block that holds a position's slot, and the bit at which its fingerprint starts there.
    #[inline(always)]
    pub(super) fn locate(&self, position: Secret<u32>) -> (Secret<u32>, Secret<u32>) {
        const LANE_BITS: u32 = LANES.ilog2();
        let group = position >> SlotWidth::GROUP.ilog2();
        let row = group << LANE_BITS | position & (LANES as u32 - 1);
        let block = self.block(row);
        let within = row.wrapping_sub(block.wrapping_mul(self.block_rows));
        let slot =
            within.wrapping_mul(self.depth * ROW_SLOTS) | position >> LANE_BITS & (ROW_SLOTS - 1);
        (block, slot.wrapping_mul(self.width.bits()))
    }

    /// The block that holds a public row.
    #[inline(always)]
    pub(super) fn vartime_block(&self, row: u32) -> u32 {
        self.block(Secret::new(row)).expose("the row is public")
    }

    #[inline(always)]
    fn block(&self, row: Secret<u32>) -> Secret<u32> {
        (row.as_u64().wrapping_mul(self.reciprocal) >> RECIPROCAL_BITS).as_u32()
    }

    /// One level's slot, for the fingerprint at a secret bit of a block.
    pub(super) fn slot(
        &self,
        kernel: Kernel,
        block: &[Secret<Line>],
        bit: Secret<u32>,
        level: usize,
    ) -> Secret<u32> {
        let bit = bit.wrapping_add(level as u32 * ROW_SLOTS * self.width.bits());
        field(kernel, block, bit) & self.width.max()
    }

    /// The first line of a public row in its region.
    pub(super) fn line(&self, row: u32) -> usize {
        row as usize / LANES * self.row_words()
    }

    /// Copies one level of a public row to its place in its block, from lines that start at its first.
    pub(super) fn pack(&self, row: u32, level: usize, lines: &[Line], block: &mut [Secret<u32>]) {
        let within = (row - self.vartime_block(row) * self.block_rows) * self.depth;
        let words = &mut block[(within as usize + level) * self.row_words()..][..self.row_words()];
        for (word, line) in words.iter_mut().zip(lines) {
            *word = Secret::new(line.0[row as usize % LANES]);
        }
    }

    fn row_words(&self) -> usize {
        (self.width.bits() * ROW_SLOTS / u32::BITS) as usize
    }
}

/// The fastest settings for which an ORAM fits in `share` bytes, or else the smallest.
pub(in crate::engines) fn config(
    blocks: u32,
    block_len: u32,
    kernel: Kernel,
    share: usize,
) -> Config {
    let share = share as u64;
    let mut config = Config::new(blocks, block_len as usize);
    let mut recursion = Recursion::default();
    // Up to an eighth of the share.
    recursion.private_positions = (share / 32).clamp(256, 1 << 15) as u32;
    (config.recursion, config.kernel) = (Some(recursion), kernel);
    let most = config.blocks.ilog2().saturating_sub(STORED_LEVELS).min(MAX_CACHED_LEVELS);
    config.cached_levels = most as u8;
    while config.cached_levels > 0 && config.memory().is_ok_and(|bytes| bytes > share) {
        config.cached_levels -= 1;
    }
    config
}

#[cfg(test)]
mod tests {
    use circlegame_oram::{Eviction, Protection};

    use super::*;
    use crate::boundary::{HEAD_LEN, MAX_REPLY_LEN};
    use crate::storage::{MAX_READ_LEN, PREFIX_LEN, REQUEST_LEN};

    fn packings() -> impl Iterator<Item = Packing> {
        let sizes = [128, 3 << 7, 17_280_000, Table::MAX_SLOTS - 128, Table::MAX_SLOTS];
        let tables = sizes.map(|slots| SlotWidth::ALL.map(|width| Table { width, slots }));
        let both = |table, depth| {
            [Preset::Tuned, Preset::Paper, Preset::Shortest]
                .map(|it| Packing::new(it, table, depth))
        };
        let deepest = |table: Table| 1 + 256u32.div_ceil(table.width.bits());
        let each = move |table| [1, 2, deepest(table)].map(|depth| both(table, depth));
        tables.into_iter().flatten().flat_map(each).flatten()
    }

    #[test]
    fn the_reciprocal_divides_exactly() {
        for packing in packings() {
            for row in (0..packing.rows).rev().take(1000) {
                assert_eq!(packing.vartime_block(row), row / packing.block_rows);
            }
        }
    }

    #[test]
    fn every_preset_meets_the_theorem_and_fits_the_boundary() {
        for (packing, memory) in packings().flat_map(|p| [0, 1 << 20, 1 << 26].map(|m| (p, m))) {
            let config = config(packing.blocks(), packing.block_len, Kernel::PORTABLE, memory);
            assert_eq!((config.bucket_blocks, config.utilisation_percent), (5, 10));
            assert_eq!((config.super_block, config.eviction), (1, Eviction::Never));
            assert_eq!(config.protection, Protection::Authenticated);
            // A query reads at most 32 paths.
            let odds = (0..config.stash_blocks).fold(32.0 * 14.0, |odds, _| odds * 0.6002);
            assert!(odds < 1.0 / (1u128 << 72) as f64);

            let bucket_len = 5 * (config.block_len + 8) + 48;
            assert!(2 * HEAD_LEN + PREFIX_LEN + REQUEST_LEN + bucket_len <= MAX_REPLY_LEN);
            assert!((config.blocks.ilog2() as usize + 2) * bucket_len <= MAX_READ_LEN);
        }
    }
}
