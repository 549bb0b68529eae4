//! The provider's side of circlegame: keys, list readers, and the builder that compiles a list
//! into a signed dictionary, or into a patch on one.
//!
//! A list is public to its provider, so nothing here runs in constant time but the signing.

mod atomic;
mod builder;
mod compiled;
mod encode;
mod error;
mod guards;
mod key;
mod keys;
pub mod lists;
mod output;
mod patch;
mod scratch;
mod secret;
mod value;
mod version;
pub mod zip;

#[doc(hidden)]
pub use atomic::replace_file;
pub use builder::{Builder, Progress, Report};
pub use error::{BuildError, KeyFileError};
pub use guards::Guards;
pub use key::{SecretKey, Signer};
pub use output::{read_header, read_patch_header};
pub use patch::{PatchBuilder, PatchError, PatchReport};
pub use value::RawValue;
