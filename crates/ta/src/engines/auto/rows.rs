//! A table's rows as the blocks of an ORAM. A row is one lane of a group of slots, so it holds all
//! that a query wants from one region.

use bytemuck::Zeroable;
use circlegame_core::encoding::Probed;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::blocks::{Mask, field};
use circlegame_oblivious::{Kernel, LANES, Line, Secret, SlotWidth, Verdict, wipe};
use circlegame_oram::ResidentOram;
use zeroize::Zeroizing;

use crate::engines::check_overflow;
use crate::engines::routed::Batch;
use crate::engines::tally::Tally;
use crate::{Fault, Tee};

const ROW_SLOTS: u32 = SlotWidth::GROUP / LANES as u32;

/// The lines that one step of a load clears. That takes about a millisecond.
const CLEARED_LINES: usize = 1 << 15;

pub(super) struct RowOram {
    kernel: Kernel,
    table: Probed,
    oram: ResidentOram,
}

impl RowOram {
    /// The queries that one step looks up. That many take each tree through whole evictions.
    pub(super) const STEP_QUERIES: usize = 16;

    /// The bytes that it takes. `None` if the table has more rows than an ORAM holds.
    pub(super) fn memory(table: &Probed) -> Option<u64> {
        Some(ResidentOram::memory(rows(table)?, row_words(table)))
    }

    pub(super) fn new(kernel: Kernel, table: Probed, tee: &mut dyn Tee) -> Result<Self, Fault> {
        let mut seed = Zeroizing::new([0; 16]);
        tee.fill_random(&mut *seed)?;
        let rows = rows(&table).ok_or(Fault::OutOfMemory)?;
        let oram = ResidentOram::new(kernel, rows, row_words(&table), &seed)?;
        Ok(Self { kernel, table, oram })
    }

    pub(super) fn is_cleared(&self) -> bool {
        self.oram.is_cleared()
    }

    pub(super) fn clear_some(&mut self) {
        self.oram.clear_some(CLEARED_LINES);
    }

    /// Adds the rows of the table's next chunk. Returns whether a stash overflowed.
    #[inline(never)]
    pub(super) fn push(&mut self, chunk: &[Line]) -> Mask {
        let (mut lines, words) = (Secret::slice(chunk), row_words(&self.table));
        let (mut row, mut overflow) = ([Secret::new(0); ROW_SLOTS as usize], Mask::NO);
        while let Some(group) = lines.split_off(..words) {
            for lane in 0..LANES {
                row.iter_mut().zip(group).for_each(|(word, line)| *word = line.lanes()[lane]);
                overflow |= self.oram.push(&row[..words]);
            }
        }
        overflow
    }

    /// Looks up the batch's next few queries. After an error it must be dropped.
    pub(super) fn decide_some(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        batch.decide_some(Self::STEP_QUERIES, &mut |key, value| self.look_up(key, value))
    }

    #[inline(never)]
    fn look_up(&mut self, key: QueryKey, value: &mut [Secret<u32>]) -> Result<Verdict, Fault> {
        let (table, grid) = (&self.table, self.table.grid());
        let (mut verdict, mut row) = ([table.initial_verdict()], [Secret::zeroed()]);
        let (width, region_rows) = (grid.region().width, grid.region().slots / ROW_SLOTS);
        for region in 0..grid.regions() {
            let position = grid.query_position(key, region);
            let group = position >> SlotWidth::GROUP.ilog2();
            let within = group << LANES.ilog2() | position & (LANES as u32 - 1);
            let mut tally = Tally::new(table, key, region);
            for level in 0..grid.depth() {
                let first_row = (region * grid.depth() + level) as u32 * region_rows;
                check_overflow(self.oram.read(within.wrapping_add(first_row), &mut row[0]))?;
                tally.take(level, &mut verdict, value, |position| {
                    let number = position >> LANES.ilog2() & (ROW_SLOTS - 1);
                    field(self.kernel, &row, number.wrapping_mul(width.bits())) & width.max()
                });
            }
        }
        wipe(&mut row);
        Ok(verdict[0])
    }
}

fn rows(table: &Probed) -> Option<u32> {
    let grid = table.grid();
    let rows = (grid.region().slots / ROW_SLOTS).checked_mul(grid.body_regions() as u32);
    rows.filter(|rows| *rows <= ResidentOram::MAX_BLOCKS)
}

fn row_words(table: &Probed) -> usize {
    table.grid().region().width.lines(SlotWidth::GROUP)
}
