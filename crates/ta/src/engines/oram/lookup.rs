//! Looks queries up in full trees. They join at any time, and are answered one after another.
//!
//! An observer learns how many there are, and sees one random path for each in every tree.

use core::ops::Range;

use bytemuck::Zeroable;
use circlegame_core::Digest;
use circlegame_core::encoding::Probed;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{Gather, Kernel, Line, Secret, SecretVec, Verdict, wipe};

use super::preset::Packing;
use super::regions::{Accesses, MAX_REGIONS, RegionOrams};
use crate::Fault;
use crate::boundary::{Need, Placement};
use crate::engines::Lookup;
use crate::engines::tally::Tally;
use crate::exchange::Exchange;
use crate::records::Records;

const PER_QUERY: usize = size_of::<QueryKey>() + size_of::<Verdict>();

/// A dictionary in its ORAMs.
pub(super) struct OramTable {
    /// A cuckoo table, or a paired one. A pair lies in one row, and so in one block.
    pub(super) table: Probed,
    pub(super) packing: Packing,
    pub(super) kernel: Kernel,
    pub(super) orams: RegionOrams,
    /// The bytes that the ORAMs hold in private memory.
    pub(super) memory: usize,
}

pub(super) struct OramLookup {
    stored: OramTable,
    ring: QueryRing,
}

impl OramLookup {
    /// `memory` is the engine's whole budget.
    pub(super) fn new(stored: OramTable, memory: usize) -> Result<Self, Fault> {
        let capacity = QueryRing::capacity(&stored.table, memory);
        let ring = QueryRing {
            keys: SecretVec::zeroed(capacity)?,
            verdicts: SecretVec::zeroed(capacity)?,
            values: SecretVec::zeroed(capacity * stored.table.grid().pieces().count())?,
            admitted: 0,
            read: [0; _],
            answered: 0,
        };
        Ok(Self { stored, ring })
    }

    /// The bytes of that budget that it takes beside the ORAMs.
    pub(super) fn own_memory(table: &Probed, memory: usize) -> usize {
        QueryRing::capacity(table, memory) * per_query(table)
    }
}

/// It cannot recover from a failed step: to ask for a path again would link two queries.
impl Lookup for OramLookup {
    fn placement(&self) -> Placement {
        Placement::of(self.stored.memory + self.capacity() * per_query(&self.stored.table))
    }

    fn capacity(&self) -> usize {
        self.ring.keys.len()
    }

    fn room(&self) -> usize {
        self.capacity() - (self.ring.admitted - self.ring.answered) as usize
    }

    #[inline(never)]
    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        let ring = &mut self.ring;
        let spreader = self.stored.table.grid().spreader();
        for digest in digests {
            let place = ring.place(ring.admitted);
            ring.keys[place] = spreader.query_key(*digest);
            ring.admitted += 1;
        }
        ring.admitted
    }

    /// The queries whose paths have all been read. The last one also waits until they are written
    /// back, so that an idle engine owes the host nothing.
    fn progress(&self) -> u64 {
        let done = |region: usize| {
            let read = self.ring.read[region];
            read - u64::from(read == self.ring.admitted && self.stored.orams.is_busy(region))
        };
        (0..self.stored.table.grid().regions()).map(done).min().unwrap_or(0)
    }

    fn need(&self) -> Need {
        Need::Storage
    }

    /// Moves the queries along by a path in each region.
    #[inline(never)]
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let OramTable { table, packing, kernel, orams, .. } = &mut self.stored;
        let ring = &mut self.ring;
        let mut reads = SlotReads { table, packing, kernel: *kernel, ring, scratch: host.scratch };
        orams.step(&mut reads, &mut host.storage)
    }

    fn take(&mut self, out: &mut Records) {
        let (ring, pieces) = (&mut self.ring, self.stored.table.grid().pieces());
        for number in 0..out.count() {
            let value = ring.value(ring.answered + number as u64, pieces.count());
            out.set_values(number, pieces, &ring.values[value.clone()]);
            wipe(&mut ring.values[value]);
        }
        out.fill(|verdicts| {
            for verdict in verdicts {
                let place = ring.place(ring.answered);
                *verdict = core::mem::replace(&mut ring.verdicts[place], Verdict::NO);
                ring.keys[place] = QueryKey::zeroed();
                ring.answered += 1;
            }
        });
    }
}

/// The queries in flight. Number `n` lies at `n` modulo the capacity, which is a power of two.
struct QueryRing {
    keys: SecretVec<QueryKey>,
    verdicts: SecretVec<Verdict>,
    /// The pieces of each one's value.
    values: SecretVec<Secret<u32>>,
    admitted: u64,
    /// For each region, the queries whose slots have been read.
    read: [u64; MAX_REGIONS],
    answered: u64,
}

impl QueryRing {
    /// The ring takes up to a sixteenth of the engine's memory.
    fn capacity(table: &Probed, memory: usize) -> usize {
        let halvings = per_query(table).div_ceil(PER_QUERY).next_power_of_two().ilog2();
        1 << ((memory / 16 / PER_QUERY) >> halvings).clamp(1, Gather::MAX_BATCH).ilog2()
    }

    fn value(&self, query: u64, pieces: usize) -> Range<usize> {
        self.place(query) * pieces..(self.place(query) + 1) * pieces
    }

    fn place(&self, query: u64) -> usize {
        query as usize & (self.keys.len() - 1)
    }
}

fn per_query(table: &Probed) -> usize {
    PER_QUERY + table.grid().pieces().count() * size_of::<u32>()
}

/// Reads the block that holds each query's slots, and compares them with its fingerprint.
struct SlotReads<'a> {
    table: &'a Probed,
    packing: &'a Packing,
    kernel: Kernel,
    ring: &'a mut QueryRing,
    scratch: &'a mut [Line],
}

impl Accesses for SlotReads<'_> {
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        if self.ring.read[region] == self.ring.admitted {
            return None;
        }
        let key = self.ring.keys[self.ring.place(self.ring.read[region])];
        let (block, _) = self.packing.locate(self.table.grid().query_position(key, region));
        Some(block)
    }

    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]) {
        let place = self.ring.place(self.ring.read[region]);
        let key = self.ring.keys[place];
        let lines = &mut self.scratch[..block.len().div_ceil(size_of::<Line>())];
        let lines = Secret::expose_into(lines, "the copy is wiped below");
        Secret::cast_slice_mut(lines)[..block.len()].copy_from_slice(block);
        let value = self.ring.value(self.ring.read[region], self.table.grid().pieces().count());
        let (verdict, value) =
            (&mut self.ring.verdicts[place..=place], &mut self.ring.values[value]);
        let mut tally = Tally::new(self.table, key, region);
        for level in 0..self.table.grid().depth() {
            tally.take(level, verdict, value, |position| {
                self.packing.slot(self.kernel, lines, self.packing.locate(position).1, level)
            });
        }
        wipe(lines);
        self.ring.read[region] += 1;
    }
}
