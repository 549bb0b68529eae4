//! The representations in which an item has a few slots. Each of those slots is a probe.

use core::ops::Range;

use circlegame_oblivious::{Line, Reach, Secret, Verdict, reference};

use super::{Bloom, Cuckoo, Grid, Paired};
use crate::Representation;
use crate::hashing::{Key, OF_AN_ENTRY, QueryKey};

/// A table's size, its hash functions, and its rule. All but `vartime_` methods run in constant
/// time.
#[derive(Clone, Copy)]
pub enum Probed {
    /// One of two pairs of slots holds an entry's fingerprint.
    Paired(Paired),
    /// One of four slots holds an entry's fingerprint.
    Cuckoo(Cuckoo),
    /// Each of an entry's slots has its bit.
    Bloom(Bloom),
}

impl Probed {
    /// `None` unless the representation can have that grid.
    pub fn new(representation: Representation, grid: Grid) -> Option<Self> {
        match representation {
            Representation::Paired => Paired::new(grid).map(Self::Paired),
            Representation::Cuckoo => Cuckoo::new(grid).map(Self::Cuckoo),
            Representation::Bloom => Bloom::new(grid).map(Self::Bloom),
            Representation::Differences => None,
        }
    }

    /// The regions and segments.
    #[inline(always)]
    pub fn grid(&self) -> &Grid {
        match self {
            Self::Paired(paired) => paired.grid(),
            Self::Cuckoo(cuckoo) => cuckoo.grid(),
            Self::Bloom(bloom) => bloom.grid(),
        }
    }

    /// What an item has in each region.
    #[inline(always)]
    pub fn reach(&self) -> Reach {
        match self {
            Self::Paired(_) => Reach::Pair,
            Self::Cuckoo(_) | Self::Bloom(_) => Reach::Slot,
        }
    }

    /// The region of each of an item's probes.
    #[inline(always)]
    pub fn probes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let shift = u32::from(self.reach() == Reach::Pair);
        (0..self.grid().regions() << shift).map(move |probe| probe >> shift)
    }

    /// The numbers of the probes that lie in a region.
    #[inline(always)]
    pub fn probes_in(&self, region: usize) -> Range<usize> {
        let shift = u32::from(self.reach() == Reach::Pair);
        region << shift..(region + 1) << shift
    }

    /// The slot of one of a key's probes, in that probe's region.
    #[inline(always)]
    pub fn position(&self, key: QueryKey, probe: usize) -> Secret<u32> {
        match self {
            Self::Paired(paired) => Reach::positions(paired.request(key, probe / 2))[probe % 2],
            Self::Cuckoo(_) | Self::Bloom(_) => self.grid().query_position(key, probe),
        }
    }

    /// Writes what a gather must ask of a region for each key.
    #[inline(never)]
    pub fn request(&self, region: usize, keys: &[QueryKey], requests: &mut [Secret<u32>]) {
        let cases = keys.iter().zip(requests);
        match *self {
            Self::Paired(paired) => {
                cases.for_each(|(key, request)| *request = paired.request(*key, region))
            }
            Self::Cuckoo(_) | Self::Bloom(_) => {
                let grid = *self.grid();
                cases.for_each(|(key, request)| *request = grid.query_position(*key, region));
            }
        }
    }

    /// The verdict before any slot has been seen.
    #[inline(always)]
    pub fn initial_verdict(&self) -> Verdict {
        match self {
            Self::Bloom(_) => Verdict::YES,
            Self::Paired(_) | Self::Cuckoo(_) => Verdict::NO,
        }
    }

    /// What a key's slots in a region are compared with.
    #[inline(always)]
    pub fn sought(&self, key: QueryKey, region: usize) -> Secret<u32> {
        match self {
            Self::Bloom(bloom) => bloom.bit(key, region),
            Self::Paired(_) | Self::Cuckoo(_) => self.grid().fingerprint(key),
        }
    }

    /// Whether [`Self::sought`] differs from region to region.
    pub fn sought_varies(&self) -> bool {
        match self {
            Self::Bloom(_) => true,
            Self::Paired(_) | Self::Cuckoo(_) => false,
        }
    }

    /// Brings each verdict up to date with one more slot.
    #[inline(never)]
    pub fn update_verdicts(
        &self,
        sought: &[Secret<u32>],
        slots: &[Secret<u32>],
        verdicts: &mut [Verdict],
    ) {
        let cases = sought.iter().zip(slots).zip(verdicts);
        match self {
            Self::Bloom(_) => cases.for_each(|((bit, slot), verdict)| {
                *verdict &= Verdict::equal(*bit & !*slot, Secret::new(0))
            }),
            Self::Paired(_) | Self::Cuckoo(_) => {
                cases.for_each(|((print, slot), verdict)| *verdict |= Verdict::equal(*print, *slot))
            }
        }
    }

    /// [`Self::position`], for an entry.
    #[inline(always)]
    pub fn vartime_position(&self, key: Key, probe: usize) -> u32 {
        self.position(key.into(), probe).expose(OF_AN_ENTRY)
    }

    /// [`Self::sought`], for an entry.
    #[inline(always)]
    pub fn vartime_sought(&self, key: Key, region: usize) -> u32 {
        self.sought(key.into(), region).expose(OF_AN_ENTRY)
    }

    pub(super) fn vartime_contains(&self, body: &[Line], key: Key) -> bool {
        let table = self.grid().region();
        let mut cases = self.probes().enumerate().map(|(probe, region)| {
            let lines = &body[region * self.grid().depth() * table.lines()..];
            let slot =
                reference::vartime_get(lines, table.width, self.vartime_position(key, probe));
            (self.vartime_sought(key, region), slot)
        });
        match self {
            Self::Bloom(_) => cases.all(|(bit, slot)| slot & bit != 0),
            Self::Paired(_) | Self::Cuckoo(_) => cases.any(|(print, slot)| slot == print),
        }
    }

    pub(super) fn false_positive_rate(&self, entries: u64) -> f64 {
        match self {
            Self::Bloom(bloom) => bloom.false_positive_rate(entries),
            Self::Paired(_) | Self::Cuckoo(_) => {
                let (grid, region) = (self.grid(), self.grid().region());
                let load = entries as f64 / f64::from(region.slots) / grid.regions() as f64;
                load * self.probes().len() as f64 / f64::from(region.width.max())
            }
        }
    }
}
