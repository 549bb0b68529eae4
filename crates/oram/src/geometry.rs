//! The sizes of the trees, and where their buckets lie in storage. All of it is public.

use alloc::vec::Vec;

use circlegame_oblivious::Secret;
use circlegame_oblivious::blocks::StashShape;

use crate::cipher::Format;
use crate::{Config, Error};

/// The stored buckets on the way from a tree's root to one of its leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    tree: u8,
    /// The levels below the root.
    height: u8,
    cached_levels: u8,
    leaf: u32,
    bucket_len: usize,
    /// The offset of the tree's first stored bucket.
    start: u64,
}

impl Path {
    /// The tree: 0 holds the blocks, and each later one the positions for the one before.
    pub fn tree(&self) -> usize {
        self.tree.into()
    }

    /// The leaf, out of [`Self::leaves`].
    pub fn leaf(&self) -> u32 {
        self.leaf
    }

    /// The number of leaves in the tree.
    pub fn leaves(&self) -> u32 {
        1 << self.height
    }

    /// The bytes in each bucket.
    pub fn bucket_len(&self) -> usize {
        self.bucket_len
    }

    /// Where each bucket starts in storage, from the top down.
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = u64> + use<> {
        let path = *self;
        (self.cached_levels..self.height + 1).map(move |level| path.offset(level))
    }

    /// The bucket at a level. The root is 1, and the children of `n` are `2n` and `2n + 1`.
    pub(crate) fn node(&self, level: u8) -> u32 {
        (self.leaves() | self.leaf) >> (self.height - level)
    }

    pub(crate) fn offset(&self, level: u8) -> u64 {
        let before = self.node(level) - (1 << self.cached_levels);
        self.start + u64::from(before) * self.bucket_len as u64
    }
}

/// One tree.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub(crate) shape: StashShape,
    pub(crate) format: Format,
    /// The blocks that share a leaf.
    pub(crate) members: u32,
    /// The number of such groups, each of which has a position.
    pub(crate) positions: u32,
    /// An address shifted right by this is the number of its group in this tree.
    pub(crate) shift: u32,
    first_path: Path,
}

impl Geometry {
    /// The tree of blocks, and then each tree of positions.
    pub(crate) fn of_trees(config: &Config) -> Result<Vec<Self>, Error> {
        config.check()?;
        let mut tree = Self::new(config, None, config.super_block as u32, config.block_len / 4)?;
        let mut trees = alloc::vec![tree];
        while let Some(recursion) = config.recursion
            && tree.positions > recursion.private_positions
        {
            tree = Self::new(config, Some(tree), 1, recursion.positions_per_block as usize)?;
            trees.push(tree);
        }
        Ok(trees)
    }

    /// `mapped` is the tree whose positions this one holds.
    fn new(
        config: &Config,
        mapped: Option<Self>,
        members: u32,
        block_words: usize,
    ) -> Result<Self, Error> {
        let shift = mapped.map_or(members.ilog2(), |mapped| mapped.shift + block_words.ilog2());
        let positions = (u64::from(config.blocks - 1) >> shift) as u32 + 1;
        let percent_per_leaf =
            2 * config.bucket_blocks as u64 * u64::from(config.utilisation_percent);
        let height = (0..StashShape::MAX_LEVELS as u8)
            .find(|height| percent_per_leaf << height >= 100 * u64::from(positions * members))
            .ok_or(Error::Config("a tree would have more than 2^30 leaves"))?;
        let shape = StashShape {
            block_words,
            bucket_blocks: config.bucket_blocks,
            levels: usize::from(height) + 1,
            // The blocks that are accessed wait there for the eviction.
            stash_blocks: config.stash_blocks + members as usize,
        };
        let format = Format::new(config.protection, shape.bucket_words());
        let first_path = Path {
            tree: mapped.map_or(0, |mapped| mapped.first_path.tree + 1),
            height,
            cached_levels: config.cached_levels.min(height),
            leaf: 0,
            bucket_len: format.len(),
            start: mapped.as_ref().map_or(0, Self::end),
        };
        Ok(Self { shape, format, members, positions, shift, first_path })
    }

    pub(crate) fn height(&self) -> u8 {
        self.first_path.height
    }

    pub(crate) fn cached_levels(&self) -> u8 {
        self.first_path.cached_levels
    }

    /// Keeps as many bits of a random word as a leaf has.
    pub(crate) fn leaf(&self, word: Secret<u32>) -> Secret<u32> {
        word & (self.first_path.leaves() - 1)
    }

    pub(crate) fn path(&self, leaf: u32) -> Path {
        Path { leaf, ..self.first_path }
    }

    /// The offset just past the tree's last bucket.
    pub(crate) fn end(&self) -> u64 {
        self.path(self.first_path.leaves() - 1).offset(self.height()) + self.format.len() as u64
    }
}
