//! The client's merge of shards, with secret digests and secret answers.

use std::error::Error;

use circlegame_client::session::merge::{HomeHits, home_hits, home_mask, merge};
use circlegame_core::{Identifier, Shard};
use circlegame_oblivious::{classify, declassify};

/// Merges the answers of whole sets, and refuses those of a set that was asked different things.
/// The seed changes the items and their answers.
pub(crate) fn run(seed: u8) -> Result<(), Box<dyn Error>> {
    let first = u64::from(seed) * 1000;
    for count in 1..=3 {
        let set: Option<Vec<_>> = (0..count).map(|i| Shard::new(i, count, [0x9e; 16])).collect();
        let set = set.ok_or("no such shard")?;
        // Records longer than one byte carry a value.
        for (len, record_len) in [(1, 1), (7, 3), (300, 1)] {
            let hits: Vec<_> =
                set.iter().map(|shard| ask(*shard, first, len, record_len)).collect();
            let mut hits: Vec<_> = hits.iter().collect();
            let mut records = merge(&hits).ok_or("the checksums differ")?.records().to_vec();
            declassify(&mut records, "the check is over");
            let expected = |number| record(number, is_member(number), record_len);
            assert!(records.into_iter().eq((first..first + len).flat_map(expected)));

            let other_request = ask(set[0], first + 1, len, record_len);
            hits.push(&other_request);
            assert!(merge(&hits).is_none());
        }
    }
    Ok(())
}

/// Asks a shard that gives the wrong answer about every item whose home is elsewhere.
fn ask(shard: Shard, first: u64, len: u64, record_len: usize) -> HomeHits {
    let mut queries = Vec::new();
    let mut records = Vec::new();
    for number in first..first + len {
        let public = Identifier::sha256(&bytemuck::cast([number, 0, 0, 0]));
        let mut digest = *public.digest();
        let is_home = shard.home(&digest) == shard.index();
        records.extend(record(number, is_member(number) == is_home, record_len));
        classify(&mut digest);
        queries.push(digest);
    }
    classify(&mut records);
    home_hits(home_mask(shard, &queries), &records, record_len)
}

fn record(number: u64, is_listed: bool, len: usize) -> impl Iterator<Item = u8> {
    let value = std::iter::repeat_n(number as u8 | 1, len - 1);
    [1].into_iter().chain(value).map(move |byte| byte * u8::from(is_listed))
}

fn is_member(number: u64) -> bool {
    number.is_multiple_of(3)
}
