//! From a digest to the numbers that place it. All of it runs in constant time.

use bytemuck::{Pod, Zeroable};

use crate::Digest;

/// A digest after [`Spreader::key`]. In a query it is secret.
///
/// Keys in rising order fall in rising segments, however many segments there are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Key {
    high: u64,
    low: u64,
}

impl Key {
    /// The key's segment, out of `segments`.
    #[inline(always)]
    pub fn segment(self, segments: u32) -> u32 {
        scale(self.high, segments)
    }

    /// Maps keys evenly and in order onto `0..range`.
    #[inline(always)]
    pub(crate) fn rank(self, range: u64) -> u64 {
        let times = |half: u64| u128::from(half).wrapping_mul(range.into());
        (times(self.high).wrapping_add(times(self.low) >> 64) >> 64) as u64
    }

    /// Keys come from SHA-256, so this need only make their uses unrelated. Each use reads all 128
    /// bits, or collisions in 64 would eat into a promise of 2^-30 for billions of entries.
    #[inline(always)]
    pub(crate) fn mix(self, salt: Self) -> u64 {
        let product = u128::from(self.high ^ salt.high).wrapping_mul((self.low ^ salt.low).into());
        (product >> 64) as u64 ^ product as u64
    }
}

/// Turns digests into keys, one to one. It is seeded, so that nobody who submits entries can
/// crowd a segment.
#[derive(Clone, Copy)]
pub struct Spreader(u64);

impl Spreader {
    /// Uses only the first eight bytes, so a builder can change the rest and keep its keys.
    pub fn new(seed: &[u8; 32]) -> Self {
        Self(bytemuck::pod_read_unaligned::<u64>(&seed[..8]) | 1)
    }

    /// The key for a digest. Its second half is the digest's own.
    #[inline(always)]
    pub fn key(self, digest: &Digest) -> Key {
        let [high, low]: [u64; 2] = bytemuck::cast(*digest);
        Key { high: high.wrapping_mul(self.0), low }
    }
}

/// Maps a hash evenly onto `0..range`, with no division.
#[inline(always)]
pub(crate) fn scale(hash: u64, range: u32) -> u32 {
    (u128::from(hash).wrapping_mul(range.into()) >> 64) as u32
}
