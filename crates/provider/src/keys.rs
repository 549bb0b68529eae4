//! A list's keys in bounded memory: sorted runs in scratch space, read back a bucket at a time.

use std::collections::{BTreeMap, BTreeSet};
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
    /// Each kind, with the purpose that all of its keys have had.
    kinds: BTreeMap<Kind, Option<Purpose>>,
    /// The keys that are not yet in a run.
    waiting: BTreeMap<Group, Vec<Key>>,
    /// The keys that may still wait before the next runs are written.
    room: usize,
    run_keys: usize,
    runs: Vec<SortedRun>,
    scratch: Scratch,
    /// The keys in the scratch space.
    written: u64,
    added: u64,
    /// When `added` reaches this, the distinct keys may be estimated again.
    next_estimate: u64,
}

/// What keys are there for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    Entries(Kind),
    /// The second digests of rules and URLs.
    Twins,
    Holes,
    /// Taken away from the others.
    Excluded,
}

/// Distinct keys of one group, in order.
struct SortedRun {
    group: Group,
    /// The number of its first key in the scratch space.
    start: u64,
    /// Where each bucket starts in the run, and where the last ends.
    bounds: Vec<u32>,
}

/// How many distinct keys one dictionary gets.
#[derive(Clone)]
pub(crate) struct KeyCounts {
    pub(crate) kinds: BTreeMap<Kind, u64>,
    /// With twins and holes.
    pub(crate) buckets: Vec<u64>,
}

impl Keys {
    pub(crate) fn new(scratch: Scratch, run_keys: usize) -> Self {
        Self {
            kinds: BTreeMap::new(),
            waiting: BTreeMap::new(),
            room: run_keys,
            run_keys,
            runs: Vec::new(),
            scratch,
            written: 0,
            added: 0,
            next_estimate: 0,
        }
    }

    /// The entries that were added, with their repeats.
    pub(crate) fn added(&self) -> u64 {
        self.added
    }

    /// The purpose of each kind, in the order of [`KeyCounts::kinds`].
    pub(crate) fn purposes(&self) -> impl Iterator<Item = Option<Purpose>> {
        self.kinds.values().copied()
    }

