//! Whether an item is listed.

use core::hint::black_box;
use core::ops::{BitAndAssign, BitOrAssign};

use bytemuck::Zeroable;

use super::Secret;

/// A secret yes or no.
///
/// Its byte can be exposed, but it cannot be branched on, compared or cast:
///
/// ```
/// # use circlegame_oblivious::{Secret, Verdict};
/// let verdict = Verdict::equal(Secret::new(7), Secret::new(7));
/// assert_eq!(verdict.byte().expose("an example"), 1);
/// ```
///
/// ```compile_fail,E0308
/// # use circlegame_oblivious::{Secret, Verdict};
/// # let verdict = Verdict::equal(Secret::new(7), Secret::new(7));
/// if verdict {}
/// ```
///
/// ```compile_fail,E0369
/// # use circlegame_oblivious::{Secret, Verdict};
/// # let verdict = Verdict::equal(Secret::new(7), Secret::new(7));
/// assert!(verdict == Verdict::YES);
/// ```
///
/// ```compile_fail,E0277
/// # use circlegame_oblivious::{Secret, Verdict};
/// # let verdict = Verdict::equal(Secret::new(7), Secret::new(7));
/// let byte: u8 = bytemuck::cast(verdict);
/// ```
#[derive(Clone, Copy, Zeroable)]
#[repr(transparent)]
pub struct Verdict(Secret<u8>);

impl Verdict {
    /// No.
    pub const NO: Self = Self(Secret::new(0));

    /// Yes.
    pub const YES: Self = Self(Secret::new(1));

    /// Whether two secret words are equal.
    #[inline(always)]
    pub fn equal(a: Secret<u32>, b: Secret<u32>) -> Self {
        // Only zero gains its top bit by a borrow. In 32 bits, loops of this make tight vectors.
        let difference = a ^ b;
        Self(((difference.wrapping_sub(1) & !difference) >> 31).as_u8())
    }

    /// One for yes and zero for no, as in an answer.
    #[inline(always)]
    pub fn byte(self) -> Secret<u8> {
        self.0
    }

    /// All ones for yes and zero for no.
    #[inline(always)]
    pub fn mask(self) -> Secret<u32> {
        // If the optimiser could see that this is all or nothing, it would branch on which.
        black_box(Secret::new(0u32).wrapping_sub(self.0.as_u32()))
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
