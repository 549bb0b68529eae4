//! A batch of queries, from their digests to their verdicts and values.

use core::iter::repeat_n;

use circlegame_core::Digest;
use circlegame_core::encoding::Probed;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{
    Gather, Kernel, Line, Secret, SecretVec, ShuffledTable, Table, Verdict,
};

use crate::Fault;
use crate::engines::carousel::Scanner;
use crate::engines::{EngineSetup, check_overflow};
use crate::records::Records;

const PER_QUERY: usize = size_of::<QueryKey>() + size_of::<u32>() + size_of::<Verdict>();

/// Decides one query by itself, and writes the pieces of its value.
type LookUp<'a> = &'a mut dyn FnMut(QueryKey, &mut [Secret<u32>]) -> Result<Verdict, Fault>;

/// The lines of a resident table that one step scans. Other work fits between the steps.
const SCANNED_LINES: usize = 40 * ShuffledTable::PIECE_LINES;

/// A batch of queries on its way through one cycle. An observer learns how many there are.
pub(in crate::engines) struct Batch {
    table: Probed,
    /// The lines in each region, with any padding.
    region_lines: usize,
    capacity: usize,
    gather: Gather,
    keys: SecretVec<QueryKey>,
    /// For each query, what its slots in this region are compared with.
    sought: SecretVec<Secret<u32>>,
    verdicts: SecretVec<Verdict>,
    /// The pieces of each query's value.
    values: SecretVec<Secret<u32>>,
    /// If there are values, whether each query's first slot in this region matched, and then the
    /// same for the second slots.
    matches: SecretVec<Verdict>,
    region: usize,
    /// Zero while that region's fingerprints come past, and then one more for each piece.
    level: usize,
    /// The lines of that level that have come past.
    scanned: usize,
    queries: usize,
    /// The queries whose verdicts are final, and those of them that have been taken out.
    decided: usize,
    answered: usize,
}

impl Scanner for Batch {
    const JOINS_ANYWHERE: bool = false;

    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault> {
        let table = setup.probed()?;
        Self::on(setup.kernel, table, table.grid().region(), memory)
    }

    fn memory(&self) -> usize {
        self.gather.memory() + self.capacity * per_query(&self.table)
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(never)]
    fn admit(&mut self, digests: &[Secret<Digest>]) {
        let (table, spreader) = (self.table, self.table.grid().spreader());
        self.keys.extend(digests.iter().map(|digest| spreader.query_key(*digest)));
        // Now, while the keys are in the cache.
        self.sought.extend(self.keys[self.queries..].iter().map(|key| table.sought(*key, 0)));
        self.values.extend(repeat_n(Secret::new(0), digests.len() * table.grid().pieces().count()));
        self.queries += digests.len();
    }

    /// No branch or address depends on what the chunk holds.
    fn scan(&mut self, chunk: &[Line]) {
        if self.scanned == 0 {
            if self.body_region() == 0 {
                self.gather.prepare(self.queries);
            }
            self.gather.plan(&|first, to| self.table.request(self.region, &self.keys[first..], to));
        }
        self.take(Secret::slice(chunk));
    }

    fn answer(&mut self, out: &mut Records) {
        let (first, pieces) = (self.answered, self.table.grid().pieces());
        out.fill(|verdicts| {
            verdicts.copy_from_slice(&self.verdicts[self.answered..self.decided][..verdicts.len()]);
            self.answered += verdicts.len();
        });
        let values = first * pieces.count()..self.answered * pieces.count();
        out.set_values(0, pieces, &self.values[values]);
    }

    fn clear(&mut self) {
        self.erase_queries();
        self.verdicts.clear();
        self.values.clear();
        (self.region, self.level, self.scanned) = (0, 0, 0);
        (self.queries, self.decided, self.answered) = (0, 0, 0);
    }
}

impl Batch {
    /// The largest that fits in `memory` bytes, for regions that are padded to the size `region`.
    // Out of line, so that the audit can allow its division alone.
    #[inline(never)]
    pub(super) fn on(
        kernel: Kernel,
        table: Probed,
        region: Table,
        memory: usize,
    ) -> Result<Self, Fault> {
        let (reach, pieces, per_query) =
            (table.reach(), table.grid().pieces().count(), per_query(&table));
        let fit = |batch: usize| {
            let spare = memory.saturating_sub(Gather::least_memory(region, reach, batch));
            batch.min(spare / per_query)
        };
        let capacity = (0..=Gather::MAX_BATCH.ilog2()).map(|power| fit(1 << power)).max();
        let capacity = capacity.filter(|&capacity| capacity > 0).ok_or(Fault::OutOfMemory)?;
        Ok(Self {
            table,
            region_lines: region.lines(),
            capacity,
            gather: Gather::new(kernel, region, reach, capacity, memory - capacity * per_query)?,
            sought: SecretVec::with_capacity(capacity)?,
            keys: SecretVec::with_capacity(capacity)?,
            verdicts: SecretVec::with_capacity(capacity)?,
            values: SecretVec::with_capacity(capacity * pieces)?,
            matches: SecretVec::with_capacity(capacity * matches_per_query(&table))?,
            region: 0,
            level: 0,
            scanned: 0,
            queries: 0,
            decided: 0,
            answered: 0,
        })
    }

