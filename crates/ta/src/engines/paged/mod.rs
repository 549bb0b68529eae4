//! The `paged` engine: Figures 3 to 5 of *The Circle Game*, with its oblivious pages.
//!
//! **It leaks.** Which pages of memory it touches, and when, is the same for any queries. But a
//! host that sees addresses within a page, as through the cache, learns each query.

mod groups;
mod page;

use alloc::boxed::Box;

use bytemuck::Zeroable;
use circlegame_core::Digest;
use circlegame_core::encoding::Encoding;
use circlegame_core::hashing::QueryKey;
use circlegame_oblivious::{Gather, Line, Secret, SecretVec, SlotWidth, Verdict, wipe};
use groups::PageGroups;
use page::Wanted;

use super::carousel::{self, Scanner};
use super::{EngineSetup, Loader};
use crate::Fault;
use crate::records::Records;

/// The slots that are unpacked at once, and then run past every page.
const RUN: usize = 16 * SlotWidth::GROUP as usize;

pub(super) fn start(setup: &EngineSetup) -> Box<dyn Loader> {
    carousel::start::<Paged>(setup)
}

/// A query in flight.
#[derive(Clone, Copy, Zeroable)]
struct Query {
    key: QueryKey,
    /// Its group of pages, which is public.
    group: usize,
}

/// Queries that join at any chunk, and leave in the same order.
struct Paged {
    encoding: Encoding,
    groups: PageGroups,
    /// The queries in flight. It grows as far as it is used.
    ring: SecretVec<Query>,
    memory: usize,
    capacity: usize,
    first: usize,
    queries: usize,
    region: usize,
    /// The lines of that region that have come past.
    scanned: usize,
    /// For differences, the sum of those lines.
    sum: u64,
}

impl Scanner for Paged {
    const JOINS_ANYWHERE: bool = true;

    // Out of line, so that the audit can allow its divisions alone.
    #[inline(never)]
    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault> {
        let encoding = setup.encoding;
        let (probes, per_group) = (probes(&encoding), per_group(&encoding));
        let group_cost = PageGroups::group_cost(probes) + per_group * size_of::<Query>();
        let groups = (memory.saturating_sub(PageGroups::FIXED_COST) / group_cost)
            .min(Gather::MAX_BATCH.div_ceil(per_group));
        if groups == 0 {
            return Err(Fault::OutOfMemory);
        }
        let capacity = (groups * per_group).min(Gather::MAX_BATCH);
        Ok(Self {
            encoding,
            groups: PageGroups::new(probes, groups)?,
            ring: SecretVec::with_capacity(capacity)?,
            memory,
            capacity,
            first: 0,
            queries: 0,
            region: 0,
            scanned: 0,
            sum: 0,
        })
    }

    fn memory(&self) -> usize {
        self.memory
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(never)]
    fn admit(&mut self, digests: &[Secret<Digest>]) {
        for digest in digests {
            let key = self.encoding.spreader().query_key(*digest);
            let group = self.groups.group_with_room(per_group(&self.encoding));
            let (pages, load) = self.groups.group(group);
            for (probe, page) in pages.iter_mut().enumerate() {
                match &self.encoding {
                    Encoding::Probed(probed) => page.insert(*load, probed.position(key, probe)),
                    Encoding::Differences(differences) => {
                        page.insert(*load, differences.value(key))
                    }
                }
            }
            *load += 1;

            let place = self.ring_index(self.queries);
            match self.ring.get_mut(place) {
                Some(query) => *query = Query { key, group },
                None => self.ring.extend([Query { key, group }].into_iter()),
            }
            self.queries += 1;
        }
    }

    /// The chunk must be public.
    #[inline(never)]
    fn scan(&mut self, mut chunk: &[Line]) {
        let (width, region_len) = (self.encoding.width(), self.encoding.layout().region_len);
        let mut buffer = [0; RUN];
        while !chunk.is_empty() {
            let (lines, slots) = width.unpack(chunk, &mut buffer);
            match &self.encoding {
                Encoding::Probed(probed) => {
                    let position = width.slots(self.scanned);
                    for probe in probed.probes_in(self.region) {
                        self.groups
                            .each_page(probe, |page, len| page.copy_wanted(len, position, slots));
                    }
                }
                Encoding::Differences(differences) => {
                    let (mut values, mut count) = ([0; RUN], 0);
                    for value in
                        slots.iter().filter_map(|slot| differences.step(&mut self.sum, *slot))
                    {
                        values[count] = value;
                        count += 1;
                    }
                    self.groups.each_page(0, |page, len| page.mark_wanted(len, &values[..count]));
                }
            }
            (chunk, self.scanned) = (&chunk[lines..], self.scanned + lines);
        }
        if (self.scanned * size_of::<Line>()) as u64 == region_len {
            (self.region, self.scanned, self.sum) = (self.region + 1, 0, 0);
            if self.region == self.encoding.layout().regions.into() {
                self.region = 0;
            }
        }
    }

    fn answer(&mut self, out: &mut Records) {
        out.fill(|verdicts| self.take_verdicts(verdicts));
    }

    fn clear(&mut self) {
        self.groups.clear();
        self.ring.clear();
        (self.first, self.queries, self.region, self.scanned, self.sum) = (0, 0, 0, 0, 0);
    }
}

impl Paged {
    #[inline(never)]
    fn take_verdicts(&mut self, verdicts: &mut [Verdict]) {
        for verdict in verdicts {
            let Query { key, group } = self.ring[self.first];
            wipe(core::slice::from_mut(&mut self.ring[self.first]));
            (self.first, self.queries) = (self.ring_index(1), self.queries - 1);

            let (pages, load) = self.groups.group(group);
            match &self.encoding {
                Encoding::Probed(probed) => {
                    *verdict = probed.initial_verdict();
                    for (probe, (region, page)) in probed.probes().zip(pages).enumerate() {
                        let slot = page.remove(*load, probed.position(key, probe));
                        probed.update_verdicts(
                            &[probed.sought(key, region)],
                            &[slot],
                            core::slice::from_mut(verdict),
                        );
                    }
                }
                Encoding::Differences(differences) => {
                    *verdict = Verdict::equal(
                        pages[0].remove(*load, differences.value(key)),
                        Secret::new(1),
                    );
                }
            }
            *load -= 1;
        }
    }

    /// The place in the ring that lies this far behind the oldest query.
    fn ring_index(&self, behind: usize) -> usize {
        (self.first + behind).checked_sub(self.capacity).unwrap_or(self.first + behind)
    }
}

fn per_group(encoding: &Encoding) -> usize {
    match encoding {
        Encoding::Probed(_) => u32::QUERIES,
        Encoding::Differences(_) => u64::QUERIES,
    }
}

/// A query has a place on this many pages.
fn probes(encoding: &Encoding) -> usize {
    match encoding {
        Encoding::Probed(probed) => probed.probes().len(),
        Encoding::Differences(_) => 1,
    }
}
