//! The vector loops of the sorting network, forwards and backwards.

use core::ops::Range;

use super::{Lanes, Lines};
use crate::kernel::{Simd, butterfly, pass, unrolled};
use crate::{Line, Secret};

pub(super) fn order_lines<S: Simd, const R: usize>(
    s: S,
    step: Lines,
    keys: &mut [Secret<Line>],
    mut tape: &mut [Secret<u16>],
) {
    pass!(s, {
        let (span, switches) = (step.span as usize, butterfly(R));
        let (stride, mut keys, mut first) = (span / R, &mut keys[step.lines()], step.start);
        while let Some(run) = keys.split_off_mut(..span) {
            for at in 0..stride {
                let masks;
                (masks, tape) = tape.split_at_mut(switches.len());
                let mut v = s.load_apart::<R>(run, at, stride, 0);
                unrolled!(k < butterfly(R).len() => {
                    let (a, b) = switches[k];
                    masks[k] = s.pack(s.less(v[b], v[a]));
                    [v[a], v[b]] = s.order(v[a], v[b]);
                });
                // Two stores with constant flips, or each address would take a multiplication.
                match first & step.falling != 0 {
                    true => s.store_apart(run, at, stride, R - 1, v),
                    false => s.store_apart(run, at, stride, 0, v),
                }
            }
            first += step.span;
        }
    });
}

pub(super) fn follow_lines<S: Simd, const R: usize>(
    s: S,
    step: Lines,
    values: &mut [Secret<Line>],
    mut tape: &[Secret<u16>],
) {
    pass!(s, {
        let (span, switches) = (step.span as usize, butterfly(R));
        let (stride, mut values, mut first) = (span / R, &mut values[step.lines()], step.start);
        while let Some(run) = values.split_off_mut(..span) {
            for at in 0..stride {
                let masks;
                (masks, tape) = tape.split_at(switches.len());
                let mut v = s.load_apart::<R>(run, at, stride, 0);
                unrolled!(k < butterfly(R).len() => {
                    let (a, b) = switches[k];
                    [v[a], v[b]] = s.switch(s.unpack(masks[k]), v[a], v[b]);
                });
                match first & step.falling != 0 {
                    true => s.store_apart(run, at, stride, R - 1, v),
                    false => s.store_apart(run, at, stride, 0, v),
                }
            }
            first += step.span;
        }
    });
}

pub(super) fn restore_lines<S: Simd, const R: usize>(
    s: S,
    step: Lines,
    values: &mut [Secret<Line>],
    mut tape: &[Secret<u16>],
) {
    pass!(s, {
        let (span, switches) = (step.span as usize, butterfly(R));
        let (stride, mut values) = (span / R, &mut values[step.lines()]);
        // Backwards, as the steps come, so that the tape is one stream for the prefetcher.
        while let Some(first) = values.len().checked_sub(span) {
            let run;
            (values, run) = values.split_at_mut(first);
            let is_falling = (step.start + first as u32) & step.falling != 0;
            for at in (0..stride).rev() {
                let masks;
                (tape, masks) = tape.split_at(tape.len() - switches.len());
                let mut v = match is_falling {
                    true => s.load_apart::<R>(run, at, stride, R - 1),
                    false => s.load_apart::<R>(run, at, stride, 0),
                };
                unrolled!(back < butterfly(R).len() => {
                    let k = switches.len() - 1 - back;
                    let (a, b) = switches[k];
                    [v[a], v[b]] = s.switch(s.unpack(masks[k]), v[a], v[b]);
                });
                s.store_apart(run, at, stride, 0, v);
            }
        }
    });
}

pub(super) fn order_lanes<S: Simd>(
    s: S,
    step: Lanes,
    keys: &mut [Secret<Line>],
    tape: &mut [Secret<u16>],
) {
    pass!(s, {
        let partners = step.partners();
        let lower = s.lacks(s.load_public(&Line::COUNTING), 1 << step.distance.ilog2());
        for (i, stayed) in tape.iter_mut().enumerate() {
            let j = step.opposite(i, keys.len());
            let (a, b) = (s.load(&keys[i]), s.permute_public(s.load(&keys[j]), &partners));
            let [least, most] = s.order(a, b);
            let [mine, theirs] = s.switch(lower, most, least);
            *stayed = s.pack(s.equal(mine, a));
            if step.mirrored {
                s.store(&mut keys[j], s.permute_public(theirs, &partners));
            }
            s.store(&mut keys[i], mine);
        }
    });
}

pub(super) fn restore_lanes<S: Simd>(
    s: S,
    step: Lanes,
    values: &mut [Secret<Line>],
    tape: &[Secret<u16>],
) {
    pass!(s, {
        let partners = step.partners();
        for (i, stayed) in tape.iter().enumerate().rev() {
            let j = step.opposite(i, values.len());
            let (a, b) = (s.load(&values[i]), s.permute_public(s.load(&values[j]), &partners));
            let [mine, theirs] = s.switch(s.unpack(*stayed), b, a);
            if step.mirrored {
                s.store(&mut values[j], s.permute_public(theirs, &partners));
            }
            s.store(&mut values[i], mine);
        }
    });
}

impl Lines {
    #[inline(always)]
    fn lines(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

impl Lanes {
    #[inline(always)]
    fn partners(self) -> Line {
        Line(Line::COUNTING.0.map(|lane| lane ^ self.distance))
    }

    #[inline(always)]
    fn opposite(self, line: usize, lines: usize) -> usize {
        if self.mirrored { lines - 1 - line } else { line }
    }
}
