//! The provider's side of circlegame: keys, list readers, and the builder that compiles a list
//! into a signed dictionary.
//!
//! A list is public to its provider, so nothing here runs in constant time but the signing.

mod atomic;
mod builder;
mod error;
mod key;
pub mod lists;
mod placement;
mod table;

pub use builder::{Builder, Progress, Report};
pub use error::{BuildError, KeyFileError};
pub use key::{SecretKey, Signer};
