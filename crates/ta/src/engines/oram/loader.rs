//! Fills the trees from the dictionary's chunks.
//!
//! Each block goes in by an ordinary access, in order. The path that it reads is random, and the
//! leaf that it gets stays secret until a query reads it.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_oblivious::Secret;

use super::cursor::RegionCursor;
use super::lookup::{OramLookup, OramTable};
use super::preset::{Packing, Preset, config};
use super::regions::{Accesses, RegionOrams};
use super::ring::{BlockTable, QueryRing};
use crate::boundary::Need;
use crate::engines::{EngineSetup, Loader, Lookup};
use crate::exchange::Exchange;
use crate::storage::Medium;
use crate::{Fault, Tee};

pub(in crate::engines) fn start(
    setup: &EngineSetup,
    preset: Preset,
    tee: &mut dyn Tee,
) -> Result<Box<dyn Loader>, Fault> {
    let (EngineSetup { layout, kernel, free, .. }, table) = (*setup, setup.blocked()?);
    // There are two regions or four, so a shift divides by their number.
    let regions = table.grid().regions();
    let halvings = regions.ilog2();
    let packing = Packing::new(preset, table.grid().region(), table.grid().depth() as u32);
    let ring = QueryRing::memory(&table, setup.memory);
    // The ring of queries is made only when the chunks' buffers have gone.
    let extra = ring.max(regions * RegionCursor::memory(layout, &packing));
    // Half is left, so that the next dictionary can be loaded beside this one.
    let share = (setup.memory.saturating_sub(ring + extra) / 2).min(free.saturating_sub(extra));
    let config = config(packing.blocks(), packing.block_len, kernel, share >> halvings);
    let memory = regions * config.memory()? as usize;
    setup.check_room(memory + extra)?;

    let cursor = |region: usize| RegionCursor::new(layout, &packing, region);
    let cursors = (0..regions).map(cursor).collect::<Result<_, _>>()?;
    let orams = RegionOrams::new(&config, regions, 0, tee)?;
    let blocks = BlockTable { table, packing, kernel };
    Ok(Box::new(OramLoader {
        stored: OramTable { blocks, orams, memory: memory + ring },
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
        let OramTable { blocks: BlockTable { packing, .. }, orams, .. } = &self.stored;
        if let Some(chunk) = self.cursors.iter().find_map(|cursor| cursor.need(packing)) {
            return Some(chunk);
        }
        let is_full =
            |region: usize| self.cursors[region].is_at_end(packing) && !orams.is_busy(region);
        if (0..self.cursors.len()).all(is_full) { None } else { Some(Need::Storage) }
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let OramTable { blocks: BlockTable { packing, .. }, orams, .. } = &mut self.stored;
        if !core::mem::replace(&mut self.has_storage, true) {
            host.storage.reserve(Medium::Memory, orams.end());
        }
        match self.cursors.iter_mut().find(|cursor| cursor.need(packing).is_some()) {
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

/// Writes the rows of each region's last chunks into their blocks.
struct RowWrites<'a> {
    packing: &'a Packing,
    cursors: &'a mut [RegionCursor],
}

impl Accesses for RowWrites<'_> {
    fn next(&mut self, region: usize) -> Option<Secret<u32>> {
        self.cursors[region].block(self.packing).map(Secret::new)
    }

    /// A block that lies in two chunks is visited once for each.
    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]) {
        self.cursors[region].pack(self.packing, Secret::cast_slice_mut(block));
    }
}
