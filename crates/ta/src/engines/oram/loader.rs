//! Fills the trees from the dictionary's chunks.
//!
//! Each block goes in by an ordinary access, in order. The path that it reads is random, and the
//! leaf that it gets stays secret until a query reads it.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::encoding::{Encoding, Probed};
use circlegame_oblivious::{Line, Secret, SecretVec, classify};

use super::lookup::{OramLookup, OramTable};
use super::preset::{Packing, Preset};
use super::regions::{Accesses, RegionOrams};
use crate::boundary::{ChunkRun, Need};
use crate::engines::{EngineSetup, Loader, Lookup};
use crate::exchange::Exchange;
use crate::{Fault, Tee};

pub(in crate::engines) fn start(
    setup: &EngineSetup,
    preset: Preset,
    tee: &mut dyn Tee,
) -> Result<Box<dyn Loader>, Fault> {
    let EngineSetup { engine, encoding, layout, kernel, free, .. } = *setup;
    let Encoding::Probed(table @ (Probed::Cuckoo(_) | Probed::Paired(_))) = encoding else {
        return Err(Fault::Mismatch(engine, encoding.representation()));
    };
    // There are two regions or four, so a shift divides by their number.
    let regions = table.grid().regions();
    let halvings = regions.ilog2();
    let (depth, stride) = (table.grid().depth(), layout.chunks_per_region());
    let chunks_len = depth * layout.chunk(0).end as usize;
    let ring = OramLookup::own_memory(&table, setup.memory);
    // The ring of queries is made only when the chunks' buffers have gone.
    let extra = ring.max(regions * chunks_len);
    // Half is left, so that the next dictionary can be loaded beside this one.
    let share = setup.memory.saturating_sub(ring + extra) / 2;
    let packing = Packing::new(preset, table.grid().region(), depth as u32);
    let config = packing.config(kernel, share.min(free.saturating_sub(extra)) >> halvings);
    let memory = regions * config.memory()? as usize;
    if memory + extra > free {
        let kib = |bytes: usize| bytes.div_ceil(1 << 10) as u32;
        return Err(Fault::NoRoom { engine, needed: kib(memory + extra), free: kib(free) });
    }

    let cursor = |region: u64| {
        let chunks = SecretVec::with_capacity(chunks_len / size_of::<Line>())?;
        let first_chunk = region * depth as u64 * stride;
        Ok::<_, Fault>(RegionCursor {
            row: 0,
            first_chunk,
            stride,
            chunks,
            levels: 0,
            start: 0,
            len: 0,
        })
    };
    let cursors = (0..regions as u64).map(cursor).collect::<Result<_, _>>()?;
    let orams = RegionOrams::new(&config, regions, tee)?;
    Ok(Box::new(OramLoader {
        stored: OramTable { table, packing, kernel, orams, memory },
        cursors,
        engine_memory: setup.memory,
        has_storage: false,
    }))
}

struct OramLoader {
    stored: OramTable,
    cursors: Vec<RegionCursor>,
    engine_memory: usize,
    has_storage: bool,
}

impl Loader for OramLoader {
    fn need(&self) -> Option<Need> {
        let OramTable { packing, orams, .. } = &self.stored;
        if let Some(cursor) = self.cursors.iter().find(|cursor| cursor.needs_chunk(packing)) {
            let next = cursor.first_chunk + cursor.levels as u64 * cursor.stride;
            return Some(Need::Chunks(ChunkRun::new(next..next + 1)));
        }
        let is_full =
            |region: usize| self.cursors[region].row == packing.rows && !orams.is_busy(region);
        if (0..self.cursors.len()).all(is_full) { None } else { Some(Need::Storage) }
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let OramTable { packing, orams, .. } = &mut self.stored;
        if !core::mem::replace(&mut self.has_storage, true) {
            host.storage.reserve(orams.storage_len());
        }
        match self.cursors.iter_mut().find(|cursor| cursor.needs_chunk(packing)) {
            Some(cursor) => host.lend_chunks(|chunk| cursor.keep(chunk)).map(drop),
            None => orams
                .step(&mut RowWrites { packing, cursors: &mut self.cursors }, &mut host.storage),
        }
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault> {
        // First, since the ring of queries takes the memory of the chunks' buffers.
        drop(self.cursors);
        Ok(Box::new(OramLookup::new(self.stored, self.engine_memory)?))
    }
}

/// How far one region has been loaded.
struct RegionCursor {
    /// The next row to go in.
    row: u32,
    /// The fingerprints' chunk for that row, and how many chunks later each next level has its own.
    first_chunk: u64,
    stride: u64,
    /// Those of these chunks that have come, and their number.
    chunks: SecretVec<Line>,
    levels: usize,
    /// The line of the region at which they start, and the lines in each.
    start: usize,
    len: usize,
}

impl RegionCursor {
    fn needs_chunk(&self, packing: &Packing) -> bool {
        self.row < packing.rows && !self.has_row(packing)
    }

    fn has_row(&self, packing: &Packing) -> bool {
        self.levels == packing.depth as usize
    }

    fn keep(&mut self, chunk: &[Line]) {
        (self.levels, self.len) = (self.levels + 1, chunk.len());
        self.chunks.extend(chunk.iter().copied());
        classify(bytemuck::cast_slice_mut(&mut self.chunks));
    }

    /// Copies the next row into its block, and lets go of the chunks after their last.
    fn pack_row(&mut self, packing: &Packing, block: &mut [Secret<u32>]) {
        let line = packing.line(self.row) - self.start;
        for level in 0..self.levels {
            packing.pack(self.row, level, &self.chunks[level * self.len + line..], block);
        }
        self.row += 1;
        if packing.line(self.row) == self.start + self.len {
            self.chunks.clear();
            (self.first_chunk, self.levels) = (self.first_chunk + 1, 0);
            self.start += self.len;
        }
    }
}

/// Writes the rows of each region's last chunks into their blocks.
struct RowWrites<'a> {
    packing: &'a Packing,
    cursors: &'a mut [RegionCursor],
}

impl Accesses for RowWrites<'_> {
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        let cursor = &self.cursors[region];
        cursor.has_row(self.packing).then(|| Secret::new(self.packing.vartime_block(cursor.row)))
    }

    /// A block that lies in two chunks is visited once for each.
    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]) {
        let cursor = &mut self.cursors[region];
        let number = self.packing.vartime_block(cursor.row);
        while cursor.has_row(self.packing) && self.packing.vartime_block(cursor.row) == number {
            cursor.pack_row(self.packing, Secret::cast_slice_mut(block));
        }
    }
}
