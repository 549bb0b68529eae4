//! The queries in flight, for an engine that reads a block of each region for each, in turn.

use core::ops::Range;

use bytemuck::Zeroable;
use circlegame_core::Digest;
use circlegame_core::encoding::Probed;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{Gather, Kernel, Line, OutOfMemory, Secret, SecretVec, Verdict, wipe};

use super::preset::Packing;
use super::regions::MAX_REGIONS;
use crate::engines::tally::Tally;
use crate::records::Records;

const PER_QUERY: usize = size_of::<QueryKey>() + size_of::<Verdict>();

/// A table that is cut into blocks.
#[derive(Clone, Copy)]
pub(in crate::engines) struct BlockTable {
    /// A cuckoo table, or a paired one. A pair lies in one row, and so in one block.
    pub(in crate::engines) table: Probed,
    pub(in crate::engines) packing: Packing,
    pub(in crate::engines) kernel: Kernel,
}

/// Query number `n` lies at `n` modulo the capacity, which is a power of two.
pub(in crate::engines) struct QueryRing {
    blocks: BlockTable,
    keys: SecretVec<QueryKey>,
    verdicts: SecretVec<Verdict>,
    /// The pieces of each one's value.
    values: SecretVec<Secret<u32>>,
    pub(in crate::engines) admitted: u64,
    /// For each region, the queries whose slots have been read.
    pub(in crate::engines) read: [u64; MAX_REGIONS],
    answered: u64,
}

impl QueryRing {
    /// The bytes that it takes of an engine's whole budget, which are at most a sixteenth.
    pub(in crate::engines) fn memory(table: &Probed, budget: usize) -> usize {
        capacity(table, budget) * per_query(table)
    }

    pub(in crate::engines) fn new(blocks: BlockTable, budget: usize) -> Result<Self, OutOfMemory> {
        let capacity = capacity(&blocks.table, budget);
        Ok(Self {
            blocks,
            keys: SecretVec::zeroed(capacity)?,
            verdicts: SecretVec::zeroed(capacity)?,
            values: SecretVec::zeroed(capacity * blocks.table.grid().pieces().count())?,
            admitted: 0,
            read: [0; _],
            answered: 0,
        })
    }

    #[inline(always)]
    pub(in crate::engines) fn regions(&self) -> usize {
        self.blocks.table.grid().regions()
    }

    #[inline(always)]
    pub(in crate::engines) fn capacity(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    pub(in crate::engines) fn room(&self) -> usize {
        self.capacity() - (self.admitted - self.answered) as usize
    }

    /// Returns the number of all that it has admitted.
    #[inline(never)]
    pub(in crate::engines) fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        let spreader = self.blocks.table.grid().spreader();
        for digest in digests {
            let place = self.place(self.admitted);
            self.keys[place] = spreader.query_key(*digest);
            self.admitted += 1;
        }
        self.admitted
    }

    /// The number of the block that holds a query's slots in a region.
    #[inline(always)]
    pub(in crate::engines) fn block(&self, query: u64, region: usize) -> Secret<u32> {
        let BlockTable { table, packing, .. } = &self.blocks;
        packing.locate(table.grid().query_position(self.keys[self.place(query)], region)).0
    }

    /// Compares the slots of a region's next query, in its block, with its fingerprint.
    #[inline(never)]
    pub(in crate::engines) fn read_slots(
        &mut self,
        region: usize,
        block: &[Secret<u8>],
        scratch: &mut [Line],
    ) {
        let BlockTable { table, packing, kernel } = &self.blocks;
        let (place, value) = (self.place(self.read[region]), self.value(self.read[region]));
        let lines = &mut scratch[..block.len().div_ceil(size_of::<Line>())];
        let lines = Secret::expose_into(lines, "the copy is wiped below");
        Secret::cast_slice_mut(lines)[..block.len()].copy_from_slice(block);
        let (verdict, value) = (&mut self.verdicts[place..=place], &mut self.values[value]);
        let mut tally = Tally::new(table, self.keys[place], region);
        for level in 0..table.grid().depth() {
            tally.take(level, verdict, value, |position| {
                packing.slot(*kernel, lines, packing.locate(position).1, level)
            });
        }
        wipe(lines);
        self.read[region] += 1;
    }

    /// Moves the oldest answers into all of `out`, and erases their queries.
    pub(in crate::engines) fn take(&mut self, out: &mut Records) {
        let pieces = self.blocks.table.grid().pieces();
        for number in 0..out.count() {
            let value = self.value(self.answered + number as u64);
            out.set_values(number, pieces, &self.values[value.clone()]);
            wipe(&mut self.values[value]);
        }
        out.fill(|verdicts| {
            for verdict in verdicts {
                let place = self.place(self.answered);
                *verdict = core::mem::replace(&mut self.verdicts[place], Verdict::NO);
                self.keys[place] = QueryKey::zeroed();
                self.answered += 1;
            }
        });
    }

    fn value(&self, query: u64) -> Range<usize> {
        let pieces = self.blocks.table.grid().pieces().count();
        self.place(query) * pieces..(self.place(query) + 1) * pieces
    }

    fn place(&self, query: u64) -> usize {
        query as usize & (self.keys.len() - 1)
    }
}

fn capacity(table: &Probed, budget: usize) -> usize {
    let halvings = per_query(table).div_ceil(PER_QUERY).next_power_of_two().ilog2();
    1 << ((budget / 16 / PER_QUERY) >> halvings).clamp(1, Gather::MAX_BATCH).ilog2()
}

fn per_query(table: &Probed) -> usize {
    PER_QUERY + table.grid().pieces().count() * size_of::<u32>()
}
