//! A bitonic sorting network that records its switches, and can later run them either way.
//!
//! Keys are sorted down the lanes: key number `lane * lines + line` is the next in order. Nearly
//! every comparison is then between two lines, and only ten steps cross lanes. Recording a bit for
//! each comparison spares the keys an index, so they stay 32 bits wide.

mod passes;
mod sorter;

use alloc::vec::Vec;

pub use sorter::{Sorter, count_below};

use crate::kernel::{Simd, butterfly, with_radix};
use crate::{LANES, Line, Secret};

/// The lines that are worked on level by level, because they fit the first cache.
const CACHED_LINES: usize = 512;

/// The steps that sort a given number of lines. It holds nothing secret.
#[derive(Default)]
pub(crate) struct Network {
    steps: Vec<Step>,
    /// The most lines that one step switches at once.
    radix: usize,
}

#[derive(Clone, Copy)]
enum Step {
    Lines(Lines),
    Lanes(Lanes),
}

/// Up to three levels of a bitonic merge, on the lines `start..start + len`.
#[derive(Clone, Copy)]
struct Lines {
    start: u32,
    len: u32,
    /// Each run of this many lines is split into `radix` parts, which are put in order.
    span: u32,
    radix: u32,
    /// A run is put in falling order if its first line's number has this bit.
    falling: u32,
}

/// One level that compares each lane with lane number `lane ^ distance`.
#[derive(Clone, Copy)]
struct Lanes {
    distance: u32,
    /// Whether the other lane is read from the last line up, which turns two rising runs into a
    /// bitonic one.
    mirrored: bool,
}

impl Network {
    /// Lays the network out for `lines` lines, a power of two.
    pub(crate) fn lay_out<S: Simd>(&mut self, _: S, lines: usize) {
        self.steps.clear();
        self.radix = S::RADIX;
        self.sort_each_lane(0, lines);
        for level in 0..LANES.ilog2() {
            self.steps.push(Step::Lanes(Lanes { distance: (2 << level) - 1, mirrored: true }));
            for lower in (0..level).rev() {
                self.steps.push(Step::Lanes(Lanes { distance: 1 << lower, mirrored: false }));
            }
            self.merge(0, lines, lines, lines);
        }
    }

    fn sort_each_lane(&mut self, start: usize, len: usize) {
        if len <= CACHED_LINES {
            return (1..=len.ilog2()).for_each(|k| self.merge(start, len, 1 << k, 1 << k));
        }
        self.sort_each_lane(start, len / 2);
        self.sort_each_lane(start + len / 2, len / 2);
        self.merge(start, len, len, len);
    }

    /// Merges each run of `span` lines, depth first until the rest fits the cache.
    fn merge(&mut self, start: usize, len: usize, span: usize, falling: usize) {
        if span == 1 {
            return;
        }
        let radix = self.radix.min(span);
        self.steps.push(Step::Lines(Lines {
            start: start as u32,
            len: len as u32,
            span: span as u32,
            radix: radix as u32,
            falling: falling as u32,
        }));
        let span = span >> radix.ilog2();
        let piece = span.max(CACHED_LINES).min(len);
        for i in 0..len >> piece.ilog2() {
            self.merge(start + i * piece, piece, span, falling);
        }
    }

    /// The masks that sorting `lines` lines records.
    pub(crate) fn tape_len(lines: usize) -> usize {
        let depth = lines.ilog2() as usize;
        let line_levels = depth * (depth + 1) / 2 + 4 * depth;
        line_levels * (lines / 2) + 4 * lines.div_ceil(2) + 6 * lines
    }

    /// Sorts secret keys, as signed numbers, and fills `tape` for [`Self::unsort`].
    pub(crate) fn sort<S: Simd>(
        &self,
        s: S,
        keys: &mut [Secret<Line>],
        mut tape: &mut [Secret<u16>],
    ) {
        for step in &self.steps {
            let masks;
            (masks, tape) = tape.split_at_mut(step.masks(keys.len()));
            match *step {
                Step::Lines(step) => with_radix!(S, step.radix as usize, R >= 2 => {
                    passes::order_lines::<S, R>(s, step, keys, masks)
                }),
                Step::Lanes(step) => passes::order_lanes(s, step, keys, masks),
            }
        }
    }

    /// Moves each value to where the key in its place went in the sort.
    fn follow<S: Simd>(&self, s: S, values: &mut [Secret<Line>], mut tape: &[Secret<u16>]) {
        for step in &self.steps {
            let masks;
            (masks, tape) = tape.split_at(step.masks(values.len()));
            match *step {
                Step::Lines(step) => with_radix!(S, step.radix as usize, R >= 2 => {
                    passes::follow_lines::<S, R>(s, step, values, masks)
                }),
                // One level of switches is its own inverse.
                Step::Lanes(step) => passes::restore_lanes(s, step, values, masks),
            }
        }
    }

    /// Moves each value to where the key in its place stood before the sort.
    pub(crate) fn unsort<S: Simd>(
        &self,
        s: S,
        values: &mut [Secret<Line>],
        mut tape: &[Secret<u16>],
    ) {
        for step in self.steps.iter().rev() {
            let masks;
            (tape, masks) = tape.split_at(tape.len() - step.masks(values.len()));
            match *step {
                Step::Lines(step) => with_radix!(S, step.radix as usize, R >= 2 => {
                    passes::restore_lines::<S, R>(s, step, values, masks)
                }),
                Step::Lanes(step) => passes::restore_lanes(s, step, values, masks),
            }
        }
    }
}

impl Step {
    fn masks(&self, lines: usize) -> usize {
        match self {
            Self::Lines(step) => {
                (step.len >> step.radix.ilog2()) as usize * butterfly(step.radix as usize).len()
            }
            Self::Lanes(step) => step.pairs(lines),
        }
    }
}

impl Lanes {
    /// The pairs of lines that the step compares. A line can be paired with itself.
    fn pairs(self, lines: usize) -> usize {
        if self.mirrored { lines.div_ceil(2) } else { lines }
    }
}
