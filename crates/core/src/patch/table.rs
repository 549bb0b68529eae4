//! The body of a patch: a perfect hash table of whole digests.
//!
//! A digest's first hash picks a displacement, and its second, moved by that, picks its one slot. The
//! body has a region of displacements, and then a region for each word of a slot: four for the digest,
//! and then those of the record, which is a state in one byte and the value.

use alloc::vec::Vec;

use circlegame_oblivious::{Line, Secret, SlotWidth, Table};

use super::{MAX_FILE_LEN, ORDER_LEN, REPRESENTATION};
use crate::encoding::{CHUNK_UNIT, Grid};
use crate::hashing::{QueryKey, Spreader};
use crate::header::{DictionaryError, Header};
use crate::layout::Layout;
use crate::{DIGEST_LEN, Values};

/// The bits of a record's first byte. It is zero in an empty slot.
pub struct State;

impl State {
    /// The digest is listed.
    pub const LISTED: u8 = 1;
    /// The record stands in place of the base's. Without this, a digest that the base lists keeps
    /// its value.
    pub const REPLACES: u8 = 2;
    /// Above these bits, an added entry has the place of its kind in the header, from 1.
    pub const KIND_SHIFT: u32 = 2;
}

/// A patch's size and hash functions. They run in constant time.
#[derive(Clone, Copy)]
pub struct PatchTable {
    grid: Grid,
    /// Wide, to leave no padding: the taint check cannot tell padding from a leftover secret.
    record_words: usize,
}

impl PatchTable {
    /// The words of a digest.
    pub const DIGEST_WORDS: usize = DIGEST_LEN / size_of::<u32>();

    /// `None` unless the slots are a multiple of [`SlotWidth::GROUP`], and all fits in a patch.
    pub fn new(slots: u32, value_len: u8, seed: &[u8; 32]) -> Option<Self> {
        let grid = Grid::new(Table { width: SlotWidth::Bits32, slots }, 1, 2, seed)?;
        let table = Self { grid, record_words: usize::from(value_len) / size_of::<u32>() + 1 };
        let fits = value_len <= Values::MAX_WIDTH + ORDER_LEN;
        (fits && table.layout().body_len() <= MAX_FILE_LEN).then_some(table)
    }

    /// The table that a header describes.
    pub fn from_header(header: &Header) -> Result<Self, DictionaryError> {
        if header.representation != REPRESENTATION {
            return Err(DictionaryError::NotAPatch);
        }
        let slots = header.parameters[..].try_into().ok().map(u32::from_le_bytes);
        let table = slots.and_then(|slots| Self::new(slots, header.value_len, &header.seed));
        table.filter(|table| table.layout() == header.layout).ok_or(DictionaryError::Malformed)
    }

    /// The header's `parameters`.
    pub fn parameters(&self) -> Vec<u8> {
        self.region().slots.to_le_bytes().into()
    }

    /// The header's `layout`.
    pub fn layout(&self) -> Layout {
        let region_len = self.region().lines() as u64 * size_of::<Line>() as u64;
        let regions = (1 + Self::DIGEST_WORDS + self.record_words) as u8;
        Layout { regions, region_len, chunk_len: CHUNK_UNIT }
    }

    /// The size of each region.
    #[inline(always)]
    pub fn region(&self) -> Table {
        self.grid.region()
    }

    /// The words of a state and a value.
    #[inline(always)]
    pub fn record_words(&self) -> usize {
        self.record_words
    }

    /// Makes this table's keys.
    #[inline(always)]
    pub fn spreader(&self) -> Spreader {
        self.grid.spreader()
    }

    /// Where a key's displacement is.
    #[inline(always)]
    pub fn bucket(&self, key: QueryKey) -> Secret<u32> {
        self.grid.query_position(key, 0)
    }

    /// A key's slot. It is in range for any displacement.
    #[inline(always)]
    pub fn slot(&self, key: QueryKey, displacement: Secret<u32>) -> Secret<u32> {
        self.grid.query_position(key.displaced(displacement), 1)
    }
}