    pub(in crate::engines) fn queries(&self) -> usize {
        self.queries
    }

    pub(in crate::engines) fn decided(&self) -> usize {
        self.decided
    }

    pub(in crate::engines) fn has_started(&self) -> bool {
        self.scanned > 0 || !self.verdicts.is_empty()
    }

    pub(super) fn is_answered(&self) -> bool {
        self.answered == self.queries
    }

    /// Scans the next lines of a resident table. After an error, the table must be dropped.
    #[inline(never)]
    pub(in crate::engines) fn scan_some(&mut self, table: &ShuffledTable) -> Result<(), Fault> {
        if self.scanned == 0 {
            if self.body_region() == 0 {
                self.gather.prepare_shuffled(self.queries);
            }
            let request = |first: usize, to: &mut [Secret<u32>]| {
                self.table.request(self.region, &self.keys[first..], to);
            };
            check_overflow(self.gather.plan_shuffled(table, &request))?;
        }
        let rest = &table.region(self.body_region())[self.scanned..];
        self.take(&rest[..rest.len().min(SCANNED_LINES)]);
        Ok(())
    }

    /// Has `look_up` decide the next queries, up to `most`, in place of a scan.
    pub(in crate::engines) fn decide_some(
        &mut self,
        most: usize,
        look_up: LookUp<'_>,
    ) -> Result<(), Fault> {
        let pieces = self.table.grid().pieces().count();
        for key in self.keys[self.decided..].iter().take(most) {
            let value = &mut self.values[self.verdicts.len() * pieces..][..pieces];
            self.verdicts.extend([look_up(*key, value)?].into_iter());
        }
        self.decided = self.verdicts.len();
        Ok(())
    }

    fn body_region(&self) -> usize {
        self.region * self.table.grid().depth() + self.level
    }

    fn take(&mut self, piece: &[Secret<Line>]) {
        self.gather.scan(piece);
        self.scanned += piece.len();
        if self.scanned < self.region_lines {
            return;
        }
        if self.level == 0 {
            self.finish_fingerprints()
        } else {
            self.finish_piece()
        }
        (self.level, self.scanned) = (self.level + 1, 0);
        if self.level == self.table.grid().depth() {
            (self.region, self.level) = (self.region + 1, 0);
        }
        if self.region == self.table.grid().regions() {
            self.erase_queries();
            self.decided = self.queries;
        }
    }

    #[inline(never)]
    fn finish_fingerprints(&mut self) {
        let (table, region) = (self.table, self.region);
        if region == 0 {
            self.verdicts.extend(repeat_n(table.initial_verdict(), self.queries));
        } else if table.sought_varies() {
            self.sought.clear();
            self.sought.extend(self.keys.iter().map(|key| table.sought(*key, region)));
        }
        self.matches.reset(self.queries * matches_per_query(&table));
        self.gather.finish(&mut |first, both| {
            for (side, slots) in both.into_iter().enumerate() {
                let matches = self.matches.get_mut(side * self.queries + first..);
                table.update_verdicts(&self.sought[first..], slots, &mut self.verdicts[first..]);
                table.update_verdicts(&self.sought[first..], slots, matches.unwrap_or_default());
            }
        });
    }

    #[inline(never)]
    fn finish_piece(&mut self) {
        let pieces = self.table.grid().pieces();
        self.gather.finish(&mut |first, both| {
            for (side, slots) in both.into_iter().enumerate() {
                let matches = &self.matches[side * self.queries + first..];
                pieces.keep(
                    self.level - 1,
                    matches,
                    slots,
                    &mut self.values[first * pieces.count()..],
                );
            }
        });
    }

    fn erase_queries(&mut self) {
        self.gather.wipe();
        self.keys.clear();
        self.sought.clear();
        self.matches.clear();
    }
}

fn matches_per_query(table: &Probed) -> usize {
    if table.grid().depth() > 1 { 2 } else { 0 }
}

fn per_query(table: &Probed) -> usize {
    PER_QUERY + table.grid().pieces().count() * size_of::<u32>() + matches_per_query(table)
}
