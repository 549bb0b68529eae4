//! What every party in circlegame agrees on: identifiers, provider keys, the dictionary format,
//! and where an item lies in each representation.
//!
//! It is an internal part of the `circlegame` crate. Only what that crate re-exports is stable.

#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod encoding;
mod engine;
pub mod hashing;
pub mod header;
mod identifier;
mod info;
pub mod key;
pub mod layout;
#[cfg(feature = "std")]
pub mod matching;
pub mod patch;
mod purpose;
#[cfg(feature = "std")]
mod regular_file;
mod representation;
pub mod secret;
mod shard;
#[cfg(feature = "std")]
mod stamps;
#[cfg(feature = "std")]
pub mod text_file;
mod time;
mod value;

pub use engine::{Engine, EngineInfo};
pub use identifier::{DIGEST_LEN, Digest, Identifier, IdentifierError, Kind};
#[cfg(feature = "std")]
pub use identifier::{Region, Term, defang, parse_address, words};
pub use info::DictionaryInfo;
pub use patch::{Patch, PatchInfo};
pub use purpose::Purpose;
#[cfg(feature = "std")]
pub use regular_file::open_regular;
pub use representation::Representation;
pub use secret::{DictionaryKeys, DictionaryKeysError};
pub use shard::Shard;
#[cfg(feature = "std")]
pub use stamps::{FileStamp, Stamps};
pub use time::UnixTime;
pub use value::{Value, ValueType, Values};
