//! The stages of a build: count the entries, encode them, sign, and hand the result over.

use std::collections::BTreeMap;
use std::io;

use circlegame_core::encoding::{Encoding, MAX_FPR_BITS};
use circlegame_core::header::{Hash, Header};
use circlegame_core::key::check_name;
use circlegame_core::layout::Layout;
use circlegame_core::matching::Rules;
use circlegame_core::secret::ChunkKey;
use circlegame_core::{Engine, Purpose, Representation, Shard, UnixTime, Values};
use ring::digest::{Context, SHA256};

use super::entries::Closed;
use super::{Builder, Expiry, Progress, Report, random};
use crate::atomic::resolve;
use crate::compiled::{Compiled, sign};
use crate::encode::{self, Job};
use crate::guards::Candidate;
use crate::keys::{KeyCounts, Keys};
use crate::output::{History, OutputFiles};
use crate::scratch::Scratch;
use crate::{BuildError, Signer, secret, version};

/// What a build encodes with unless it is told: the fastest that holds the list.
const DEFAULT_REPRESENTATIONS: &[Representation] =
    &[Representation::Paired, Representation::Cuckoo];

/// A list whose distinct entries are counted.
struct List {
    keys: Keys,
    rules: Rules,
    /// The promise for one query.
    table_bits: u8,
    duplicates: u64,
    excluded: u64,
    /// `None` alone, for a list that is not split.
    shards: Vec<Option<Shard>>,
    /// One for each of those.
    key_counts_by_shard: Vec<KeyCounts>,
}

/// One dictionary's finished body.
struct Body {
    bytes: Scratch,
    encoding: Encoding,
    seed: [u8; 32],
    commitment: Hash,
    key: Option<ChunkKey>,
}

impl Builder {
    pub(super) fn compile_to_bytes(
        mut self,
        shards: u16,
        signer: &dyn Signer,
    ) -> Result<Vec<Vec<u8>>, BuildError> {
        self.check_settings(signer)?;
        let list = self.count(shards)?;
        let dictionaries = self.sign(&list, self.encode(&list)?, None, signer)?;
        let all = dictionaries.iter().map(Compiled::to_bytes).collect::<Result<_, _>>()?;
        self.keep_keys(&dictionaries).map(|()| all)
    }

    pub(super) fn compile_to_files(
        mut self,
        output: OutputFiles<'_>,
        signer: &dyn Signer,
    ) -> Result<Vec<Report>, BuildError> {
        self.check_settings(signer)?;
        let list = self.count(output.shards)?;
        self.check_output(output, Some(&list), signer)?;
        let bodies = self.encode(&list)?;

        // Another build may have finished meanwhile. Only what is seen under the lock is final.
        let locked = output.lock()?;
        let history = self.check_output(output, Some(&list), signer)?;
        let dictionaries = self.sign(&list, bodies, history.version(UnixTime::now()), signer)?;
        locked.replace(&dictionaries, || {
            // To write takes time too, and the expiry may have passed.
            self.check_guards(&history, Some(&list))?;
            self.keep_keys(&dictionaries)
        })?;
        let List { duplicates, excluded, .. } = list;
        Ok(dictionaries
            .into_iter()
            .map(|one| Report { info: one.info, duplicates, excluded, values_cut: self.fitter.cut })
            .collect())
    }

    /// All the checks that need no list.
    pub(super) fn check_early(
        &self,
        output: OutputFiles<'_>,
        signer: &dyn Signer,
    ) -> Result<(), BuildError> {
        self.check_settings(signer)?;
        self.check_output(output, None, signer).map(drop)
    }

    /// No more entries than this fit in one dictionary.
    pub(super) fn capacity(&self) -> u64 {
        let each = self.representations().iter();
        each.map(|&representation| encode::capacity(representation, self.max_slots))
            .fold(0, u64::max)
    }

    fn representations(&self) -> &[Representation] {
        self.representation.as_ref().map_or(DEFAULT_REPRESENTATIONS, std::slice::from_ref)
    }

