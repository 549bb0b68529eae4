//! Rules that come with exceptions of their own. Such an exception speaks only for its own list.

use std::collections::{BTreeSet, HashMap, HashSet};

use circlegame_core::matching::{Location, PathPart, Shape};
use circlegame_core::{Digest, Identifier};

/// The rules' twins wait here until all else has been added, so that a twin which is stored stands
/// for a rule that came with no exception.
#[derive(Default)]
pub(super) struct CutRules {
    /// By a rule's twin, the digests of its holes, for each time that it was added.
    rules: HashMap<Digest, Vec<HashSet<Digest>>>,
    holes: HashMap<Digest, Location>,
}

impl CutRules {
    pub(super) fn add(&mut self, rule: &Identifier, location: &Location) {
        let mut digests = HashSet::new();
        for hole in rule.exceptions() {
            let [digest, _] = hole.digests();
            digests.insert(digest);
            self.holes.entry(digest).or_insert_with(|| hole.clone());
        }
        self.rules.entry(location.digests()[1]).or_default().push(digests);
    }

    pub(super) fn twins(&self) -> impl Iterator<Item = &Digest> {
        self.rules.keys()
    }

    /// Each hole that every rule here agrees with, and the entries that it would override: a rule by
    /// its twin, and any other by its digest. It must be dropped if one came with no exception.
    pub(super) fn holes(&self, shapes: &BTreeSet<Shape>) -> Vec<(&Location, Vec<Digest>)> {
        let hole_shapes: BTreeSet<_> = self.holes.values().map(Location::shape).collect();
        let judge = |hole| {
            let overridden = overridden_by(hole, shapes);
            let around: Vec<_> =
                hole_shapes.iter().filter_map(|shape| Location::digest_at(hole, *shape)).collect();
            let rules = overridden.iter().filter_map(|digest| self.rules.get(digest));
            let mut each = rules.flatten();
            each.all(|holes| around.iter().any(|digest| holes.contains(digest)))
                .then_some((hole, overridden))
        };
        self.holes.values().filter_map(judge).collect()
    }
}

fn overridden_by(hole: &Location, shapes: &BTreeSet<Shape>) -> Vec<Digest> {
    let digest = |shape: &Shape| {
        let both = match shape.path {
            PathPart::None => hole.digests_at(*shape),
            _ => hole.root().digests_at(*shape),
        };
        Some(both?[usize::from(!shape.is_exact())])
    };
    shapes.iter().filter(|shape| hole.shape().overrides(**shape)).filter_map(digest).collect()
}
