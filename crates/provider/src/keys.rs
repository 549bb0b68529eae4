//! A list's keys in bounded memory: sorted runs in scratch space, read back a bucket at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::Zeroable;
use circlegame_core::hashing::Key;
use circlegame_core::header::MAX_LIST_LEN;
use circlegame_core::{Kind, Purpose, Shard};
use rayon::prelude::*;

use crate::BuildError;
use crate::scratch::Scratch;

/// Keys fall evenly, and in order, into this many buckets. A segment is a run of them.
pub(crate) const BUCKETS: usize = 4096;

/// The keys that wait in memory: 128 MiB of them.
pub(crate) const RUN_KEYS: usize = 1 << 23;

pub(crate) struct Keys {
    waiting: BTreeMap<Kind, UnsortedKeys>,
    /// The keys that may still wait before the next runs are written.
    room: usize,
    run_keys: usize,
    runs: Vec<SortedRun>,
    scratch: Scratch,
    added: u64,
    /// When `added` reaches this, the distinct keys may be estimated again.
    next_estimate: u64,
}

/// The keys of one kind that are not yet in a run.
struct UnsortedKeys {
    keys: Vec<Key>,
    /// The one that every key of the kind has had, flushed or not.
    purpose: Option<Purpose>,
}

/// Distinct keys of one kind, in order.
struct SortedRun {
    kind: Kind,
    /// The number of its first key in the scratch space.
    start: u64,
    /// Where each bucket starts in the run, and where the last ends.
    bounds: Vec<u32>,
}

/// How many distinct keys one dictionary gets.
#[derive(Clone)]
pub(crate) struct KeyCounts {
    pub(crate) kinds: BTreeMap<Kind, u64>,
    pub(crate) buckets: Vec<u64>,
}

impl Keys {
    pub(crate) fn new(scratch: Scratch, run_keys: usize) -> Self {
        Self {
            waiting: BTreeMap::new(),
            room: run_keys,
            run_keys,
            runs: Vec::new(),
            scratch,
            added: 0,
            next_estimate: 0,
        }
    }

    /// The keys that were added, with their repeats.
    pub(crate) fn added(&self) -> u64 {
        self.added
    }

    /// The purpose of each kind, in the order of [`KeyCounts::kinds`].
    pub(crate) fn purposes(&self) -> impl Iterator<Item = Option<Purpose>> {
        self.waiting.values().map(|waiting| waiting.purpose)
    }

    pub(crate) fn add(
        &mut self,
        kind: Kind,
        key: Key,
        purpose: Option<Purpose>,
    ) -> Result<(), BuildError> {
        if self.room == 0 {
            self.flush()?;
        }
        if self.waiting.len() == MAX_LIST_LEN && !self.waiting.contains_key(&kind) {
            return Err(BuildError::TooManyKinds);
        }
        let waiting =
            self.waiting.entry(kind).or_insert(UnsortedKeys { keys: Vec::new(), purpose });
        waiting.keys.push(key);
        if waiting.purpose != purpose {
            waiting.purpose = None;
        }
        (self.room, self.added) = (self.room - 1, self.added + 1);
        Ok(())
    }

    /// Fails if the distinct keys are plainly more than `limit`. It is free until that many have
    /// been added, and then looks once for each 1% more.
    pub(crate) fn check_limit(&mut self, limit: u64) -> Result<(), BuildError> {
        if self.added <= limit || self.added < self.next_estimate {
            return Ok(());
        }
        self.flush()?;
        // One bucket is a fair sample. Seven standard deviations are 1% of two billion keys.
        let sample = self.read(0, |_| true, |_| true)?.len() as u64;
        if sample.saturating_sub(7 * sample.isqrt()) * BUCKETS as u64 > limit {
            return Err(BuildError::TooManyEntries);
        }
        self.next_estimate = self.added + self.added / 100;
        Ok(())
    }

    /// Turns the waiting keys into runs. If that fails, they still wait.
    pub(crate) fn flush(&mut self) -> Result<(), BuildError> {
        let all = self.waiting.iter_mut().map(|(kind, waiting)| (*kind, &mut waiting.keys));
        for (kind, keys) in all.filter(|(_, keys)| !keys.is_empty()) {
            keys.par_sort_unstable();
            keys.dedup();
            let start =
                self.runs.last().map_or(0, |run| run.start + u64::from(run.bounds[BUCKETS]));
            self.scratch.write(start * size_of::<Key>() as u64, bytemuck::cast_slice(keys))?;
            let bound = |bucket| keys.partition_point(|key| bucket_of(*key) < bucket) as u32;
            self.runs.push(SortedRun { kind, start, bounds: (0..=BUCKETS).map(bound).collect() });
            *keys = Vec::new();
        }
        self.room = self.run_keys;
        Ok(())
    }

