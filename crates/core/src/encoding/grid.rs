//! Where an item's slots are, in a table of regions and segments.
//!
//! An item's key picks a segment. In each region it has one slot, inside that segment's part of
//! the region. So segments can be built one at a time.

use alloc::vec::Vec;

use circlegame_oblivious::{Secret, SlotWidth, Table};

use super::{MAX_FPR_BITS, Pieces, width_of};
use crate::hashing::{Key, OF_AN_ENTRY, QueryKey, Spreader, scale};
use crate::header::sha256;

/// The size and the hash functions of a table. Its hashes run in constant time.
#[derive(Clone, Copy)]
pub struct Grid {
    /// One segment's part of one region.
    part: Table,
    segments: u32,
    regions: u32,
    pieces: Pieces,
    spreader: Spreader,
    /// One for each region, and one for the fingerprint.
    salts: [Key; MAX_FPR_BITS as usize + 1],
}

impl Grid {
    /// `None` unless the part is a multiple of [`SlotWidth::GROUP`] slots, a region has from one
    /// slot up to [`Table::MAX_SLOTS`], and there are from 1 to 30 regions.
    pub fn new(part: Table, segments: u32, regions: u8, seed: &[u8; 32]) -> Option<Self> {
        let fits = (1..=Table::MAX_SLOTS).contains(&segments.checked_mul(part.slots)?)
            && part.slots.is_multiple_of(SlotWidth::GROUP)
            && (1..=MAX_FPR_BITS).contains(&regions);
        let salts = core::array::from_fn(|i| {
            bytemuck::pod_read_unaligned(&sha256(&[&seed[..], &[i as u8]].concat())[..16])
        });
        let (regions, spreader) = (regions.into(), Spreader::new(seed));
        let pieces = Pieces::new(part.width, 0);
        fits.then_some(Self { part, segments, regions, pieces, spreader, salts })
    }

    /// The same table, with a value of this many bytes beside each fingerprint.
    pub fn with_values(self, value_len: u8) -> Self {
        Self { pieces: Pieces::new(self.part.width, value_len), ..self }
    }

    pub(super) fn from_parameters(parameters: &[u8], regions: u8, seed: &[u8; 32]) -> Option<Self> {
        let [bits, segments, slots]: [u32; 3] =
            bytemuck::try_pod_read_unaligned(parameters).ok()?;
        Self::new(Table { width: width_of(bits.into())?, slots }, segments, regions, seed)
    }

    pub(super) fn parameters(&self) -> Vec<u8> {
        bytemuck::bytes_of(&[self.part.width.bits(), self.segments, self.part.slots]).to_vec()
    }

    /// The number of regions, and of an item's slots.
    #[inline(always)]
    pub fn regions(&self) -> usize {
        self.regions as usize
    }

    /// How its values are cut up.
    #[inline(always)]
    pub fn pieces(&self) -> Pieces {
        self.pieces
    }

    /// The regions of the body that stand for each of its own: the fingerprints, and each piece.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        1 + self.pieces.count()
    }

    /// The number of regions in the body.
    #[inline(always)]
    pub fn body_regions(&self) -> usize {
        self.regions() * self.depth()
    }

    /// The size of each region.
    #[inline(always)]
    pub fn region(&self) -> Table {
        Table { slots: self.segments * self.part.slots, ..self.part }
    }

    /// The size of one segment's part of a region.
    #[inline(always)]
    pub fn part(&self) -> Table {
        self.part
    }

    /// Makes this table's keys.
    pub fn spreader(&self) -> Spreader {
        self.spreader
    }

    /// A key's slot in a region. It is in range for any key.
    #[inline(always)]
    pub fn query_position(&self, key: QueryKey, region: usize) -> Secret<u32> {
        let part = key.segment(self.segments).wrapping_mul(self.part.slots);
        part.wrapping_add(self.offset(key, region))
    }

    /// [`Self::query_position`], for an entry.
    pub fn position(&self, key: Key, region: usize) -> u32 {
        self.query_position(key.into(), region).expose(OF_AN_ENTRY)
    }

    /// A key's slot, counted from the start of its segment's part of a region.
    #[inline(always)]
    pub(super) fn offset(&self, key: QueryKey, region: usize) -> Secret<u32> {
        scale(self.hash(key, region), self.part.slots)
    }

    /// What a cuckoo table stores for a key. It is never zero.
    #[inline(always)]
    pub fn fingerprint(&self, key: QueryKey) -> Secret<u32> {
        scale(self.hash(key, self.regions()), self.part.width.max()).wrapping_add(1)
    }

    /// Hash number `n`, up to the number of regions. An offset uses its upper bits.
    #[inline(always)]
    pub(super) fn hash(&self, key: QueryKey, n: usize) -> Secret<u64> {
        key.mix(self.salts[n])
    }
}
