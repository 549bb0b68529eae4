//! The `oram` and `oram-paper` engines, which are the paper's Cuckoo-on-ORAM. A query reads its
//! slots in each region from trees that the host holds encrypted.

mod loader;
mod lookup;
mod preset;
mod regions;

pub(super) use loader::start;
pub(super) use preset::Preset;
