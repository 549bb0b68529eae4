//! The routed engine: one oblivious gather for each region.

use core::iter::repeat_n;

use circlegame_oblivious::{Gather, Kernel, Line, OutOfMemory, Secret, SecretVec, Verdict};

use crate::Digest;
use crate::encoding::Probed;
use crate::hashing::QueryKey;

/// A batch of queries on its way through one cycle.
///
/// [`admit`](Self::admit) queries, [`scan`](Self::scan) every chunk in order, take each
/// [`answer`](Self::answer), and [`clear`](Self::clear).
///
/// The digests and verdicts are secret. An observer learns how many there are.
pub struct Routed {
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

impl Routed {
    /// An engine with the largest batch that fits in `budget` bytes.
    pub fn new(kernel: Kernel, table: Probed, budget: usize) -> Result<Self, OutOfMemory> {
        const PER_QUERY: usize = size_of::<QueryKey>() + size_of::<u32>() + size_of::<Verdict>();
        let (region, reach) = (table.grid().region(), table.reach());
        let fit = |batch: usize| {
            let spare = budget.saturating_sub(Gather::least_memory(region, reach, batch));
            batch.min(spare / PER_QUERY)
        };
        let capacity = (0..=Gather::MAX_BATCH.ilog2()).map(|power| fit(1 << power)).max();
        let capacity = capacity.filter(|&capacity| capacity > 0).ok_or(OutOfMemory)?;
        Ok(Self {
            table,
            capacity,
            gather: Gather::new(kernel, region, reach, capacity, budget - capacity * PER_QUERY)?,
            sought: SecretVec::with_capacity(capacity)?,
            keys: SecretVec::with_capacity(capacity)?,
            verdicts: SecretVec::with_capacity(capacity)?,
            region: 0,
            scanned: 0,
            answered: 0,
        })
    }

    /// The largest batch.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds queries before the first chunk, up to the capacity.
    #[inline(never)]
    pub fn admit(&mut self, digests: &[Secret<Digest>]) {
        let spreader = self.table.grid().spreader();
        let (table, admitted) = (self.table, self.keys.len());
        self.keys.extend(digests.iter().map(|digest| spreader.query_key(*digest)));
        // Now, while the keys are in the cache.
        self.sought.extend(self.keys[admitted..].iter().map(|key| table.sought(*key, 0)));
    }

    /// Takes the next chunk. No branch or address depends on what it holds.
    pub fn scan(&mut self, chunk: &[Line]) {
        if self.scanned == 0 {
            self.start_region();
        }
        self.gather.scan(chunk);
        self.scanned += chunk.len();
        if self.scanned == self.table.grid().region().lines() {
            self.finish_region();
        }
    }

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

    /// Once the cycle is whole, takes out the oldest queries, one for each of `verdicts`.
    pub fn answer(&mut self, verdicts: &mut [Verdict]) {
        assert!(self.region == self.table.grid().regions(), "the cycle is not whole");
        verdicts.copy_from_slice(&self.verdicts[self.answered..][..verdicts.len()]);
        self.answered += verdicts.len();
    }

    /// Erases the batch, at any point of its cycle.
    pub fn clear(&mut self) {
        self.gather.wipe();
        self.keys.clear();
        self.sought.clear();
        self.verdicts.clear();
        (self.region, self.scanned, self.answered) = (0, 0, 0);
    }
}
