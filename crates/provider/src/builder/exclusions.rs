//! The names, addresses, URLs and rules that a build must never list.

use std::collections::{BTreeMap, HashMap};

use circlegame_core::Digest;
use circlegame_core::matching::{HostPart, Location, PathPart, Shape};

/// An entry inside an exclusion is left out. An exclusion inside an entry becomes a hole.
#[derive(Default)]
pub(super) struct Exclusions {
    by_shape: BTreeMap<Shape, SameShape>,
    /// The root URLs of the zones, made for the first URL entry that needs them. A zone's own hole
    /// does not override a URL, and its root's does.
    roots: Option<BTreeMap<Shape, SameShape>>,
    len: usize,
}

#[derive(Default)]
struct SameShape {
    locations: Vec<Location>,
    /// Their digests at each shape that was needed, and whether a kept entry had that one too.
    cut_to: BTreeMap<Shape, HashMap<Digest, bool>>,
}

impl Exclusions {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn add(&mut self, location: &Location) {
        self.by_shape.entry(location.shape()).or_default().locations.push(location.clone());
        self.len += 1;
    }

    /// Whether the entry stays. If so, the exclusions that overlap it are noted.
    pub(super) fn admit(&mut self, entry: &Location) -> bool {
        let own = entry.shape();
        for (&shape, same) in &mut self.by_shape {
            // A list of popular sites must not clear the bad files that those sites hold.
            let is_below_host = shape.is_exact() && own.path > PathPart::Folders(0);
            if shape.contains(own) && !is_below_host && same.find(entry, shape).is_some() {
                return false;
            }
        }
        note_overlaps(&mut self.by_shape, entry);
        if own.path > PathPart::Folders(0) {
            let zones = self.by_shape.iter().filter(|(shape, _)| {
                shape.path == PathPart::None && matches!(shape.host, HostPart::Labels(_))
            });
            let roots = self.roots.get_or_insert_with(|| zones.map(roots_of).collect());
            note_overlaps(roots, entry);
        }
        true
    }

    /// The exclusions that overlap an entry. Only they need a place in the table.
    pub(super) fn holes(&self) -> impl Iterator<Item = &Location> {
        self.by_shape.values().chain(self.roots.iter().flat_map(BTreeMap::values)).flat_map(
            |SameShape { locations, cut_to }| {
                let used: Vec<_> =
                    cut_to.iter().filter(|(_, all)| all.values().any(|is| *is)).collect();
                locations.iter().filter(move |location| {
                    used.iter().any(|(shape, all)| {
                        location.digest_at(**shape).is_some_and(|digest| all[&digest])
                    })
                })
            },
        )
    }
}

fn roots_of((shape, zones): (&Shape, &SameShape)) -> (Shape, SameShape) {
    let locations = zones.locations.iter().map(Location::root).collect();
    (
        Shape { path: PathPart::Folders(0), ..*shape },
        SameShape { locations, cut_to: BTreeMap::new() },
    )
}

fn note_overlaps(by_shape: &mut BTreeMap<Shape, SameShape>, entry: &Location) {
    let own = entry.shape();
    for (&shape, same) in by_shape.iter_mut().filter(|(shape, _)| shape.overrides(own)) {
        let joined = shape.join(own).filter(|joined| *joined != shape);
        if let Some(is_overlapped) = joined.and_then(|joined| same.find(entry, joined)) {
            *is_overlapped = true;
        }
    }
}

impl SameShape {
    fn find(&mut self, entry: &Location, shape: Shape) -> Option<&mut bool> {
        let digest = entry.digest_at(shape)?;
        let all = self.cut_to.entry(shape).or_insert_with(|| {
            let digests = self.locations.iter().filter_map(|location| location.digest_at(shape));
            digests.map(|digest| (digest, false)).collect()
        });
        all.get_mut(&digest)
    }
}
