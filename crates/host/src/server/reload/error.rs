//! Why a reload fails.

use std::io::ErrorKind;

use circlegame_core::UnixTime;
use circlegame_ta::Fault;

use crate::{HostError, OpenError};

/// A dictionary cannot take the place of the one in service.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReloadError {
    /// Its file is unreadable or damaged.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The list of keys cannot be read.
    #[error("the listed keys cannot be read")]
    Keys(#[source] HostError),
    /// None of the listed keys signed it.
    #[error("it is signed by a key that is not listed")]
    UnlistedKey,
    /// It is another dictionary.
    #[error("it is named {offered:?}, not {serving:?}")]
    #[non_exhaustive]
    WrongName {
        /// Its name.
        offered: String,
        /// The name in service.
        serving: String,
    },
    /// Its shard's index or count differs, or only one of the two is a shard.
    #[error("it is not the same shard of the list as the one in service")]
    WrongShard,
    /// Its version is lower, or is the same and was built earlier.
    #[error("it is older: its version is {offered}, and {serving} is in service")]
    #[non_exhaustive]
    Older {
        /// Its version.
        offered: u64,
        /// The version in service.
        serving: u64,
    },
    /// Clients would refuse it.
    #[error("it expired at {0}")]
    Expired(UnixTime),
    /// The trusted application cannot serve it.
    #[error("the trusted application refused it")]
    Refused(#[source] Fault),
    /// The engine's file in the scratch folder cannot be made, read or written.
    #[error("{0}")]
    Scratch(String),
    /// No instance of the trusted application lived to serve it.
    #[error("no trusted application was running to load it")]
    NoWorker,
    /// It is secret, and was still waiting for its key when another came, or the server stopped.
    #[error("its key had not been released when it was withdrawn")]
    NoKey,
    /// Its build time is over an hour ahead of this machine's clock. In service, it would make
    /// every correctly dated build look older.
    #[error(
        "it is dated in the future, at {0}, over an hour ahead of this machine: check this \
         machine's clock and the builder's"
    )]
    FutureDated(UnixTime),
    /// It is another build with the version and the build time of the one in service, so it may
    /// be the older of the two.
    #[error(
        "it may be older: another build of version {0} from the same second is in service, so \
         give it a higher version"
    )]
    SameVersion(u64),
    /// It is another patch with the version of the one in service, so it lacks some of that one's changes.
    #[error(
        "another patch of version {0} is in service, and this one was not made from it: put that \
         one back and patch again, or build afresh"
    )]
    ForkedPatch(u64),
    /// The server has several dictionaries, and none has its name.
    #[error("it is named {0:?}, and no dictionary of that name is in service")]
    UnknownName(String),
}

impl ReloadError {
    pub(crate) const LABELS: &[&str] = &[
        "unreadable",
        "damaged",
        "unreadable_keys",
        "unlisted_key",
        "wrong_name",
        "wrong_shard",
        "older",
        "same_version",
        "expired",
        "future_dated",
        "refused",
        "scratch",
        "no_worker",
        "no_key",
    ];

    /// Whether it was not the file's fault, so that another try may succeed. A failure of the engine's
    /// file comes after the dictionary has been copied, so regular tries would wear the disk out.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Open(OpenError::Patch(_, error)) => error.kind() != ErrorKind::InvalidData,
            other => matches!(other, Self::Open(OpenError::Io(_)) | Self::NoWorker),
        }
    }

    pub(super) fn label(&self) -> &'static str {
        match self {
            Self::Open(_) if self.is_transient() => "unreadable",
            Self::Open(_) => "damaged",
            Self::Keys(_) => "unreadable_keys",
            Self::UnlistedKey => "unlisted_key",
            Self::WrongName { .. } | Self::UnknownName(_) => "wrong_name",
            Self::WrongShard => "wrong_shard",
            Self::Older { .. } => "older",
            Self::SameVersion(_) | Self::ForkedPatch(_) => "same_version",
            Self::Expired(_) => "expired",
            Self::FutureDated(_) => "future_dated",
            Self::Refused(_) => "refused",
            Self::Scratch(_) => "scratch",
            Self::NoWorker => "no_worker",
            Self::NoKey => "no_key",
        }
    }
}
