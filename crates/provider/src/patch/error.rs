//! Why a patch is not made.

use std::io;
use std::path::PathBuf;

use circlegame_core::header::DictionaryError;
use circlegame_core::{Kind, Purpose, UnixTime};

use crate::BuildError;

/// A patch was not made. The one before it is untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PatchError {
    /// A dictionary, or the patch beside it, is unreadable or damaged.
    #[error("cannot use {}", .0.display())]
    File(PathBuf, #[source] io::Error),
    /// A dictionary or a patch that was given in memory cannot be used.
    #[error(transparent)]
    Dictionary(#[from] DictionaryError),
    /// The files are not one dictionary, nor each shard of one build once.
    #[error("a patch is for one dictionary, or for all the shards of one build together")]
    NotOneList,
    /// The patches before this one do not come from one run, so some changes would be lost.
    #[error("the shards have different patches: put the last set of patches back, or build afresh")]
    UnevenPatches,
    /// A build with other values took the dictionary's place while the changes were collected.
    #[error("the dictionary was built again meanwhile, with other values")]
    Rebuilt,
    /// See [`PatchBuilder::MAX_CHANGES`](crate::PatchBuilder::MAX_CHANGES).
    #[error("a patch holds at most 250,000 changes since its base, so build the dictionary afresh")]
    TooManyChanges,
    /// The dictionary is secret, and its key was not given.
    #[error("the dictionary is secret, and there is no key for this build of it")]
    NoKey,
    /// Keys were given, and the patch would be public.
    #[error("the dictionary is not secret, so its patch cannot be")]
    NotSecret,
    /// An entry stands for something else than the dictionary's entries do.
    #[error("the new {kind} entries are of {added}, and the dictionary lists {listed}")]
    #[non_exhaustive]
    WrongPurpose {
        /// The kind.
        kind: Kind,
        /// What the dictionary's entries stand for.
        listed: Purpose,
        /// What the new one stands for.
        added: Purpose,
    },
    /// Servers and clients would refuse the patch.
    #[error("the patch would have expired already, at {0}")]
    Expired(UnixTime),
    /// As for a dictionary.
    #[error(transparent)]
    Build(#[from] BuildError),
}
