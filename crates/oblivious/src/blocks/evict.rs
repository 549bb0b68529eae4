//! Path ORAM's greedy eviction, planned on bit sets and carried out with lane permutes.
//!
//! From the leaf up, each slot of the path takes the lowest-numbered block that is still unplaced
//! and may lie there. The path's own blocks have the lowest numbers, so they all find a place, at
//! or below their old one. So no block moves into the stash, and the path is rebuilt in place.

use super::{StashShape, tiles};
use crate::kernel::{Simd, pass, unrolled, with_radix};
use crate::{LANES, Line, OutOfMemory, Secret, SecretVec};

/// The groups of slots in one word of a bit set.
const GROUPS_PER_WORD: usize = u128::BITS as usize / LANES;

/// The source of a slot that stays empty.
const NOWHERE: u32 = u32::MAX;

/// Scratch space for an eviction.
pub(super) struct Plan {
    /// For each level from the leaf up, the slots whose blocks may lie there. Then the slots whose
    /// blocks were placed.
    sets: SecretVec<Secret<u128>>,
    /// For each slot of the path, the slot that its block comes from.
    sources: SecretVec<Secret<Line>>,
}

impl Plan {
    pub(super) fn new(shape: StashShape) -> Result<Self, OutOfMemory> {
        let mut sources = SecretVec::zeroed(shape.path_groups())?;
        sources.fill(Secret::new(Line([NOWHERE; LANES])));
        Ok(Self { sets: SecretVec::zeroed((shape.levels + 1) * set_words(shape))?, sources })
    }

    pub(super) fn memory(shape: StashShape) -> usize {
        (shape.levels + 1) * set_words(shape) * size_of::<u128>()
            + shape.path_groups() * size_of::<Line>()
    }

    pub(super) fn evict<S: Simd>(
        &mut self,
        s: S,
        shape: StashShape,
        lines: &mut [Secret<Line>],
        leaf: u32,
    ) {
        find_levels(s, shape, lines, leaf, Secret::cast_slice_mut(&mut self.sets));
        let assign = match set_words(shape) {
            1 => assign::<1>,
            2 => assign::<2>,
            4 => assign::<4>,
            _ => assign::<8>,
        };
        assign(shape.bucket_blocks, &mut self.sets, Secret::cast_slice_mut(&mut self.sources));
        let placed = Secret::cast_slice(&self.sets[shape.levels * set_words(shape)..]);
        carry(s, shape, lines, &self.sources, placed);
    }
}

/// The words in a set of slots: one of the few sizes that [`assign`] is built for.
fn set_words(shape: StashShape) -> usize {
    shape.groups().div_ceil(GROUPS_PER_WORD).next_power_of_two()
}

/// A block may lie `height` above the leaf if its own leaf differs only in that many low bits.
fn find_levels<S: Simd>(
    s: S,
    shape: StashShape,
    lines: &[Secret<Line>],
    leaf: u32,
    sets: &mut [Secret<u16>],
) {
    let (groups, stride) = (shape.groups(), set_words(shape) * GROUPS_PER_WORD);
    pass!(s, {
        let leaf = s.splat(leaf);
        for group in 0..groups {
            let (names, leaves) = (s.load(&lines[group]), s.load(&lines[groups + group]));
            let differing = s.sub(s.or(leaves, leaf), s.and(leaves, leaf));
            let is_empty = s.equal(names, s.splat(0));
            let distance = s.select(is_empty, s.splat(i32::MAX as u32), differing);
            let mut reach = s.splat(1);
            for height in 0..shape.levels {
                sets[height * stride + group] = s.pack(s.less(distance, reach));
                reach = s.add(reach, reach);
            }
        }
    });
}

/// Fills in the sources and the last set. A slot with no block gets a source past the last group.
#[inline(never)]
fn assign<const WORDS: usize>(
    bucket_blocks: usize,
    sets: &mut [Secret<u128>],
    sources: &mut [Secret<u32>],
) {
    let Some((placed, levels)) = sets.as_chunks_mut::<WORDS>().0.split_last_mut() else { return };
    let mut taken = [Secret::new(0); WORDS];
    for (height, allowed) in levels.iter().enumerate() {
        let mut waiting: [Secret<u128>; WORDS] = core::array::from_fn(|i| allowed[i] & !taken[i]);
        for source in &mut sources[height * bucket_blocks..][..bucket_blocks] {
            // Subtracting one from the whole set borrows up to its lowest member.
            let mut borrow = Secret::new(1);
            let mut empty_words = Secret::new(0u32);
            let mut lowest = Secret::new(0u128);
            for word in &mut waiting {
                let less;
                (less, borrow) = word.sub_borrow(borrow);
                empty_words = empty_words.wrapping_add(borrow);
                lowest |= *word & !less;
                *word &= less;
            }
            *source = empty_words << 7 | lowest.place_of_bit();
        }
        taken = core::array::from_fn(|i| (taken[i] | allowed[i]) & !waiting[i]);
    }
    *placed = taken;
}

/// Rebuilds the path, and frees the slots of the stash that it drew on.
fn carry<S: Simd>(
    s: S,
    shape: StashShape,
    lines: &mut [Secret<Line>],
    sources: &[Secret<Line>],
    placed: &[Secret<u16>],
) {
    let groups = shape.groups();
    pass!(s, {
        tiles!(S, 0..shape.planes(), plane, R => {
            let lines = &mut lines[plane * groups..][..R * groups];
            for (to, sources) in sources.iter().enumerate() {
                let shuffle = s.shuffle(s.load(sources));
                let source_groups = s.and(s.load(sources), s.splat(!(LANES as u32 - 1)));
                let (mut moved, mut group) = ([s.splat(0); R], s.splat((to * LANES) as u32));
                for from in to..groups {
                    let wanted = s.equal(source_groups, group);
                    let words = s.load_apart::<R>(lines, from, groups, 0);
                    unrolled!(j < R => {
                        moved[j] = s.select(wanted, s.permute(words[j], &shuffle), moved[j]);
                    });
                    group = s.add(group, s.splat(LANES as u32));
                }
                s.store_apart(lines, to, groups, 0, moved);
            }
        });
        for group in sources.len()..groups {
            let names = s.select(s.unpack(placed[group]), s.splat(0), s.load(&lines[group]));
            s.store(&mut lines[group], names);
        }
    });
}
