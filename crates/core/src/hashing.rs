//! From a digest to the numbers that place it. All of it runs in constant time.

use bytemuck::{Pod, Zeroable};
use circlegame_oblivious::Secret;

use crate::Digest;

/// Why a hash of a [`Key`] may be exposed. Nothing makes a `Key` from a [`QueryKey`].
pub(crate) const OF_AN_ENTRY: &str = "it is the hash of an entry, and not of a query";

/// An entry's digest after [`Spreader::key`]. The provider sorts and stores these.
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
        QueryKey::from(self).segment(segments).expose(OF_AN_ENTRY)
    }
}

/// A query's [`Key`]. It is secret, and so is every hash of it.
///
/// Two entries can be compared, and two queries cannot:
///
/// ```
/// # use circlegame_core::hashing::{QueryKey, Spreader};
/// let key = Spreader::new(&[1; 32]).key(&[2; 16]);
/// assert!(key == key);
/// ```
///
/// ```compile_fail,E0369
/// # use circlegame_core::hashing::{QueryKey, Spreader};
/// # let key = Spreader::new(&[1; 32]).key(&[2; 16]);
/// assert!(QueryKey::from(key) == QueryKey::from(key));
/// ```
///
/// ```compile_fail,E0277
/// # use circlegame_core::hashing::{QueryKey, Spreader};
/// # let key = Spreader::new(&[1; 32]).key(&[2; 16]);
/// let halves: [u64; 2] = bytemuck::cast(QueryKey::from(key));
/// ```
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct QueryKey {
    high: Secret<u64>,
    low: Secret<u64>,
}

impl QueryKey {
    #[inline(always)]
    pub(crate) fn segment(self, segments: u32) -> Secret<u32> {
        scale(self.high, segments)
    }

    /// Another key for each number, whose hashes are unrelated to this one's.
    #[inline(always)]
    pub(crate) fn displaced(self, by: Secret<u32>) -> Self {
        // An odd factor spreads a small number over the whole word.
        Self { high: self.high ^ by.as_u64().wrapping_mul(0x9e37_79b9_7f4a_7c15), ..self }
    }

    /// Maps keys evenly and in order onto `0..range`.
    #[inline(always)]
    pub(crate) fn rank(self, range: u64) -> Secret<u64> {
        let times = |half: Secret<u64>| half.as_u128().wrapping_mul(u128::from(range));
        (times(self.high).wrapping_add(times(self.low) >> 64) >> 64).as_u64()
    }

    /// Keys come from SHA-256, so this need only make their uses unrelated. Each use reads all 128
    /// bits, or collisions in 64 would eat into a promise of 2^-30 for billions of entries.
    #[inline(always)]
    pub(crate) fn mix(self, salt: Key) -> Secret<u64> {
        let product =
            (self.high ^ salt.high).as_u128().wrapping_mul((self.low ^ salt.low).as_u128());
        (product >> 64).as_u64() ^ product.as_u64()
    }
}

impl From<Key> for QueryKey {
    #[inline(always)]
    fn from(Key { high, low }: Key) -> Self {
        Self { high: Secret::new(high), low: Secret::new(low) }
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

    /// The key for an entry's digest. Its second half is the digest's own.
    #[inline(always)]
    pub fn key(self, digest: &Digest) -> Key {
        let [high, low]: [u64; 2] = bytemuck::cast(*digest);
        Key { high: high.wrapping_mul(self.0), low }
    }

    /// [`Self::key`], for a query.
    #[inline(always)]
    pub fn query_key(self, digest: Secret<Digest>) -> QueryKey {
        let [high, low] = digest.split::<u64, 2>();
        QueryKey { high: high.wrapping_mul(self.0), low }
    }
}

/// Maps a hash evenly onto `0..range`, with no division.
#[inline(always)]
pub(crate) fn scale(hash: Secret<u64>, range: u32) -> Secret<u32> {
    (hash.as_u128().wrapping_mul(u128::from(range)) >> 64).as_u32()
}
