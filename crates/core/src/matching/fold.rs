//! From the records of an item's queries to its answer.
//!
//! Neither the item's family nor any record reaches a branch or an address. A flag here is a secret
//! word of zero or one.

use circlegame_oblivious::Secret;
use circlegame_oblivious::blocks::{below, choose};

use super::plan::{Probe, Probes, Source, URL_BIT};
use super::{Family, PathPart, Plan};
use crate::patch::ORDER_LEN;

type Flag = Secret<u32>;

const NO: Flag = Secret::new(0);

/// The records of one item's queries.
#[derive(Clone, Copy)]
struct Found<'a> {
    records: &'a [Secret<u8>],
    record_len: usize,
    /// Where a record has the order of its change, if there is a patch with rules.
    order_at: Option<usize>,
}

impl Plan {
    /// Writes to `answer` the record of the most specific entry that lists the item, or zeros.
    /// `records` has one of that length for each of its queries.
    ///
    /// It is never inlined, so that the audit checks the code that is shipped.
    #[inline(never)]
    pub fn fold(&self, family: Family, records: &[Secret<u8>], answer: &mut [Secret<u8>]) {
        let found = Found { records, record_len: answer.len(), order_at: self.order_at };
        answer.fill(Secret::new(0));
        let mut keep = |flag: Flag, query: usize| {
            let mask = below(0, flag);
            for (own, new) in answer.iter_mut().zip(found.record(query)) {
                *own = choose(mask, new.as_u32(), own.as_u32()).as_u8();
            }
        };
        keep(is_below(family.as_u32(), 1) & found.is_hit(0), 0);
        for (index, probes) in self.families.iter().enumerate() {
            let is_family = family.as_u32() >> index as u32 & 1;
            let [of_wide, of_any] = found.last_removals(probes);
            for entry in probes.widest_first.iter().map(|&index| &probes.entries[index]) {
                // The removal of a bare name or address leaves the URLs below its root listed.
                let removal =
                    if entry.shape.path > PathPart::Folders(0) { of_wide } else { of_any };
                let stands = !is_below(found.order(entry.first), removal);
                // Or a false positive on a filler would give a listed name another's value.
                let applies =
                    family.as_u32() >> URL_BIT | u32::from(entry.shape.path == PathPart::None);
                keep(is_family & applies & found.lists(entry, probes) & stands, entry.first);
            }
        }
    }
}

impl<'a> Found<'a> {
    #[inline(always)]
    fn record(self, query: usize) -> &'a [Secret<u8>] {
        &self.records[query * self.record_len..][..self.record_len]
    }

    #[inline(always)]
    fn is_hit(self, query: usize) -> Flag {
        is_below(0, self.record(query)[0].as_u32())
    }

    #[inline(always)]
    fn has_all(self, probe: &Probe) -> Flag {
        probe.queries().fold(Secret::new(1), |all, query| all & self.is_hit(query))
    }

    /// Zero if the base answered.
    #[inline(always)]
    fn order(self, query: usize) -> Secret<u32> {
        let bytes = self.order_at.map(|at| &self.record(query)[at..][..ORDER_LEN.into()]);
        bytes.unwrap_or_default().iter().rfold(NO, |order, byte| order << 8 | byte.as_u32())
    }

    /// The order of the last removal of a rule or a URL that holds the item, and of any removal.
    #[inline(always)]
    fn last_removals(self, probes: &Probes) -> [Secret<u32>; 2] {
        let later = |last: Secret<u32>, entry: &Probe| {
            let order = self.order(entry.first).wrapping_mul(self.is_hit(entry.first) ^ 1);
            choose(below(last, order), order, last)
        };
        let of_wide = probes.entries[1..].iter().fold(NO, later);
        [of_wide, later(of_wide, &probes.entries[0])]
    }

    /// Whether the entry is there, and no hole or exception overrides it.
    #[inline(always)]
    fn lists(self, entry: &Probe, probes: &Probes) -> Flag {
        let order = self.order(entry.first);
        let is_patched = is_below(0, order);
        let by_patch = self.is_hit(entry.first) & is_patched;
        match &entry.source {
            Source::Base(holes) => {
                let holes = holes.iter().map(|&hole| self.has_all(&probes.holes[hole]));
                by_patch | holes.fold(self.has_all(entry) & !is_patched, |all, hole| all & !hole)
            }
            Source::Patch => by_patch,
            // An exception holds only if it came with the rule's last addition.
            Source::CutRule(_) => {
                let exceptions = entry.first + 1..entry.queries().end;
                exceptions.fold(by_patch, |all, query| all & is_below(0, self.order(query) ^ order))
            }
        }
    }
}

#[inline(always)]
fn is_below(a: impl Into<Secret<u32>>, b: impl Into<Secret<u32>>) -> Flag {
    below(a, b).word() & 1
}
