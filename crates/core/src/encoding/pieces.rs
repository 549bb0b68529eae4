//! How a value is cut up to fit a table's slots.
//!
//! Each region of fingerprints is followed in the body by one region for each piece of a value. An
//! entry has the same slot in all of them, so an engine reads a piece just as it reads a fingerprint.

use circlegame_oblivious::{Secret, SlotWidth, Verdict};

/// The pieces of one table's values. All but `vartime_` methods run in constant time.
// Wide, to leave no padding: the taint check cannot tell padding from a leftover secret.
#[derive(Clone, Copy)]
pub struct Pieces {
    width: SlotWidth,
    value_len: u32,
}

impl Pieces {
    pub(super) fn new(width: SlotWidth, value_len: u8) -> Self {
        Self { width, value_len: value_len.into() }
    }

    /// The pieces in a value. It is zero in a table without values.
    #[inline(always)]
    pub fn count(self) -> usize {
        // Constant divisors, so that no division is left in the code.
        let count = match self.width {
            SlotWidth::Bits12 => (2 * self.value_len).div_ceil(3),
            SlotWidth::Bits16 => self.value_len.div_ceil(2),
            SlotWidth::Bits32 => self.value_len.div_ceil(4),
        };
        count as usize
    }

    /// Adds one piece to each query's value, from its slot if the fingerprint there matched.
    /// `values` has all the pieces of one query after another.
    #[inline(never)]
    pub fn keep(
        self,
        piece: usize,
        matches: &[Verdict],
        slots: &[Secret<u32>],
        values: &mut [Secret<u32>],
    ) {
        let count = self.count();
        for (query, (matched, slot)) in matches.iter().zip(slots).enumerate() {
            values[query * count + piece] |= *slot & matched.mask();
        }
    }

    /// Writes a value, from its pieces, to the start of `value`.
    #[inline(always)]
    pub fn join(self, pieces: &[Secret<u32>], value: &mut [Secret<u8>]) {
        let (mut pieces, mut waiting, mut bits) = (pieces.iter(), Secret::new(0u64), 0);
        for byte in &mut value[..self.value_len as usize] {
            if bits < u8::BITS
                && let Some(piece) = pieces.next()
            {
                waiting |= piece.as_u64() << bits;
                bits += self.width.bits();
            }
            *byte = waiting.as_u8();
            (waiting, bits) = (waiting >> u8::BITS, bits - u8::BITS);
        }
    }

    /// One piece of an entry's value.
    pub fn vartime_cut(self, value: &[u8], piece: usize) -> u32 {
        let first = piece * self.width.bits() as usize;
        let bytes = value[first / 8..].iter().take(size_of::<u32>());
        bytes.rfold(0, |word, byte| word << 8 | u32::from(*byte)) >> (first % 8) & self.width.max()
    }
}
