//! Comparisons of secret words, and choices by their results.

use core::hint::black_box;
use core::ops::{BitAndAssign, BitOrAssign};

use crate::Secret;

/// A secret truth value: a word of all ones or all zeros.
///
/// It can choose between two words, but not between two branches:
///
/// ```
/// # use circlegame_oblivious::{Secret, blocks::{below, choose}};
/// let (a, b) = (Secret::new(1), Secret::new(2));
/// let least = choose(below(a, b), a, b);
/// assert_eq!(least.expose("an example"), 1);
/// ```
///
/// ```compile_fail,E0308
/// # use circlegame_oblivious::{Secret, blocks::{below, choose}};
/// # let (a, b) = (Secret::new(1), Secret::new(2));
/// let least = if below(a, b) { a } else { b };
/// ```
///
/// ```compile_fail,E0369
/// # use circlegame_oblivious::{Secret, blocks::{below, choose}};
/// # let (a, b) = (Secret::new(1), Secret::new(2));
/// let same = below(a, b) == below(b, a);
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Mask(Secret<u32>);

impl Mask {
    /// False.
    pub const NO: Self = Self(Secret::new(0));

    /// True.
    pub const YES: Self = Self(Secret::new(u32::MAX));

    /// All ones if it is true, and otherwise zero.
    #[inline(always)]
    pub fn word(self) -> Secret<u32> {
        self.0
    }
}

impl BitAndAssign for Mask {
    #[inline(always)]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for Mask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Whether `a < b`. Each may be public or secret.
#[inline(always)]
pub fn below(a: impl Into<Secret<u32>>, b: impl Into<Secret<u32>>) -> Mask {
    // If the optimiser could see that this is all or nothing, it would be free to branch on which.
    Mask(black_box((a.into().as_u64().wrapping_sub(b.into().as_u64()) >> 32).as_u32()))
}

/// Whether `a == b`. Each may be public or secret.
#[inline(always)]
pub fn equal(a: impl Into<Secret<u32>>, b: impl Into<Secret<u32>>) -> Mask {
    below(a.into() ^ b.into(), 1)
}

/// `yes` if `mask` is true, and otherwise `no`.
#[inline(always)]
pub fn choose(mask: Mask, yes: Secret<u32>, no: Secret<u32>) -> Secret<u32> {
    no ^ (mask.0 & (yes ^ no))
}
