//! A few queries that go through an epoch's three stages together, so that their reads overlap.
//!
//! The *index* tells whether a block has been read in this epoch, and at which step. Then each query
//! reads a page. Last, the *cache* takes the new block at this step, or gives up the earlier one.

use alloc::vec::Vec;

use bytemuck::Zeroable;
use circlegame_oblivious::blocks::{Mask, below, choose, equal, field};
use circlegame_oblivious::{Kernel, Line, OutOfMemory, Secret, SecretVec, wipe};

use super::copy::{Labels, RegionCopy};
use super::plan::{LABEL_RUN, Plan};
use crate::Fault;
use crate::engines::oram::{Accesses, MAX_REGIONS, QueryRing};
use crate::exchange::Exchange;
use crate::storage::{Medium, PAGE_LEN};

const MAX_QUERIES: usize = 16;

/// A cell of the index has this many pairs of words. The first has its epoch and the number of the
/// others that are in use. Each of those has a block's number and its step.
const CELL_PAIRS: usize = 64;
pub(super) const CELL_LEN: u32 = (CELL_PAIRS * 2 * size_of::<u32>()) as u32;

/// One query's look-up in one region.
#[derive(Clone, Copy, Zeroable)]
struct Access {
    /// The record that is read from the disk: its block at first, and a dummy if that is cached.
    number: Secret<u32>,
    label: Secret<u32>,
    /// All ones or zero.
    is_cached: Secret<u32>,
    /// Where the block is in the cache, or will be.
    step: Secret<u32>,
    page: u64,
}

pub(super) struct Group {
    plan: Plan,
    kernel: Kernel,
    pub(super) copies: Vec<RegionCopy>,
    /// The epoch in service, its steps before this group, and those that it will have in all.
    pub(super) epoch: u32,
    pub(super) steps: u32,
    limit: u32,
    /// For each region and cell, the labels that have been shown. No cell can hold more.
    shown: SecretVec<u8>,
    /// The number of the first query, and of all in the group.
    pub(super) first: u64,
    len: usize,
    /// For each region, those that have been through the index.
    indexed: [usize; MAX_REGIONS],
    accesses: SecretVec<Access>,
    blocks: SecretVec<Secret<u32>>,
}

impl Group {
    #[inline(always)]
    pub(super) fn memory(plan: &Plan) -> usize {
        let per_query = size_of::<Access>() + plan.words * size_of::<u32>();
        plan.regions * (MAX_QUERIES * per_query + plan.cells() as usize)
    }

    /// At the end of epoch 0, which has no steps.
    #[inline(always)]
    pub(super) fn new(
        plan: Plan,
        kernel: Kernel,
        copies: Vec<RegionCopy>,
    ) -> Result<Self, OutOfMemory> {
        Ok(Self {
            plan,
            kernel,
            copies,
            epoch: 0,
            steps: 0,
            limit: 0,
            shown: SecretVec::zeroed(plan.regions * plan.cells() as usize)?,
            first: 0,
            len: 0,
            indexed: [0; _],
            accesses: SecretVec::zeroed(plan.regions * MAX_QUERIES)?,
            blocks: SecretVec::zeroed(plan.regions * MAX_QUERIES * plan.words)?,
        })
    }

    #[inline(always)]
    pub(super) fn epoch_len(&self) -> u32 {
        self.plan.epoch
    }

    #[inline(always)]
    pub(super) fn is_spent(&self) -> bool {
        self.steps == self.limit
    }

    /// The ORAMs stay as they are. A cell of an earlier epoch counts as empty.
    #[inline(always)]
    pub(super) fn start_epoch(&mut self, epoch: u32) {
        (self.epoch, self.steps, self.limit) = (epoch, 0, self.plan.epoch);
        self.shown.fill(0);
    }

    /// Takes the next of the admitted queries.
    #[inline(always)]
    pub(super) fn start(&mut self, admitted: u64) {
        self.len = (admitted - self.first)
            .min((self.limit - self.steps).into())
            .min(MAX_QUERIES as u64) as usize;
        self.indexed = [0; _];
    }

    #[inline(always)]
    pub(super) fn is_indexed(&self) -> bool {
        self.indexed[..self.plan.regions].iter().all(|&count| count == self.len)
    }

    #[inline(always)]
    pub(super) fn is_answered(&self, ring: &QueryRing) -> bool {
        ring.read[..self.plan.regions].iter().all(|&read| read == self.first + self.len as u64)
    }

    #[inline(always)]
    pub(super) fn finish(&mut self) {
        (self.first, self.steps) = (self.first + self.len as u64, self.steps + self.len as u32);
        wipe(&mut self.accesses);
        wipe(&mut self.blocks);
    }

    #[inline(always)]
    fn place(&self, query: usize, region: usize) -> usize {
        query * self.plan.regions + region
    }

    #[inline(never)]
    fn label(&self, region: usize, number: Secret<u32>) -> Secret<u32> {
        let mut run = Labels::zeroed();
        self.copies[region].labels(&self.plan, number >> LABEL_RUN.ilog2(), &mut run);
        let label = field(self.kernel, &run, (number & (LABEL_RUN - 1)) << u32::BITS.ilog2());
        wipe(&mut run);
        label
    }

    /// False if the reply has no room for that.
    #[inline(always)]
    pub(super) fn ask_for_pages(&self, host: &mut Exchange) -> bool {
        let accesses = &self.accesses[..self.place(self.len, 0)];
        let has_room = host.storage.can_read(accesses.len(), PAGE_LEN);
        for access in accesses.iter().filter(|_| has_room) {
            host.storage.read(Medium::Disk, access.page * PAGE_LEN as u64, PAGE_LEN);
        }
        has_room
    }

