//! The kernel for any processor: arrays, and masks that are hidden from the optimiser.

use core::hint::black_box;

use super::Simd;
use crate::{LANES, Line, Secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Portable;

type Words = [u32; LANES];

#[inline(always)]
fn lanewise(mut a: Words, b: Words, operation: impl Fn(u32, u32) -> u32) -> Words {
    for (a, b) in a.iter_mut().zip(b) {
        *a = operation(*a, b);
    }
    a
}

/// All ones where `test` holds. If the optimiser could see that a lane is all ones or all zeros,
/// it would be free to branch on which.
#[inline(always)]
fn mask(a: Words, b: Words, test: impl Fn(u32, u32) -> bool) -> Words {
    black_box(lanewise(a, b, |a, b| u32::from(test(a, b)).wrapping_neg()))
}

/// Shifts by fixed counts only. A shift by a secret count takes a secret time on some processors,
/// and on x86 it sets the flags only if the count is not zero.
#[inline(always)]
fn shift(mut a: Words, counts: Words, by: impl Fn(u32, u32) -> u32) -> Words {
    for step in [1, 2, 4, 8, 16] {
        a = Portable.select(Portable.lacks(counts, step), a, lanewise(a, [step; LANES], &by));
    }
    a
}

impl Simd for Portable {
    type Vector = Words;
    type Mask = Words;
    /// For each lane, the lanes that take its value.
    type Shuffle = [Words; LANES];

    const RADIX: usize = 4;

    fn name(self) -> &'static str {
        "portable"
    }

    #[inline(never)]
    fn enter(self, pass: impl FnOnce()) {
        pass();
    }

    #[inline(always)]
    fn load_public(self, line: &Line) -> Words {
        line.0
    }

    #[inline(always)]
    fn store(self, line: &mut Secret<Line>, vector: Words) {
        *line = Secret::new(Line(vector));
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Words {
        [word; LANES]
    }

    #[inline(always)]
    fn add(self, a: Words, b: Words) -> Words {
        lanewise(a, b, u32::wrapping_add)
    }

    #[inline(always)]
    fn sub(self, a: Words, b: Words) -> Words {
        lanewise(a, b, u32::wrapping_sub)
    }

    #[inline(always)]
    fn mul(self, a: Words, b: Words) -> Words {
        lanewise(a, b, u32::wrapping_mul)
    }

    #[inline(always)]
    fn and(self, a: Words, b: Words) -> Words {
        lanewise(a, b, |a, b| a & b)
    }

    #[inline(always)]
    fn or(self, a: Words, b: Words) -> Words {
        lanewise(a, b, |a, b| a | b)
    }

    #[inline(always)]
    fn shl(self, a: Words, counts: Words) -> Words {
        shift(a, counts, u32::wrapping_shl)
    }

    #[inline(always)]
    fn shr(self, a: Words, counts: Words) -> Words {
        shift(a, counts, u32::wrapping_shr)
    }

    #[inline(always)]
    fn order(self, a: Words, b: Words) -> [Words; 2] {
        self.switch(self.less(b, a), a, b)
    }

    #[inline(always)]
    fn less(self, a: Words, b: Words) -> Words {
        mask(a, b, |a, b| a.cast_signed() < b.cast_signed())
    }

    #[inline(always)]
    fn equal(self, a: Words, b: Words) -> Words {
        mask(a, b, |a, b| a == b)
    }

    #[inline(always)]
    fn select(self, mask: Words, yes: Words, no: Words) -> Words {
        self.or(self.and(yes, mask), lanewise(no, mask, |no, mask| no & !mask))
    }

    #[inline(always)]
    fn pack(self, mask: Words) -> Secret<u16> {
        Secret::new(self.and(mask, Line::BITS.0).iter().fold(0, |bits, bit| bits | bit) as u16)
    }

    #[inline(always)]
    fn unpack_public(self, bits: u16) -> Words {
        self.equal(self.and(self.splat(bits.into()), Line::BITS.0), Line::BITS.0)
    }

    #[inline(always)]
    fn shuffle(self, lanes: Words) -> Self::Shuffle {
        let lanes = self.and(lanes, self.splat(LANES as u32 - 1));
        Line::COUNTING.0.map(|lane| self.equal(lanes, self.splat(lane)))
    }

    #[inline]
    fn permute(self, vector: Words, shuffle: &Self::Shuffle) -> Words {
        let mut result = self.splat(0);
        for (word, takers) in vector.iter().zip(shuffle) {
            result = self.or(result, self.and(self.splat(*word), *takers));
        }
        result
    }

    #[inline(always)]
    fn permute_public(self, vector: Words, lanes: &Line) -> Words {
        lanes.0.map(|lane| vector[lane as usize % LANES])
    }
}
