//! The unit of memory that every kernel works on, and how slots are packed into it.

use bytemuck::{Pod, Zeroable};

/// The 32-bit lanes in a [`Line`].
pub const LANES: usize = 16;

/// One cache line. Kernels with narrower registers hold it in several.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u32; LANES]);

impl Line {
    /// Each lane holds its own number.
    pub(crate) const COUNTING: Self = Self([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

    /// Lane `i` holds bit `i`.
    pub(crate) const BITS: Self =
        Self([1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768]);
}

/// The size of a table's slots.
///
/// Slot `i` lies in lane `i % 16`. Read down the lines, a lane is a little-endian bit string, in
/// which that slot is field number `i / 16`. A slot never leaves its lane, so the same masks can
/// move every word of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum SlotWidth {
    /// Eight slots to three words.
    Bits12 = 12,
    /// Two slots to a word.
    Bits16 = 16,
    /// One slot to a word.
    Bits32 = 32,
}

impl SlotWidth {
    /// Every width, narrowest first.
    pub const ALL: [Self; 3] = [Self::Bits12, Self::Bits16, Self::Bits32];

    /// This many slots fill whole lines at every width.
    pub const GROUP: u32 = 8 * LANES as u32;

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        self as u32
    }

    /// The greatest value that a slot holds.
    pub const fn max(self) -> u32 {
        u32::MAX >> (32 - self.bits())
    }

    /// The lines that `slots` slots take, for a multiple of [`Self::GROUP`].
    pub const fn lines(self, slots: u32) -> usize {
        (slots / Self::GROUP) as usize * (self.bits() / 4) as usize
    }

    /// The inverse of [`Self::lines`].
    pub const fn slots(self, lines: usize) -> u32 {
        // Constant divisors, so that no division is left in the code.
        let groups = match self {
            Self::Bits12 => lines / 3,
            Self::Bits16 => lines >> 2,
            Self::Bits32 => lines >> 3,
        };
        groups as u32 * Self::GROUP
    }

    /// Unpacks as many whole groups as `lines` has and `slots` holds. Returns the number of lines
    /// used, and their slots. No branch or address depends on what they hold.
    pub fn unpack<'a>(self, lines: &[Line], slots: &'a mut [u32]) -> (usize, &'a [u32]) {
        let count = self.slots(lines.len()).min(slots.len() as u32 / Self::GROUP * Self::GROUP);
        let slots = &mut slots[..count as usize];
        for (field, slots) in slots.chunks_exact_mut(LANES).enumerate() {
            let bit = field * self.bits() as usize;
            let (low, high) = (&lines[bit / 32].0, &lines[(bit + self.bits() as usize - 1) / 32].0);
            for ((slot, low), high) in slots.iter_mut().zip(low).zip(high) {
                *slot =
                    ((u64::from(*high) << 32 | u64::from(*low)) >> (bit % 32)) as u32 & self.max();
            }
        }
        (self.lines(count), slots)
    }
}
