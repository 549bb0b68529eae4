//! From the sorted queries' rows to the list of distinct rows.
//!
//! Storing each row at its rank would index by a secret. But a run of n sorted queries has at most
//! n consecutive ranks. If each half of the run holds rank r at place r mod n/2, one level of
//! switches puts it at r mod n, and the first rank of the upper half sets them all.

use super::NO_ROW;
use crate::kernel::{Simd, pass, unrolled};
use crate::{LANES, Line, Secret};

/// The lines that are worked on level by level, because they fit the first cache.
const CACHED_LINES: usize = 256;

/// Moves each row to the place of its rank, and pads the rest. All run down the lanes. A rank is
/// the upper bits of a place, above `shift`.
pub(super) fn compact<S: Simd>(
    s: S,
    rows: &mut [Secret<Line>],
    places: &[Secret<Line>],
    shift: u32,
) {
    within_lanes(s, rows, places, shift);
    across_lanes(s, rows, places, shift);
}

fn within_lanes<S: Simd>(s: S, rows: &mut [Secret<Line>], places: &[Secret<Line>], shift: u32) {
    let len = rows.len();
    if len <= CACHED_LINES {
        return (0..len.ilog2()).for_each(|level| join(s, rows, places, shift, 1 << level));
    }
    let (lower, upper) = rows.split_at_mut(len / 2);
    within_lanes(s, lower, &places[..len / 2], shift);
    within_lanes(s, upper, &places[len / 2..], shift);
    join(s, rows, places, shift, len / 2);
}

/// Joins each two runs of `half` lines.
fn join<S: Simd>(
    s: S,
    mut rows: &mut [Secret<Line>],
    mut places: &[Secret<Line>],
    shift: u32,
    half: usize,
) {
    pass!(s, {
        while let Some((run, rest)) = rows.split_at_mut_checked(2 * half) {
            let (lower, upper) = run.split_at_mut(half);
            let first = s.shr(s.load(&places[half]), s.splat(shift));
            let mut reach = s.add(first, s.splat(half as u32 - 1));
            for (a, b) in lower.iter_mut().zip(upper) {
                // That bit of `reach` is that bit of the rank which the upper line holds.
                let [low, high] = s.switch(s.lacks(reach, half as u32), s.load(a), s.load(b));
                s.store(a, low);
                s.store(b, high);
                reach = s.sub(reach, s.splat(1));
            }
            (rows, places) = (rest, &places[2 * half..]);
        }
    });
}

/// The last four levels, in which a run is several whole lanes.
fn across_lanes<S: Simd>(s: S, rows: &mut [Secret<Line>], places: &[Secret<Line>], shift: u32) {
    const LEVELS: usize = LANES.ilog2() as usize;
    pass!(s, {
        let (len, shift) = (rows.len() as u32, s.splat(shift));
        let lanes = |lane: fn(u32, u32) -> u32, level: usize| {
            Line(Line::COUNTING.0.map(|number| lane(number, 1 << level)))
        };
        let firsts = s.shr(s.load(&places[0]), shift);
        let last = s.shr(s.load(&places[places.len() - 1]), shift);
        let last = s.permute_public(last, &Line([LANES as u32 - 1; LANES]));
        let starts = s.mul(s.load_public(&Line::COUNTING), s.splat(len));

        let mut reaches = [firsts; LEVELS];
        unrolled!(level < LEVELS => {
            let uppers = lanes(|lane, half| lane & !(half - 1) | half, level);
            let mask = s.splat((len << level) - 1);
            reaches[level] = s.sub(s.add(s.permute_public(firsts, &uppers), mask), s.and(starts, mask));
        });
        for (number, line) in (0..).zip(rows) {
            let (mut row, number) = (s.load(line), s.splat(number));
            unrolled!(level < LEVELS => {
                let crosses = s.lacks(s.sub(reaches[level], number), len << level);
                let partners = s.permute_public(row, &lanes(|lane, half| lane ^ half, level));
                row = s.select(crosses, partners, row);
            });
            s.store(line, s.select(s.less(last, s.add(starts, number)), s.splat(NO_ROW), row));
        }
    });
}
