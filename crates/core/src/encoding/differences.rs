//! The sequence of differences.
//!
//! Each entry has a value from 1 up to a range. Each slot holds the step from one value to the
//! next. A slot of zero is an escape: it steps by the greatest difference, and lands on no value.

use alloc::vec::Vec;

use circlegame_oblivious::{Line, Secret, SlotWidth, reference};

use super::width_of;
use crate::hashing::{Key, OF_AN_ENTRY, QueryKey, Spreader};

/// A sequence's size and hash function.
#[derive(Clone, Copy)]
pub struct Differences {
    width: SlotWidth,
    slots: u32,
    range: u64,
    spreader: Spreader,
}

impl Differences {
    /// Values stay well below the mark that the paged engine pads with.
    const MAX_RANGE: u64 = 1 << 62;

    /// A sequence for this many entries, whose mean step is a quarter of the greatest. It has no
    /// slots until [`Self::with_slots`].
    pub fn for_entries(entries: u32, width: SlotWidth, seed: &[u8; 32]) -> Self {
        let range = u64::from(entries.max(1)) << (width.bits() - 2);
        Self { width, slots: 0, range, spreader: Spreader::new(seed) }
    }

    /// `None` unless that is a multiple of [`SlotWidth::GROUP`] above zero.
    pub fn with_slots(self, slots: u64) -> Option<Self> {
        let slots = u32::try_from(slots).ok()?;
        (slots > 0 && slots.is_multiple_of(SlotWidth::GROUP)).then_some(Self { slots, ..self })
    }

    #[inline(always)]
    pub(super) fn from_parameters(parameters: &[u8], seed: &[u8; 32]) -> Option<Self> {
        let [bits, slots, range]: [u64; 3] = bytemuck::try_pod_read_unaligned(parameters).ok()?;
        let empty = Self { width: width_of(bits)?, slots: 0, range, spreader: Spreader::new(seed) };
        empty.with_slots(slots).filter(|_| (1..=Self::MAX_RANGE).contains(&range))
    }

    pub(super) fn parameters(&self) -> Vec<u8> {
        bytemuck::bytes_of(&[self.width.bits().into(), self.slots.into(), self.range]).to_vec()
    }

    /// The size of each slot.
    pub fn width(&self) -> SlotWidth {
        self.width
    }

    pub(super) fn lines(&self) -> usize {
        self.width.lines(self.slots)
    }

    pub(super) fn spreader(&self) -> Spreader {
        self.spreader
    }

    /// A key's value, in constant time. Rising keys have values that never fall.
    #[inline(always)]
    pub fn value(&self, key: QueryKey) -> Secret<u64> {
        key.rank(self.range).wrapping_add(1)
    }

    /// [`Self::value`], for an entry.
    #[inline(always)]
    pub fn vartime_value(&self, key: Key) -> u64 {
        self.value(key.into()).expose(OF_AN_ENTRY)
    }

    /// The slots for a gap between two values. There are none for no gap.
    ///
    /// The last is never zero. The paper ends on the remainder, which loses an entry whose gap is
    /// a multiple of the greatest difference.
    pub fn slots_for(&self, gap: u64) -> impl Iterator<Item = u32> + use<> {
        let greatest = u64::from(self.width.max());
        let escapes = gap.saturating_sub(1) / greatest;
        let last = (gap > 0).then_some((gap - escapes * greatest) as u32);
        (0..escapes).map(|_| 0).chain(last)
    }

    /// Moves `sum` past a public slot, and returns the value that it lands on.
    #[inline(always)]
    pub fn step(&self, sum: &mut u64, slot: u32) -> Option<u64> {
        *sum = sum.wrapping_add(if slot == 0 { self.width.max() } else { slot }.into());
        (slot != 0).then_some(*sum)
    }

    pub(super) fn vartime_values(&self, body: &[Line]) -> Vec<u64> {
        let slots = (0..self.slots).map(|i| reference::vartime_get(body, self.width, i));
        slots.scan(0, |sum, slot| Some(self.step(sum, slot))).flatten().collect()
    }

    pub(super) fn false_positive_rate(&self, entries: u64) -> f64 {
        entries as f64 / self.range as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_around_each_multiple_of_the_greatest_difference_lands_on_its_value() {
        for width in SlotWidth::ALL {
            let (sequence, greatest) = (Differences::for_entries(1, width, &[0; 32]), width.max());
            for gap in (1..4).flat_map(|p| [0, 1, 2].map(|b| p * u64::from(greatest) + b - 1)) {
                let mut sum = 0;
                let landings =
                    sequence.slots_for(gap).filter_map(|slot| sequence.step(&mut sum, slot));
                assert_eq!(landings.collect::<Vec<_>>(), [gap]);
            }
            assert_eq!(
                sequence.slots_for(2 * u64::from(greatest)).collect::<Vec<_>>(),
                [0, greatest]
            );
            assert_eq!(sequence.slots_for(0).count(), 0);
        }
    }
}