    fn dictionary_name(&self, signer: &dyn Signer) -> String {
        self.name.clone().unwrap_or_else(|| signer.public_key().name().into())
    }

    fn check_settings(&self, signer: &dyn Signer) -> Result<(), BuildError> {
        check_name(&self.dictionary_name(signer))?;
        if !(1..=MAX_FPR_BITS).contains(&self.fpr_bits) {
            return Err(BuildError::FprBits(self.fpr_bits));
        }
        self.fitter.check()?;
        if self.has_late_values {
            return Err(BuildError::LateValues);
        }
        match self.representation {
            Some(chosen) if self.fitter.width() > 0 && !chosen.holds_values() => {
                Err(BuildError::NoValues(chosen))
            }
            Some(chosen) if self.key_file.is_some() && !has_oblivious_engine(chosen) => {
                Err(BuildError::CannotBeSecret(chosen))
            }
            _ => Ok(()),
        }
    }

    fn check_output(
        &self,
        output: OutputFiles<'_>,
        list: Option<&List>,
        signer: &dyn Signer,
    ) -> Result<History, BuildError> {
        let destinations = output.destinations()?;
        if let Some(path) = &self.key_file
            && resolve(path).is_ok_and(|key_file| destinations.contains(&key_file))
        {
            let source = io::Error::other("it is also the file for the keys");
            return Err(BuildError::Write { path: path.clone(), source });
        }
        let history = History::read(output, &self.dictionary_name(signer), self.guards.is_some())?;
        if self.version.is_none() && history.version(UnixTime::now()) == Some(u64::MAX) {
            return Err(BuildError::NoHigherVersion);
        }
        self.check_guards(&history, list).map(|()| history)
    }

    fn check_guards(&self, history: &History, list: Option<&List>) -> Result<(), BuildError> {
        let candidate = Candidate {
            is_secret: self.key_file.is_some(),
            expires_at: self.expiry.moment(UnixTime::now()),
            kinds: list.map(List::kinds),
        };
        self.guards.map_or(Ok(()), |guards| guards.check(&candidate, history))
    }

    fn count(&mut self, count: u16) -> Result<List, BuildError> {
        let entries = self.entries.take().ok_or(BuildError::NoEntries)?;
        let Closed { keys, rules, table_bits, excluded } = entries.close(self.fpr_bits)?;
        let set = random()?;
        let shard = |index| Shard::new(index, count, set).filter(|_| count > 1);
        let key_counts_by_shard = keys.key_counts(shard(0))?;
        if key_counts_by_shard.iter().any(|key_counts| key_counts.stored() > self.capacity()) {
            return Err(BuildError::TooManyEntries);
        }
        let entries: u64 = key_counts_by_shard.iter().map(KeyCounts::entries).sum();
        let taken_away = keys.count_excluded()?;
        let (duplicates, excluded) = (keys.added() - entries - taken_away, excluded + taken_away);
        if entries == 0 {
            return Err(if excluded > 0 { BuildError::AllExcluded } else { BuildError::NoEntries });
        }
        let shards = (0..count).map(shard).collect();
        Ok(List { keys, rules, table_bits, duplicates, excluded, shards, key_counts_by_shard })
    }

    fn encode(&self, list: &List) -> Result<Vec<Body>, BuildError> {
        let (mut bodies, mut before, entries) = (Vec::new(), 0, list.stored());
        for (&shard, key_counts) in list.shards.iter().zip(&list.key_counts_by_shard) {
            let bytes = Scratch::new(&self.scratch_folder, list.shards.len());
            let mut job = Job {
                keys: &list.keys,
                shard,
                key_counts,
                fpr_bits: list.table_bits,
                value_len: self.fitter.width(),
                max_slots: self.max_slots,
                seed: self.seed,
                body: &bytes,
                progress: &|placed| (self.progress)(Progress { placed: before + placed, entries }),
            };
            let encoding = job.encode_first_fit(self.representations())?;
            let (seed, layout) = (job.seed, encoding.layout());
            let key =
                self.key_file.is_some().then(|| secret::encrypt(&bytes, layout)).transpose()?;
            bodies.push(Body { commitment: commit(&bytes, layout)?, bytes, encoding, seed, key });
            before += key_counts.stored();
        }
        Ok(bodies)
    }

