//! A patch, which lies whole in private memory. Every query is looked up in it as well as in the
//! dictionary, whatever the engine.

mod loader;
mod lookup;

pub(crate) use loader::PatchLoader;
pub(crate) use lookup::PatchLookup;