    /// Picks each query's record out of its page, by touching them all.
    #[inline(never)]
    pub(super) fn take_pages(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let (Plan { words, page_len, regions, .. }, count) = (self.plan, self.place(self.len, 0));
        if host.storage.received() != count * PAGE_LEN {
            return Err(Fault::BadPage);
        }
        let mut are_found = Mask::YES;
        for (place, access) in self.accesses[..count].iter().enumerate() {
            let (block, mut is_found) = (&mut self.blocks[place * words..][..words], Mask::NO);
            self.copies[place & (regions - 1)].read(access.page, host, &mut |page| {
                for slot in 0..page_len {
                    let is_it = equal(page[slot], access.number);
                    is_found |= is_it;
                    for (plane, word) in (1..).zip(&mut *block) {
                        *word |= page[plane * page_len + slot] & is_it.word();
                    }
                }
            })?;
            are_found &= is_found;
        }
        // A missing block would read as clear.
        match are_found.word().expose_publicly("a genuine page always has its record") {
            0 => Err(Fault::BadPage),
            _ => Ok(()),
        }
    }
}

/// The first stage.
pub(super) struct IndexAccesses<'a>(pub(super) &'a mut Group, pub(super) &'a QueryRing);

impl Accesses for IndexAccesses<'_> {
    /// The regions keep in step, so that the epoch can end after any query.
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        let Self(group, ring) = self;
        let query = group.indexed[region];
        let is_ahead = group.indexed[..group.plan.regions].iter().any(|&other| other < query);
        if query == group.len || is_ahead {
            return None;
        }
        let number = ring.block(group.first + query as u64, region);
        let (label, place) = (group.label(region, number), group.place(query, region));
        group.accesses[place] = Access { number, label, ..Access::zeroed() };
        Some(label & (group.plan.cells() - 1))
    }

    fn visit(&mut self, region: usize, cell: &mut [Secret<u8>]) {
        let group = &mut *self.0;
        let query = group.indexed[region];
        let (place, step) = (group.place(query, region), group.steps + query as u32);
        let Access { number, label, .. } = group.accesses[place];
        let (is_cached, at) = find_or_add(Secret::cast_slice_mut(cell), group.epoch, number, step);

        let dummy = Secret::new(group.plan.blocks + step);
        let label = choose(is_cached, group.label(region, dummy), label);
        let shown = label.expose_publicly("it is the random label of a record that was never read");
        let (number, page) =
            (choose(is_cached, dummy, number), group.copies[region].page_of(shown));
        group.accesses[place] =
            Access { number, label, is_cached: is_cached.word(), step: at, page };
        group.indexed[region] += 1;

        let cells = group.plan.cells();
        let count = &mut group.shown[region * cells as usize + (shown & (cells - 1)) as usize];
        *count += 1;
        if usize::from(*count) == CELL_PAIRS - 1 {
            (group.len, group.limit) = (query + 1, step + 1);
        }
    }
}

/// Whether the cell has the block, and its step. If not, it adds the block at this step.
#[inline(always)]
fn find_or_add(
    cell: &mut [Secret<u32>],
    epoch: u32,
    number: Secret<u32>,
    step: u32,
) -> (Mask, Secret<u32>) {
    let ([[own_epoch, count], pairs @ ..], _) = cell.as_chunks_mut::<2>() else { unreachable!() };
    *count &= equal(*own_epoch, epoch).word();
    let (mut is_found, mut at) = (Mask::NO, Secret::new(step));
    for ([other, other_step], place) in pairs.iter_mut().zip(0..) {
        let mut is_it = equal(*other, number);
        is_it &= below(place, *count);
        at = choose(is_it, *other_step, at);
        is_found |= is_it;
        // The first free pair always gets the block, and counts only if that is new.
        let is_free = equal(place, *count);
        (*other, *other_step) =
            (choose(is_free, number, *other), choose(is_free, step.into(), *other_step));
    }
    (*own_epoch, *count) = (epoch.into(), count.wrapping_add(!is_found.word() & 1));
    (is_found, at)
}

/// The last stage.
pub(super) struct CacheAccesses<'a> {
    pub(super) group: &'a Group,
    pub(super) ring: &'a mut QueryRing,
    pub(super) scratch: &'a mut [Line],
}

impl CacheAccesses<'_> {
    #[inline(always)]
    fn place(&self, region: usize) -> Option<usize> {
        let query = (self.ring.read[region] - self.group.first) as usize;
        (query < self.group.len).then(|| self.group.place(query, region))
    }
}

impl Accesses for CacheAccesses<'_> {
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        self.place(region).map(|place| self.group.accesses[place].step)
    }

    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]) {
        let place = self.place(region).expect("only an access that began is visited");
        let (group, words) = (self.group, self.group.plan.words);
        let is_new = equal(group.accesses[place].is_cached, 0);
        for (word, read) in
            Secret::cast_slice_mut(block).iter_mut().zip(&group.blocks[place * words..])
        {
            *word = choose(is_new, *read, *word);
        }
        self.ring.read_slots(region, block, self.scratch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_fills_to_its_last_pair_and_is_empty_in_the_next_epoch() {
        let mut cell = [Secret::new(0); 2 * CELL_PAIRS];
        let mut look = |epoch, number, step| {
            let (is_found, at) = find_or_add(&mut cell, epoch, Secret::new(number), step);
            (is_found.word().expose("a test") != 0, at.expose("a test"))
        };
        for epoch in [1, 2] {
            for number in 0..CELL_PAIRS as u32 - 1 {
                assert_eq!(look(epoch, number, 100 + number), (false, 100 + number));
                assert_eq!(look(epoch, number / 2, 7), (true, 100 + number / 2));
            }
            assert_eq!(look(epoch, 62, 7), (true, 162));
        }
    }
}