    /// Counts the flushed keys for each of `shards`, or for one dictionary.
    pub(crate) fn key_counts(&self, shards: Option<Shard>) -> Result<Vec<KeyCounts>, BuildError> {
        let count = shards.map_or(1, |shard| shard.count().into());
        let mut all = vec![KeyCounts { kinds: BTreeMap::new(), buckets: vec![0; BUCKETS] }; count];
        for &kind in self.waiting.keys() {
            let counts = |bucket| {
                let mut counts = vec![0u64; count];
                for key in self.read(bucket, |run| run.kind == kind, |_| true)? {
                    counts[shards.map_or(0, |shards| home(shards, key).into())] += 1;
                }
                Ok(counts)
            };
            let bucket_counts: Vec<_> =
                (0..BUCKETS).into_par_iter().map(counts).collect::<Result<_, BuildError>>()?;
            for (bucket, counts) in bucket_counts.into_iter().enumerate() {
                for (key_counts, keys) in all.iter_mut().zip(counts) {
                    *key_counts.kinds.entry(kind).or_default() += keys;
                    key_counts.buckets[bucket] += keys;
                }
            }
        }
        Ok(all)
    }

    /// The distinct flushed keys of some buckets that belong in a shard, in order.
    pub(crate) fn sorted(
        &self,
        buckets: Range<usize>,
        shard: Option<Shard>,
    ) -> Result<Vec<Key>, BuildError> {
        let belongs = |key: &Key| shard.is_none_or(|shard| home(shard, *key) == shard.index());
        // One bucket at a time, so that repeats never pile up, and the sort stays in the cache.
        let mut keys = Vec::new();
        for bucket in buckets {
            keys.extend(self.read(bucket, |_| true, belongs)?);
        }
        Ok(keys)
    }

    fn read(
        &self,
        bucket: usize,
        wants_run: impl Fn(&&SortedRun) -> bool,
        wants_key: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Key>, BuildError> {
        let mut keys = Vec::new();
        for run in self.runs.iter().filter(wants_run) {
            let from = run.bounds[bucket];
            let to = run.bounds[bucket + 1];
            let len = keys.len();
            if from < to {
                keys.resize(len + (to - from) as usize, Key::zeroed());
                let offset = (run.start + u64::from(from)) * size_of::<Key>() as u64;
                self.scratch.read(offset, bytemuck::cast_slice_mut(&mut keys[len..]))?;
            }
        }
        keys.retain(wants_key);
        let mut keys = sort_bucket(&keys);
        keys.dedup();
        Ok(keys)
    }
}

impl KeyCounts {
    pub(crate) fn entries(&self) -> u64 {
        self.kinds.values().sum()
    }
}

fn bucket_of(key: Key) -> usize {
    key.segment(BUCKETS as u32) as usize
}

/// Deals one bucket's keys into small bins, and sorts those. Unlike a merge, this costs no more for
/// each key as the runs grow in number.
fn sort_bucket(keys: &[Key]) -> Vec<Key> {
    // More bins would not fit in the cache.
    let bins = (keys.len() / 4).next_power_of_two().min(1 << 16);
    let bin_of = |key: &Key| key.segment((BUCKETS * bins) as u32) as usize & (bins - 1);
    let mut places = vec![0; bins];
    keys.iter().for_each(|key| places[bin_of(key)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));

    let mut sorted = vec![Key::zeroed(); keys.len()];
    for key in keys {
        let place = &mut places[bin_of(key)];
        sorted[*place] = *key;
        *place += 1;
    }
    // Each place is now its bin's end.
    let mut start = 0;
    for end in places {
        sorted[start..end].sort_unstable();
        start = end;
    }
    sorted
}

/// A shard reads only the half of a digest that its key keeps.
fn home(shards: Shard, key: Key) -> u16 {
    shards.home(&bytemuck::cast(key))
}

#[cfg(test)]
mod tests {
    use circlegame_core::Identifier;
    use circlegame_core::hashing::Spreader;

    use super::*;

    #[test]
    fn many_runs_on_disk_read_back_as_one_sorted_set() {
        let folder = tempfile::tempdir().unwrap();
        let mut keys = Keys::new(Scratch::spooling(100, folder.path()), 700);
        let key = |n: u64| {
            Spreader::new(&[7; 32]).key(Identifier::sha256(&bytemuck::cast([n, 0, 0, 0])).digest())
        };
        // Every run repeats keys of the runs before it.
        let numbers = (0..10_000u64).map(|i| i * i % 4001);
        let kind = |n| if n % 3 == 0 { Kind::MD5 } else { Kind::SHA256 };
        numbers.clone().for_each(|n| keys.add(kind(n), key(n), None).unwrap());
        keys.flush().unwrap();

        let distinct: std::collections::BTreeSet<_> = numbers.collect();
        let mut expected: Vec<_> = distinct.iter().copied().map(key).collect();
        expected.sort();
        assert!(keys.runs.len() > 20 && keys.sorted(0..BUCKETS, None).unwrap() == expected);
        let md5 = distinct.iter().filter(|n| *n % 3 == 0).count() as u64;
        let key_counts = &keys.key_counts(None).unwrap()[0];
        assert_eq!(
            (key_counts.kinds[&Kind::MD5], key_counts.entries()),
            (md5, distinct.len() as u64)
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
