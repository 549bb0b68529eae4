//! From the identifiers that are added and excluded to the keys that the table must hold.

use std::collections::{BTreeMap, BTreeSet};

use circlegame_core::hashing::Spreader;
use circlegame_core::matching::{Location, MAX_QUERIES_PER_ITEM, Rules, Shape, hole_digests};
use circlegame_core::{Digest, Identifier, Purpose};

use super::Builder;
use super::exceptions::CutRules;
use super::exclusions::Exclusions;
use crate::BuildError;
use crate::keys::{Group, Keys};
use crate::value::StoredValue;

const NO_VALUE: &StoredValue = &[0; _];

pub(super) struct Entries {
    pub(super) keys: Keys,
    spreader: Spreader,
    /// Those of the entries that have a host.
    shapes: BTreeSet<Shape>,
    exclusions: Exclusions,
    cut_rules: CutRules,
    /// The entries with a host that were left out.
    excluded: u64,
    has_begun: bool,
}

/// All the keys, flushed.
pub(super) struct Closed {
    pub(super) keys: Keys,
    pub(super) rules: Rules,
    /// The promise that the table must keep for one query.
    pub(super) table_bits: u8,
    /// The entries that were left out before they reached the keys.
    pub(super) excluded: u64,
}

impl Entries {
    pub(super) fn new(keys: Keys, spreader: Spreader) -> Self {
        Self {
            keys,
            spreader,
            shapes: BTreeSet::new(),
            exclusions: Exclusions::default(),
            cut_rules: CutRules::default(),
            excluded: 0,
            has_begun: false,
        }
    }

    pub(super) fn exclude(&mut self, identifier: &Identifier) -> Result<(), BuildError> {
        match identifier.location() {
            _ if self.has_begun => Err(BuildError::LateExclusion),
            Some(_) if self.exclusions.len() == Builder::MAX_EXCLUDED_HOSTS => {
                Err(BuildError::TooManyExclusions)
            }
            Some(location) => {
                self.exclusions.add(location);
                Ok(())
            }
            None => self.store(Group::Excluded, identifier.digest(), NO_VALUE),
        }
    }

    pub(super) fn add(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
        value: &StoredValue,
        fpr_bits: u8,
    ) -> Result<(), BuildError> {
        self.has_begun = true;
        // Even if every entry of a kind is excluded, the dictionary can answer for that kind.
        self.keys.declare(identifier.kind(), purpose)?;
        if let Some(location) = identifier.location() {
            if !self.exclusions.admit(location) {
                self.excluded += 1;
                return Ok(());
            }
            if !self.shapes.contains(&location.shape()) {
                choose(self.shapes.iter().copied().chain([location.shape()]), [], fpr_bits)?;
                self.shapes.insert(location.shape());
            }
            // Whether twins are needed is known only when all the shapes are.
            if !identifier.exceptions().is_empty() {
                self.cut_rules.add(identifier, location);
            } else if !location.shape().is_exact() {
                self.store(Group::Twins, &location.digests()[1], NO_VALUE)?;
            }
        }
        self.store(Group::Entries(identifier.kind()), identifier.digest(), value)
    }

    pub(super) fn close(mut self, fpr_bits: u8) -> Result<Closed, BuildError> {
        let cut_rules = std::mem::take(&mut self.cut_rules);
        let mut holes: BTreeMap<Digest, Shape> = BTreeMap::new();
        let mut keep = |hole: &Location| holes.insert(hole.digests()[0], hole.shape());
        self.exclusions.holes().for_each(|hole| _ = keep(hole));

        let own = cut_rules.holes(&self.shapes);
        let key = |digest| self.spreader.key(digest);
        let uncut = self.keys.find(own.iter().flat_map(|(_, overridden)| overridden).map(key))?;
        for (hole, overridden) in &own {
            if !overridden.iter().any(|digest| uncut.contains(&key(digest))) {
                keep(hole);
            }
        }
        cut_rules.twins().try_for_each(|twin| self.store(Group::Twins, twin, NO_VALUE))?;

        let (mut rules, table_bits) =
            choose(self.shapes.iter().copied(), holes.values().copied(), fpr_bits)?;
        rules.exceptions = holes.len() as u64;
        for digest in holes.keys().flat_map(|hole| hole_digests(hole, rules.holes.copies)) {
            self.store(Group::Holes, &digest, NO_VALUE)?;
        }
        if rules.entries.copies == 1 {
            self.keys.discard(Group::Twins);
        }
        self.keys.flush()?;
        Ok(Closed { keys: self.keys, rules, table_bits, excluded: self.excluded })
    }

    fn store(
        &mut self,
        group: Group,
        digest: &Digest,
        value: &StoredValue,
    ) -> Result<(), BuildError> {
        self.keys.add(group, self.spreader.key(digest), value)
    }
}

fn choose(
    entries: impl IntoIterator<Item = Shape>,
    holes: impl IntoIterator<Item = Shape>,
    fpr_bits: u8,
) -> Result<(Rules, u8), BuildError> {
    let (rules, table_bits) = Rules::choose(entries, holes, fpr_bits);
    let fits = rules.queries_per_item() <= MAX_QUERIES_PER_ITEM;
    fits.then_some((rules, table_bits)).ok_or(BuildError::TooManyRuleShapes)
}
