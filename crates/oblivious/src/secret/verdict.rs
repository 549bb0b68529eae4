//! Whether an item is listed.

use core::ops::{BitAndAssign, BitOrAssign};

use bytemuck::{Pod, Zeroable};

/// A secret yes or no. It has no `Debug`, no `PartialEq` and no way into an `if`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Verdict(u8);

impl Verdict {
    /// No.
    pub const NO: Self = Self(0);

    /// Yes.
    pub const YES: Self = Self(1);

    /// Whether two secret words are equal.
    #[inline(always)]
    pub fn equal(a: u32, b: u32) -> Self {
        // Only zero gains its top bit by a borrow. In 32 bits, loops of this make tight vectors.
        let difference = a ^ b;
        Self(((difference.wrapping_sub(1) & !difference) >> 31) as u8)
    }
}

impl BitAndAssign for Verdict {
    #[inline(always)]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for Verdict {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
