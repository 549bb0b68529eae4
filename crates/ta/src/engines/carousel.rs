//! What the carousel engines share: each query waits while every chunk comes past once.

use alloc::boxed::Box;
use core::marker::PhantomData;

use circlegame_core::Digest;
use circlegame_oblivious::{Line, Secret};

use super::{EngineSetup, Loader, Lookup};
use crate::Fault;
use crate::boundary::{ChunkRun, Need, Placement};
use crate::budget::within_batch_memory;
use crate::exchange::Exchange;
use crate::records::Records;

/// An algorithm that finds its answers in the chunks as they come past.
pub(super) trait Scanner: Send + Sync + Sized + 'static {
    /// Whether queries can join after the first chunk of a cycle.
    const JOINS_ANYWHERE: bool;

    /// With the largest batch that fits in `memory` bytes.
    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault>;

    /// The bytes that it holds.
    fn memory(&self) -> usize;

    /// The largest batch.
    fn capacity(&self) -> usize;

    /// Adds queries, up to the capacity.
    fn admit(&mut self, digests: &[Secret<Digest>]);

    /// Takes the next chunk. It is not authenticated yet, so this must be safe for any contents.
    fn scan(&mut self, chunk: &[Line]);

    /// Takes out the oldest queries, which have seen a whole cycle: one for each record.
    fn answer(&mut self, out: &mut Records);

    /// Erases all queries. The next chunk is the first.
    fn clear(&mut self);
}

pub(super) fn start<S: Scanner>(setup: &EngineSetup) -> Box<dyn Loader> {
    Box::new(CarouselLoader::<S>(*setup, PhantomData))
}

/// A carousel has nothing to load. It only waits for the memory of the engine before it.
struct CarouselLoader<S>(EngineSetup, PhantomData<S>);

impl<S: Scanner> Loader for CarouselLoader<S> {
    fn need(&self) -> Option<Need> {
        None
    }

    fn step(&mut self, _: &mut Exchange) -> Result<(), Fault> {
        Err(Fault::OutOfOrder)
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault> {
        let setup = &self.0;
        let scanner = within_batch_memory(setup.memory, |memory| S::new(setup, memory))?;
        Ok(Box::new(CarouselLookup {
            scanner,
            chunks: setup.layout.chunks(),
            queries: 0,
            cursor: 0,
            scanned: 0,
        }))
    }
}

struct CarouselLookup<S> {
    scanner: S,
    /// The chunks in a cycle.
    chunks: u64,
    /// The queries in flight.
    queries: usize,
    /// The next chunk. The host has no say in it.
    cursor: u64,
    /// The authentic chunks that have come past since no query was in flight.
    scanned: u64,
}

impl<S: Scanner> Lookup for CarouselLookup<S> {
    fn placement(&self) -> Placement {
        Placement::of(self.scanner.memory())
    }

    fn capacity(&self) -> usize {
        self.scanner.capacity()
    }

    fn room(&self) -> usize {
        if self.scanned == 0 || S::JOINS_ANYWHERE { self.capacity() - self.queries } else { 0 }
    }

    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        self.scanner.admit(digests);
        self.queries += digests.len();
        self.scanned + self.chunks
    }

    fn progress(&self) -> u64 {
        self.scanned
    }

    fn need(&self) -> Need {
        Need::Chunks(ChunkRun::new(self.cursor..self.chunks))
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        // A bad chunk spoils only the queries that saw it.
        let count =
            host.lend_chunks(|chunk| self.scanner.scan(chunk)).inspect_err(|_| self.clear())?;
        self.scanned += count;
        self.cursor += count;
        if self.cursor == self.chunks {
            self.cursor = 0;
        }
        Ok(())
    }

    fn take(&mut self, out: &mut Records) {
        self.scanner.answer(out);
        self.queries -= out.count();
        if self.queries == 0 {
            self.clear();
        }
    }
}

impl<S: Scanner> CarouselLookup<S> {
    fn clear(&mut self) {
        self.scanner.clear();
        self.queries = 0;
        self.cursor = 0;
        self.scanned = 0;
    }
}
