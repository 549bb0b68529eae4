//! The records of one sort, as a plane for each of their words.

use core::ops::Range;

use circlegame_oblivious::{Kernel, Line, OutOfMemory, Secret, SecretVec, Sorter};

use super::plan::Plan;

/// The planes of the labels and of the records' numbers. Those of the blocks follow.
pub(super) const LABELS: usize = 0;
pub(super) const NUMBERS: usize = 1;
const BLOCKS: usize = 2;

/// The number of a filler. No record's has its top bit.
pub(super) const FILLER: u32 = u32::MAX;

pub(super) struct Planes {
    /// With a spare line after each plane, or one slot's words would all compete for one cache set.
    all: SecretVec<Secret<Line>>,
    lines: usize,
    pub(super) count: usize,
    sorter: Sorter,
}

impl Planes {
    #[inline(always)]
    pub(super) fn memory(plan: &Plan) -> usize {
        (BLOCKS + plan.words) * (plan.lines + 1) * size_of::<Line>() + Sorter::memory(plan.lines)
    }

    #[inline(always)]
    pub(super) fn new(plan: &Plan, kernel: Kernel) -> Result<Self, OutOfMemory> {
        let (lines, count) = (plan.lines, BLOCKS + plan.words);
        let all = SecretVec::zeroed(count * (lines + 1))?;
        Ok(Self { all, lines, count, sorter: Sorter::new(kernel, lines)? })
    }

    #[inline(always)]
    fn place(&self, plane: usize) -> Range<usize> {
        plane * (self.lines + 1)..plane * (self.lines + 1) + self.lines
    }

    #[inline(always)]
    pub(super) fn words(&mut self, plane: usize) -> &mut [Secret<u32>] {
        let place = self.place(plane);
        Secret::cast_slice_mut(&mut self.all[place])
    }

    #[inline(always)]
    pub(super) fn labels_and_numbers(&mut self) -> [&mut [Secret<Line>]; 2] {
        let places = [self.place(LABELS), self.place(NUMBERS)];
        self.all.get_disjoint_mut(places).expect("planes do not overlap")
    }

    #[inline(always)]
    pub(super) fn set_block(&mut self, slot: usize, block: &[Secret<u32>]) {
        for (plane, word) in (BLOCKS..).zip(block) {
            self.words(plane)[slot] = *word;
        }
    }

    /// Sorts the labels, or moves a later plane as they moved.
    #[inline(always)]
    pub(super) fn sort(&mut self, plane: usize) {
        let place = self.place(plane);
        match plane {
            LABELS => self.sorter.sort(&mut self.all[place]),
            _ => self.sorter.follow(&mut self.all[place]),
        }
    }

    /// Copies some slots of the planes from `first` on into a page, which has `room` words for each.
    pub(super) fn export(
        &self,
        first: usize,
        slots: Range<usize>,
        room: usize,
        page: &mut [Secret<u32>],
    ) {
        for plane in first..self.count {
            let words = &Secret::cast_slice(&self.all[self.place(plane)])[slots.clone()];
            page[(plane - first) * room..][..words.len()].copy_from_slice(words);
        }
    }

    /// The inverse, for all planes.
    pub(super) fn import(&mut self, slots: Range<usize>, room: usize, page: &[Secret<u32>]) {
        for plane in 0..self.count {
            self.words(plane)[slots.clone()].copy_from_slice(&page[plane * room..][..slots.len()]);
        }
    }
}
