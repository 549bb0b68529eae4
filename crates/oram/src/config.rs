//! The parameters, and what each lets the host learn.

use circlegame_oblivious::blocks::StashShape;

use crate::controller::Controller;
use crate::geometry::Geometry;
use crate::{Error, Kernel};

/// The shape and options of an ORAM. All of it is public.
///
/// # Overflow
///
/// With buckets of 5, a utilisation of at most 10% and no super blocks, a path leaves more than
/// `R` blocks in the stash with odds of at most 14 × 0.6002^`R`, for any sequence of addresses
/// (Stefanov and others, Theorem 1). For the default stash, that is below 2^-77.
///
/// Smaller buckets and fuller trees are faster, but have no proven bound. An overflow loses the
/// contents, and tells the host that the addresses were varied. Use [`Eviction`] with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The number of blocks, from 1 to 2^30. Each starts as zeros.
    pub blocks: u32,
    /// The bytes in a block: a multiple of 4, up to 1 MiB.
    pub block_len: usize,
    /// The blocks in a bucket, from 1 to 8. The default is 5.
    pub bucket_blocks: usize,
    /// The greatest share of a tree's slots that may hold blocks, from 1 to 100. A tree has a
    /// power of two of leaves, so the real share is down to half of this. The default is 10.
    pub utilisation_percent: u8,
    /// The blocks that each tree's stash can keep between accesses, up to 700. The default is 111.
    pub stash_blocks: usize,
    /// The adjacent blocks that share a leaf, so that one access fetches them all: a power of two
    /// up to 64. The default is 1.
    ///
    /// An access looks like any other. It loads the stash as that many accesses would. If you skip
    /// an access because an earlier one fetched its block, the count shows your locality.
    pub super_block: usize,
    /// The levels at the top of each tree that stay in private memory. The leaves never do. The
    /// default is 0.
    ///
    /// They are indexed by the path, which the host sees anyway.
    pub cached_levels: u8,
    /// How the position map is stored. `None` keeps all of it in private memory, at 4 bytes for
    /// each super block, and scans it on each access.
    ///
    /// The host learns nothing either way. The default is [`Recursion::default`].
    pub recursion: Option<Recursion>,
    /// How buckets are protected. The default is [`Protection::Authenticated`].
    pub protection: Protection,
    /// When extra paths are read to empty the stash. The default is [`Eviction::Never`].
    pub eviction: Eviction,
    /// The vector instructions. The default is the best that the processor is known to have.
    pub kernel: Kernel,
}

/// Stores the position map in a smaller tree, and that tree's map in another, until one is small
/// enough to scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recursion {
    /// The positions in one block of a map's tree: a power of two from 2 to 1,024. The default
    /// is 16.
    pub positions_per_block: u32,
    /// The most positions that stay in private memory, at least 1. The default is 32,768.
    pub private_positions: u32,
}

impl Default for Recursion {
    fn default() -> Self {
        Self { positions_per_block: 16, private_positions: 1 << 15 }
    }
}

/// How buckets are protected in storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// Not at all. Whoever reads the storage learns every block and every address. It is for
    /// memory whose contents are private and whose addresses are not, such as an enclave's heap.
    Plain,
    /// AES-GCM, under a counter that is stored beside each bucket. A host that only watches learns
    /// nothing. One that replays or zeroes a bucket is not caught: it can roll blocks back, and
    /// can see the same path again when an address repeats.
    Encrypted,
    /// AES-GCM, with each bucket's counter stored in its parent, up to private memory. This
    /// authentication tree catches any bucket that is not the last one written in its place, before
    /// its contents are used, and whether or not the access needed it.
    Authenticated,
}

/// Background eviction: dummy accesses, which read a random path in each tree and move blocks out
/// of the stash. The host cannot tell one from a real access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eviction {
    /// No dummy accesses.
    Never,
    /// One after every so many accesses, at least 1. The host learns nothing.
    Every(u32),
    /// As many as it takes to bring each stash down to this many blocks, which is at most
    /// [`Config::stash_blocks`]. The stash then overflows only if thousands in a row do not help.
    ///
    /// **This leaks.** Repeated addresses fill the stash more slowly than distinct ones, so a host
    /// that knows the number of real accesses learns from the number of paths whether they repeat.
    Above(u32),
}

impl Config {
    /// The defaults, for `blocks` blocks of `block_len` bytes.
    pub fn new(blocks: u32, block_len: usize) -> Self {
        Self {
            blocks,
            block_len,
            bucket_blocks: 5,
            utilisation_percent: 10,
            stash_blocks: 111,
            super_block: 1,
            cached_levels: 0,
            recursion: Some(Recursion::default()),
            protection: Protection::Authenticated,
            eviction: Eviction::Never,
            kernel: Kernel::best(),
        }
    }

    /// The bytes of storage that the ORAM needs.
    pub fn storage_len(&self) -> Result<u64, Error> {
        Ok(Geometry::of_trees(self)?.last().map_or(0, Geometry::end))
    }

    /// The bytes of private heap that a [`Machine`](crate::Machine) needs.
    pub fn memory(&self) -> Result<u64, Error> {
        Ok(Controller::memory(&Geometry::of_trees(self)?))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let rule = |holds: bool, rule| if holds { Ok(()) } else { Err(Error::Config(rule)) };
        rule((1..=1 << 30).contains(&self.blocks), "blocks must be from 1 to 2^30")?;
        rule(
            (4..=1 << 20).contains(&self.block_len) && self.block_len.is_multiple_of(4),
            "block_len must be a multiple of 4, from 4 to 2^20",
        )?;
        rule(
            (1..=StashShape::MAX_BUCKET_BLOCKS).contains(&self.bucket_blocks),
            "bucket_blocks must be from 1 to 8",
        )?;
        rule(
            (1..=100).contains(&self.utilisation_percent),
            "utilisation_percent must be from 1 to 100",
        )?;
        rule(self.stash_blocks <= 700, "stash_blocks must be at most 700")?;
        rule(
            self.super_block.is_power_of_two() && self.super_block <= 64,
            "super_block must be a power of two up to 64",
        )?;
        if let Some(Recursion { positions_per_block, private_positions }) = self.recursion {
            rule(
                positions_per_block.is_power_of_two() && (2..=1024).contains(&positions_per_block),
                "positions_per_block must be a power of two from 2 to 1024",
            )?;
            rule(private_positions > 0, "private_positions must be at least 1")?;
        }
        match self.eviction {
            Eviction::Never => Ok(()),
            Eviction::Every(accesses) => rule(accesses > 0, "Eviction::Every needs at least 1"),
            Eviction::Above(blocks) => rule(
                blocks as usize <= self.stash_blocks,
                "Eviction::Above must be at most stash_blocks",
            ),
        }
    }
}
