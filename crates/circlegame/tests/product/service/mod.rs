//! The server, as operators run it.

mod access;
mod drain;
mod overload;
mod process;
mod reload;
pub(crate) mod rig;
pub(crate) mod wire;
