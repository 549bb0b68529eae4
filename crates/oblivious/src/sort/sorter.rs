//! Sorts records that are kept as planes: one array for each of their words.

use super::Network;
use crate::kernel::{Simd, pass, with_simd};
use crate::{Kernel, LANES, Line, OutOfMemory, Secret, SecretVec};

/// Sorts a plane of keys, and then moves any number of other planes as the keys moved.
pub struct Sorter {
    kernel: Kernel,
    network: Network,
    tape: SecretVec<Secret<u16>>,
    spare: SecretVec<Secret<Line>>,
}

impl Sorter {
    /// The fewest lines in a plane.
    pub const MIN_LINES: usize = LANES;

    /// The bytes that it takes for planes of that many lines, its network's few steps aside.
    pub fn memory(lines: usize) -> usize {
        Network::tape_len(lines) * size_of::<u16>() + lines * size_of::<Line>()
    }

    /// For planes of `lines` lines, a power of two.
    pub fn new(kernel: Kernel, lines: usize) -> Result<Self, OutOfMemory> {
        assert!(lines.is_power_of_two() && lines >= Self::MIN_LINES);
        let mut network = Network::default();
        with_simd!(kernel, s => network.lay_out(s, lines));
        let tape = SecretVec::zeroed(Network::tape_len(lines))?;
        Ok(Self { kernel, network, tape, spare: SecretVec::zeroed(lines)? })
    }

    /// Puts the words in rising order, as signed numbers.
    pub fn sort(&mut self, keys: &mut [Secret<Line>]) {
        with_simd!(self.kernel, s => self.network.sort(s, keys, &mut self.tape));
        self.straighten(keys);
    }

    /// Moves each word as the key in its place moved in the last sort.
    pub fn follow(&mut self, values: &mut [Secret<Line>]) {
        with_simd!(self.kernel, s => self.network.follow(s, values, &self.tape));
        self.straighten(values);
    }

    /// The network's order runs down the lanes, and a caller's along the lines.
    #[inline(never)]
    fn straighten(&mut self, plane: &mut [Secret<Line>]) {
        let (squares, _) = plane.as_chunks::<LANES>();
        for (number, square) in squares.iter().enumerate() {
            for lane in 0..LANES {
                let words = self.spare[lane * squares.len() + number].lanes_mut();
                *words = core::array::from_fn(|line| square[line].lanes()[lane]);
            }
        }
        plane.copy_from_slice(&self.spare);
    }
}

/// Adds to each count the number of `words` that are below the bound in its place, as signed numbers.
pub fn count_below(
    kernel: Kernel,
    words: &[Secret<u32>],
    bounds: &[Secret<Line>],
    counts: &mut [Secret<Line>],
) {
    with_simd!(kernel, s => pass!(s, {
        for (bounds, counts) in bounds.iter().zip(counts) {
            let (bounds, mut sum) = (s.load(bounds), s.load(counts));
            for &word in words {
                let is_below = s.less(s.splat_secret(word), bounds);
                sum = s.add(sum, s.select(is_below, s.splat(1), s.splat(0)));
            }
            s.store(counts, sum);
        }
    }));
}
