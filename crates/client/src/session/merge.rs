//! The constant-time steps that turn the shards' answers into one answer for each query.
//!
//! An item's home shard is as secret as the item, so its answer is picked out with masks. The
//! numbers of queries and shards are public, and nothing else here reaches a branch or an address.
//! `cargo xtask audit` checks that under memcheck. The functions are never inlined, so that it
//! checks the code that is shipped.

use circlegame_core::Shard;
use circlegame_oblivious::declassify;
use subtle::ConstantTimeEq;
use zeroize::{DefaultIsZeroes, Zeroizing};

use crate::{Answer, Identifier};

/// Zero or one. It cannot be compared or printed.
#[derive(Clone, Copy, Default)]
struct SecretBit(u8);

impl DefaultIsZeroes for SecretBit {}

/// A sum over a request's digests. It cannot be compared or printed.
#[derive(Clone, Copy, Default)]
struct Checksum(u64);

impl DefaultIsZeroes for Checksum {}

/// For each query of a request, whether one shard is its home.
pub struct HomeMask {
    is_home: Zeroizing<Vec<SecretBit>>,
    checksum: Zeroizing<Checksum>,
}

/// For each query of a request, whether one shard is its home and lists it.
pub struct HomeHits {
    is_hit: Zeroizing<Vec<SecretBit>>,
    checksum: Zeroizing<Checksum>,
}

/// Marks the identifiers whose home is this shard.
#[inline(never)]
pub fn home_mask(shard: Shard, identifiers: &[Identifier]) -> HomeMask {
    let digests = identifiers.iter().map(Identifier::digest);
    let is_home = |digest| SecretBit(shard.home(digest).ct_eq(&shard.index()).unwrap_u8());
    let words = digests.clone().map(|digest| u128::from_le_bytes(*digest) as u64);
    let sum = words.fold(0u64, |sum, word| sum.wrapping_mul(3).wrapping_add(word));
    HomeMask {
        is_home: Zeroizing::new(digests.map(is_home).collect()),
        checksum: Zeroizing::new(Checksum(sum)),
    }
}

/// Keeps a shard's answers for the queries whose home it is. `records` has `record_len` bytes for
/// each query, of which the first is zero if the shard calls it clear.
#[inline(never)]
pub fn home_hits(mask: HomeMask, records: &[u8], record_len: usize) -> HomeHits {
    let HomeMask { is_home: mut bits, checksum } = mask;
    for (bit, record) in bits.iter_mut().zip(records.chunks(record_len)) {
        bit.0 &= !record[0].ct_eq(&0).unwrap_u8();
    }
    HomeHits { is_hit: bits, checksum }
}

/// An answer for each query, from the hits of every shard of a set.
///
/// It is `None` unless all were asked about the same identifiers. Replies to different requests
/// could leave a query with no home, and it would read as clear.
#[inline(never)]
pub fn merge(shards: &[&HomeHits], dictionary_version: u64) -> Option<Vec<Answer>> {
    let first = shards.first()?;
    let len = first.is_hit.len();
    let mut agree = [1];
    for shard in shards {
        agree[0] &= shard.checksum.0.ct_eq(&first.checksum.0).unwrap_u8();
    }
    declassify(&mut agree, "checksums differ only if the caller mixed up its requests");
    if agree == [0] || shards.iter().any(|shard| shard.is_hit.len() != len) {
        return None;
    }

    let mut answers = vec![Answer { listed: false, dictionary_version }; len];
    for shard in shards {
        for (answer, is_hit) in answers.iter_mut().zip(shard.is_hit.iter()) {
            answer.listed |= is_hit.0 & 1 == 1;
        }
    }
    Some(answers)
}
