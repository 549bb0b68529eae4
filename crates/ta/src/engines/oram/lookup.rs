//! Looks queries up in full trees. They join at any time, and are answered one after another.
//!
//! An observer learns how many there are, and sees one random path for each in every tree.

use circlegame_core::Digest;
use circlegame_oblivious::{Line, Secret};

use super::regions::{Accesses, RegionOrams};
use super::ring::{BlockTable, QueryRing};
use crate::Fault;
use crate::boundary::{Need, Placement};
use crate::engines::Lookup;
use crate::exchange::Exchange;
use crate::records::Records;

/// A dictionary in its ORAMs.
pub(super) struct OramTable {
    pub(super) blocks: BlockTable,
    pub(super) orams: RegionOrams,
    /// The bytes of private memory that the ORAMs and the queries take.
    pub(super) memory: usize,
}

pub(super) struct OramLookup {
    orams: RegionOrams,
    ring: QueryRing,
    memory: usize,
}

impl OramLookup {
    /// `budget` is the engine's whole budget.
    pub(super) fn new(
        OramTable { blocks, orams, memory }: OramTable,
        budget: usize,
    ) -> Result<Self, Fault> {
        Ok(Self { orams, ring: QueryRing::new(blocks, budget)?, memory })
    }
}

/// It cannot recover from a failed step: to ask for a path again would link two queries.
impl Lookup for OramLookup {
    fn placement(&self) -> Placement {
        Placement::of(self.memory)
    }

    fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    fn room(&self) -> usize {
        self.ring.room()
    }

    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        self.ring.admit(digests)
    }

    /// The queries whose paths have all been read. The last one also waits until they are written
    /// back, so that an idle engine owes the host nothing.
    fn progress(&self) -> u64 {
        let done = |region: usize| {
            let read = self.ring.read[region];
            read - u64::from(read == self.ring.admitted && self.orams.is_busy(region))
        };
        (0..self.ring.regions()).map(done).min().unwrap_or(0)
    }

    fn need(&self) -> Need {
        Need::Storage
    }

    /// Moves the queries along by a path in each region.
    #[inline(never)]
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let mut reads = SlotReads { ring: &mut self.ring, scratch: host.scratch };
        self.orams.step(&mut reads, &mut host.storage)
    }

    fn take(&mut self, out: &mut Records) {
        self.ring.take(out);
    }
}

/// Reads the block that holds each query's slots.
struct SlotReads<'a> {
    ring: &'a mut QueryRing,
    scratch: &'a mut [Line],
}

impl Accesses for SlotReads<'_> {
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        let query = self.ring.read[region];
        (query < self.ring.admitted).then(|| self.ring.block(query, region))
    }

    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]) {
        self.ring.read_slots(region, block, self.scratch);
    }
}
