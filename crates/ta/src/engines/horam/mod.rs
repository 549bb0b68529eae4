//! The `horam` engine, for a dictionary that is larger than memory. `docs/horam.md` has the design.
//!
//! A region's blocks and some dummies lie on the host's disk, in the order of their secret random
//! *labels*. A query reads its block from there the first time, and an unread dummy after that. So the
//! host sees one record that it has not seen before, whatever is asked.

mod copy;
mod group;
mod lookup;
mod plan;
mod planes;
mod shuffle;

use alloc::boxed::Box;

use group::{CELL_LEN, Group};
use lookup::HoramLookup;
use plan::Plan;
use shuffle::Shuffle;

use super::oram::{BlockTable, Packing, Preset, QueryRing, RegionOrams, config};
use super::{EngineSetup, Loader, Lookup};
use crate::boundary::Need;
use crate::exchange::Exchange;
use crate::storage::{Medium, PAGE_LEN};
use crate::{Fault, Tee};

pub(super) fn start(setup: &EngineSetup, tee: &mut dyn Tee) -> Result<Box<dyn Loader>, Fault> {
    let (EngineSetup { layout, kernel, .. }, table) = (*setup, setup.blocked()?);
    let regions = table.grid().regions();
    let packing =
        Packing::new(Preset::Shortest, table.grid().region(), table.grid().depth() as u32);
    let plan = Plan::new(packing.blocks(), packing.block_len as usize / size_of::<u32>(), regions);
    // The ORAMs' caches are the only part that can shrink. They get an eighth in all.
    let share = (setup.memory / 16) >> regions.ilog2();
    let index = config(plan.cells(), CELL_LEN, kernel, share);
    let cache = config(plan.epoch, packing.block_len, kernel, share);
    // This holds a few full frames. More would only wait, and a reload needs the room.
    let ring_budget = setup.memory.min(4 << 20);
    let memory = regions * (index.memory()? + cache.memory()?) as usize
        + Shuffle::memory(&plan, layout, &packing)
        + Group::memory(&plan)
        + QueryRing::memory(&table, ring_budget);
    setup.check_room(memory)?;

    let index = RegionOrams::new(&index, regions, 0, tee)?;
    let cache = RegionOrams::new(&cache, regions, index.end(), tee)?;
    let reserves =
        [(Medium::Disk, plan.disk_pages() * PAGE_LEN as u64), (Medium::Memory, cache.end())];
    let ring = QueryRing::new(BlockTable { table, packing, kernel }, ring_budget)?;
    let (shuffle, copies) = Shuffle::new(plan, layout, packing, kernel, tee)?;
    let group = Group::new(plan, kernel, copies)?;
    let lookup = Box::new(HoramLookup::new([index, cache], ring, shuffle, group, memory));
    Ok(Box::new(HoramLoader { lookup, reserves: Some(reserves) }))
}

/// Makes the first copy.
struct HoramLoader {
    lookup: Box<HoramLookup>,
    /// Until the host has been asked for them.
    reserves: Option<[(Medium, u64); 2]>,
}

impl Loader for HoramLoader {
    fn need(&self) -> Option<Need> {
        match self.reserves {
            Some(_) => Some(Need::Nothing),
            None => self.lookup.upkeep().filter(|_| !self.lookup.has_copy()),
        }
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let Some(reserves) = self.reserves.take() else { return self.lookup.step(host) };
        reserves.into_iter().for_each(|(medium, len)| host.storage.reserve(medium, len));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault> {
        Ok(self.lookup)
    }
}
