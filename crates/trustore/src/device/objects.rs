//! The table of objects, and where they lie. All of it is public.
//!
//! A new object goes after the last one. Every word outside an object is zero.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use crate::wire::WRITE_BIT;

/// The most at once. An object's id is a count, followed by its slot, so a stale id finds nothing.
const SLOTS: u32 = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    pub(super) id: u32,
    /// Its channel. A vacant slot has zero, which no channel has.
    pub(super) owner: u32,
    /// In bytes, at the edge of a word.
    pub(super) start: u32,
    pub(super) len: u32,
}

impl Object {
    fn words(&self) -> Range<usize> {
        let start = self.start as usize / 4;
        start..start + self.len.div_ceil(4) as usize
    }
}

pub(super) struct Objects {
    table: Box<[Object]>,
    /// The slots in use, by their places in memory.
    order: Vec<u16>,
    allocated: u32,
}

impl Objects {
    pub(super) fn new() -> Self {
        let table = vec![Object::default(); SLOTS as usize].into();
        Self { table, order: Vec::with_capacity(SLOTS as usize), allocated: 0 }
    }

    /// The entry in which the object with this id would be.
    #[inline(always)]
    pub(super) fn entry(&self, id: u32) -> Object {
        self.table[(id % SLOTS) as usize]
    }

    /// Returns the id of `len` zeros, if there is room for them.
    pub(super) fn alloc(&mut self, memory: &mut [u32], owner: u32, len: u32) -> Option<u32> {
        let slot = self.table.iter().position(|object| object.owner == 0)?;
        let last_start = memory.len().checked_sub(len.div_ceil(4) as usize)?;
        if self.end() > last_start {
            self.compact(memory);
        }
        let start = Some(self.end()).filter(|end| *end <= last_start)? as u32 * 4;
        self.allocated = (self.allocated + 1) % ((1 << WRITE_BIT) / SLOTS);
        let id = self.allocated * SLOTS + slot as u32;
        self.table[slot] = Object { id, owner, start, len };
        self.order.push(slot as u16);
        Some(id)
    }

    /// False if the channel has no such object.
    pub(super) fn free(&mut self, memory: &mut [u32], owner: u32, id: u32) -> bool {
        self.free_where(memory, |object| (object.id, object.owner) == (id, owner))
    }

    /// Frees the objects of every channel that is not to be kept.
    pub(super) fn free_unless(&mut self, memory: &mut [u32], is_kept: impl Fn(u32) -> bool) {
        self.free_where(memory, |object| !is_kept(object.owner));
    }

    /// False if there was none.
    fn free_where(&mut self, memory: &mut [u32], is_done: impl Fn(&Object) -> bool) -> bool {
        let before = self.order.len();
        self.order.retain(|slot| {
            let object = &mut self.table[usize::from(*slot)];
            let is_freed = is_done(object);
            if is_freed {
                memory[core::mem::take(object).words()].fill(0);
            }
            !is_freed
        });
        self.order.len() < before
    }

    /// The word after the last object.
    fn end(&self) -> usize {
        self.order.last().map_or(0, |slot| self.table[usize::from(*slot)].words().end)
    }

    /// Closes the gaps.
    fn compact(&mut self, memory: &mut [u32]) {
        let (old_end, mut end) = (self.end(), 0);
        for slot in &self.order {
            let object = &mut self.table[usize::from(*slot)];
            memory.copy_within(object.words(), end);
            object.start = end as u32 * 4;
            end = object.words().end;
        }
        memory[end..old_end].fill(0);
    }
}
