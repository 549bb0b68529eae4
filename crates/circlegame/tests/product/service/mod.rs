//! The server, as operators run it.

mod access;
mod dates;
mod drain;
mod fairness;
mod overload;
mod process;
mod reload;
pub(crate) mod rig;
mod secret;
mod secret_command;
pub(crate) mod wire;
