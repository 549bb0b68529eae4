//! Shares the engine's steps between the queries and the shuffle.

use circlegame_core::Digest;
use circlegame_oblivious::Secret;

use super::group::{CacheAccesses, Group, IndexAccesses};
use super::shuffle::Shuffle;
use crate::Fault;
use crate::boundary::{Need, Placement};
use crate::engines::Lookup;
use crate::engines::oram::{QueryRing, RegionOrams};
use crate::exchange::Exchange;
use crate::records::Records;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Index,
    Pages,
    Cache,
}

pub(super) struct HoramLookup {
    index: RegionOrams,
    cache: RegionOrams,
    ring: QueryRing,
    shuffle: Shuffle,
    group: Group,
    /// `None` between groups.
    stage: Option<Stage>,
    memory: usize,
}

impl HoramLookup {
    #[inline(always)]
    pub(super) fn new(
        [index, cache]: [RegionOrams; 2],
        ring: QueryRing,
        shuffle: Shuffle,
        group: Group,
        memory: usize,
    ) -> Self {
        Self { index, cache, ring, shuffle, group, stage: None, memory }
    }

    #[inline(always)]
    pub(super) fn has_copy(&self) -> bool {
        self.group.epoch > 0
    }

    /// What the shuffle needs, if the next step is its own. Queries wait for it only as far as it must
    /// keep pace, to be ready after three quarters of the epoch.
    #[inline(always)]
    fn shuffle_need(&self) -> Option<Need> {
        let need = self.shuffle.need().filter(|_| self.stage.is_none())?;
        let [done, all] = self.shuffle.progress();
        let is_behind =
            3 * done * u64::from(self.group.epoch_len()) < 4 * all * u64::from(self.group.steps);
        let is_idle = self.group.first == self.ring.admitted;
        // The host holds the reads of only one of the two.
        (need == Need::Storage || is_idle || is_behind || self.group.is_spent()).then_some(need)
    }

    fn step_group(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let Self { index, cache, ring, group, stage, .. } = self;
        let regions = ring.regions();
        let is_idle = |orams: &RegionOrams| !(0..regions).any(|region| orams.is_busy(region));
        if stage.is_none() {
            group.start(ring.admitted);
        }
        if *stage.get_or_insert(Stage::Index) == Stage::Index {
            index.step(&mut IndexAccesses(group, ring), &mut host.storage)?;
            if group.is_indexed() && is_idle(index) && group.ask_for_pages(host) {
                *stage = Some(Stage::Pages);
            }
            return Ok(());
        }
        if stage.replace(Stage::Cache) == Some(Stage::Pages) {
            group.take_pages(host)?;
        }
        cache.step(&mut CacheAccesses { group, ring, scratch: host.scratch }, &mut host.storage)?;
        if group.is_answered(ring) && is_idle(cache) {
            group.finish();
            *stage = None;
        }
        Ok(())
    }
}

/// It cannot recover from a failed step: to ask for a page again would link two queries.
impl Lookup for HoramLookup {
    fn placement(&self) -> Placement {
        Placement { epoch: Some(self.group.epoch_len()), ..Placement::of(self.memory) }
    }

    fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    fn room(&self) -> usize {
        self.ring.room()
    }

    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        self.ring.admit(digests)
    }

    fn progress(&self) -> u64 {
        self.group.first
    }

    fn need(&self) -> Need {
        self.shuffle_need().unwrap_or(Need::Storage)
    }

    fn upkeep(&self) -> Option<Need> {
        self.shuffle.need()
    }

    #[inline(never)]
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        match self.shuffle_need() {
            Some(_) => self.shuffle.step(host)?,
            None => self.step_group(host)?,
        }
        if self.group.is_spent() && self.shuffle.need().is_none() {
            let epoch = self.shuffle.trade(&mut self.group.copies)?;
            self.group.start_epoch(epoch);
        }
        Ok(())
    }

    fn take(&mut self, out: &mut Records) {
        self.ring.take(out);
    }
}
