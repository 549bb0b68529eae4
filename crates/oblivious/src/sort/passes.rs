//! The vector loops of the sorting network, forwards and backwards.

use super::{Lanes, Lines};
use crate::kernel::{Simd, butterfly, pass, unrolled};
use crate::{Line, Secret};

pub(super) fn order_lines<S: Simd, const R: usize>(
    s: S,
    step: Lines,
    keys: &mut [Secret<Line>],
    tape: &mut [Secret<u16>],
) {
    pass!(s, {
        let (stride, switches) = (step.span as usize / R, butterfly(R));
        for group in 0..step.len as usize / R {
            let (at, is_falling) = step.locate::<R>(group);
            let masks = &mut tape[group * switches.len()..][..switches.len()];
            let mut v = s.load_apart::<R>(keys, at, stride, 0);
            unrolled!(k < butterfly(R).len() => {
                let (a, b) = switches[k];
                masks[k] = s.pack(s.less(v[b], v[a]));
                [v[a], v[b]] = s.order(v[a], v[b]);
            });
            // Two stores with constant flips, or each address would take a multiplication.
            match is_falling {
                true => s.store_apart(keys, at, stride, R - 1, v),
                false => s.store_apart(keys, at, stride, 0, v),
            }
        }
    });
}

pub(super) fn restore_lines<S: Simd, const R: usize>(
    s: S,
    step: Lines,
    values: &mut [Secret<Line>],
    tape: &[Secret<u16>],
) {
    pass!(s, {
        let (stride, switches) = (step.span as usize / R, butterfly(R));
        // Backwards, as the steps come, so that the tape is one stream for the prefetcher.
        for group in (0..step.len as usize / R).rev() {
            let (at, is_falling) = step.locate::<R>(group);
            let masks = &tape[group * switches.len()..][..switches.len()];
            let mut v = match is_falling {
                true => s.load_apart::<R>(values, at, stride, R - 1),
                false => s.load_apart::<R>(values, at, stride, 0),
            };
            unrolled!(back < butterfly(R).len() => {
                let k = switches.len() - 1 - back;
                let (a, b) = switches[k];
                [v[a], v[b]] = s.switch(s.unpack(masks[k]), v[a], v[b]);
            });
            s.store_apart(values, at, stride, 0, v);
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
    /// The first line of a group of `R`, and whether its run falls.
    #[inline(always)]
    fn locate<const R: usize>(self, group: usize) -> (usize, bool) {
        let within = (self.span as usize / R - 1) & group;
        let at = self.start as usize + (group - within) * R + within;
        (at, at & self.falling as usize != 0)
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
