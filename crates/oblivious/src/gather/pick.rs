//! From a tile of rows to the slots that its sixteen queries want.

use super::{Reach, Shape};
use crate::kernel::{Simd, pass, unrolled};
use crate::{Line, Secret};

/// Reads each query's slots. A second slot goes in the upper half of the first's word if it fits.
pub(super) fn pick<S: Simd>(
    s: S,
    shape: Shape,
    rows: &[Secret<Line>],
    places: &[Secret<Line>],
    slots: [&mut [Secret<Line>]; 2],
) {
    match shape.reach {
        Reach::Slot => pick_each::<S, 1>(s, shape, rows, places, slots),
        Reach::Pair => pick_each::<S, 2>(s, shape, rows, places, slots),
    }
}

fn pick_each<S: Simd, const N: usize>(
    s: S,
    shape: Shape,
    rows: &[Secret<Line>],
    places: &[Secret<Line>],
    [firsts, seconds]: [&mut [Secret<Line>]; 2],
) {
    pass!(s, {
        let (planes, zero) = (shape.planes(), s.splat(0));
        for (tile, (place, (first, second))) in
            places.iter().zip(firsts.iter_mut().zip(seconds)).enumerate()
        {
            let place = s.load(place);
            let lanes = s.shuffle(s.shr(place, s.splat(shape.key_shift())));
            let number = s
                .and(s.shr(place, s.splat(shape.turn_bits())), s.splat((1 << shape.row_shift) - 1));
            let turned = s.add(number, s.add(s.and(place, s.splat(3)), s.splat(1)));
            let numbers = [number, s.or(s.and(number, s.splat(!7)), s.and(turned, s.splat(7)))];

            // A 12-bit slot can run on into the next plane.
            let (mut bits, mut first_planes, mut was_it) =
                ([zero; N], [zero; N], [s.unpack_public(0); N]);
            let (mut low, mut high) = ([zero; N], [zero; N]);
            unrolled!(n < N => {
                bits[n] = s.mul(numbers[n], s.splat(shape.width.bits()));
                first_planes[n] = s.shr(bits[n], s.splat(5));
            });
            for (plane, line) in (0..).zip(&rows[tile * planes..][..planes]) {
                let words = s.permute(s.load(line), &lanes);
                unrolled!(n < N => {
                    high[n] = s.select(was_it[n], words, high[n]);
                    was_it[n] = s.equal(first_planes[n], s.splat(plane));
                    low[n] = s.select(was_it[n], words, low[n]);
                });
            }
            let mut slots = [zero; 2];
            unrolled!(n < N => {
                let shift = s.and(bits[n], s.splat(31));
                let high = s.shl(s.add(high[n], high[n]), s.sub(s.splat(31), shift));
                slots[n] = s.and(s.or(s.shr(low[n], shift), high), s.splat(shape.width.max()));
            });
            if shape.fits_a_word() {
                s.store(first, s.or(slots[0], s.shl(slots[1], s.splat(16))));
            } else {
                s.store(first, slots[0]);
                s.store(second, slots[1]);
            }
        }
    });
}

/// Moves the upper half of each word to `seconds`.
pub(super) fn part<S: Simd>(s: S, firsts: &mut [Secret<Line>], seconds: &mut [Secret<Line>]) {
    pass!(s, {
        for (first, second) in firsts.iter_mut().zip(seconds) {
            s.store(second, s.shr(s.load(first), s.splat(16)));
            s.store(first, s.and(s.load(first), s.splat(0xffff)));
        }
    });
}
