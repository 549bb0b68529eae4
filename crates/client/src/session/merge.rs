//! The constant-time steps that turn the shards' answers into one answer for each query.
//!
//! An item's home shard is as secret as the item, so its answer is picked out with masks. The
//! numbers of queries and shards are public, and nothing else here reaches a branch or an address.
//! `cargo xtask audit` checks that under memcheck. The functions are never inlined, so that it
//! checks the code that is shipped.

use std::slice;

use circlegame_core::{Digest, Shard};
use circlegame_oblivious::{Secret, declassify, wipe};
use subtle::ConstantTimeEq;

use crate::Answer;

/// For each query of a request, whether one shard is its home.
pub struct HomeMask(QueryFlags);

/// For each query of a request, whether one shard is its home and lists it.
pub struct HomeHits(QueryFlags);

struct QueryFlags {
    /// Zero or one for each query.
    flags: Vec<Secret<u8>>,
    /// A sum over the request's digests.
    checksum: Secret<u64>,
}

/// Marks the queries whose home is this shard.
#[inline(never)]
pub fn home_mask(shard: Shard, queries: &[Digest]) -> HomeMask {
    let digests = queries.iter();
    let is_home = |digest| Secret::new(shard.home(digest).ct_eq(&shard.index()).unwrap_u8());
    let words = digests.clone().map(|digest| Secret::new(u128::from_le_bytes(*digest)).as_u64());
    let checksum =
        words.fold(Secret::new(0u64), |sum, word| sum.wrapping_mul(3).wrapping_add(word));
    HomeMask(QueryFlags { flags: digests.map(is_home).collect(), checksum })
}

/// Keeps a shard's answers for the queries whose home it is. `records` has `record_len` bytes for
/// each query, of which the first is zero if the shard calls it clear.
#[inline(never)]
pub fn home_hits(HomeMask(mut mask): HomeMask, records: &[u8], record_len: usize) -> HomeHits {
    for (flag, record) in mask.flags.iter_mut().zip(records.chunks(record_len)) {
        *flag &= !Secret::new(record[0].ct_eq(&0).unwrap_u8());
    }
    HomeHits(mask)
}

/// An answer for each query, from the hits of every shard of a set.
///
/// It is `None` unless all were asked about the same identifiers. Replies to different requests
/// could leave a query with no home, and it would read as clear.
#[inline(never)]
pub fn merge(shards: &[&HomeHits], dictionary_version: u64) -> Option<Vec<Answer>> {
    let HomeHits(first) = shards.first()?;
    let len = first.flags.len();
    let mut difference = Secret::new(0u64);
    for HomeHits(shard) in shards {
        difference |= shard.checksum ^ first.checksum;
    }
    let mut agree = [difference.expose("compared in constant time").ct_eq(&0).unwrap_u8()];
    declassify(&mut agree, "checksums differ only if the caller mixed up its requests");
    if agree == [0] || shards.iter().any(|HomeHits(shard)| shard.flags.len() != len) {
        return None;
    }

    let mut answers = vec![Answer { listed: false, dictionary_version }; len];
    for HomeHits(shard) in shards {
        for (answer, is_hit) in answers.iter_mut().zip(&shard.flags) {
            answer.listed |= is_hit.expose("it joins the caller's answer, untested") & 1 == 1;
        }
    }
    Some(answers)
}

impl Drop for QueryFlags {
    fn drop(&mut self) {
        wipe(&mut self.flags);
        wipe(slice::from_mut(&mut self.checksum));
    }
}
