//! From the held rows to each sorted query's tile.
//!
//! A run of n sorted queries wants at most n consecutive ranks. If rank r lies at place r mod n,
//! then each half of the run finds its own ranks at one of two places, so halving keeps that
//! order, down to a single tile.

use super::Shape;
use super::pick::pick;
use crate::kernel::{Simd, pass, unrolled};
use crate::{LANES, Line, Secret};

/// The lines that are worked on level by level, because they fit the first cache.
const CACHED_LINES: usize = 512;

pub(super) fn fan_out<S: Simd>(
    s: S,
    shape: Shape,
    rows: &mut [Secret<Line>],
    places: &[Secret<Line>],
    [firsts, seconds]: [&mut [Secret<Line>]; 2],
) {
    let (tiles, planes) = (places.len(), shape.planes());
    if tiles >= 4 && rows.len() > CACHED_LINES {
        split::<S, 4>(s, shape, rows, places, tiles);
        let part = tiles / 4;
        for start in (0..4).map(|i| i * part) {
            let rows = &mut rows[start * planes..][..part * planes];
            let slots = [&mut firsts[start..][..part], &mut seconds[start..][..part]];
            fan_out(s, shape, rows, &places[start..][..part], slots);
        }
        return;
    }
    let mut span = tiles;
    while span >= 4 {
        split::<S, 4>(s, shape, rows, places, span);
        span /= 4;
    }
    if span == 2 {
        split::<S, 2>(s, shape, rows, places, span);
    }
    pick(s, shape, rows, places, [firsts, seconds]);
}

/// Gives each of the `R` parts of every run of `span` tiles the rows that its queries want.
fn split<S: Simd, const R: usize>(
    s: S,
    shape: Shape,
    rows: &mut [Secret<Line>],
    places: &[Secret<Line>],
    span: usize,
) {
    pass!(s, {
        let (stride, planes) = (span / R, shape.planes());
        for start in (0..places.len() >> span.ilog2()).map(|run| run * span) {
            // For each part, its lanes' places less the rank of its first query.
            let mut offsets = [s.load_public(&Line::COUNTING); R];
            for (j, offset) in offsets.iter_mut().enumerate() {
                let first = places[start + j * stride].lanes()[0] >> shape.key_shift();
                *offset = s.sub(*offset, s.splat_secret(first));
            }
            for i in 0..stride {
                let mut takes_lower = [[s.unpack_public(0); R]; 2];
                unrolled!(k < R * R.ilog2() as usize => {
                    let (level, j) = (k / R, k % R);
                    let half = R >> (level + 1);
                    let place = s.splat(((j % half * stride + i) * LANES) as u32);
                    let distance = s.add(offsets[j - j % half], place);
                    takes_lower[level][j] = s.lacks(distance, (half * stride * LANES) as u32);
                });
                for at in (start + i) * planes..(start + i + 1) * planes {
                    let mut v = s.load_apart::<R>(rows, at, stride * planes, 0);
                    unrolled!(level < R.ilog2() => {
                        let (half, old) = (R >> (level + 1), v);
                        unrolled!(j < R => {
                            v[j] = s.select(takes_lower[level][j], old[j & !half], old[j | half]);
                        });
                    });
                    s.store_apart(rows, at, stride * planes, 0, v);
                }
            }
        }
    });
}
