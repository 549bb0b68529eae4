//! `rostl-datastructures`: Circuit ORAM in private memory, holding one of our cuckoo tables.
//!
//! Each region is an array of blocks. A block is a run of rows, and a row is one lane of a group of
//! slots. A pair lies within a row, so a query reads one block from each region.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytemuck::{Pod, Zeroable};
use circlegame_benches::{Scheme, duration};
use circlegame_core::Digest;
use circlegame_core::encoding::{Encoding, Probed};
use circlegame_oblivious::{LANES, Line, SlotWidth, Table};
use rostl_datastructures::array::DynamicArray;
use rostl_primitives::traits::{_Cmovbase, Cmov};
use rostl_primitives::{cmov_body, cxchg_body};

use super::one_by_one;
use crate::batches::BatchSizes;
use crate::harness::{Harness, prepare, repeat};
use crate::workload::{OnDemand, Workload};

const ROW_SLOTS: usize = SlotWidth::GROUP as usize / LANES;

/// One block size. rostl needs it when it is compiled.
struct RostlVariant {
    block_len: usize,
    trial: fn(Table, Duration) -> Result<f64>,
    run: fn(&mut Harness, BatchSizes, &Workload, &Probed) -> Result<()>,
}

/// rostl puts 16 bytes before each block, so most of these fill its vectors exactly.
const CANDIDATES: [RostlVariant; 9] = [
    candidate::<12>(),
    candidate::<16>(),
    candidate::<20>(),
    candidate::<28>(),
    candidate::<32>(),
    candidate::<44>(),
    candidate::<60>(),
    candidate::<124>(),
    candidate::<204>(),
];

const fn candidate<const WORDS: usize>() -> RostlVariant {
    RostlVariant { block_len: 4 * WORDS, trial: trial::<WORDS>, run: run::<WORDS> }
}

/// Tries each block size, and measures the fastest.
pub(crate) fn rostl(harness: &mut Harness, workload: &OnDemand) -> Result<()> {
    let scheme = Scheme::new(workload.representation, "rostl");
    let Some(plan) = BatchSizes::new(harness, &scheme) else { return Ok(()) };
    let workload = workload.get()?;
    let Encoding::Probed(table) = &workload.encoding else { bail!("{scheme} has no slots") };
    let (region, sampling) = (table.grid().region(), harness.settings.sampling);
    let trials: Vec<_> = prepare(&format!("Tuning {scheme}"), || {
        let trial = |candidate: &'static RostlVariant| {
            Ok((candidate, (candidate.trial)(region, sampling)?))
        };
        CANDIDATES.iter().map(trial).collect()
    })?;
    let (best, _) = trials.iter().min_by(|a, b| a.1.total_cmp(&b.1)).context("no block size")?;
    let tried = trials.iter().map(|(c, time)| format!("{} at {}", duration(*time), c.block_len));
    harness.results.notes.push(format!(
        "{scheme} makes {} reads a query, of {}-byte blocks, {}. In trials, a read took {}.",
        table.grid().regions(),
        best.block_len,
        vectors(),
        tried.collect::<Vec<_>>().join(", "),
    ));
    (best.run)(harness, plan, workload, table)
}

fn vectors() -> &'static str {
    if cfg!(all(target_feature = "avx512f", target_feature = "avx512vl")) {
        "with AVX-512"
    } else if cfg!(target_feature = "avx2") {
        "with AVX2"
    } else if is_x86_feature_detected!("avx2") {
        "**without the vector instructions that it could use here: run in `benches/`**"
    } else {
        "with SSE2"
    }
}

/// The best time for a read from one region. It is oblivious, so an empty one costs the same.
fn trial<const WORDS: usize>(region: Table, sampling: Duration) -> Result<f64> {
    let blocks = BlockLayout::<WORDS>::new(region).blocks;
    let (mut array, mut block, mut index) = (DynamicArray::new(blocks), Block([0; WORDS]), 0);
    let mut read = || {
        index = (index + 7919) % blocks;
        array.read(index, black_box(&mut block));
        Ok(())
    };
    let reads = 4 * sampling.as_millis() as u64;
    let best =
        (0..8).try_fold(Duration::MAX, |best, _| repeat(reads, &mut read).map(|t| t.min(best)));
    Ok(best?.as_secs_f64() / reads as f64)
}

