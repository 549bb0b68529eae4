//! The sizes of an epoch, of its shuffle and of the disk. All of it is public.

use core::ops::Range;

use circlegame_oblivious::{LANES, Sorter};

use crate::storage::PAGE_LEN;

/// The words of a page, before its tag.
pub(super) const PAGE_WORDS: usize = (PAGE_LEN - 16) / size_of::<u32>();

/// The records whose labels come from one run of key stream.
pub(super) const LABEL_RUN: u32 = 64;

/// An epoch has a query for at least this many blocks. The host's memory for the ORAMs is then up to
/// about a quarter of the dictionary. With 64, a table of just under 8 GiB would shuffle twice as often.
const BLOCKS_PER_QUERY: u32 = 56;

/// The queries of an epoch for each cell of the index.
const QUERIES_PER_CELL: u32 = 32;

/// With shorter pieces, most of a sort would be fillers.
const SHORTEST_PIECE: u32 = 512;

/// A shuffle has two passes. The first sorts each *batch* of records into a *piece* for each *part* of
/// the labels, with fillers so that all pieces are equally long. The second sorts each part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) regions: usize,
    /// The queries that one copy answers.
    pub(super) epoch: u32,
    /// The blocks in a region, and the words in each.
    pub(super) blocks: u32,
    pub(super) words: usize,
    /// Those blocks, and then a dummy for each query.
    pub(super) records: u32,
    /// The lines of a plane in one sort.
    pub(super) lines: usize,
    pub(super) batches: u32,
    pub(super) batch_len: u32,
    pub(super) parts: u32,
    /// The bits of a label below those of its part.
    pub(super) part_shift: u32,
    /// The records and fillers in a piece, its pages, and the most in one of those.
    pub(super) piece_len: u32,
    pub(super) piece_pages: u32,
    pub(super) piece_page_len: usize,
    /// The pages of a part in a copy, and the most records in one. Some stay empty.
    pub(super) part_pages: u32,
    pub(super) page_len: usize,
}

impl Plan {
    // Out of line, so that the audit can allow its divisions alone.
    #[inline(never)]
    pub(super) fn new(blocks: u32, words: usize, regions: usize) -> Self {
        let epoch = 1 << (blocks / BLOCKS_PER_QUERY).max(QUERIES_PER_CELL).ilog2();
        let records = (blocks + epoch).next_multiple_of(LABEL_RUN);

        // The smallest sort that will do, with as few parts as can be.
        let (mut slots, mut parts) = ((Sorter::MIN_LINES * LANES) as u32, 1);
        let (piece_len, batch_len) = loop {
            let piece_len = slots / parts;
            let mean = if parts == 1 { piece_len } else { safe_mean(piece_len) };
            let batch_len = parts * mean / LABEL_RUN * LABEL_RUN;
            if records.div_ceil(batch_len) <= parts {
                break (piece_len, batch_len);
            }
            let has_room = parts < slots / SHORTEST_PIECE;
            (slots, parts) = if has_room { (slots, parts + 1) } else { (2 * slots, 1) };
        };

        // A piece has a label and a number beside each block, and a copy only the number.
        let (piece_page_len, page_len) = (PAGE_WORDS / (words + 2), PAGE_WORDS / (words + 1));
        let fullest_part = safe_room(records.div_ceil(parts)).min(records);
        Self {
            regions,
            epoch,
            blocks,
            words,
            records,
            lines: slots as usize / LANES,
            batches: records.div_ceil(batch_len),
            batch_len,
            parts,
            part_shift: 31 - parts.next_power_of_two().ilog2(),
            piece_len,
            piece_pages: piece_len.div_ceil(piece_page_len as u32),
            piece_page_len,
            // A page ends early where it would split records with one label.
            part_pages: fullest_part.div_ceil(page_len as u32 - 1),
            page_len,
        }
    }

    #[inline(always)]
    pub(super) fn cells(&self) -> u32 {
        self.epoch / QUERIES_PER_CELL
    }

    /// The numbers of a batch's records.
    #[inline(always)]
    pub(super) fn batch(&self, batch: u32) -> Range<u32> {
        batch * self.batch_len..self.records.min((batch + 1) * self.batch_len)
    }

    /// The least label of a part. Labels are negative as signed numbers, so zero sorts after all.
    #[inline(always)]
    pub(super) fn first_label(&self, part: u32) -> u32 {
        (part << self.part_shift).wrapping_add(1 << 31)
    }

    /// The disk starts with the pieces, which the regions use in turn.
    #[inline(always)]
    pub(super) fn piece_page(&self, batch: u32, part: u32) -> u64 {
        u64::from(batch * self.parts + part) * u64::from(self.piece_pages)
    }

    #[inline(always)]
    pub(super) fn copy_pages(&self) -> usize {
        (self.parts * self.part_pages) as usize
    }

    /// Then come two sets of copies, for even epochs and for odd ones.
    #[inline(always)]
    pub(super) fn copy_page(&self, set: usize, region: usize) -> u64 {
        self.piece_page(self.batches, 0)
            + ((set * self.regions + region) * self.copy_pages()) as u64
    }

    #[inline(always)]
    pub(super) fn disk_pages(&self) -> u64 {
        self.copy_page(2, 0)
    }
}

/// By Bernstein's inequality, a binomial count with this mean exceeds the result with odds below e^-60.
/// The largest shuffle has under 2^22 pieces and parts.
#[inline(always)]
fn safe_room(mean: u32) -> u32 {
    mean + 21 + (120 * mean + 400).isqrt()
}

/// A mean for which that room is safe.
#[inline(always)]
fn safe_mean(room: u32) -> u32 {
    room + 38 - (120 * room + 1600).isqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Chernoff's bound on the log2 of the odds that a count with this mean exceeds its room.
    fn log2_tail(mean: f64, room: f64) -> f64 {
        extern crate std;
        (room - mean - room * std::primitive::f64::ln(room / mean)) / core::f64::consts::LN_2
    }

    #[test]
    fn every_size_fits_its_sorts_and_overflows_with_odds_below_2_to_the_minus_64() {
        let sizes = core::iter::successors(Some(1), |&n: &u32| Some(n + n / 7 + 1));
        for blocks in sizes.take_while(|&n| n < 1 << 27).chain([1 << 27]) {
            let plan = Plan::new(blocks, 16, 4);
            let slots = (plan.lines * LANES) as u32;
            assert!(
                plan.records >= blocks + plan.epoch
                    && plan.batch(plan.batches - 1).end == plan.records
            );
            assert!(plan.parts.max(plan.batches) * plan.piece_len <= slots, "{plan:?}");
            if plan.parts > 1 {
                let tries =
                    f64::from((4 * plan.parts * (plan.batches + 1)).next_power_of_two().ilog2());
                let mean = |records: u32| f64::from(records) / f64::from(plan.parts);
                let part_room = plan.part_pages * (plan.page_len as u32 - 1);
                for (records, room) in [(plan.batch_len, plan.piece_len), (plan.records, part_room)]
                {
                    assert!(tries + log2_tail(mean(records), room.into()) < -64.0, "{plan:?}");
                }
            }
        }
    }
}
