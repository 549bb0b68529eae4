//! From the earlier patches and one run's edits to the next signed patches.

use std::collections::BTreeSet;
use std::env;

use circlegame_core::header::{DictionaryError, Header, MAX_LIST_LEN, sha256};
use circlegame_core::matching::{PatchRules, Plan, Rules};
use circlegame_core::patch::{self, ORDER_LEN, State, table_on};
use circlegame_core::secret::ChunkKey;
use circlegame_core::{DictionaryInfo, Kind, Patch, PatchInfo, Purpose, UnixTime, Values};

use super::changes::ListChanges;
use super::table::{Changes, Records};
use super::{PatchBuilder, PatchError};
use crate::builder::random;
use crate::compiled::{Compiled, sign};
use crate::scratch::Scratch;
use crate::{BuildError, Builder, Signer};

/// The dictionaries of one list, and their last patches if they have any.
pub(super) struct Target<'a> {
    bases: &'a [DictionaryInfo],
    earlier: &'a [Patch],
}

/// What the patches of all the shards have in common.
struct Shared {
    version: u64,
    built_at: UnixTime,
    expires_at: Option<UnixTime>,
    /// The base's labels come first.
    kinds: Vec<(String, Option<Purpose>)>,
    rules: Option<PatchRules>,
    /// The second half of the set's id.
    run: [u8; 8],
}

impl<'a> Target<'a> {
    pub(super) fn new(
        bases: &'a [DictionaryInfo],
        earlier: &'a [Patch],
    ) -> Result<Self, PatchError> {
        let set = |patch: &Patch| patch.info().shard().map(|shard| *shard.set());
        let is_even = earlier.is_empty()
            || earlier.len() == bases.len() && earlier.iter().all(|it| set(it) == set(&earlier[0]));
        if !is_even {
            return Err(PatchError::UnevenPatches);
        }
        for (base, patch) in bases.iter().zip(earlier) {
            table_on(base.header(), patch.info().header())?;
        }
        Ok(Self { bases, earlier })
    }

    /// The first shard's header as clients see it now.
    fn last(&self) -> &DictionaryInfo {
        self.earlier.first().map_or(&self.bases[0], Patch::info)
    }
}

impl PatchBuilder {
    pub(super) fn compile(
        &self,
        target: &Target<'_>,
        signer: &dyn Signer,
    ) -> Result<Vec<Compiled>, PatchError> {
        if target.bases.iter().any(|base| base.signing_key() != signer.public_key().ed25519()) {
            return Err(DictionaryError::OtherSigner.into());
        }
        let (last, built_at) = (target.last(), UnixTime::now());
        let shared = Shared {
            // The least step leaves room below any build's default version, even one under way.
            version: last.version().checked_add(1).ok_or(BuildError::NoHigherVersion)?,
            built_at,
            expires_at: self.expiry(last, built_at)?,
            kinds: self.kinds(last)?,
            rules: self.rules(last)?,
            run: random()?,
        };
        let by_shard = (0..target.bases.len())
            .map(|shard| self.earlier_changes(&target.bases[shard], target.earlier.get(shard)));
        let mut all =
            ListChanges { by_shard: by_shard.collect::<Result<_, _>>()?, set: last.shard() };
        let place =
            |kind: Kind| shared.kinds.iter().take_while(|(it, _)| it != kind.label()).count();
        all.join(
            &self.edits,
            &shared.rules.clone().unwrap_or_default(),
            place,
            self.fitter.empty(),
        )?;
        let each = target.bases.iter().zip(&all.by_shard);
        each.map(|(base, changes)| self.seal(base, changes, &shared, signer)).collect()
    }

    fn expiry(&self, last: &DictionaryInfo, now: UnixTime) -> Result<Option<UnixTime>, PatchError> {
        let renewed = |old: UnixTime| {
            let life = old.0.checked_sub(last.built_at().0).filter(|life| *life > 0);
            UnixTime(now.0.saturating_add(life.unwrap_or(Builder::DEFAULT_LIFETIME.as_secs())))
        };
        match self.expires_at.unwrap_or(last.expires_at().map(renewed)) {
            Some(moment) if moment <= now => Err(PatchError::Expired(moment)),
            moment => Ok(moment),
        }
    }

    /// A kind keeps its place and its purpose. A new hash has the purpose of all the others, if they have
    /// one, or a list of files would start to call every password clear.
    fn kinds(&self, last: &DictionaryInfo) -> Result<Vec<(String, Option<Purpose>)>, PatchError> {
        let purpose = |label| last.purposes().find(|(own, _)| *own == label).map(|(_, of)| of);
        let mut kinds: Vec<(String, _)> =
            last.kinds().map(|(label, _)| (label.into(), purpose(label))).collect();
        let is_hash =
            |kind: &Kind| Kind::OF_FILES.contains(kind) || Kind::OF_PASSWORDS.contains(kind);
        let hashes = Kind::BUILT_IN.iter().filter(|kind| is_hash(kind) && last.holds(**kind));
        let of_all = only(hashes.map(|kind| last.purpose(*kind)).collect());
        for (&kind, purposes) in &self.edits.kinds {
            let is_new = !kinds.iter().any(|(label, _)| label == kind.label());
            let listed =
                if is_new { of_all.filter(|_| is_hash(&kind)) } else { last.purpose(kind) };
            let other = purposes.iter().flatten().find(|added| Some(**added) != listed);
            if let (Some(listed), Some(&added)) = (listed, other) {
                return Err(PatchError::WrongPurpose { kind, listed, added });
            }
            if is_new {
                kinds.push((kind.label().into(), listed.or(only(purposes.clone()))));
            }
        }
        if kinds.len() <= MAX_LIST_LEN { Ok(kinds) } else { Err(BuildError::TooManyKinds.into()) }
    }

