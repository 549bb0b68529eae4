//! `routed` on a table that is copied in and checked once, and then scanned where it lies.

use alloc::boxed::Box;

use circlegame_core::Digest;
use circlegame_core::encoding::Probed;
use circlegame_oblivious::{Line, Secret, SecretVec, ShuffledTable, classify};

use super::Batch;
use crate::boundary::{ChunkRun, Need, Placement};
use crate::budget::{ResidentBudget, within_batch_memory};
use crate::engines::carousel::Scanner;
use crate::engines::{EngineSetup, Loader, Lookup};
use crate::exchange::Exchange;
use crate::records::Records;
use crate::{Fault, Tee};

/// The lines that one step of a load shuffles. That takes about a millisecond.
const SHUFFLED_LINES: usize = 1 << 14;

/// The bytes of the table and `beside` more, and the shares of the engine's memory, if they fit.
pub(super) fn budget(setup: &EngineSetup, beside: u64) -> Option<(usize, ResidentBudget)> {
    let (budget, table) = (ResidentBudget::divide(setup.memory)?, setup.probed().ok()?);
    let memory = ShuffledTable::memory(table.grid().region(), table.grid().body_regions()) + beside;
    (setup.may_reside && memory <= budget.dictionary as u64).then_some((memory as usize, budget))
}

pub(in crate::engines) struct ResidentLoader {
    setup: EngineSetup,
    probed: Probed,
    table: ShuffledTable,
    budget: ResidentBudget,
    /// The bytes of the table, and of what its owner keeps beside it.
    memory: usize,
    next_chunk: u64,
    chunks: u64,
}

impl ResidentLoader {
    /// Fails with [`Fault::OutOfMemory`] unless there is room for the table and `beside` more bytes.
    pub(in crate::engines) fn new(
        setup: &EngineSetup,
        beside: u64,
        tee: &mut dyn Tee,
    ) -> Result<Self, Fault> {
        let probed = setup.probed()?;
        let (region, regions) = (probed.grid().region(), probed.grid().body_regions());
        let fitting = budget(setup, beside).filter(|(memory, _)| *memory <= setup.free);
        let (memory, budget) = fitting.ok_or(Fault::OutOfMemory)?;
        let mut draws = SecretVec::<u64>::zeroed(ShuffledTable::DRAWS)?;
        tee.fill_random(bytemuck::cast_slice_mut(&mut draws))?;
        classify(bytemuck::cast_slice_mut(&mut draws));
        Ok(Self {
            setup: *setup,
            probed,
            table: ShuffledTable::new(region, regions, Secret::slice(&draws))?,
            budget,
            memory,
            next_chunk: 0,
            chunks: setup.layout.chunks(),
        })
    }

    /// [`Loader::step`], which also lends `read` each chunk before its tag is checked.
    pub(in crate::engines) fn step_with(
        &mut self,
        host: &mut Exchange,
        read: &mut dyn FnMut(&[Line]),
    ) -> Result<(), Fault> {
        if self.next_chunk == self.chunks {
            self.table.shuffle_some(self.setup.kernel, SHUFFLED_LINES);
            return Ok(());
        }
        self.next_chunk += host.lend_chunks(|chunk| {
            self.table.push(chunk);
            read(chunk);
        })?;
        Ok(())
    }

    /// The table, which is ready once the loader is.
    pub(in crate::engines) fn table(&self) -> &ShuffledTable {
        &self.table
    }

    /// The largest batch on the table that fits in `memory` bytes.
    pub(in crate::engines) fn batch(&self, memory: usize) -> Result<Batch, Fault> {
        Batch::on(self.setup.kernel, self.probed, self.table.table(), memory)
    }

    pub(in crate::engines) fn into_lookup(self) -> Result<ResidentLookup, Fault> {
        let batch = within_batch_memory(self.budget.batch, |memory| self.batch(memory))?;
        Ok(ResidentLookup { memory: self.memory + batch.memory(), table: self.table, batch })
    }
}

impl Loader for ResidentLoader {
    fn need(&self) -> Option<Need> {
        if self.next_chunk < self.chunks {
            return Some(Need::Chunks(ChunkRun::new(self.next_chunk..self.chunks)));
        }
        (!self.table.is_ready()).then_some(Need::Nothing)
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        self.step_with(host, &mut |_| ())
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault> {
        Ok(Box::new(self.into_lookup()?))
    }
}

/// Answers one batch at a time. Queries join until its first step.
pub(in crate::engines) struct ResidentLookup {
    table: ShuffledTable,
    pub(in crate::engines) batch: Batch,
    memory: usize,
}

/// It cannot recover from a failed step: that would show which batches overflow a part.
impl Lookup for ResidentLookup {
    fn placement(&self) -> Placement {
        Placement { is_resident: true, ..Placement::of(self.memory) }
    }

    fn capacity(&self) -> usize {
        self.batch.capacity()
    }

    fn room(&self) -> usize {
        if self.batch.has_started() { 0 } else { self.capacity() - self.batch.queries() }
    }

    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        self.batch.admit(digests);
        self.batch.queries() as u64
    }

    fn progress(&self) -> u64 {
        self.batch.decided() as u64
    }

    fn need(&self) -> Need {
        Need::Nothing
    }

    fn step(&mut self, _: &mut Exchange) -> Result<(), Fault> {
        self.batch.scan_some(&self.table)
    }

    fn take(&mut self, out: &mut Records) {
        self.batch.answer(out);
        if self.batch.is_answered() {
            self.batch.clear();
        }
    }
}
