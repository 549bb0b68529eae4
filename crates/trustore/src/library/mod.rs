//! The enclave's end.

mod array;
mod channel;
mod client;
mod error;
mod file;
pub mod host;
mod packet;

pub use array::Array;
pub use channel::{Channel, Handshake};
pub use client::{Client, Transport};
pub use error::{ClientError, Error};
pub use file::File;
pub use packet::{Access, ObjectId, Operation, Packet, Span};
