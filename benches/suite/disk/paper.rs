//! H-ORAM as its paper has it: the scheduler, the permutation list and the partition shuffle. All three
//! leak where the host can watch memory or ask questions of its own.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use circlegame_benches::DiskRun;
use circlegame_benches::scheduler::{Cycle, Scheduler, TREE_ACCESSES};
use circlegame_host::DiskStore;
use circlegame_oram::{Config, Oram};
use circlegame_protocol::channel::noise_nonce;
use circlegame_ta::storage::PAGE_LEN;
use fastrand::Rng;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};

use super::{BLOCK_LEN, REGIONS, Setting, measure};

/// The paper's workloads lie at 75%, where one load keeps up with four hits.
const REPEATS: [u8; 4] = [0, 50, 75, 95];

/// Those that leave room for a tag.
const PAGE_BLOCKS: usize = PAGE_LEN / BLOCK_LEN - 1;

type Block = [u8; BLOCK_LEN];

/// A block holds its own number, which shows that it is the right one.
fn contents(number: u32) -> Block {
    bytemuck::cast([number; BLOCK_LEN / 4])
}

/// One period and its shuffle for each share of repeats.
pub(super) fn run(setting: &Setting) -> Result<Vec<DiskRun>> {
    let mut store = Partitions::new(setting)?;
    let period = REGIONS as u32 * setting.epoch;
    let run = |percent: u8| {
        let run = measure("paper", || Ok(serve(&mut store, period, percent)? / REGIONS as u64))?;
        Ok(DiskRun { repeats: Some(percent), ..run })
    };
    REPEATS.into_iter().map(run).collect()
}

/// Returns the number of requests that it served before the tree was full.
fn serve(store: &mut Partitions, period: u32, repeats: u8) -> Result<u64> {
    let config = Config::new(period, BLOCK_LEN);
    let mut tree = Oram::new(&config, &[repeats; 32], vec![0; config.storage_len()? as usize])?;
    let (blocks, mut random, mut asked) =
        (store.places.len() as u32, store.random.fork(), Vec::new());
    let mut requests = std::iter::repeat_with(|| {
        if asked.is_empty() || random.u8(..100) >= repeats {
            asked.push(random.u32(..blocks));
            return asked[asked.len() - 1];
        }
        asked[random.usize(..asked.len())]
    });

    // Each loaded block's place in the tree. Until its first access it waits beside that, as in a stash.
    let mut loaded = HashMap::<u32, (u32, Option<Block>)>::new();
    let (mut scheduler, mut served, mut block) = (Scheduler::default(), 0, [0; BLOCK_LEN]);
    for step in 0..period {
        let Some(Cycle { miss, hits }) = scheduler.cycle(&mut requests) else { break };
        let mut unread = std::iter::repeat_with(|| store.random.u32(..blocks));
        if let Some(number) = miss.or_else(|| unread.find(|block| scheduler.cached.insert(*block)))
        {
            loaded.insert(number, (step, Some(store.load(number)?)));
        }
        for number in &hits {
            let (address, waiting) =
                loaded.get_mut(number).ok_or_else(|| anyhow!("a hit is not cached"))?;
            tree.access(*address, |stored| {
                waiting.take().inspect(|block| stored.copy_from_slice(block));
                block.copy_from_slice(stored);
            })?;
            ensure!(block == contents(*number), "a block is wrong");
        }
        (hits.len()..TREE_ACCESSES).try_for_each(|_| tree.read(0, &mut block))?;
        served += hits.len() as u64;
    }

    // The paper scans and shuffles the whole tree to evict it. That is left out, in its favour.
    store.shuffle(loaded.into_keys().map(contents).collect())?;
    Ok(served)
}

/// The disk, as about as many partitions as each has blocks.
struct Partitions {
    disk: DiskStore,
    key: LessSafeKey,
    random: Rng,
    /// The shuffles so far, which keeps the nonces apart.
    shuffles: u64,
    partition_pages: u64,
    /// The permutation list: each block's place, or `None` while it is in memory.
    places: Vec<Option<u32>>,
}

impl Partitions {
    fn new(setting: &Setting) -> Result<Self> {
        let blocks = REGIONS * setting.blocks as usize;
        let partition_pages = blocks.isqrt().div_ceil(PAGE_BLOCKS);
        let blocks = blocks.next_multiple_of(partition_pages * PAGE_BLOCKS);
        let disk = DiskStore::new(&setting.folder, (blocks / PAGE_BLOCKS * PAGE_LEN) as u64)?;
        let key = UnboundKey::new(&AES_128_GCM, &[1; 16]).map_err(|_| anyhow!("it is no key"))?;
        let (key, random, places) = (LessSafeKey::new(key), Rng::with_seed(1), vec![None; blocks]);
        let mut store = Self {
            disk,
            key,
            random,
            shuffles: 0,
            partition_pages: partition_pages as u64,
            places,
        };
        store.shuffle((0..blocks as u32).map(contents).collect())?;
        Ok(store)
    }

    fn load(&mut self, number: u32) -> Result<Block> {
        let place =
            self.places[number as usize].take().ok_or_else(|| anyhow!("a block is read twice"))?;
        let page = u64::from(place) / PAGE_BLOCKS as u64;
        Ok(self.read(page..page + 1)?[place as usize % PAGE_BLOCKS])
    }

    /// Deals the evicted blocks among the partitions, and shuffles each alone.
    fn shuffle(&mut self, mut evicted: Vec<Block>) -> Result<()> {
        let number = |block: &Block| bytemuck::pod_read_unaligned::<u32>(&block[..4]) as usize;
        self.random.shuffle(&mut evicted);
        let (pages, len) =
            ((self.places.len() / PAGE_BLOCKS) as u64, self.partition_pages as usize * PAGE_BLOCKS);
        for first in (0..pages).step_by(self.partition_pages as usize) {
            let mut blocks = match self.shuffles {
                0 => Vec::new(),
                _ => self.read(first..first + self.partition_pages)?,
            };
            let mut places = first as u32 * PAGE_BLOCKS as u32..;
            blocks.retain(|block| self.places[number(block)] == places.next());
            blocks.extend(evicted.drain(evicted.len() - (len - blocks.len())..));
            self.random.shuffle(&mut blocks);
            for (block, place) in blocks.iter().zip(first as u32 * PAGE_BLOCKS as u32..) {
                self.places[number(block)] = Some(place);
            }
            for (page, blocks) in (first..).zip(blocks.chunks(PAGE_BLOCKS)) {
                let mut bytes = blocks.as_flattened().to_vec();
                bytes.resize(PAGE_LEN - AES_128_GCM.tag_len(), 0);
                let nonce = noise_nonce((self.shuffles + 1) << 32 | page);
                self.key
                    .seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes)
                    .map_err(|_| anyhow!("a page is too long"))?;
                self.disk.write(page, &bytes)?;
            }
        }
        self.shuffles += 1;
        Ok(self.disk.flush()?)
    }

    fn read(&mut self, pages: Range<u64>) -> Result<Vec<Block>> {
        let (mut bytes, mut blocks) =
            (self.disk.read(std::slice::from_ref(&pages))?.to_vec(), Vec::new());
        for (page, bytes) in pages.zip(bytes.chunks_mut(PAGE_LEN)) {
            let opened = self.key.open_in_place(
                noise_nonce(self.shuffles << 32 | page),
                Aad::empty(),
                bytes,
            );
            blocks.extend(
                opened.map_err(|_| anyhow!("a page is damaged"))?.as_chunks::<BLOCK_LEN>().0,
            );
        }
        Ok(blocks)
    }
}
