//! The `oram` and `oram-paper` engines, which are the paper's Cuckoo-on-ORAM. A query reads its
//! slots in each region from trees that the host holds encrypted. `horam` and `trustore` use their parts too.

mod cursor;
mod loader;
mod lookup;
mod preset;
mod regions;
mod ring;

pub(super) use cursor::RegionCursor;
pub(super) use loader::start;
pub(super) use preset::{Packing, Preset, config};
pub(super) use regions::{Accesses, MAX_REGIONS, RegionOrams};
pub(super) use ring::{BlockTable, QueryRing};
