//! From an item to its queries.

use alloc::vec::Vec;
use core::hint::black_box;
use core::ops::Range;

use circlegame_oblivious::Secret;

use super::rules::hole_digest;
use super::{
    HostPart, MAX_QUERIES_PER_ITEM, PatchRules, PathPart, Rules, Shape, cut_rule_digest,
    exception_digest,
};
use crate::header::DictionaryError;
use crate::identifier::digests;
use crate::patch::ORDER_LEN;
use crate::{DictionaryInfo, Digest, Identifier, Kind};

/// No entry has this kind, so its digests are in no table.
const FILLER: Kind = Kind::custom("circlegame/filler/1");

/// How a client asks one dictionary. It follows from the header alone.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) families: [Probes; HostPart::WHOLE.len()],
    /// Where a record has the order of its change, if there is a patch with rules.
    pub(super) order_at: Option<usize>,
    queries_per_item: usize,
    /// The hashes that the costliest family needs.
    hashes_per_item: u16,
}

/// Which family of hosts an item belongs to, as one bit, and in the next bit above those whether it
/// is a URL. It is zero for an item that has no host.
pub type Family = Secret<u8>;

pub(super) const URL_BIT: u32 = HostPart::WHOLE.len() as u32;

/// What to look for about an item of one family, in the order of its queries.
#[derive(Clone, Debug)]
pub(super) struct Probes {
    /// The host itself comes first.
    pub(super) entries: Vec<Probe>,
    pub(super) holes: Vec<Probe>,
    /// The entries' indexes, from the least specific to the most.
    pub(super) widest_first: Vec<usize>,
    queries: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Probe {
    pub(super) shape: Shape,
    /// Its queries among the item's.
    pub(super) first: usize,
    copies: usize,
    pub(super) source: Source,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    /// The base, or else the patch. With the indexes of the base's holes that override it.
    Base(Vec<usize>),
    /// Only the patch has its shape, so a hit in the base is a false positive.
    Patch,
    /// A rule of the patch with exceptions of these shapes, whose queries follow its own.
    CutRule(Vec<Shape>),
}

impl Plan {
    /// The plan for a dictionary.
    pub fn new(dictionary: &DictionaryInfo) -> Result<Self, DictionaryError> {
        let header = dictionary.header().fields();
        let (rules, patch) = (Rules::from_header(header)?, PatchRules::from_header(header)?);
        let plan = Self::for_rules(&rules, patch.as_ref(), header.value_len);
        let mut plan = plan.ok_or(DictionaryError::Malformed)?;
        if plan.queries_per_item > 1 {
            // A file's hashes must fit in the queries of one item, or their count would stand out.
            let held =
                |kinds: [Kind; 3]| kinds.iter().filter(|kind| dictionary.holds(**kind)).count();
            let forms = held(Kind::OF_FILES).max(held(Kind::OF_PASSWORDS));
            plan.queries_per_item = plan.queries_per_item.max(forms);
        }
        Ok(plan)
    }

    /// The plan for rules alone. `None` if an item would cost too much, or if the header's
    /// `value_len` has no room for a patch's order.
    pub fn for_rules(rules: &Rules, patch: Option<&PatchRules>, value_len: u8) -> Option<Self> {
        let order_at = match patch {
            Some(_) => Some(1 + usize::from(value_len.checked_sub(ORDER_LEN)?)),
            None => None,
        };
        let patch = patch.cloned().unwrap_or_default();
        let families = HostPart::WHOLE.map(|host| Probes::new(rules, &patch, host));
        let most = |cost: fn(&Probes) -> usize| families.iter().map(cost).fold(0, usize::max);
        let (queries_per_item, hashes) = (most(|probes| probes.queries), most(Probes::hashes));
        let plan = Self { families, order_at, queries_per_item, hashes_per_item: hashes as u16 };
        (queries_per_item <= MAX_QUERIES_PER_ITEM).then_some(plan)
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
            let Probes { entries, holes, .. } = &self.families[index];
            let mut digests_at = |shape: Shape| {
                hashes += 1;
                location.digests_at(shape).unwrap_or_else(|| filler(hashes))
            };
            for probe in &entries[1..] {
                let (both, queries) = (digests_at(probe.shape), &mut queries[probe.queries()]);
                let Source::CutRule(exceptions) = &probe.source else {
                    queries.copy_from_slice(&both[..probe.copies]);
                    continue;
                };
                queries[0] = cut_rule_digest(&both[0]);
                for (query, shape) in queries[1..].iter_mut().zip(exceptions) {
                    *query = exception_digest(&both[0], &digests_at(*shape)[0]);
                }
            }
            for probe in holes {
                let [entry, _] = digests_at(probe.shape);
                for (copy, query) in queries[probe.queries()].iter_mut().enumerate() {
                    *query = hole_digest(&entry, copy as u8);
                }
            }
            hashes = self.families[index].hashes() as u16;
            family = 1 << index | u8::from(location.shape().path != PathPart::None) << URL_BIT;
        }
        (hashes..self.hashes_per_item).for_each(|number| _ = black_box(filler(number)));
        Secret::new(family)
    }
}

impl Probes {
    fn new(rules: &Rules, patch: &PatchRules, host: HostPart) -> Self {
        let (family, mut queries) = (host.family(), 0);
        let mut probe = |shape, copies: usize, source| {
            queries += copies;
            Probe { shape, first: queries - copies, copies, source }
        };
        let Rules { entries: wide, holes, .. } = rules;
        let in_base = |shape: Shape| {
            let over =
                holes.of_family(family).enumerate().filter(|(_, hole)| hole.overrides(shape));
            Source::Base(over.map(|(index, _)| index).collect())
        };
        let own = Shape { host, path: PathPart::None };
        let mut entries = alloc::vec![probe(own, 1, in_base(own))];
        entries.extend(wide.of_family(family).map(|it| probe(it, wide.copies.into(), in_base(it))));
        let is_own = |shape: &Shape| shape.host.family() == family;
        let is_new = |shape: &Shape| is_own(shape) && !wide.shapes().any(|known| known == *shape);
        entries.extend(
            patch.changes.iter().copied().filter(is_new).map(|it| probe(it, 1, Source::Patch)),
        );
        for (&shape, exceptions) in patch.cut_rules.iter().filter(|(shape, _)| is_own(shape)) {
            let exceptions: Vec<_> = exceptions.iter().copied().filter(is_own).collect();
            entries.push(probe(shape, 1 + exceptions.len(), Source::CutRule(exceptions)));
        }
        let hole = |shape| probe(shape, holes.copies.into(), Source::Base(Vec::new()));
        let holes = holes.of_family(family).map(hole).collect();

        // Of two with one shape, the earlier is the one to give the value.
        let mut widest_first: Vec<_> = (0..entries.len()).rev().collect();
        widest_first.sort_by_key(|&index| (entries[index].shape.path, entries[index].shape.host));
        Self { entries, holes, widest_first, queries }
    }

    fn hashes(&self) -> usize {
        let of_entry = |entry: &Probe| match entry.source {
            Source::CutRule(_) => 2 * entry.copies,
            Source::Base(_) | Source::Patch => 1,
        };
        let of_holes = self.holes.iter().map(|hole| 1 + hole.copies);
        self.entries[1..].iter().map(of_entry).chain(of_holes).sum()
    }
}

impl Probe {
    #[inline(always)]
    pub(super) fn queries(&self) -> Range<usize> {
        self.first..self.first + self.copies
    }
}
