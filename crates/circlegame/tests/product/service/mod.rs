//! The server, as operators run it.

mod access;
mod dates;
mod device;
mod drain;
mod fairness;
mod gate;
mod hangs;
mod overload;
mod process;
mod quota;
mod reload;
mod renewal;
mod resident;
pub(crate) mod rig;
#[cfg(target_os = "linux")]
mod scratch;
mod secret;
mod secret_command;
mod several;
mod several_command;
mod startup;
pub(crate) mod wire;
