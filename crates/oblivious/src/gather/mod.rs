//! Reads a batch of secret positions from a table that streams past once.
//!
//! A *row* is one lane of a few consecutive lines, its *planes*. The sixteen rows in those lines
//! are a *tile*. With M the batch size rounded up to a power of two:
//!
//! 1. [`plan`] sorts the positions, and lists the distinct rows that they want.
//! 2. [`scan`] takes the table M rows at a time, and routes the wanted rows to that list.
//! 3. [`fan`] copies each row to the positions that share it, [`pick`] reads their slots, and the
//!    sort is run backwards.
//!
//! All three are fixed networks, so every batch of one size costs the same and none can overflow.

mod compact;
mod fan;
mod pick;
mod plan;
mod route;
mod scan;
mod self_test;
mod shape;

pub use shape::{Reach, Table};

use bytemuck::Zeroable;

use crate::kernel::with_simd;
use crate::sort::Network;
use crate::{Kernel, Line, OutOfMemory, Secret, SecretVec};
use scan::Scan;
use shape::Shape;

/// Pads the wanted rows. It lies in no block.
const NO_ROW: u32 = i32::MAX as u32;

/// An oblivious gather, and its memory.
///
/// Call [`prepare`](Self::prepare) for a batch. Then, for each table of that size, call
/// [`plan`](Self::plan), [`scan`](Self::scan) and [`finish`](Self::finish).
///
/// The positions and the slots are secret. An observer learns the table's size and the batch's.
pub struct Gather {
    kernel: Kernel,
    table: Table,
    budget: usize,
    shape: Shape,
    network: Network,
    scan: Scan,
    arena: SecretVec<Secret<Line>>,
    /// The lines of the arena that may hold secrets. It keeps its length, so as to be zeroed only
    /// once for each batch.
    used: usize,
}

/// The parts of a gather's memory.
struct Memory<'a> {
    /// A word for each query: its request on the way in, and its slots on the way out.
    words: &'a mut [Secret<Line>],
    /// For each sorted query, the rank of its row, its slot's number in that row, and its turn.
    places: &'a mut [Secret<Line>],
    /// The distinct rows in rising order, then padding.
    wanted: &'a mut [Secret<Line>],
    /// The wanted rows of one block on their way down the butterfly; spare between scans.
    requests: &'a mut [Secret<Line>],
    /// The rows of one block on their way up the butterfly.
    block: &'a mut [Secret<Line>],
    /// For each rank, its row, once that has come past.
    held: &'a mut [Secret<Line>],
    /// A padded copy of the table's last lines.
    tail: &'a mut [Secret<Line>],
    sort_tape: &'a mut [Secret<u16>],
    scan_tape: &'a mut [Secret<u16>],
}

impl Gather {
    /// Every piece of a table but the last must be a multiple of this many lines.
    pub const PIECE_LINES: usize = 384;

    /// The largest batch.
    pub const MAX_BATCH: usize = 1 << 20;

    /// The least `budget` with which [`Self::new`] accepts this batch.
    pub fn least_memory(table: Table, reach: Reach, max_batch: usize) -> usize {
        Shape::narrowest(table, reach, max_batch).bytes()
    }

    /// Reserves at most `budget` bytes, for any batch up to `max_batch`. More memory allows wider
    /// rows, which are faster.
    pub fn new(
        kernel: Kernel,
        table: Table,
        reach: Reach,
        max_batch: usize,
        budget: usize,
    ) -> Result<Self, OutOfMemory> {
        if max_batch > Self::MAX_BATCH || Self::least_memory(table, reach, max_batch) > budget {
            return Err(OutOfMemory);
        }
        let sizes = (0..=max_batch.next_power_of_two().ilog2()).map(|power| 1 << power);
        let most =
            sizes.map(|batch| Shape::choose(kernel, table, reach, batch, budget).lines()).max();
        Ok(Self {
            kernel,
            table,
            budget,
            shape: Shape::narrowest(table, reach, 0),
            network: Network::default(),
            scan: Scan::default(),
            arena: SecretVec::with_capacity(most.unwrap_or(0))?,
            used: 0,
        })
    }

    /// Sets up for `batch` positions, at most the `max_batch` given to [`Self::new`].
    pub fn prepare(&mut self, batch: usize) {
        self.shape = Shape::choose(self.kernel, self.table, self.shape.reach, batch, self.budget);
        let missing = self.shape.lines().saturating_sub(self.arena.len());
        self.arena.extend(core::iter::repeat_n(Secret::zeroed(), missing));
        self.used = self.used.max(self.shape.lines());
        with_simd!(self.kernel, s => {
            self.network.lay_out(s, self.shape.tiles);
            self.scan = Scan::new(s, self.shape.tiles);
        });
    }

    /// Starts on a table. `fill` writes the batch's requests, which must lie in the table: one
    /// that does not gives some other slot's value, to itself and perhaps to others.
    pub fn plan(&mut self, fill: impl FnOnce(&mut [Secret<u32>])) {
        let words = self.shape.carve(&mut self.arena).words;
        let (batch, padding) = Secret::cast_slice_mut(words).split_at_mut(self.shape.batch);
        fill(batch);
        bytemuck::fill_zeroes(padding);
        self.plan_filled();
    }

    // Not generic, so that the kernels are compiled once, here.
    fn plan_filled(&mut self) {
        let memory = self.shape.carve(&mut self.arena);
        with_simd!(self.kernel, s => plan::plan(s, self.shape, &self.network, memory));
        self.scan.rewind();
    }

    /// Takes the table's next lines. No branch or address depends on what they hold.
    pub fn scan(&mut self, piece: &[Line]) {
        let piece = Secret::slice(piece);
        let mut memory = self.shape.carve(&mut self.arena);
        with_simd!(self.kernel, s => self.scan.take(s, self.shape, &mut memory, piece));
    }

    /// Once the whole table has been scanned, returns each query's first slot, and each query's
    /// second if it has one.
    pub fn finish(&mut self) -> [&[Secret<u32>]; 2] {
        let (shape, mut memory) = (self.shape, self.shape.carve(&mut self.arena));
        with_simd!(self.kernel, s => {
            self.scan.finish(s, shape, &mut memory);
            fan::fan_out(s, shape, memory.held, memory.places, [memory.requests, memory.wanted]);
            plan::down_the_lanes(memory.requests, memory.words);
            self.network.unsort(s, memory.words, memory.sort_tape);
            if !shape.fits_a_word() {
                plan::down_the_lanes(memory.wanted, memory.places);
                self.network.unsort(s, memory.places, memory.sort_tape);
            } else if shape.reach == Reach::Pair {
                pick::part(s, memory.words, memory.places);
            }
        });
        let seconds = if shape.reach == Reach::Pair { shape.batch } else { 0 };
        [
            &Secret::cast_slice(memory.words)[..shape.batch],
            &Secret::cast_slice(memory.places)[..seconds],
        ]
    }

    /// Erases all that the batch left. The next one starts with [`Self::prepare`].
    pub fn wipe(&mut self) {
        crate::wipe(&mut self.arena[..core::mem::take(&mut self.used)]);
    }
}
