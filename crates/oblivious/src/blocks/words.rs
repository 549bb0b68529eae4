//! Arrays that are read and written at secret places, by touching every place.

use core::hint::black_box;

use super::{equal, only_lane};
use crate::kernel::{Simd, pass, with_simd};
use crate::{Kernel, LANES, Line, Secret};

/// Copies `from` over `to` if two numbers are equal.
#[inline(never)]
pub fn copy_if(a: Secret<u32>, b: Secret<u32>, from: &[Secret<u8>], to: &mut [Secret<u8>]) {
    let mask = equal(a, b).word().as_u8();
    for (to, from) in to.iter_mut().zip(from) {
        *to ^= mask & (*to ^ *from);
    }
}

/// Replaces the word at a secret index, and returns the old one. Past the end, it changes nothing
/// and returns zero.
pub fn exchange(
    kernel: Kernel,
    lines: &mut [Secret<Line>],
    index: Secret<u32>,
    word: Secret<u32>,
) -> Secret<u32> {
    let mut old = Secret::new(0);
    let result = &mut old;
    with_simd!(kernel, s => pass!(s, {
        let (index, new) = (s.splat_secret(index), s.splat_secret(word));
        let (mut places, mut found) = (s.load_public(&Line::COUNTING), s.splat(0));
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
pub fn field(kernel: Kernel, lines: &[Secret<Line>], bit: Secret<u32>) -> Secret<u32> {
    let mut value = Secret::new(0);
    let result = &mut value;
    with_simd!(kernel, s => pass!(s, {
        let (first, second) = (s.splat_secret(bit >> 5), s.splat_secret((bit >> 5).wrapping_add(1)));
        let (mut places, mut low, mut high) = (s.load_public(&Line::COUNTING), s.splat(0), s.splat(0));
        for line in lines {
            low = s.select(s.equal(places, first), s.load(line), low);
            high = s.select(s.equal(places, second), s.load(line), high);
            places = s.add(places, s.splat(LANES as u32));
        }
        // Counts that the optimiser sees to be equal become a shift that memcheck cannot follow.
        let [right, left] = black_box([s.splat_secret(bit & 31), s.splat_secret(!bit & 31)]);
        // In two steps, since a shift by 32 is not defined.
        let high = s.shl(s.add(high, high), left);
        *result = only_lane(s, s.or(s.shr(low, right), high));
    }));
    value
}
