//! A list's keys in bounded memory: sorted runs in scratch space, read back a bucket at a time.

mod valued;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytemuck::Zeroable;
use circlegame_core::hashing::Key;
use circlegame_core::header::MAX_LIST_LEN;
use circlegame_core::{Kind, Purpose, Shard};
use rayon::prelude::*;

pub(crate) use self::valued::ValuedKeys;
use crate::BuildError;
use crate::scratch::Scratch;
use crate::value::ValueChoice;

/// Keys fall evenly, and in order, into this many buckets. A segment is a run of them.
pub(crate) const BUCKETS: usize = 4096;

/// The keys that wait in memory: 128 MiB of them.
pub(crate) const RUN_KEYS: usize = 1 << 23;

pub(crate) struct Keys {
    /// Each kind, with the purpose that all of its keys have had.
    kinds: BTreeMap<Kind, Option<Purpose>>,
    /// The keys that are not yet in a run.
    waiting: BTreeMap<Group, ValuedKeys>,
    choice: ValueChoice,
    /// The keys that may still wait before the next runs are written.
    room: usize,
    run_keys: usize,
    runs: Vec<SortedRun>,
    scratch: Scratch,
    /// The bytes in the scratch space.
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

/// Distinct keys of one group, in order, and then their values.
struct SortedRun {
    group: Group,
    /// Where it starts in the scratch space.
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
    pub(crate) fn new(scratch: Scratch, run_keys: usize, choice: ValueChoice) -> Self {
        // Values take room too, and so does sorting them.
        let run_keys = if choice.width > 0 { run_keys / (3 + choice.width / 8) } else { run_keys };
        Self {
            choice,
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

    /// Of `value`, only the dictionary's width counts.
    pub(crate) fn add(&mut self, group: Group, key: Key, value: &[u8]) -> Result<(), BuildError> {
        if self.room == 0 {
            self.flush()?;
        }
        self.waiting.entry(group).or_default().push(key, &value[..self.choice.width]);
        self.room -= 1;
        self.added += u64::from(group.is_entries());
        Ok(())
    }

    pub(crate) fn discard(&mut self, group: Group) {
        self.waiting.remove(&group);
        self.runs.retain(|run| run.group != group);
    }

    /// Those of these keys that have been added as entries or twins.
    pub(crate) fn find(
        &mut self,
        keys: impl Iterator<Item = Key>,
    ) -> Result<BTreeSet<Key>, BuildError> {
        self.flush()?;
        let (mut wanted, mut found) = (Vec::from_iter(keys), BTreeSet::new());
        wanted.sort_unstable();
        for same in wanted.chunk_by(|one, other| bucket_of(*one) == bucket_of(*other)) {
            let is_wanted = |key: &Key| same.binary_search(key).is_ok();
            let is_listed = |group: Group| group.is_entries() || group == Group::Twins;
            found.extend(self.read(bucket_of(same[0]), is_listed, is_wanted)?);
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
        for (&group, waiting) in self.waiting.iter_mut().filter(|(_, it)| !it.keys.is_empty()) {
            waiting.sort_run(self.choice);
            let (ValuedKeys { keys, values }, start) = (&*waiting, self.written);
            let middle = start + size_of_val(&keys[..]) as u64;
            self.scratch.write(start, bytemuck::cast_slice(keys))?;
            self.scratch.write(middle, values)?;
            let bound = |bucket| keys.partition_point(|key| bucket_of(*key) < bucket) as u32;
            self.runs.push(SortedRun { group, start, bounds: (0..=BUCKETS).map(bound).collect() });
            self.written = middle + values.len() as u64;
            *waiting = ValuedKeys::default();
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

    /// The distinct flushed keys of some buckets that belong in a shard, in order and with their values.
    pub(crate) fn sorted(
        &self,
        buckets: Range<usize>,
        shard: Option<Shard>,
    ) -> Result<ValuedKeys, BuildError> {
        let belongs = |key: &Key| shard.is_none_or(|shard| home(shard, *key) == shard.index());
        // One bucket at a time, so that repeats never pile up, and the sort stays in the cache.
        let (mut all, is_stored) = (ValuedKeys::default(), |group| group != Group::Excluded);
        for bucket in buckets {
            let keys = self.read(bucket, is_stored, belongs)?;
            if self.choice.width > 0 {
                let mut each = self.read_runs(bucket, is_stored, self.choice.width)?;
                each.sort_run(self.choice);
                all.values.extend(each.values_of(&keys, self.choice.width).flatten());
            }
            all.keys.extend(keys);
        }
        Ok(all)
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
        let mut keys = self.read_runs(bucket, wants_group, 0)?.keys;
        keys.retain(wants_key);
        let mut keys = sort_bucket(&keys);
        keys.dedup();
        Ok(keys)
    }

    /// A bucket of each run, oldest first. `width` is that of the values, or zero to leave them out.
    fn read_runs(
        &self,
        bucket: usize,
        wants_group: impl Fn(Group) -> bool,
        width: usize,
    ) -> Result<ValuedKeys, BuildError> {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for SortedRun { start, bounds, .. } in self.runs.iter().filter(|run| wants_group(run.group))
        {
            let (from, to, len) = (bounds[bucket], bounds[bucket + 1], keys.len());
            let after_keys = |count: u32| start + u64::from(count) * size_of::<Key>() as u64;
            keys.resize(len + (to - from) as usize, Key::zeroed());
            values.resize(keys.len() * width, 0);
            if from < to {
                self.scratch.read(after_keys(from), bytemuck::cast_slice_mut(&mut keys[len..]))?;
            }
            if from < to && width > 0 {
                let offset = after_keys(bounds[BUCKETS]) + u64::from(from) * width as u64;
                self.scratch.read(offset, &mut values[len * width..])?;
            }
        }
        Ok(ValuedKeys { keys, values })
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
    use circlegame_core::hashing::Spreader;
    use circlegame_core::{Identifier, Values};

    use super::*;
    use crate::value::ValueFitter;

    #[test]
    fn many_runs_on_disk_read_back_as_one_sorted_set_with_the_first_values() {
        let folder = tempfile::tempdir().unwrap();
        let choice = ValueFitter { values: Some(Values::bytes(2)), cut: 0 }.choice();
        let mut keys = Keys::new(Scratch::spooling(100, folder.path()), 2100, choice);
        let key = |n: u64| {
            Spreader::new(&[7; 32]).key(Identifier::sha256(&bytemuck::cast([n, 0, 0, 0])).digest())
        };
        // Every run repeats keys of the runs before it.
        let number = |row: u16| u64::from(row).pow(2) % 4001;
        let numbers = (0..10_000).map(number);
        let kind = |n| if n % 3 == 0 { Kind::MD5 } else { Kind::SHA256 };
        for (n, row) in numbers.clone().zip(0u16..) {
            keys.add(Group::Entries(kind(n)), key(n), &row.to_le_bytes()).unwrap();
        }
        keys.flush().unwrap();

        let distinct: BTreeSet<_> = numbers.collect();
        let first_rows: BTreeMap<_, _> =
            (0..10_000u16).rev().map(|row| (key(number(row)), row)).collect();
        let sorted = keys.sorted(0..BUCKETS, None).unwrap();
        assert!(keys.runs.len() > 20 && sorted.keys.iter().eq(first_rows.keys()));
        assert!(
            sorted.values.into_iter().eq(first_rows.values().flat_map(|row| row.to_le_bytes()))
        );
        let md5 = distinct.iter().filter(|n| *n % 3 == 0).count() as u64;
        let key_counts = &keys.key_counts(None).unwrap()[0];
        assert_eq!(
            (key_counts.kinds[&Kind::MD5], key_counts.entries()),
            (md5, distinct.len() as u64)
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