    /// Notes a kind, before each of its keys.
    pub(crate) fn declare(
        &mut self,
        kind: Kind,
        purpose: Option<Purpose>,
    ) -> Result<(), BuildError> {
        if self.kinds.len() == MAX_LIST_LEN && !self.kinds.contains_key(&kind) {
            return Err(BuildError::TooManyKinds);
        }
        let so_far = self.kinds.entry(kind).or_insert(purpose);
        if *so_far != purpose {
            *so_far = None;
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, group: Group, key: Key) -> Result<(), BuildError> {
        if self.room == 0 {
            self.flush()?;
        }
        self.waiting.entry(group).or_default().push(key);
        self.room -= 1;
        self.added += u64::from(group.is_entries());
        Ok(())
    }

    pub(crate) fn discard(&mut self, group: Group) {
        self.waiting.remove(&group);
        self.runs.retain(|run| run.group != group);
    }

    /// Those of these keys that have been added as entries.
    pub(crate) fn find(
        &mut self,
        keys: impl Iterator<Item = Key>,
    ) -> Result<BTreeSet<Key>, BuildError> {
        self.flush()?;
        let (mut wanted, mut found) = (Vec::from_iter(keys), BTreeSet::new());
        wanted.sort_unstable();
        for same in wanted.chunk_by(|one, other| bucket_of(*one) == bucket_of(*other)) {
            let is_wanted = |key: &Key| same.binary_search(key).is_ok();
            found.extend(self.read(bucket_of(same[0]), Group::is_entries, is_wanted)?);
        }
        Ok(found)
    }

    /// The distinct flushed entries that are also excluded.
    pub(crate) fn count_excluded(&self) -> Result<u64, BuildError> {
        let count = |bucket| {
            let excluded = self.excluded(bucket)?;
            if excluded.is_empty() {
                return Ok(0);
            }
            let is_excluded = |key: &Key| excluded.binary_search(key).is_ok();
            Ok(self.read_all(bucket, Group::is_entries, is_excluded)?.len() as u64)
        };
        (0..BUCKETS).into_par_iter().map(count).sum()
    }

    /// Fails if the distinct keys are plainly more than `limit`. It is free until that many have
    /// been added, and then looks once for each 1% more.
    pub(crate) fn check_limit(&mut self, limit: u64) -> Result<(), BuildError> {
        if self.added <= limit || self.added < self.next_estimate {
            return Ok(());
        }
        self.flush()?;
        // One bucket is a fair sample. Seven standard deviations are 1% of two billion keys.
        let sample = self.read(0, Group::is_entries, |_| true)?.len() as u64;
        if sample.saturating_sub(7 * sample.isqrt()) * BUCKETS as u64 > limit {
            return Err(BuildError::TooManyEntries);
        }
        self.next_estimate = self.added + self.added / 100;
        Ok(())
    }

    /// Turns the waiting keys into runs. If that fails, they still wait.
    pub(crate) fn flush(&mut self) -> Result<(), BuildError> {
        for (&group, keys) in self.waiting.iter_mut().filter(|(_, keys)| !keys.is_empty()) {
            keys.par_sort_unstable();
            keys.dedup();
            let start = self.written;
            self.scratch.write(start * size_of::<Key>() as u64, bytemuck::cast_slice(keys))?;
            let bound = |bucket| keys.partition_point(|key| bucket_of(*key) < bucket) as u32;
            self.runs.push(SortedRun { group, start, bounds: (0..=BUCKETS).map(bound).collect() });
            self.written += keys.len() as u64;
            *keys = Vec::new();
        }
        self.room = self.run_keys;
        Ok(())
    }

    /// Counts the flushed keys for each of `shards`, or for one dictionary.
    pub(crate) fn key_counts(&self, shards: Option<Shard>) -> Result<Vec<KeyCounts>, BuildError> {
        let count = shards.map_or(1, |shard| shard.count().into());
        let kinds = self.kinds.keys().map(|kind| (*kind, 0)).collect();
        let mut all = vec![KeyCounts { kinds, buckets: vec![0; BUCKETS] }; count];
        for &group in self.waiting.keys().filter(|group| **group != Group::Excluded) {
            let counts = |bucket| {
                let mut counts = vec![0u64; count];
                for key in self.read(bucket, |other| other == group, |_| true)? {
                    counts[shards.map_or(0, |shards| home(shards, key).into())] += 1;
                }
                Ok(counts)
            };
            let bucket_counts: Vec<_> =
                (0..BUCKETS).into_par_iter().map(counts).collect::<Result<_, BuildError>>()?;
            for (bucket, counts) in bucket_counts.into_iter().enumerate() {
                for (key_counts, keys) in all.iter_mut().zip(counts) {
                    if let Group::Entries(kind) = group {
                        *key_counts.kinds.entry(kind).or_default() += keys;
                    }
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
            keys.extend(self.read(bucket, |group| group != Group::Excluded, belongs)?);
        }
        Ok(keys)
    }

    /// The distinct keys of a bucket, but for the excluded ones.
    fn read(
        &self,
        bucket: usize,
        wants_group: impl Fn(Group) -> bool,
        wants_key: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Key>, BuildError> {
        let excluded = self.excluded(bucket)?;
        self.read_all(bucket, wants_group, |key| {
            wants_key(key) && excluded.binary_search(key).is_err()
        })
    }

    fn excluded(&self, bucket: usize) -> Result<Vec<Key>, BuildError> {
        self.read_all(bucket, |group| group == Group::Excluded, |_| true)
    }

    fn read_all(
        &self,
        bucket: usize,
        wants_group: impl Fn(Group) -> bool,
        wants_key: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Key>, BuildError> {
        let mut keys = Vec::new();
        for run in self.runs.iter().filter(|run| wants_group(run.group)) {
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

impl Group {
    fn is_entries(self) -> bool {
        matches!(self, Self::Entries(_))
    }
}

impl KeyCounts {
    /// The keys that the table holds.
    pub(crate) fn stored(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// Those that stand for an entry of the list.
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
        numbers.clone().for_each(|n| keys.add(Group::Entries(kind(n)), key(n)).unwrap());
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