    /// A default version is above `earlier`.
    fn sign(
        &self,
        list: &List,
        bodies: Vec<Body>,
        earlier: Option<u64>,
        signer: &dyn Signer,
    ) -> Result<Vec<Compiled>, BuildError> {
        let (name, built_at) = (self.dictionary_name(signer), UnixTime::now());
        let version = self.version.map_or_else(|| version::next(earlier), Ok)?;
        let one = |(body, (shard, key_counts)): (Body, (&Option<Shard>, &KeyCounts))| {
            let extra_digests = key_counts.stored() - key_counts.entries();
            let extensions = [
                shard.map(Shard::to_extension),
                body.key.as_ref().map(ChunkKey::to_extension),
                Purpose::to_extension(list.keys.purposes()),
                Rules { extra_digests, ..list.rules.clone() }.to_extension(),
                self.fitter.values.as_ref().map(Values::to_extension),
            ];
            let header = Header {
                name: name.clone(),
                version,
                built_at,
                expires_at: self.expiry.moment(built_at),
                kinds: key_counts.kinds.iter().map(|(kind, n)| (kind.label().into(), *n)).collect(),
                fpr_bits: self.fpr_bits,
                value_len: self.fitter.width(),
                representation: body.encoding.representation().code(),
                parameters: body.encoding.parameters(),
                seed: body.seed,
                build_id: random()?,
                layout: body.encoding.layout(),
                commitment: body.commitment,
                extensions: extensions.into_iter().flatten().collect(),
            };
            Ok(Compiled { info: sign(&header, signer)?, body: body.bytes, key: body.key })
        };
        bodies.into_iter().zip(list.shards.iter().zip(&list.key_counts_by_shard)).map(one).collect()
    }

    /// Keys reach their file first, so that no dictionary is without one.
    fn keep_keys(&self, dictionaries: &[Compiled]) -> Result<(), BuildError> {
        let Some(path) = &self.key_file else { return Ok(()) };
        let keys = dictionaries.iter().filter_map(|one| Some((&one.info, one.key.as_ref()?)));
        secret::keep(path, keys).map_err(|source| BuildError::Write { path: path.clone(), source })
    }
}

impl Expiry {
    fn moment(self, built_at: UnixTime) -> Option<UnixTime> {
        match self {
            Self::Default => {
                Some(UnixTime(built_at.0.saturating_add(Builder::DEFAULT_LIFETIME.as_secs())))
            }
            Self::At(moment) => Some(moment),
            Self::Never => None,
        }
    }
}

impl List {
    fn stored(&self) -> u64 {
        self.key_counts_by_shard.iter().map(KeyCounts::stored).sum()
    }

    fn kinds(&self) -> BTreeMap<&'static str, u64> {
        let mut kinds = BTreeMap::new();
        for (kind, entries) in
            self.key_counts_by_shard.iter().flat_map(|key_counts| &key_counts.kinds)
        {
            *kinds.entry(kind.label()).or_default() += entries;
        }
        kinds
    }
}

fn commit(body: &Scratch, layout: Layout) -> Result<Hash, BuildError> {
    let mut hash = Context::new(&SHA256);
    body.stream(layout.body_len(), |piece| {
        hash.update(piece);
        Ok(())
    })?;
    Ok(bytemuck::pod_read_unaligned(hash.finish().as_ref()))
}

/// No other engine may serve a secret dictionary.
fn has_oblivious_engine(representation: Representation) -> bool {
    Engine::TABLE
        .iter()
        .any(|info| info.is_oblivious && info.representations.contains(&representation))
}
