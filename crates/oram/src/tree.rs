//! One tree's private part: its stash, its cached levels, and the path that is open.

use alloc::vec::Vec;

use circlegame_oblivious::blocks::{Stash, StashShape, prefetch};
use circlegame_oblivious::{Kernel, Line, Secret, SecretVec};

use crate::cipher::{Cipher, Counters, Version};
use crate::geometry::Geometry;
use crate::{Error, Path};

/// The levels that are used so often that they stay in the processor's caches.
const HOT_LEVELS: u8 = 5;

pub(crate) struct Tree {
    pub(crate) geometry: Geometry,
    pub(crate) stash: Stash,
    /// The buckets of the cached levels, in the order of their nodes.
    cache: SecretVec<Secret<u32>>,
    /// The counters of the highest stored level. They are the roots of the authentication tree.
    roots: Vec<u64>,
    /// For each level of the open path, the counter of the child that is not on it.
    siblings: [u64; StashShape::MAX_LEVELS],
    /// The number of paths that have been written.
    counter: u64,
}

impl Tree {
    pub(crate) fn new(kernel: Kernel, geometry: Geometry) -> Result<Self, Error> {
        let (count, mut roots) = (1 << geometry.cached_levels(), Vec::new());
        roots.try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
        roots.resize(count, 0);
        let cache_words = (count - 1).checked_mul(geometry.shape.bucket_words());
        Ok(Self {
            geometry,
            stash: Stash::new(kernel, geometry.shape)?,
            cache: SecretVec::zeroed(cache_words.ok_or(Error::OutOfMemory)?)?,
            roots,
            siblings: [0; _],
            counter: 0,
        })
    }

    pub(crate) fn memory(geometry: &Geometry) -> u64 {
        let per_root = 4 * geometry.shape.bucket_words() + size_of::<u64>();
        (size_of::<Self>() + geometry.shape.memory()) as u64
            + ((per_root as u64) << geometry.cached_levels())
    }

    /// Starts to fetch a path's cached buckets, while the caller fetches the stored ones.
    pub(crate) fn prefetch(&self, path: Path) {
        let words = self.geometry.shape.bucket_words();
        for level in HOT_LEVELS..self.geometry.cached_levels() {
            prefetch(&self.cache[(path.node(level) as usize - 1) * words..][..words]);
        }
    }

    /// Brings a path in beside the stash. `fetch` copies each stored bucket, from the top down.
    pub(crate) fn read(
        &mut self,
        path: Path,
        cipher: &Cipher,
        scratch: &mut [Line],
        fetch: &mut dyn FnMut(&mut [u8]),
    ) -> Result<(), Error> {
        let Geometry { shape, format, .. } = self.geometry;
        let (height, words) = (self.geometry.height(), shape.bucket_words());
        for level in 0..self.geometry.cached_levels() {
            let bucket = &self.cache[(path.node(level) as usize - 1) * words..][..words];
            self.stash.load_bucket((height - level).into(), bucket);
        }
        let mut counter = *self.root(path);
        for level in self.geometry.cached_levels()..height + 1 {
            let bucket = &mut bytemuck::cast_slice_mut(scratch)[..format.len()];
            fetch(bucket);
            let children = cipher.open(format, version(path, level, counter), bucket)?;
            [counter, self.siblings[usize::from(level)]] = self.turn(path, level, children);
            let blocks = Secret::slice(&bytemuck::cast_slice(scratch)[..words]);
            self.stash.load_bucket((height - level).into(), blocks);
        }
        Ok(())
    }

    /// Refills the open path. From here on, only its new buckets are accepted.
    pub(crate) fn evict(&mut self, path: Path) {
        self.stash.evict(path.leaf());
        let (height, words) = (self.geometry.height(), self.geometry.shape.bucket_words());
        for level in 0..self.geometry.cached_levels() {
            let bucket = &mut self.cache[(path.node(level) as usize - 1) * words..][..words];
            self.stash.store_bucket((height - level).into(), bucket);
        }
        self.counter += 1;
        *self.root(path) = self.counter;
    }

    /// Puts the stored form of one bucket of the refilled path in `scratch`.
    pub(crate) fn write(&self, path: Path, level: u8, cipher: &Cipher, scratch: &mut [Line]) {
        let Geometry { shape, format, .. } = self.geometry;
        let blocks = &mut bytemuck::cast_slice_mut(scratch)[..shape.bucket_words()];
        let blocks = Secret::expose_into(blocks, "the bucket is sealed in place");
        self.stash.store_bucket((self.geometry.height() - level).into(), blocks);
        let children = self.turn(path, level, [self.counter, self.siblings[usize::from(level)]]);
        let blocks_len = size_of_val(blocks);
        let bucket = &mut bytemuck::cast_slice_mut(scratch)[..format.len()];
        cipher.seal(format, version(path, level, self.counter), children, blocks_len, bucket);
    }

    fn root(&mut self, path: Path) -> &mut u64 {
        let level = self.geometry.cached_levels();
        &mut self.roots[(path.node(level) - (1 << level)) as usize]
    }

    /// Swaps two counters if the path turns right below `level`. The turn is public, but a branch
    /// on it would be mispredicted half the time.
    fn turn(&self, path: Path, level: u8, [a, b]: Counters) -> Counters {
        let is_right = u64::from(path.leaf()) << 1 >> (self.geometry.height() - level) & 1;
        let difference = (a ^ b) & core::hint::black_box(is_right.wrapping_neg());
        [a ^ difference, b ^ difference]
    }
}

fn version(path: Path, level: u8, counter: u64) -> Version {
    Version { tree: path.tree() as u8, node: path.node(level), counter }
}
