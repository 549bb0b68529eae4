//! The untrusted side of a circlegame service. It holds the dictionary, circles it through a
//! trusted application (TA), and carries clients' sealed messages to and fro. It sees no secret.

mod backend;
mod body;
mod device;
mod dictionary;
mod error;
mod link;
mod pump;
mod scratch;
#[cfg(feature = "server")]
mod server;

pub use backend::{Attester, Backend, BackendError, Instance, MAX_CALL_LEN};
pub use device::DeviceError;
pub use dictionary::{Dictionary, OpenError};
pub use error::HostError;
#[cfg(feature = "server")]
pub use server::{ReloadError, Server, ServerBuilder};
#[doc(hidden)]
pub use {
    backend::DevicePort, backend::StorageDevice, device::Device, link::Link, pump::DiskStore,
    pump::Pump, scratch::scratch_bytes_written,
};
