//! Tree-top Path ORAM: our library, with its upper levels and its position map in memory, and the rest
//! on the disk.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use circlegame_benches::DiskRun;
use circlegame_host::DiskStore;
use circlegame_oram::{Config, Oram, Path, Storage};
use circlegame_ta::storage::PAGE_LEN;

use super::{BLOCK_LEN, REGIONS, Setting, measure};
use crate::harness::prepare;

/// As the `oram` engine has for this table.
const TREE_BLOCK_LEN: usize = 2 * BLOCK_LEN;

pub(super) fn run(name: &str, setting: &Setting, span: Duration) -> Result<DiskRun> {
    // Rounded down to a power of two, since the few blocks past it would add a level.
    let mut config = Config::new(1 << (setting.blocks / 2).ilog2(), TREE_BLOCK_LEN);
    // These take about as much memory as the trees of `horam`.
    config.cached_levels = setting.epoch.ilog2() as u8;
    let region = |seed: usize| {
        let trees = DiskTrees::new(&config, setting, name.ends_with("packed"))?;
        Ok(Oram::new(&config, &[seed as u8; 32], trees)?)
    };
    let mut regions: Vec<_> = prepare("Writing the trees", || (0..REGIONS).map(region).collect())?;
    measure(name, || {
        std::thread::scope(|scope| {
            let threads: Vec<_> = regions
                .iter_mut()
                .map(|oram| scope.spawn(|| access(oram, &config, span)))
                .collect();
            let counts = threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?);
            Ok(counts.sum::<Result<u64>>()? / REGIONS as u64)
        })
    })
}

/// Counts in a few blocks. That costs the same as in a full tree, which would take hours to fill.
fn access(oram: &mut Oram<DiskTrees>, config: &Config, span: Duration) -> Result<u64> {
    const BLOCKS: u64 = 256;
    let (start, mut done) = (Instant::now(), 0);
    while start.elapsed() < span {
        let (address, round) =
            (done % BLOCKS * u64::from(config.blocks) / BLOCKS, (done / BLOCKS) as u8);
        let before = oram.access(address as u32, |block| {
            std::mem::replace(&mut block[0], round.wrapping_add(1))
        })?;
        ensure!(before == round, "a block is wrong");
        done += 1;
    }
    oram.storage_mut().disk.flush()?;
    Ok(done)
}

/// Where the buckets of one path lie: the page of each, and its place there. Also the tree's pages.
fn places(path: &Path, is_packed: bool) -> (Vec<(u64, usize)>, u64) {
    let (len, height) = (path.bucket_len(), path.leaves().ilog2());
    // Packed, a page holds a whole subtree of as many levels as fit. Otherwise it holds neighbours.
    let (depth, per_page) =
        if is_packed { ((PAGE_LEN / len + 1).ilog2(), 1) } else { (1, PAGE_LEN / len) };
    let top = height + 1 - path.offsets().len() as u32;
    let (mut places, mut pages) = (Vec::new(), 0);
    for root in (top..=height).step_by(depth as usize) {
        let subtree = (path.leaf() >> (height - root)) as usize;
        for below in 0..depth.min(height + 1 - root) {
            let node =
                (1 << below) - 1 + (path.leaf() >> (height - root - below)) as usize % (1 << below);
            places.push((pages + (subtree / per_page) as u64, (subtree % per_page + node) * len));
        }
        pages += (1_u64 << root).div_ceil(per_page as u64);
    }
    (places, pages)
}

/// Notes the last path that an access to an empty ORAM reads, which is that of the blocks' own tree.
struct Survey(Option<Path>);

impl Storage for Survey {
    type Error = io::Error;

    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> io::Result<()> {
        self.0 = Some(*path);
        buckets.fill(0);
        Ok(())
    }

    fn write(&mut self, _: u64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// It reads a path's pages at once, and writes them back without waiting.
struct DiskTrees {
    disk: DiskStore,
    is_packed: bool,
    /// The buckets of the position map's trees that have been written, by their offsets.
    maps: HashMap<u64, Vec<u8>>,
    /// The pages of the path that is out, and their bytes.
    pages: Vec<Range<u64>>,
    bytes: Vec<u8>,
    /// The offset of each bucket that has yet to come back, and its place in those bytes.
    out: Vec<(u64, usize)>,
}

impl DiskTrees {
    fn new(config: &Config, setting: &Setting, is_packed: bool) -> Result<Self> {
        let mut survey = Oram::new(config, &[0; 32], Survey(None))?;
        survey.access(0, |_| ())?;
        let path = survey.storage().0.ok_or_else(|| anyhow!("the whole tree is cached"))?;
        let end = places(&path, is_packed).1;
        let mut disk = DiskStore::new(&setting.folder, end * PAGE_LEN as u64)?;
        // A page that was never written would be read without the disk.
        (0..end).try_for_each(|page| disk.write(page, &[0; PAGE_LEN]))?;
        disk.flush()?;
        let (maps, pages, bytes, out) = Default::default();
        Ok(Self { disk, is_packed, maps, pages, bytes, out })
    }
}

impl Storage for DiskTrees {
    type Error = io::Error;

    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> io::Result<()> {
        if path.tree() > 0 {
            for (offset, bucket) in path.offsets().zip(buckets.chunks_mut(path.bucket_len())) {
                bucket.copy_from_slice(
                    self.maps.entry(offset).or_insert_with(|| vec![0; bucket.len()]),
                );
            }
            return Ok(());
        }
        self.pages.clear();
        for (offset, (page, place)) in path.offsets().zip(places(path, self.is_packed).0) {
            if self.pages.last().is_none_or(|last| last.start != page) {
                self.pages.push(page..page + 1);
            }
            self.out.push((offset, (self.pages.len() - 1) * PAGE_LEN + place));
        }
        self.disk.read(&self.pages)?.clone_into(&mut self.bytes);
        for (bucket, (_, place)) in buckets.chunks_mut(path.bucket_len()).zip(&self.out) {
            bucket.copy_from_slice(&self.bytes[*place..][..path.bucket_len()]);
        }
        Ok(())
    }

    fn write(&mut self, offset: u64, bucket: &[u8]) -> io::Result<()> {
        if let Some(stored) = self.maps.get_mut(&offset) {
            stored.copy_from_slice(bucket);
            return Ok(());
        }
        let found =
            self.out.iter().position(|out| out.0 == offset).ok_or(io::ErrorKind::NotFound)?;
        let (_, place) = self.out.swap_remove(found);
        self.bytes[place..][..bucket.len()].copy_from_slice(bucket);
        if self.out.is_empty() {
            for (page, bytes) in self.pages.iter().zip(self.bytes.chunks(PAGE_LEN)) {
                self.disk.write(page.start, bytes)?;
            }
        }
        Ok(())
    }
}
