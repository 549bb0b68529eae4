//! From an item to its queries, and from their hits to its answer.

use alloc::vec::Vec;
use core::hint::black_box;

use circlegame_oblivious::Secret;

use super::rules::hole_digest;
use super::{HostPart, PathPart, Rules, Shape};
use crate::header::DictionaryError;
use crate::identifier::digests;
use crate::{DictionaryInfo, Digest, Identifier, Kind};

/// No entry has this kind, so its digests are in no table.
const FILLER: Kind = Kind::custom("circlegame/filler/1");

/// How a client asks one dictionary. It follows from the header alone.
#[derive(Clone, Debug)]
pub struct Plan {
    families: [Probes; HostPart::WHOLE.len()],
    queries_per_item: usize,
    /// The hashes that the costliest family needs.
    hashes_per_item: u16,
}

/// Which family of hosts an item belongs to, as one bit. It is zero for an item that has no host.
pub type Family = Secret<u8>;

/// What to look for about an item of one family, in the order of its queries.
#[derive(Clone, Debug)]
struct Probes {
    /// The host itself comes first.
    entries: Vec<Probe>,
    holes: Vec<Probe>,
}

#[derive(Clone, Debug)]
struct Probe {
    shape: Shape,
    /// Its queries among the item's.
    first: usize,
    copies: usize,
    /// The first query of each hole that overrides it.
    cut_by: Vec<usize>,
}

impl Plan {
    /// The plan for a dictionary.
    pub fn new(dictionary: &DictionaryInfo) -> Result<Self, DictionaryError> {
        let mut plan = Self::for_rules(&Rules::from_header(dictionary.header().fields())?);
        if plan.queries_per_item > 1 {
            // A file's hashes must fit in the queries of one item, or their count would stand out.
            let held =
                |kinds: [Kind; 3]| kinds.iter().filter(|kind| dictionary.holds(**kind)).count();
            let forms = held(Kind::OF_FILES).max(held(Kind::OF_PASSWORDS));
            plan.queries_per_item = plan.queries_per_item.max(forms);
        }
        Ok(plan)
    }

    /// The plan for rules alone.
    pub fn for_rules(rules: &Rules) -> Self {
        let families = HostPart::WHOLE.map(|host| Probes::new(rules, host));
        let hashes_per_item = families.iter().map(Probes::hashes).fold(0, usize::max) as u16;
        Self { families, queries_per_item: rules.queries_per_item(), hashes_per_item }
    }

    /// The queries that every item costs.
    pub fn queries_per_item(&self) -> usize {
        self.queries_per_item
    }

    /// Fills in an item's queries. Whatever the item, it computes the same number of hashes, since
    /// the host sees how long a request takes to come.
    pub fn expand(&self, item: &Identifier, queries: &mut [Digest]) -> Family {
        let mut hashes = 0u16;
        let filler = |number: u16| digests(FILLER, &[&number.to_le_bytes(), item.digest()]);
        let mut family = 0;
        queries.fill(*item.exact_digest());
        if let Some(location) = item.location() {
            let index = location.shape().host.family();
            let Probes { entries, holes } = &self.families[index];
            for probe in &entries[1..] {
                let both = location.digests_at(probe.shape).unwrap_or_else(|| filler(hashes));
                queries[probe.first..][..probe.copies].copy_from_slice(&both[..probe.copies]);
                hashes += 1;
            }
            for probe in holes {
                let [entry, _] = location.digests_at(probe.shape).unwrap_or_else(|| filler(hashes));
                for (copy, query) in queries[probe.first..][..probe.copies].iter_mut().enumerate() {
                    *query = hole_digest(&entry, copy as u8);
                }
                hashes += 1 + probe.copies as u16;
            }
            family = 1 << index;
        }
        (hashes..self.hashes_per_item).for_each(|number| _ = black_box(filler(number)));
        Secret::new(family)
    }

    /// Whether an item is listed, as zero or one, from the same for each of its queries.
    ///
    /// Neither the family nor a hit reaches a branch or an address. It is never inlined, so that
    /// the audit checks the code that is shipped.
    #[inline(never)]
    pub fn fold(&self, family: Family, hits: &[Secret<u8>]) -> Secret<u8> {
        let all = |first: usize, copies: usize| {
            hits[first..][..copies].iter().fold(Secret::new(1), |all, hit| all & *hit)
        };
        let (mut listed, mut has_host) = (Secret::new(0), Secret::new(0));
        for (index, Probes { entries, holes }) in self.families.iter().enumerate() {
            let is_family = (family >> index as u32) & Secret::new(1);
            let hole_copies = holes.first().map_or(0, |hole| hole.copies);
            for Probe { first, copies, cut_by, .. } in entries {
                let is_cut =
                    cut_by.iter().fold(Secret::new(0), |cut, hole| cut | all(*hole, hole_copies));
                listed |= is_family & all(*first, *copies) & !is_cut;
            }
            has_host |= is_family;
        }
        listed | (hits[0] & !has_host)
    }
}

impl Probes {
    fn new(rules: &Rules, host: HostPart) -> Self {
        let mut next = 0;
        let mut probe = |shape, copies: u8| {
            next += usize::from(copies);
            Probe {
                shape,
                first: next - usize::from(copies),
                copies: copies.into(),
                cut_by: Vec::new(),
            }
        };
        let mut entries = alloc::vec![probe(Shape { host, path: PathPart::None }, 1)];
        let Rules { entries: wide, holes, .. } = rules;
        entries.extend(wide.of_family(host.family()).map(|shape| probe(shape, wide.copies)));
        let holes: Vec<_> =
            holes.of_family(host.family()).map(|shape| probe(shape, holes.copies)).collect();
        for entry in &mut entries {
            let over = holes.iter().filter(|hole| hole.shape.overrides(entry.shape));
            entry.cut_by = over.map(|hole| hole.first).collect();
        }
        Self { entries, holes }
    }

    fn hashes(&self) -> usize {
        self.entries.len() - 1 + self.holes.iter().map(|hole| 1 + hole.copies).sum::<usize>()
    }
}
