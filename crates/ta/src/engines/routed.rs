//! The `routed` engine: one oblivious gather for each region, for a whole batch at once.

use alloc::boxed::Box;
use core::iter::repeat_n;

use circlegame_core::Digest;
use circlegame_core::encoding::{Encoding, Probed};
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{Gather, Line, Secret, SecretVec, Verdict};

use super::carousel::{self, Scanner};
use super::{EngineSetup, Loader};
use crate::Fault;

pub(super) fn start(setup: &EngineSetup) -> Box<dyn Loader> {
    carousel::start::<Routed>(setup)
}

/// A batch of queries on its way through one cycle. An observer learns how many there are.
struct Routed {
    table: Probed,
    capacity: usize,
    gather: Gather,
    keys: SecretVec<QueryKey>,
    /// For each query, what its slots in this region are compared with.
    sought: SecretVec<Secret<u32>>,
    verdicts: SecretVec<Verdict>,
    region: usize,
    /// The lines of that region that have come past.
    scanned: usize,
    answered: usize,
}

impl Scanner for Routed {
    const JOINS_ANYWHERE: bool = false;

    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault> {
        const PER_QUERY: usize = size_of::<QueryKey>() + size_of::<u32>() + size_of::<Verdict>();
        let Encoding::Probed(table) = setup.encoding else {
            return Err(Fault::Mismatch(setup.engine, setup.encoding.representation()));
        };
        let (region, reach) = (table.grid().region(), table.reach());
        let fit = |batch: usize| {
            let spare = memory.saturating_sub(Gather::least_memory(region, reach, batch));
            batch.min(spare / PER_QUERY)
        };
        let capacity = (0..=Gather::MAX_BATCH.ilog2()).map(|power| fit(1 << power)).max();
        let capacity = capacity.filter(|&capacity| capacity > 0).ok_or(Fault::OutOfMemory)?;
        Ok(Self {
            table,
            capacity,
            gather: Gather::new(
                setup.kernel,
                region,
                reach,
                capacity,
                memory - capacity * PER_QUERY,
            )?,
            sought: SecretVec::with_capacity(capacity)?,
            keys: SecretVec::with_capacity(capacity)?,
            verdicts: SecretVec::with_capacity(capacity)?,
            region: 0,
            scanned: 0,
            answered: 0,
        })
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(never)]
    fn admit(&mut self, digests: &[Secret<Digest>]) {
        let spreader = self.table.grid().spreader();
        let (table, admitted) = (self.table, self.keys.len());
        self.keys.extend(digests.iter().map(|digest| spreader.query_key(*digest)));
        // Now, while the keys are in the cache.
        self.sought.extend(self.keys[admitted..].iter().map(|key| table.sought(*key, 0)));
    }

    /// No branch or address depends on what the chunk holds.
    fn scan(&mut self, chunk: &[Line]) {
        if self.scanned == 0 {
            self.start_region();
        }
        self.gather.scan(chunk);
        self.scanned += chunk.len();
        if self.scanned == self.table.grid().region().lines() {
            self.finish_region();
        }
    }

    fn answer(&mut self, verdicts: &mut [Verdict]) {
        assert!(self.region == self.table.grid().regions(), "the cycle is not whole");
        verdicts.copy_from_slice(&self.verdicts[self.answered..][..verdicts.len()]);
        self.answered += verdicts.len();
    }

    fn clear(&mut self) {
        self.gather.wipe();
        self.keys.clear();
        self.sought.clear();
        self.verdicts.clear();
        (self.region, self.scanned, self.answered) = (0, 0, 0);
    }
}

impl Routed {
    #[inline(never)]
    fn start_region(&mut self) {
        if self.region == 0 {
            self.gather.prepare(self.keys.len());
            self.verdicts.extend(repeat_n(self.table.initial_verdict(), self.keys.len()));
        }
        self.gather.plan(|requests| self.table.request(self.region, &self.keys, requests));
    }

    #[inline(never)]
    fn finish_region(&mut self) {
        if self.region > 0 && self.table.sought_varies() {
            let (table, region) = (self.table, self.region);
            self.sought.clear();
            self.sought.extend(self.keys.iter().map(|key| table.sought(*key, region)));
        }
        for slots in self.gather.finish() {
            self.table.update_verdicts(&self.sought, slots, &mut self.verdicts);
        }
        (self.region, self.scanned) = (self.region + 1, 0);
        if self.region == self.table.grid().regions() {
            self.gather.wipe();
            self.keys.clear();
            self.sought.clear();
        }
    }
}
