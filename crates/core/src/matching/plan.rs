//! From an item to its queries.

use alloc::vec::Vec;
use core::hint::black_box;
use core::ops::Range;

use circlegame_oblivious::Secret;

use super::rules::hole_digest;
use super::{HostPart, MAX_QUERIES_PER_ITEM, PatchRules, PathPart, Rules, Shape, exception_digest};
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
    pub(super) exceptions: Vec<Probe>,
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
    /// If only the patch has its shape, a hit in the base is a false positive.
    pub(super) is_in_base: bool,
    /// The indexes of the base's holes that override it, and of the patch's exceptions that do.
    pub(super) holes: Vec<usize>,
    pub(super) exceptions: Vec<usize>,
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
            let Probes { entries, holes, exceptions, .. } = &self.families[index];
            let mut digests_at = |probe: &Probe| {
                hashes += 1;
                location.digests_at(probe.shape).unwrap_or_else(|| filler(hashes))
            };
            for probe in &entries[1..] {
                queries[probe.queries()].copy_from_slice(&digests_at(probe)[..probe.copies]);
            }
            for probe in holes {
                let [entry, _] = digests_at(probe);
                for (copy, query) in queries[probe.queries()].iter_mut().enumerate() {
                    *query = hole_digest(&entry, copy as u8);
                }
            }
            for probe in exceptions {
                queries[probe.first] = exception_digest(&digests_at(probe)[0]);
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
        let mut probe = |shape, copies: u8, is_in_base| {
            let (first, copies) = (queries, usize::from(copies));
            queries += copies;
            Probe { shape, first, copies, is_in_base, holes: Vec::new(), exceptions: Vec::new() }
        };
        let Rules { entries: wide, holes, .. } = rules;
        let mut entries = alloc::vec![probe(Shape { host, path: PathPart::None }, 1, true)];
        entries.extend(wide.of_family(family).map(|shape| probe(shape, wide.copies, true)));
        let is_new = |shape: &Shape| !wide.shapes().any(|known| known == *shape);
        let changes = patch.changes.of_family(family).filter(is_new);
        entries.extend(changes.map(|shape| probe(shape, 1, false)));
        let holes: Vec<_> =
            holes.of_family(family).map(|shape| probe(shape, holes.copies, true)).collect();
        let exceptions: Vec<_> =
            patch.exceptions.of_family(family).map(|shape| probe(shape, 1, false)).collect();

        for entry in &mut entries {
            let over = |cuts: &[Probe]| {
                (0..cuts.len()).filter(|&cut| cuts[cut].shape.overrides(entry.shape)).collect()
            };
            (entry.holes, entry.exceptions) = (over(&holes), over(&exceptions));
        }
        let mut widest_first: Vec<_> = (0..entries.len()).collect();
        widest_first.sort_by_key(|&index| (entries[index].shape.path, entries[index].shape.host));
        Self { entries, holes, exceptions, widest_first, queries }
    }

    fn hashes(&self) -> usize {
        let cuts = self.holes.iter().chain(&self.exceptions);
        self.entries.len() - 1 + cuts.map(|cut| 1 + cut.copies).sum::<usize>()
    }
}

impl Probe {
    #[inline(always)]
    pub(super) fn queries(&self) -> Range<usize> {
        self.first..self.first + self.copies
    }
}