    /// `None` if an item can match only its own digest, so that the order of changes is of no use.
    fn rules(&self, last: &DictionaryInfo) -> Result<Option<PatchRules>, PatchError> {
        let header = last.header().fields();
        let mut rules = PatchRules::from_header(header)?.unwrap_or_default();
        rules.changes.extend(&self.edits.rules.changes);
        for (shape, exceptions) in &self.edits.rules.cut_rules {
            rules.cut_rules.entry(*shape).or_default().extend(exceptions);
        }
        let plan = Plan::for_rules(&Rules::from_header(header)?, Some(&rules), ORDER_LEN);
        Ok((plan.ok_or(BuildError::TooManyRuleShapes)?.queries_per_item() > 1).then_some(rules))
    }

    fn earlier_changes(
        &self,
        base: &DictionaryInfo,
        patch: Option<&Patch>,
    ) -> Result<Changes, PatchError> {
        let Some(patch) = patch else { return Ok(Changes::new()) };
        let (header, mut body) = (patch.info().header(), patch.body().to_vec());
        if let Some(key) = self.key(base, &header.fields().build_id)? {
            key.apply_to_body(header.fields().layout, &mut body);
        }
        let records = self.records(patch::order_len(header.fields()));
        Ok(records.decode(&table_on(base.header(), header)?, &body))
    }

    fn seal(
        &self,
        base: &DictionaryInfo,
        changes: &Changes,
        shared: &Shared,
        signer: &dyn Signer,
    ) -> Result<Compiled, PatchError> {
        let (seed, build_id, old) = (random()?, random()?, base.header().fields());
        let records = self.records(shared.rules.as_ref().map_or(0, |_| ORDER_LEN));
        let (table, mut bytes) =
            records.encode(changes, &seed).ok_or(PatchError::TooManyChanges)?;
        let key = self.key(base, &build_id)?;
        key.iter().for_each(|key| key.apply_to_body(table.layout(), &mut bytes));

        // Removals and exceptions have no kind.
        let mut by_kind = [0u64; 1 << (u8::BITS - State::KIND_SHIFT)];
        changes.values().for_each(|it| by_kind[usize::from(it.state >> State::KIND_SHIFT)] += 1);
        let added = |place: usize| by_kind[place + 1];
        let removed = changes.values().filter(|change| change.state == State::REPLACES).count();
        let count = |(place, (label, _)): (usize, &(String, _))| {
            let before = old.kinds.get(place).map_or(0, |(_, entries)| *entries);
            (label.clone(), before.saturating_add(added(place)))
        };
        let all_added = (0..shared.kinds.len()).map(added).sum();
        let info = PatchInfo::new(base.header(), all_added, removed as u64);
        let extensions = [
            base.shard().map(|shard| shard.with_run(shared.run).to_extension()),
            key.as_ref().map(ChunkKey::to_extension),
            Purpose::to_extension(shared.kinds.iter().map(|(_, purpose)| *purpose)),
            Rules::from_header(old)?.to_extension(),
            self.fitter.values.as_ref().map(Values::to_extension),
            Some(info.to_extension()),
            shared.rules.as_ref().map(PatchRules::to_extension),
        ];
        let header = Header {
            name: old.name.clone(),
            version: shared.version,
            built_at: shared.built_at,
            expires_at: shared.expires_at,
            kinds: shared.kinds.iter().enumerate().map(count).collect(),
            fpr_bits: old.fpr_bits,
            value_len: records.value_len(),
            representation: patch::REPRESENTATION,
            parameters: table.parameters(),
            seed,
            build_id,
            layout: table.layout(),
            commitment: sha256(&bytes),
            extensions: extensions.into_iter().flatten().collect(),
        };
        // The kinds have been counted, so it is the shapes that do not fit.
        header.to_unsigned(base.signing_key()).ok_or(BuildError::TooManyRuleShapes)?;
        let (info, body) = (sign(&header, signer)?, Scratch::new(&env::temp_dir(), 1));
        table_on(base.header(), info.header())?;
        body.write(0, &bytes)?;
        Ok(Compiled { info, body, key: None })
    }

    fn records(&self, order_len: u8) -> Records {
        Records { width: self.fitter.width().into(), order_len: order_len.into() }
    }

    /// The key of the patch with this id, if its base is secret.
    fn key(
        &self,
        base: &DictionaryInfo,
        build_id: &[u8; 16],
    ) -> Result<Option<ChunkKey>, PatchError> {
        let own = self.keys.as_ref().and_then(|keys| keys.find(base.header()));
        match own.filter(|key| key.fits(base.header())) {
            Some(key) => Ok(Some(key.for_patch(build_id))),
            None if base.is_secret() => Err(PatchError::NoKey),
            None if self.keys.is_some() => Err(PatchError::NotSecret),
            None => Ok(None),
        }
    }
}

/// The one purpose of all, if they have one.
fn only(purposes: BTreeSet<Option<Purpose>>) -> Option<Purpose> {
    purposes.first().copied().flatten().filter(|_| purposes.len() == 1)
}
