//! Checks that replies come from one whole set of shards, and joins them.

use std::fmt;
use std::sync::Arc;

use circlegame_core::Shard;

use super::Reply;
use super::batch::Batch;
use super::merge::{HomeHits, merge};
use crate::{Answer, DictionaryInfo, Error, ShardError};

/// One shard's part of the answers to a request. It is of use only with the rest of its set.
pub(super) struct ShardAnswers {
    pub(super) dictionary: Arc<DictionaryInfo>,
    pub(super) batch: Batch,
    /// The error is about kinds. It waits until the set is checked, so that the host cannot
    /// tell the kinds from whether a request comes again.
    pub(super) hits: Result<HomeHits, Error>,
}

/// Like [`check_shards`], for a client that is connecting. It lets an update pass that is still rolling
/// out, since queries wait for that.
pub fn check_shards_on_connecting<'a>(
    dictionaries: impl IntoIterator<Item = &'a DictionaryInfo>,
) -> Result<(), Error> {
    check_shards(dictionaries)
        .or_else(|error| if error.is_transient() { Ok(()) } else { Err(error) })
}

/// Gives the answers to one request, from the reply of each shard to it, in any order. It also
/// takes the one reply of a dictionary that is not in shards.
///
/// After a [transient](Error::is_transient) error, ask every shard again. If the shards come from
/// different builds, the sessions with the oldest are no longer
/// [usable](super::Session::is_usable), since another replica may have the update.
pub fn combine(replies: impl IntoIterator<Item = Reply>) -> Result<Vec<Answer>, Error> {
    let mut replies: Vec<_> = replies.into_iter().collect();
    if replies.len() == 1 {
        return replies.remove(0).answers;
    }
    let parts = replies.iter().map(|reply| match (&reply.shard, &reply.answers) {
        (Some(part), _) => Ok(part),
        (None, Err(error)) if !error.is_deferred() => Err(error.clone()),
        (None, _) => Err(ShardError::Unsharded.into()),
    });
    if let Some(error) = Error::worst(parts.clone().filter_map(Result::err)) {
        return Err(error);
    }
    let parts: Vec<_> = parts.flatten().collect();
    let answers = join(&parts);
    if let Err(Error::Shards(ShardError::Mismatched { oldest, .. })) = answers {
        for (reply, part) in replies.iter().zip(parts) {
            if part.dictionary.version() == oldest {
                reply.session.retire();
            }
        }
    }
    answers
}

/// No error depends on an item's digest or on an answer.
pub(super) fn join(parts: &[&ShardAnswers]) -> Result<Vec<Answer>, Error> {
    check_shards(parts.iter().map(|part| &*part.dictionary))?;
    let hits = parts.iter().map(|part| part.hits.as_ref().map_err(Error::clone));
    let ShardAnswers { dictionary, batch, .. } = parts[0];
    merge(&hits.collect::<Result<Vec<_>, _>>()?)
        .map(|all| batch.fold(all.records(), all.record_len(), dictionary))
        .ok_or(Error::Usage("every shard must be asked about the same identifiers"))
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
    // The wrong number of servers is no passing state of an update, so it gets a lasting error below.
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

impl fmt::Debug for ShardAnswers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shard = self.dictionary.shard();
        f.debug_struct("ShardAnswers").field("shard", &shard).finish_non_exhaustive()
    }
}
