//! Joins the replies of a set of shards.
//!
//! Which shard is an item's home is as secret as the item. So every shard hears of every item, and
//! the home's answer is picked out with masks.

use std::fmt;
use std::sync::Arc;

use circlegame_core::Shard;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Reply, RequestId};
use crate::{Answer, DictionaryInfo, Error, Identifier, ShardError};

/// Gives the answers to one request, from the reply of each shard to it, in any order. It also
/// takes the one reply of a dictionary that is not in shards.
///
/// After a [transient](Error::is_transient) error, ask every shard again.
pub fn combine(replies: impl IntoIterator<Item = Reply>) -> Result<Vec<Answer>, Error> {
    let mut replies: Vec<_> = replies.into_iter().collect();
    if replies.len() == 1 {
        return replies.remove(0).answers;
    }
    let shares = replies.iter().map(|reply| match (&reply.share, &reply.answers) {
        (Some(share), _) => Ok(share),
        (None, Err(error)) if !error.is_deferred() => Err(error.clone()),
        (None, _) => Err(ShardError::Unsharded.into()),
    });
    // A lasting error goes before one that is worth another try.
    match shares.clone().filter_map(Result::err).min_by_key(Error::is_transient) {
        Some(error) => Err(error),
        None => merge(&shares.flatten().collect::<Vec<_>>()),
    }
}

/// Checks that the dictionaries hold one whole list: they are each shard of one build once, or a
/// single dictionary that is no shard. [`combine`] checks this too, so call it only to fail early.
pub fn check_shards<'a>(
    dictionaries: impl IntoIterator<Item = &'a DictionaryInfo>,
) -> Result<(), Error> {
    let dictionaries: Vec<_> = dictionaries.into_iter().collect();
    let shards: Option<Vec<_>> = dictionaries.iter().map(|info| info.shard()).collect();
    let shards = match (shards, dictionaries.len()) {
        (_, 0) => return Err(Error::Usage("there is no dictionary to ask")),
        (None, 1) => return Ok(()),
        (shards, _) => shards.ok_or(ShardError::Unsharded)?,
    };

    let versions = dictionaries.iter().map(|info| info.version());
    let (oldest, newest) = versions.fold((u64::MAX, 0), |(lo, hi), v| (lo.min(v), hi.max(v)));
    let count = shards.iter().map(Shard::count).fold(0, u16::max);
    let is_one_build = oldest == newest
        && shards.iter().all(|shard| (shard.set(), shard.count()) == (shards[0].set(), count));
    // No update mends the wrong number of servers, so that has an error of its own below.
    if !is_one_build && usize::from(count) == shards.len() {
        return Err(ShardError::Mismatched { oldest, newest }.into());
    }

    let mut indexes: Vec<_> = shards.iter().map(Shard::index).collect();
    indexes.sort_unstable();
    if let Some(pair) = indexes.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(ShardError::Repeated { index: pair[0] }.into());
    }
    match (0..count).find(|index| indexes.binary_search(index).is_err()) {
        Some(index) => Err(ShardError::Missing { index, count }.into()),
        None => Ok(()),
    }
}

/// Runs in constant time, but for errors that depend on no item's digest.
fn merge(shares: &[&Share]) -> Result<Vec<Answer>, Error> {
    check_shards(shares.iter().map(|share| &*share.dictionary))?;
    let first = shares[0];
    let clear = Answer { listed: false, dictionary_version: first.dictionary.version() };
    let mut answers = vec![clear; first.homes.flags.len()];
    for Share { homes, answers: own, .. } in shares {
        let is_same = homes.checksum.ct_eq(&first.homes.checksum);
        if !bool::from(is_same) || homes.flags.len() != answers.len() {
            return Err(Error::Usage("every shard must be asked about the same identifiers"));
        }
        let own = own.as_ref().map_err(Error::clone)?;
        for ((answer, own), is_home) in answers.iter_mut().zip(own).zip(&*homes.flags) {
            answer.listed |= u8::from(own.listed) & is_home != 0;
        }
    }
    Ok(answers)
}

/// Which of a request's queries are at home in one shard. All but their number is secret.
pub(super) struct Homes {
    /// One for each that is, and zero for each other.
    flags: Zeroizing<Vec<u8>>,
    /// Catches a caller who mixes up replies, whose flags might then leave a query with no home.
    checksum: Zeroizing<u64>,
}

impl Homes {
    pub(super) fn new(shard: Shard, identifiers: &[Identifier]) -> Self {
        let digests = identifiers.iter().map(Identifier::digest);
        let flags = digests.clone().map(|d| shard.home(d).ct_eq(&shard.index()).unwrap_u8());
        let words = digests.map(|digest| u128::from_le_bytes(*digest) as u64);
        let checksum = words.fold(0u64, |sum, word| sum.wrapping_mul(3).wrapping_add(word));
        Self { flags: Zeroizing::new(flags.collect()), checksum: Zeroizing::new(checksum) }
    }
}

/// What one shard said. It leaves this module only merged with the rest of its set.
pub(super) struct Share {
    dictionary: Arc<DictionaryInfo>,
    homes: Homes,
    /// The error is about kinds. It waits until the set is checked, so that the host cannot
    /// tell the kinds from whether a request comes again.
    answers: Result<Vec<Answer>, Error>,
}

impl Share {
    pub(super) fn new(
        dictionary: Arc<DictionaryInfo>,
        homes: Homes,
        answers: Result<Vec<Answer>, Error>,
    ) -> Self {
        Self { dictionary, homes, answers }
    }

    pub(super) fn into_reply(self, request: RequestId) -> Reply {
        Reply { request, answers: merge(&[&self]), share: Some(self) }
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").field("shard", &self.dictionary.shard()).finish_non_exhaustive()
    }
}
