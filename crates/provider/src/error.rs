//! What can go wrong for a provider.

use std::io;
use std::path::PathBuf;

use circlegame_core::key::KeyError;
use circlegame_core::{Representation, UnixTime};

/// A dictionary was not built. Whatever stood at the output's path is untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Such a dictionary would call everything clear.
    #[error("the list has no entry")]
    NoEntries,
    /// Such a dictionary would call everything clear.
    #[error("every entry of the list is excluded")]
    AllExcluded,
    /// The entries before it have not been checked against it.
    #[error("every exclusion must come before the first entry")]
    LateExclusion,
    /// See [`Builder::MAX_EXCLUDED_HOSTS`](crate::Builder::MAX_EXCLUDED_HOSTS).
    #[error("more than 20 million names, addresses, URLs and rules are excluded")]
    TooManyExclusions,
    /// See [`Builder::MAX_QUERIES_PER_ITEM`](crate::Builder::MAX_QUERIES_PER_ITEM).
    #[error(
        "the URLs, rules and exceptions have so many different depths and prefix lengths that an \
         item would cost more than 1024 queries, so split the list"
    )]
    TooManyRuleShapes,
    /// The table would be larger than the format allows.
    #[error(
        "the list has more entries than one dictionary holds (four billion, or two as paired), \
         so split it into more shards"
    )]
    TooManyEntries,
    /// The header would be larger than the format allows.
    #[error("the list has more kinds than one dictionary holds (32)")]
    TooManyKinds,
    /// The false-positive promise is out of range.
    #[error("the false-positive bits must be from 1 to 30, not {0}")]
    FprBits(u8),
    /// The values' width is out of range.
    #[error("a value has from 1 to 32 bytes and a count up to 8, not {0}")]
    ValueWidth(u8),
    /// See [`Values::MAX_NAME_LEN`](circlegame_core::Values::MAX_NAME_LEN).
    #[error("the name of the values is longer than 256 bytes")]
    ValueName,
    /// An entry's value has another type than the dictionary's values, or has too many bytes.
    #[error("a value does not suit the type and the width of the dictionary's values")]
    ValueMismatch,
    /// The entries before it have none.
    #[error("the values must be set before the first entry or exclusion")]
    LateValues,
    /// The representation has no slot for each entry.
    #[error("a {0} dictionary holds no values, but a paired or a cuckoo one does")]
    NoValues(Representation),
    /// The number of shards is out of range.
    #[error("a set has from 2 to 256 shards, not {0}")]
    Shards(u16),
    /// Only the paged engine serves this representation, and it would show the list to the host.
    #[error("a {0} dictionary cannot be secret, since only the paged engine serves it")]
    CannotBeSecret(Representation),
    /// The [guards](crate::Guards) found the list, or one kind in it, much shorter than before.
    #[error(
        "the build would shrink the {} in {} from {before} to {after}, as if a list were cut short",
        .kind.as_ref().map_or("entries".into(), |label| format!("{label} entries")),
        .path.display()
    )]
    #[non_exhaustive]
    Shrinks {
        /// The earlier dictionary, or one of its shards.
        path: PathBuf,
        /// The kind's label, or `None` for the whole list.
        kind: Option<String>,
        /// The entries in the earlier build, over all its shards.
        before: u64,
        /// The entries in this one.
        after: u64,
        /// The least [`max_shrink`](crate::Guards::max_shrink) that would allow it.
        percent: u8,
    },
    /// The [guards](crate::Guards) kept an expired dictionary from replacing one that is in force.
    #[error(
        "the new dictionary expired at {expiry}, and would replace {}, which is still good",
        .path.display()
    )]
    #[non_exhaustive]
    Expired {
        /// The earlier dictionary, or one of its shards.
        path: PathBuf,
        /// The new one's expiry.
        expiry: UnixTime,
    },
    /// The [guards](crate::Guards) kept a public dictionary from following a secret one.
    #[error(
        "{} is secret, and the new dictionary would show its list to the host",
        .path.display()
    )]
    #[non_exhaustive]
    NoLongerSecret {
        /// The earlier dictionary, or one of its shards.
        path: PathBuf,
    },
    /// The [guards](crate::Guards) could not read the file that would be replaced.
    #[error("cannot read {}, to check the new dictionary against it", .path.display())]
    #[non_exhaustive]
    Unreadable {
        /// That file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The default version cannot rise.
    #[error("the dictionary before this one has the highest version that there is")]
    NoHigherVersion,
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
