//! The paged engine: Figures 3 to 5 of *The Circle Game*, with its oblivious pages.
//!
//! **It leaks.** Which pages of memory it touches, and when, is the same for any queries. But a
//! host that sees addresses within a page, as through the cache, learns each query.

mod page;
mod shelf;

use circlegame_oblivious::{Gather, Line, OutOfMemory, SecretVec, SlotWidth, Verdict, wipe};
use page::Wanted;
use shelf::Shelf;

use crate::Digest;
use crate::encoding::Encoding;
use crate::hashing::Key;

/// The slots that are unpacked at once, and then run past every page.
const RUN: usize = 16 * SlotWidth::GROUP as usize;

/// A query in flight: the two halves of its key, and its group of pages.
type Seat = [u64; 3];

/// Queries that join at any chunk, and leave in the same order.
///
/// [`admit`](Self::admit) queries, and [`scan`](Self::scan) the chunks round and round. Once a
/// query has seen them all, its [`answer`](Self::answer) is right.
pub struct Paged {
    encoding: Encoding,
    shelf: Shelf,
    /// A ring, which grows as far as it is used.
    seats: SecretVec<Seat>,
    capacity: usize,
    first: usize,
    queries: usize,
    region: usize,
    /// The lines of that region that have come past.
    scanned: usize,
    /// For differences, the sum of those lines.
    sum: u64,
}

impl Paged {
    /// An engine with as many pages as fit in `budget` bytes.
    #[inline(never)]
    pub fn new(encoding: Encoding, budget: usize) -> Result<Self, OutOfMemory> {
        let (probes, per_group) = (probes(&encoding), per_group(&encoding));
        let group_cost = Shelf::group_cost(probes) + per_group * size_of::<Seat>();
        let groups = (budget.saturating_sub(Shelf::FIXED_COST) / group_cost)
            .min(Gather::MAX_BATCH.div_ceil(per_group));
        if groups == 0 {
            return Err(OutOfMemory);
        }
        let capacity = (groups * per_group).min(Gather::MAX_BATCH);
        let (shelf, seats) = (Shelf::new(probes, groups)?, SecretVec::with_capacity(capacity)?);
        Ok(Self {
            encoding,
            shelf,
            seats,
            capacity,
            first: 0,
            queries: 0,
            region: 0,
            scanned: 0,
            sum: 0,
        })
    }

    /// The most queries in flight.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds queries, up to the capacity.
    #[inline(never)]
    pub fn admit(&mut self, digests: &[Digest]) {
        for digest in digests {
            let key = self.encoding.spreader().key(digest);
            let group = self.shelf.vacancy(per_group(&self.encoding));
            let (pages, load) = self.shelf.group(group);
            for (probe, page) in pages.iter_mut().enumerate() {
                match &self.encoding {
                    Encoding::Probed(probed) => page.insert(*load, probed.position(key, probe)),
                    Encoding::Differences(differences) => {
                        page.insert(*load, differences.value(key))
                    }
                }
            }
            *load += 1;

            let ([high, low], place): ([u64; 2], _) =
                (bytemuck::cast(key), self.seat(self.queries));
            match self.seats.get_mut(place) {
                Some(seat) => *seat = [high, low, group as u64],
                None => self.seats.extend([[high, low, group as u64]].into_iter()),
            }
            self.queries += 1;
        }
    }

    /// Takes the next chunk, which must be public. After the last comes the first.
    #[inline(never)]
    pub fn scan(&mut self, mut chunk: &[Line]) {
        let (width, region_len) = (self.encoding.width(), self.encoding.layout().region_len);
        let mut buffer = [0; RUN];
        while !chunk.is_empty() {
            let (lines, slots) = width.unpack(chunk, &mut buffer);
            match &self.encoding {
                Encoding::Probed(probed) => {
                    let position = width.slots(self.scanned);
                    for probe in probed.probes_in(self.region) {
                        self.shelf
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
                    self.shelf.each_page(0, |page, len| page.mark_wanted(len, &values[..count]));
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

    /// Takes out the oldest queries, one for each of `verdicts`.
    #[inline(never)]
    pub fn answer(&mut self, verdicts: &mut [Verdict]) {
        for verdict in verdicts {
            let [high, low, group] = self.seats[self.first];
            wipe(&mut self.seats[self.first]);
            (self.first, self.queries) = (self.seat(1), self.queries - 1);

            let key: Key = bytemuck::cast([high, low]);
            let (pages, load) = self.shelf.group(group as usize);
            match &self.encoding {
                Encoding::Probed(probed) => {
                    *verdict = probed.presumption();
                    for (probe, (region, page)) in probed.probes().zip(pages).enumerate() {
                        let slot = page.remove(*load, probed.position(key, probe));
                        probed.judge(
                            &[probed.sought(key, region)],
                            &[slot],
                            core::slice::from_mut(verdict),
                        );
                    }
                }
                Encoding::Differences(differences) => {
                    *verdict = Verdict::equal(pages[0].remove(*load, differences.value(key)), 1);
                }
            }
            *load -= 1;
        }
    }

    /// Erases all queries. The next chunk is the first.
    pub fn clear(&mut self) {
        self.shelf.clear();
        self.seats.clear();
        (self.first, self.queries, self.region, self.scanned, self.sum) = (0, 0, 0, 0, 0);
    }

    /// The place in the ring that lies this far behind the oldest query.
    fn seat(&self, behind: usize) -> usize {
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
