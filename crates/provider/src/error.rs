//! What can go wrong for a provider.

use std::io;
use std::path::PathBuf;

use circlegame_core::Representation;
use circlegame_core::key::KeyError;

/// A dictionary was not built. Whatever stood at the output's path is untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Such a dictionary would call everything clear.
    #[error("the list has no entry")]
    NoEntries,
    /// The table would be larger than the format allows.
    #[error(
        "the list has more entries than one dictionary holds (two billion, or four as cuckoo), so split it into shards"
    )]
    TooManyEntries,
    /// The header would be larger than the format allows.
    #[error("the list has more kinds than one dictionary holds (32)")]
    TooManyKinds,
    /// The false-positive promise is out of range.
    #[error("the false-positive bits must be from 1 to 30, not {0}")]
    FprBits(u8),
    /// The number of shards is out of range.
    #[error("a set has from 2 to 256 shards, not {0}")]
    Shards(u16),
    /// Only the paged engine serves this representation, and it would show the list to the host.
    #[error("a {0} dictionary cannot be secret, since only the paged engine serves it")]
    CannotBeSecret(Representation),
    /// The name breaks the rule for names.
    #[error(transparent)]
    Name(#[from] KeyError),
    /// The operating system gave no randomness.
    #[error("the system's random number generator failed")]
    Random,
    /// The signer failed.
    #[error("signing failed")]
    Signer(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The signer's signature is not valid for its own public key.
    #[error("the signer's signature does not match its public key")]
    BadSignature,
    /// The check before signing failed, which means a bug or faulty memory.
    #[error("an entry is missing from the finished table, so it was not signed")]
    LostEntry,
    /// The scratch space could not be used. Most likely its disk is full.
    #[error("cannot use scratch space in {}", .folder.display())]
    #[non_exhaustive]
    Scratch {
        /// Where it lies.
        folder: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The output could not be written.
    #[error("cannot write {}", .path.display())]
    #[non_exhaustive]
    Write {
        /// The output.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

/// A key was not made, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyFileError {
    /// The contents, or the name, are not valid.
    #[error(transparent)]
    Invalid(#[from] KeyError),
    /// The operating system gave no randomness.
    #[error("the system's random number generator failed")]
    Random,
    /// Keys are never overwritten.
    #[error("{} already exists, and keys are never overwritten", .0.display())]
    Exists(PathBuf),
    /// A file could not be read or written.
    #[error("cannot access {}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}
