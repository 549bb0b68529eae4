//! Words that are compared, chosen and indexed by secrets.

use core::hint::black_box;

use super::only_lane;
use crate::kernel::{Simd, pass, with_simd};
use crate::{Kernel, LANES, Line};

/// All ones if `a < b`, and otherwise zero. Both are secret.
#[inline(always)]
pub fn below(a: u32, b: u32) -> u32 {
    // If the optimiser could see that this is all or nothing, it would be free to branch on which.
    black_box((u64::from(a).wrapping_sub(b.into()) >> 32) as u32)
}

/// `yes` where the secret `mask` has ones, and `no` elsewhere.
#[inline(always)]
pub fn choose(mask: u32, yes: u32, no: u32) -> u32 {
    no ^ (mask & (yes ^ no))
}

/// Copies `from` over `to` if two secret numbers are equal.
#[inline(never)]
pub fn copy_if(a: u32, b: u32, from: &[u8], to: &mut [u8]) {
    let mask = below(a ^ b, 1) as u8;
    for (to, from) in to.iter_mut().zip(from) {
        *to ^= mask & (*to ^ from);
    }
}

/// Replaces the word at a secret index, and returns the old one. Past the end, it changes nothing
/// and returns zero.
pub fn exchange(kernel: Kernel, lines: &mut [Line], index: u32, word: u32) -> u32 {
    let mut old = 0;
    let result = &mut old;
    with_simd!(kernel, s => pass!(s, {
        let (index, new) = (s.splat(index), s.splat(word));
        let (mut places, mut found) = (s.load(&Line::COUNTING), s.splat(0));
        for line in lines {
            let (here, words) = (s.equal(places, index), s.load(line));
            found = s.or(found, s.select(here, words, s.splat(0)));
            s.store(line, s.select(here, new, words));
            places = s.add(places, s.splat(LANES as u32));
        }
        *result = only_lane(s, found);
    }));
    old
}

/// The 32 bits from a secret `bit` on, with the lines read as one little-endian string. Bits past
/// the end are zero.
pub fn field(kernel: Kernel, lines: &[Line], bit: u32) -> u32 {
    let mut value = 0;
    let result = &mut value;
    with_simd!(kernel, s => pass!(s, {
        let (first, second) = (s.splat(bit >> 5), s.splat((bit >> 5).wrapping_add(1)));
        let (mut places, mut low, mut high) = (s.load(&Line::COUNTING), s.splat(0), s.splat(0));
        for line in lines {
            low = s.select(s.equal(places, first), s.load(line), low);
            high = s.select(s.equal(places, second), s.load(line), high);
            places = s.add(places, s.splat(LANES as u32));
        }
        // Counts that the optimiser sees to be equal become a shift that memcheck cannot follow.
        let [right, left] = black_box([s.splat(bit & 31), s.splat(!bit & 31)]);
        // In two steps, since a shift by 32 is not defined.
        let high = s.shl(s.add(high, high), left);
        *result = only_lane(s, s.or(s.shr(low, right), high));
    }));
    value
}
