//! Cuts a region's chunks into blocks.

use circlegame_core::layout::Layout;
use circlegame_oblivious::{Line, OutOfMemory, Secret, SecretVec, classify};

use super::preset::Packing;
use crate::boundary::{ChunkRun, Need};

/// How far one region has been read.
pub(in crate::engines) struct RegionCursor {
    /// The next row.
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
    /// The bytes that one takes.
    #[inline(always)]
    pub(in crate::engines) fn memory(layout: Layout, packing: &Packing) -> usize {
        packing.depth as usize * layout.chunk(0).end as usize
    }

    #[inline(always)]
    pub(in crate::engines) fn new(
        layout: Layout,
        packing: &Packing,
        region: usize,
    ) -> Result<Self, OutOfMemory> {
        let chunks = SecretVec::with_capacity(Self::memory(layout, packing) / size_of::<Line>())?;
        let stride = layout.chunks_per_region();
        let mut cursor =
            Self { row: 0, first_chunk: 0, stride, chunks, levels: 0, start: 0, len: 0 };
        cursor.restart(packing, region);
        Ok(cursor)
    }

    /// Goes to the start of a region, once it holds no chunk.
    #[inline(always)]
    pub(in crate::engines) fn restart(&mut self, packing: &Packing, region: usize) {
        self.first_chunk = region as u64 * u64::from(packing.depth) * self.stride;
        (self.row, self.start) = (0, 0);
    }

    #[inline(always)]
    pub(in crate::engines) fn is_at_end(&self, packing: &Packing) -> bool {
        self.row == packing.rows
    }

    /// The chunk that the next row waits for.
    #[inline(always)]
    pub(in crate::engines) fn need(&self, packing: &Packing) -> Option<Need> {
        let next = self.first_chunk + self.levels as u64 * self.stride;
        let waits = !self.is_at_end(packing) && self.block(packing).is_none();
        waits.then(|| Need::Chunks(ChunkRun::new(next..next + 1)))
    }

    /// The block of the next row, if its chunks have come.
    #[inline(always)]
    pub(in crate::engines) fn block(&self, packing: &Packing) -> Option<u32> {
        (self.levels == packing.depth as usize).then(|| packing.vartime_block(self.row))
    }

    pub(in crate::engines) fn keep(&mut self, chunk: &[Line]) {
        (self.levels, self.len) = (self.levels + 1, chunk.len());
        self.chunks.extend(chunk.iter().copied());
        classify(bytemuck::cast_slice_mut(&mut self.chunks));
    }

    /// Copies that block's rows into it, and lets go of the chunks after their last. False if the rest
    /// of the block lies in the next chunks.
    pub(in crate::engines) fn pack(
        &mut self,
        packing: &Packing,
        block: &mut [Secret<u32>],
    ) -> bool {
        let number = packing.vartime_block(self.row);
        while self.block(packing) == Some(number) {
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
        self.is_at_end(packing) || packing.vartime_block(self.row) != number
    }
}
