//! Fills the trees from a dictionary whose commitment has been checked.
//!
//! Each block goes in by an ordinary access, in order. The path that it reads is random, and the
//! leaf that it gets stays secret until a query reads it.

use alloc::vec::Vec;

use circlegame_core::encoding::{Encoding, Probed};
use circlegame_oblivious::{Kernel, Line, SecretVec, classify, wipe};

use super::grove::{Errand, Grove, Task, fault};
use super::preset::Packing;
use super::{Lookups, Trees};
use crate::boundary::ChunkTag;
use crate::budget::Budget;
use crate::load::Keyed;
use crate::orders::{Order, Orders};
use crate::{Fault, Input, Tee};

/// Trees that are being filled.
pub(crate) struct Planting {
    trees: Trees,
    feeds: Vec<Feed>,
}

/// How far one region has come.
struct Feed {
    /// The next row to go in.
    row: u32,
    /// The next chunk to fetch.
    index: u64,
    /// The last one, and the line of the region at which it starts.
    chunk: SecretVec<Line>,
    start: usize,
}

impl Planting {
    /// `taken` is the memory of the engine that is serving meanwhile.
    pub(crate) fn start(
        dictionary: Keyed,
        kernel: Kernel,
        budget: Budget,
        taken: usize,
        tee: &mut impl Tee,
        orders: &mut Orders,
    ) -> Result<Self, Fault> {
        let (engine, layout) = (dictionary.engine, dictionary.layout());
        let Encoding::Probed(table @ (Probed::Cuckoo(_) | Probed::Paired(_))) = dictionary.encoding
        else {
            return Err(Fault::Mismatch(engine, dictionary.encoding.representation()));
        };
        // There are two or four.
        let (regions, halvings) = (table.grid().regions(), table.grid().regions().ilog2());
        let (chunk_len, queue) = (dictionary.chunk_len(0), Lookups::memory(budget));
        // The queue is made only when the chunks' buffers have gone.
        let (extra, free) = (queue.max(regions * chunk_len), budget.engine - taken);
        // Half is left, so that the next dictionary can be loaded beside this one.
        let share = budget.engine.saturating_sub(queue + extra) / 2;
        let packing = Packing::new(engine, table.grid().region());
        let config = packing.config(kernel, share.min(free.saturating_sub(extra)) >> halvings);
        let memory = regions * config.memory().map_err(fault)? as usize;
        if memory + extra > free {
            let kib = |bytes: usize| bytes.div_ceil(1 << 10) as u32;
            return Err(Fault::NoRoom { engine, needed: kib(memory + extra), free: kib(free) });
        }

        let feed = |region: u64| {
            let chunk = SecretVec::with_capacity(chunk_len / size_of::<Line>())?;
            let index = region * (layout.chunks() >> halvings);
            Ok::<_, Fault>(Feed { row: 0, index, chunk, start: 0 })
        };
        let feeds = (0..regions as u64).map(feed).collect::<Result<_, _>>()?;
        let grove = Grove::new(&config, regions, tee)?;
        orders.push(Order::Reserve(grove.storage_len()));
        let memory = memory + queue;
        Ok(Self { trees: Trees { dictionary, table, packing, kernel, grove, memory }, feeds })
    }

    /// Once the trees are full, it gives no orders.
    pub(crate) fn fill(
        &mut self,
        input: &mut dyn Input,
        scratch: &mut [Line],
        orders: &mut Orders,
    ) -> Result<(), Fault> {
        let Trees { dictionary, packing, grove, .. } = &mut self.trees;
        grove.walk(
            &mut Filling { dictionary, packing, feeds: &mut self.feeds, scratch },
            input,
            orders,
        )
    }

    /// The trees, if they are full.
    pub(crate) fn finish(self) -> Option<Trees> {
        let Trees { packing, grove, .. } = &self.trees;
        let is_full =
            |region: usize| self.feeds[region].row == packing.rows && !grove.is_busy(region);
        (0..self.feeds.len()).all(is_full).then_some(self.trees)
    }
}

struct Filling<'a> {
    dictionary: &'a Keyed,
    packing: &'a Packing,
    feeds: &'a mut [Feed],
    scratch: &'a mut [Line],
}

impl Feed {
    /// The lines from the next row's first on, if they are here.
    fn lines(&self, packing: &Packing) -> Option<&[Line]> {
        self.chunk.get(packing.line(self.row) - self.start..).filter(|lines| !lines.is_empty())
    }
}

impl Errand for Filling<'_> {
    fn next(&mut self, region: usize) -> Task {
        let feed = &self.feeds[region];
        match feed.lines(self.packing) {
            Some(_) => Task::Access(self.packing.block(feed.row)),
            None if feed.row == self.packing.rows => Task::Rest,
            None => Task::Chunk(feed.index, self.dictionary.chunk_len(feed.index)),
        }
    }

    /// A block that lies in two chunks is visited once for each.
    fn visit(&mut self, region: usize, block: &mut [u8]) {
        let (feed, packing) = (&mut self.feeds[region], self.packing);
        let number = packing.block(feed.row);
        while let Some(lines) = feed.lines(packing)
            && packing.block(feed.row) == number
        {
            packing.pack(feed.row, lines, bytemuck::cast_slice_mut(block));
            feed.row += 1;
        }
    }

    fn take_chunk(&mut self, region: usize, input: &mut dyn Input) -> Result<(), Fault> {
        let (feed, mut tag) = (&mut self.feeds[region], ChunkTag::default());
        let chunk = &mut self.scratch[..self.dictionary.chunk_len(feed.index) / size_of::<Line>()];
        input.copy_to(&mut tag);
        input.copy_to(bytemuck::cast_slice_mut(chunk));
        self.dictionary.decrypt(feed.index, bytemuck::cast_slice_mut(chunk));
        // Checking the tag destroys the chunk, so it is kept first.
        feed.start += feed.chunk.len();
        feed.chunk.clear();
        feed.chunk.extend(chunk.iter().copied());
        classify(bytemuck::cast_slice_mut(&mut feed.chunk));
        let is_genuine =
            self.dictionary.is_genuine(feed.index, bytemuck::cast_slice_mut(chunk), &tag);
        wipe(chunk);
        feed.index += 1;
        if is_genuine { Ok(()) } else { Err(Fault::BadChunk) }
    }
}
