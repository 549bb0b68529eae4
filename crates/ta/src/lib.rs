//! The trusted application (TA) of circlegame, for any trusted execution environment (TEE).
//!
//! To run it in an enclave of your own, implement [`Tee`], make a [`Ta`], and pass each of the
//! host's calls to [`Ta::call`]. It needs a heap, but no clock, thread, socket or storage. Wrap
//! the allocator in [`WipeOnFree`]. The feature `trustore` adds that engine.

#![no_std]

extern crate alloc;

mod application;
#[doc(hidden)]
pub mod boundary;
mod budget;
#[doc(hidden)]
pub mod enclave;
mod engines;
mod exchange;
mod input;
mod load;
mod patch;
mod pending;
mod records;
mod release;
mod service;
mod sessions;
#[doc(hidden)]
pub mod storage;
mod tee;

pub use application::Ta;
pub use boundary::{Fault, MAX_REPLY_LEN};
pub use circlegame_core::header::DictionaryError;
pub use circlegame_core::{Engine, Representation};
pub use circlegame_oblivious::{Kernel, WipeOnFree};
pub use circlegame_protocol::{ChannelKey, Evidence, EvidenceType, ProtocolError};
pub use input::{Input, Parts};
pub use tee::{Tee, TeeError};

/// The UUID under which OP-TEE knows the application, unless it is built with another.
#[doc(hidden)]
pub const TRUSTZONE_UUID: &str = "908fd841-99f2-4be6-a49d-cbb92acbaad6";