fn run<const WORDS: usize>(
    harness: &mut Harness,
    plan: BatchSizes,
    workload: &Workload,
    table: &Probed,
) -> Result<()> {
    let grid = table.grid();
    let packing = BlockLayout::<WORDS>::new(grid.region());
    let regions = workload.dictionary.body().chunks(grid.region().lines());
    let mut arrays: Vec<_> = prepare("Filling rostl's arrays", || {
        Ok(regions.map(|lines| packing.fill(lines)).collect())
    })?;
    let per_region = table.probes().len() / grid.regions();
    let contains = |digest: &Digest| {
        let key = grid.spreader().key(digest);
        let (mut block, mut is_listed) = (Block::default(), false);
        for (region, array) in arrays.iter_mut().enumerate() {
            array.read(packing.locate(grid.position(key, region)).0, &mut block);
            for probe in region * per_region..(region + 1) * per_region {
                let slot = packing.slot(&block, table.vartime_position(key, probe));
                is_listed |= slot == table.vartime_sought(key, region);
            }
        }
        is_listed
    };
    plan.run(harness, one_by_one(&workload.queries, contains))
}

struct BlockLayout<const WORDS: usize> {
    width: SlotWidth,
    row_words: usize,
    block_rows: usize,
    blocks: usize,
}

impl<const WORDS: usize> BlockLayout<WORDS> {
    fn new(Table { width, slots }: Table) -> Self {
        let row_words = width.lines(SlotWidth::GROUP);
        let block_rows = WORDS / row_words;
        let blocks = (slots as usize / ROW_SLOTS).div_ceil(block_rows);
        Self { width, row_words, block_rows, blocks }
    }

    fn fill(&self, region: &[Line]) -> DynamicArray<Block<WORDS>> {
        let mut words = region.chunks(self.row_words).flat_map(|group| {
            (0..LANES).flat_map(move |lane| group.iter().map(move |line| line.0[lane]))
        });
        let mut array = DynamicArray::new(self.blocks);
        for index in 0..self.blocks {
            let mut block = Block::default();
            block.0[..self.block_rows * self.row_words].fill_with(|| words.next().unwrap_or(0));
            array.write(index, block);
        }
        array
    }

    /// The block that holds a slot, and the bit at which it starts there.
    fn locate(&self, position: u32) -> (usize, usize) {
        let (field, lane) = (position as usize / LANES, position as usize % LANES);
        let row = field / ROW_SLOTS * LANES + lane;
        let slot = row % self.block_rows * ROW_SLOTS + field % ROW_SLOTS;
        (row / self.block_rows, slot * self.width.bits() as usize)
    }

    /// This indexes by a secret, which a real service could not. It is in rostl's favour.
    fn slot(&self, block: &Block<WORDS>, position: u32) -> u32 {
        let (_, bit) = self.locate(position);
        let word = |index: usize| u64::from(*block.0.get(index).unwrap_or(&0));
        ((word(bit / 32 + 1) << 32 | word(bit / 32)) >> (bit % 32)) as u32 & self.width.max()
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
struct Block<const WORDS: usize>([u32; WORDS]);

impl<const WORDS: usize> Default for Block<WORDS> {
    fn default() -> Self {
        Self::zeroed()
    }
}

// These are rostl's own vector moves. Its macros for a whole impl take no constant parameter.
impl<const WORDS: usize> Cmov for Block<WORDS> {
    #[inline]
    fn cmov(&mut self, other: &Self, choice: bool) {
        cmov_body!(self, other, choice);
    }

    #[inline]
    fn cxchg(&mut self, other: &mut Self, choice: bool) {
        cxchg_body!(self, other, choice);
    }
}
