//! The constant-time steps that turn the shards' answers into one record for each query.
//!
//! An item's home shard is as secret as the item, so its record is picked out with masks. The
//! numbers of queries and shards are public, and nothing else here reaches a branch or an address.
//! `cargo xtask audit` checks that under memcheck. The functions are never inlined, so that it
//! checks the code that is shipped.

use std::slice;

use circlegame_core::{Digest, Shard};
use circlegame_oblivious::{Secret, declassify, wipe};
use subtle::ConstantTimeEq;

/// For each query of a request, all ones if one shard is its home, and otherwise zero.
pub struct HomeMask(QueryBytes);

/// For each query of a request, its record if one shard is its home, and otherwise zeros.
pub struct HomeHits(QueryBytes);

struct QueryBytes {
    bytes: Vec<Secret<u8>>,
    /// The bytes for each query.
    stride: usize,
    /// A sum over the request's digests.
    checksum: Secret<u64>,
}

/// Marks the queries whose home is this shard.
#[inline(never)]
pub fn home_mask(shard: Shard, queries: &[Digest]) -> HomeMask {
    let digests = queries.iter();
    let is_home =
        |digest| Secret::new(shard.home(digest).ct_eq(&shard.index()).unwrap_u8().wrapping_neg());
    let words = digests.clone().map(|digest| Secret::new(u128::from_le_bytes(*digest)).as_u64());
    let checksum =
        words.fold(Secret::new(0u64), |sum, word| sum.wrapping_mul(3).wrapping_add(word));
    HomeMask(QueryBytes { bytes: digests.map(is_home).collect(), stride: 1, checksum })
}

/// Keeps a shard's records for the queries whose home it is. Each has `record_len` bytes.
#[inline(never)]
pub fn home_hits(HomeMask(mask): HomeMask, records: &[u8], record_len: usize) -> HomeHits {
    let mut bytes = Secret::slice(records).to_vec();
    for (query, is_home) in mask.bytes.iter().enumerate() {
        bytes[query * record_len..][..record_len].iter_mut().for_each(|byte| *byte &= *is_home);
    }
    HomeHits(QueryBytes { bytes, stride: record_len, checksum: mask.checksum })
}

/// The record of each query, from the hits of every shard of a set.
///
/// It is `None` unless all were asked about the same identifiers. Replies to different requests
/// could leave a query with no home, and it would read as clear.
#[inline(never)]
pub fn merge(shards: &[&HomeHits]) -> Option<HomeHits> {
    let HomeHits(first) = shards.first()?;
    let QueryBytes { stride, checksum, .. } = *first;
    let len = first.bytes.len();
    let mut difference = Secret::new(0u64);
    for HomeHits(shard) in shards {
        difference |= shard.checksum ^ checksum;
    }
    let mut agree = [difference.expose("compared in constant time").ct_eq(&0).unwrap_u8()];
    declassify(&mut agree, "checksums differ only if the caller mixed up its requests");
    if agree == [0] || shards.iter().any(|HomeHits(shard)| shard.bytes.len() != len) {
        return None;
    }

    let mut bytes = vec![Secret::new(0); len];
    for HomeHits(shard) in shards {
        bytes.iter_mut().zip(&shard.bytes).for_each(|(all, own)| *all |= *own);
    }
    Some(HomeHits(QueryBytes { bytes, stride, checksum }))
}

impl HomeHits {
    /// The records, one after another.
    #[inline]
    pub fn records(&self) -> &[u8] {
        Secret::expose_slice(&self.0.bytes, "they join the caller's answers, untested")
    }

    /// The bytes in each.
    #[inline]
    pub fn record_len(&self) -> usize {
        self.0.stride
    }
}

impl Drop for QueryBytes {
    fn drop(&mut self) {
        wipe(&mut self.bytes);
        wipe(slice::from_mut(&mut self.checksum));
    }
}
