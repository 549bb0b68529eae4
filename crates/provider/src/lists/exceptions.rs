//! A list's own exceptions, such as `@@||ok.example.org^`. They cancel its rules or cut holes in
//! them, wherever in the list those stand.

use std::collections::{BTreeSet, HashMap, HashSet};

use circlegame_core::matching::Shape;
use circlegame_core::{Digest, Identifier};
use serde::{Deserialize, Serialize};

/// An exception applies to the entries of its own rank and below.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Rank {
    Plain,
    /// An ad blocker's `$important`.
    Important,
}

/// What an exception does to an entry that lies inside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// An ad blocker's exception wins.
    Cancels(Rank),
    /// In a resolver, the most specific rule wins.
    Yields,
}

#[derive(Default)]
pub(super) struct Exceptions {
    all: HashMap<Digest, (Identifier, Reach)>,
    shapes: BTreeSet<Shape>,
    /// The exceptions inside each rule, for the shapes that have come so far.
    inside: HashMap<Shape, HashMap<Digest, Vec<Digest>>>,
    cut: HashSet<(Digest, Rank)>,
}

pub(super) enum Verdict {
    Stands(Identifier),
    Cancelled,
    /// The same rule has already been handed over with its holes.
    Repeated,
}

impl Exceptions {
    pub(super) fn add(&mut self, exception: Identifier, reach: Reach) {
        self.shapes.extend(exception.location().map(|location| location.shape()));
        let (_, strongest) = self.all.entry(*exception.digest()).or_insert((exception, reach));
        if *strongest == Reach::Yields || reach == Reach::Cancels(Rank::Important) {
            *strongest = reach;
        }
    }

    /// Call it only when all the exceptions are known.
    pub(super) fn judge(&mut self, mut entry: Identifier, rank: Rank) -> Verdict {
        let Some(location) = entry.location().filter(|_| !self.all.is_empty()) else {
            return Verdict::Stands(entry);
        };
        let own = location.shape();
        let around = self.shapes.iter().filter(|shape| shape.contains(own));
        let mut around = around.filter_map(|shape| self.all.get(&location.digest_at(*shape)?));
        let cancels = |(exception, reach): &(Identifier, Reach)| match reach {
            Reach::Cancels(most) => rank <= *most,
            // The name of a wildcard, which the list lets through by itself.
            Reach::Yields => own.is_exact() && exception.digest() == entry.digest(),
        };
        if around.any(cancels) {
            return Verdict::Cancelled;
        }
        let inside = self.inside.entry(own).or_insert_with(|| {
            let mut inside = HashMap::<_, Vec<_>>::new();
            for (digest, (exception, _)) in &self.all {
                if let Some(rule) = exception.location().and_then(|hole| hole.digest_at(own)) {
                    inside.entry(rule).or_default().push(*digest);
                }
            }
            inside
        });
        let Some(holes) = inside.get(entry.digest()).filter(|_| !own.is_exact()) else {
            return Verdict::Stands(entry);
        };
        if !self.cut.insert((*entry.digest(), rank)) {
            return Verdict::Repeated;
        }
        for (hole, reach) in holes.iter().map(|digest| &self.all[digest]) {
            if rank == Rank::Plain || *reach == Reach::Cancels(rank) {
                // A resolver's exception for the very rule contradicts it, and cuts nothing.
                entry.except(hole).ok();
            }
        }
        Verdict::Stands(entry)
    }
}
