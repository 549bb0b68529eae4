//! The additions and exclusions of one run, before they join a patch's earlier changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use circlegame_core::matching::{Shape, exception_digest};
use circlegame_core::patch::MAX_CHANGES;
use circlegame_core::{Digest, Identifier, Kind, Purpose};

use super::PatchError;
use crate::builder::exceptions::CutRules;
use crate::value::{StoredValue, ValueChoice};

#[derive(Default)]
pub(super) struct Edits {
    /// With their values, if they came with any.
    pub(super) added: HashMap<Digest, (Kind, Option<StoredValue>)>,
    pub(super) excluded: HashSet<Digest>,
    /// The kinds of the additions, with the purposes that those had.
    pub(super) kinds: BTreeMap<Kind, BTreeSet<Option<Purpose>>>,
    /// Those of the additions and the exclusions that have a host.
    pub(super) shapes: BTreeSet<Shape>,
    cut_rules: CutRules,
    /// The additions with a host that came with no exception, named as [`CutRules::holes`] does.
    uncut: HashSet<Digest>,
}

impl Edits {
    pub(super) fn add(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
        value: Option<StoredValue>,
        choice: ValueChoice,
    ) {
        let kind = identifier.kind();
        self.kinds.entry(kind).or_default().insert(purpose);
        let (_, kept) = self.added.entry(*identifier.digest()).or_insert((kind, value));
        if let Some(value) = value {
            choice.update(kept.get_or_insert(value), &value);
        }
        let Some(location) = identifier.location() else { return };
        self.shapes.insert(location.shape());
        if identifier.exceptions().is_empty() {
            self.uncut.insert(location.digests()[usize::from(!location.shape().is_exact())]);
        } else {
            self.cut_rules.add(identifier, location);
        }
    }

    pub(super) fn exclude(&mut self, identifier: &Identifier) {
        self.excluded.insert(*identifier.digest());
        self.shapes.extend(identifier.location().map(|location| location.shape()));
    }

    /// Refuses early, so that a whole feed given by mistake is not read to its end.
    pub(super) fn check_limit(&self, shards: usize) -> Result<(), PatchError> {
        let fits = self.added.len().max(self.excluded.len()) <= shards * MAX_CHANGES;
        if fits { Ok(()) } else { Err(PatchError::TooManyChanges) }
    }

    /// The exceptions that every added rule agrees with, each with its shape.
    pub(super) fn exceptions(&self) -> Vec<(Digest, Shape)> {
        let holes = self.cut_rules.holes(&self.shapes).into_iter();
        let standing = holes.filter(|(_, over)| !over.iter().any(|it| self.uncut.contains(it)));
        standing.map(|(hole, _)| (exception_digest(&hole.digests()[0]), hole.shape())).collect()
    }
}
