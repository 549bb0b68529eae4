//! The additions and exclusions of one run, before they join a patch's earlier changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use circlegame_core::matching::{Location, PatchRules, Shape, cut_rule_digest};
use circlegame_core::patch::MAX_CHANGES;
use circlegame_core::{Digest, Identifier, Kind, Purpose};

use super::PatchError;
use crate::value::{StoredValue, ValueChoice};

#[derive(Default)]
pub(super) struct Edits {
    /// By the digest that stands for each in the patch.
    pub(super) added: HashMap<Digest, Addition>,
    pub(super) excluded: HashSet<Digest>,
    /// The kinds of the additions, with the purposes that those had.
    pub(super) kinds: BTreeMap<Kind, BTreeSet<Option<Purpose>>>,
    /// The shapes of all of them.
    pub(super) rules: PatchRules,
}

pub(super) struct Addition {
    pub(super) kind: Kind,
    /// Unless it came with none.
    pub(super) value: Option<StoredValue>,
    pub(super) cut: Option<Box<CutRule>>,
}

/// A rule that came with exceptions.
pub(super) struct CutRule {
    pub(super) rule: Location,
    /// Those that it had each time that it was added.
    pub(super) exceptions: Vec<Location>,
}

impl Edits {
    pub(super) fn add(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
        value: Option<StoredValue>,
        choice: ValueChoice,
    ) {
        let (kind, exceptions) = (identifier.kind(), identifier.exceptions());
        self.kinds.entry(kind).or_default().insert(purpose);
        let cut_rule = identifier.location().filter(|_| !exceptions.is_empty());
        let digest =
            cut_rule.map_or(*identifier.digest(), |_| cut_rule_digest(identifier.digest()));
        let addition = self.added.entry(digest).or_insert(Addition { kind, value, cut: None });
        if let Some(value) = value {
            choice.update(addition.value.get_or_insert(value), &value);
        }
        let Some(rule) = cut_rule else { return self.note_shape(identifier) };
        let shapes = self.rules.cut_rules.entry(rule.shape()).or_default();
        shapes.extend(exceptions.iter().map(Location::shape));
        let exceptions = match addition.cut.take() {
            Some(earlier) => in_common(&earlier.exceptions, exceptions),
            None => exceptions.into(),
        };
        addition.cut = Some(CutRule { rule: rule.clone(), exceptions }.into());
    }

    pub(super) fn exclude(&mut self, identifier: &Identifier) {
        self.excluded.insert(*identifier.digest());
        self.note_shape(identifier);
    }

    /// Refuses early, so that a whole feed given by mistake is not read to its end.
    pub(super) fn check_limit(&self, shards: usize) -> Result<(), PatchError> {
        let fits = self.added.len().max(self.excluded.len()) <= shards * MAX_CHANGES;
        if fits { Ok(()) } else { Err(PatchError::TooManyChanges) }
    }

    fn note_shape(&mut self, identifier: &Identifier) {
        let shape = identifier.location().map(Location::shape);
        self.rules.changes.extend(shape.filter(|shape| !shape.is_exact()));
    }
}

/// Each exception of either that lies within one of the other, once.
fn in_common(one: &[Location], other: &[Location]) -> Vec<Location> {
    let mut both = HashMap::new();
    for (inner, outer) in [(one, other), (other, one)] {
        let shapes = outer.iter().map(Location::shape).collect();
        let digests: HashSet<_> = outer.iter().map(|location| location.digests()[0]).collect();
        let within = inner.iter().filter(|it| around(it, &shapes).any(|it| digests.contains(&it)));
        both.extend(within.map(|location| (location.digests()[0], location.clone())));
    }
    both.into_values().collect()
}

/// The digests of all that holds a location and has one of these shapes.
pub(super) fn around<'a>(
    location: &'a Location,
    shapes: &'a BTreeSet<Shape>,
) -> impl Iterator<Item = Digest> + 'a {
    let wider = shapes.iter().filter(|shape| shape.contains(location.shape()));
    wider.filter_map(|shape| location.digest_at(*shape))
}
