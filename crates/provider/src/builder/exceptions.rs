//! Rules that come with exceptions of their own. Such an exception speaks only for its own list.

use std::collections::{BTreeSet, HashMap, HashSet};

use circlegame_core::matching::{Location, PathPart, Shape};
use circlegame_core::{Digest, Identifier};

/// The rules wait here until all else has been added, so that the other entries can be told from
/// them.
#[derive(Default)]
pub(super) struct CutRules {
    rules: HashMap<Digest, CutRule>,
    holes: HashMap<Digest, Location>,
}

struct CutRule {
    location: Location,
    /// The digests of its holes, for each time that it was added.
    holes: Vec<HashSet<Digest>>,
}

impl CutRules {
    pub(super) fn add(&mut self, rule: &Identifier, location: &Location) {
        let mut digests = HashSet::new();
        for hole in rule.exceptions() {
            let [digest, _] = hole.digests();
            digests.insert(digest);
            self.holes.entry(digest).or_insert_with(|| hole.clone());
        }
        let new = || CutRule { location: location.clone(), holes: Vec::new() };
        self.rules.entry(*rule.digest()).or_insert_with(new).holes.push(digests);
    }

    /// Each rule, as often as it was added.
    pub(super) fn rules(&self) -> impl Iterator<Item = &Location> {
        self.rules.values().flat_map(|rule| rule.holes.iter().map(|_| &rule.location))
    }

    /// Each hole that every rule here agrees with, and the digests of the entries that it would
    /// override. It must be dropped if one of those was added with no exception.
    pub(super) fn holes(&self, shapes: &BTreeSet<Shape>) -> Vec<(&Location, Vec<Digest>)> {
        let hole_shapes: BTreeSet<_> = self.holes.values().map(Location::shape).collect();
        let judge = |hole| {
            let overridden = overridden_by(hole, shapes);
            let around: Vec<_> =
                hole_shapes.iter().filter_map(|shape| Location::digest_at(hole, *shape)).collect();
            let rules = overridden.iter().filter_map(|digest| self.rules.get(digest));
            let mut each = rules.flat_map(|rule| &rule.holes);
            each.all(|holes| around.iter().any(|digest| holes.contains(digest)))
                .then_some((hole, overridden))
        };
        self.holes.values().filter_map(judge).collect()
    }
}

fn overridden_by(hole: &Location, shapes: &BTreeSet<Shape>) -> Vec<Digest> {
    let digest = |shape: &Shape| match shape.path {
        PathPart::None => hole.digest_at(*shape),
        _ => hole.root().digest_at(*shape),
    };
    shapes.iter().filter(|shape| hole.shape().overrides(**shape)).filter_map(digest).collect()
}
