//! The oblivious pages, in groups of one for each probe. Which query is in which group is public.

use alloc::vec::Vec;
use core::iter::repeat_n;

use bytemuck::Zeroable;
use circlegame_oblivious::{OutOfMemory, SecretVec};

use super::page::{PAGE_LEN, Page};

const PAGE_WORDS: usize = size_of::<Page>() / size_of::<u64>();

/// What it may take to reach a page boundary.
const SLACK_WORDS: usize = PAGE_LEN / size_of::<u64>();

pub(super) struct PageGroups {
    probes: usize,
    /// Aligned by hand, since not every TEE's allocator can.
    memory: SecretVec<u64>,
    /// The queries in each group that has been opened.
    loads: Vec<usize>,
}

impl PageGroups {
    pub(super) const FIXED_COST: usize = PAGE_LEN;

    /// The bytes that each group takes.
    pub(super) fn group_cost(probes: usize) -> usize {
        probes * size_of::<Page>() + size_of::<usize>()
    }

    pub(super) fn new(probes: usize, groups: usize) -> Result<Self, OutOfMemory> {
        let memory = SecretVec::with_capacity(SLACK_WORDS + groups * probes * PAGE_WORDS)?;
        let mut loads = Vec::new();
        loads.try_reserve_exact(groups).map_err(|_| OutOfMemory)?;
        Ok(Self { probes, memory, loads })
    }

    /// The first group with fewer than `most` queries, so that no more pages are scanned than need
    /// be. There must be room for one.
    pub(super) fn group_with_room(&mut self, most: usize) -> usize {
        if let Some(group) = self.loads.iter().position(|load| *load < most) {
            return group;
        }
        self.loads.push(0);
        let words = SLACK_WORDS + self.loads.len() * self.probes * PAGE_WORDS;
        self.memory.extend(repeat_n(u64::zeroed(), words - self.memory.len()));
        let group = self.loads.len() - 1;
        self.group(group).0.iter_mut().for_each(Page::open);
        group
    }

    /// A group's pages, and its number of queries.
    pub(super) fn group(&mut self, group: usize) -> (&mut [Page], &mut usize) {
        let start = self.memory.as_ptr().addr().wrapping_neg() % PAGE_LEN / size_of::<u64>();
        let words = self.probes * PAGE_WORDS;
        let pages = bytemuck::cast_slice_mut(&mut self.memory[start + group * words..][..words]);
        (pages, &mut self.loads[group])
    }

    /// Visits one probe's page in each group that has queries, with their number.
    #[inline(always)]
    pub(super) fn each_page(&mut self, probe: usize, mut visit: impl FnMut(&mut Page, usize)) {
        for group in 0..self.loads.len() {
            if let (pages, &mut load @ 1..) = self.group(group) {
                visit(&mut pages[probe], load);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.memory.clear();
        self.loads.clear();
    }
}
