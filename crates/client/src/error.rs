//! Why there is no answer. No error names a queried item.

use std::sync::Arc;
use std::time::Duration;

use circlegame_core::header::DictionaryError;

use crate::{
    DictionaryInfo, Engine, EvidenceType, IdentifierError, Kind, ProtocolError, Purpose, Reason,
    UnixTime,
};

/// A query has no answer. That never means "clear".
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The service cannot be reached, or will not answer now.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    /// The service is not one that the policy accepts.
    #[error(transparent)]
    Untrusted(#[from] Untrusted),
    /// The dictionaries that were asked do not hold one whole list between them.
    #[error(transparent)]
    Shards(#[from] ShardError),
    /// The dictionary has no entry of this kind, so "clear" would mean nothing.
    #[error("the dictionary holds no {} entries; it holds {}", .kind.label(), .held.join(", "))]
    #[non_exhaustive]
    KindMissing {
        /// What was asked.
        kind: Kind,
        /// The labels of the dictionary's kinds.
        held: Vec<String>,
    },
    /// The dictionary has none of the kinds that name such an [`Item`](crate::Item).
    #[error(
        "the dictionary holds no {} entries, so it lists no {purpose}; it holds {}",
        .wanted.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or "),
        .held.join(", ")
    )]
    #[non_exhaustive]
    NoKindFor {
        /// What was asked about.
        purpose: Purpose,
        /// The kinds that could name it.
        wanted: &'static [Kind],
        /// The labels of the dictionary's kinds.
        held: Vec<String>,
    },
    /// The dictionary's entries stand for something else, so "clear" would mean nothing.
    #[error("the dictionary's {kind} entries are of {listed}, not of {asked}")]
    #[non_exhaustive]
    WrongPurpose {
        /// The kind of those entries.
        kind: Kind,
        /// What they stand for.
        listed: Purpose,
        /// What was asked about.
        asked: Purpose,
    },
    /// An [`Item`](crate::Item) lacks a kind by which the dictionary may list it.
    #[error("the dictionary holds {kind} entries, and an item has no {kind} form")]
    #[non_exhaustive]
    FormMissing {
        /// That kind.
        kind: Kind,
    },
    /// A [`Term`](crate::Term) is no identifier.
    #[error(transparent)]
    Unreadable(#[from] IdentifierError),
    /// A [`Term`](crate::Term) is a network that no rule covers. Parts of it may still be listed.
    #[error("no rule lists this whole network; ask about its addresses")]
    PartOfNetwork,
    /// The queries were chosen for a dictionary with other kinds than the one that is now served.
    #[error("the server changed to a dictionary with other kinds")]
    KindsChanged,
    /// The dictionary's rules make an item cost more queries than the engine takes at once.
    #[error(
        "an item costs {queries} queries in this dictionary, and its engine takes {most} at once"
    )]
    #[non_exhaustive]
    TooManyQueries {
        /// The queries for one item.
        queries: usize,
        /// The most in a request.
        most: usize,
    },
    /// A secret dictionary needs a key that is not among those given.
    #[error("there is no key for this build of the secret dictionary {name:?}, version {version}")]
    #[non_exhaustive]
    KeyMissing {
        /// The name in the header.
        name: String,
        /// The version in the header.
        version: u64,
    },
    /// The caller's own input cannot be used.
    #[error("{0}")]
    Usage(&'static str),
}

/// The ways in which a service can be out of reach.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// There is no connection.
    #[error("cannot connect to the server")]
    Connect(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The server, or a proxy before it, wants a bearer token that the client does not have.
    #[error("the server refused the client's token, or wants one (HTTP 401)")]
    Unauthorized,
    /// The server, or a proxy before it, answered with this status in place of a WebSocket.
    #[error("the server refused the connection with HTTP status {0}")]
    Http(u16),
    /// The connection ended before the answer.
    #[error("the connection to the server was lost")]
    Disconnected,
    /// The deadline passed.
    #[error("the server did not answer in time")]
    TimedOut,
    /// The host turned the request down.
    #[error("the server refused: {0}")]
    Refused(Reason),
    /// The dictionary or the engine changed under the request. Ask again.
    #[error("the server changed its dictionary during the request")]
    Changed,
}

/// The ways in which a service can fail the policy.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Untrusted {
    /// No hardware protects the queries.
    #[error("the server's trusted hardware is only simulated, so it could read every query")]
    Simulated,
    /// The policy has no verifier for this evidence.
    #[error("the server's evidence is {0}, and the policy has no verifier for that")]
    NoVerifier(EvidenceType),
    /// A verifier turned the evidence down.
    #[error("the server's evidence was rejected")]
    Evidence(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The TLS certificate is not valid for the server's name, or no trusted authority issued it.
    #[error("the server's TLS certificate was rejected")]
    Certificate(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The dictionary is signed by a key that the policy does not pin.
    #[error("the dictionary is signed by another provider's key")]
    UnknownProvider,
    /// The provider signed it, but as another dictionary.
    #[error("the dictionary is named {served:?}, not {wanted:?}")]
    #[non_exhaustive]
    WrongName {
        /// The name in the header.
        served: String,
        /// The name in the policy.
        wanted: String,
    },
    /// The dictionary's expiry has come.
    #[error("the dictionary expired at {0}")]
    Expired(UnixTime),
    /// The version is below the policy's least, or below one that this client has seen.
    #[error("the dictionary is too old: its version is {version}, and the least is {least}")]
    #[non_exhaustive]
    OldVersion {
        /// The version in the header.
        version: u64,
        /// The least that is accepted.
        least: u64,
    },
    /// The build is older than the policy's greatest age.
    #[error("the dictionary is too old: it was built at {built_at}, over {max_age:?} ago")]
    #[non_exhaustive]
    OldBuild {
        /// The time in the header.
        built_at: UnixTime,
        /// The greatest age that is accepted.
        max_age: Duration,
    },
    /// The policy has a greatest age, and the build is dated over an hour ahead of the clock.
    #[error(
        "the dictionary is dated in the future, so its age is unknown: it was built at \
         {built_at}, and this machine's clock says {now}"
    )]
    #[non_exhaustive]
    FutureBuild {
        /// The time in the header.
        built_at: UnixTime,
        /// The time by the client's clock.
        now: UnixTime,
    },
    /// The engine would let the host learn about queries.
    #[error("the server runs {0}, which does not hide queries from the host")]
    LeakyEngine(Engine),
    /// The dictionary is on a TrustOre device that could be the host's own.
    #[error("the server keeps its dictionary on a TrustOre device that the policy does not list")]
    UnlistedDevice,
    /// The dictionary's header cannot be used.
    #[error(transparent)]
    Dictionary(#[from] DictionaryError),
    /// A message was altered, replayed or made up.
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
}

/// The ways in which dictionaries can fail to be one set of shards. Indexes count from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShardError {
    /// Part of the list was not asked.
    #[error("the list is split into {count} shards, and shard {index} is missing; give them all")]
    #[non_exhaustive]
    Missing {
        /// The first that is missing.
        index: u16,
        /// The number in the set.
        count: u16,
    },
    /// Two of them hold the same part.
    #[error("shard {index} is there twice; give each shard once")]
    #[non_exhaustive]
    Repeated {
        /// That part.
        index: u16,
    },
    /// One of several holds a whole list.
    #[error("several dictionaries must be the shards of one list, and one of these is no shard")]
    Unsharded,
    /// They come from different builds, as they do while an update rolls out.
    #[error("the shards come from different builds, of versions {oldest} and {newest}")]
    #[non_exhaustive]
    Mismatched {
        /// The lowest version among them.
        oldest: u64,
        /// The highest.
        newest: u64,
    },
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unavailable(Unavailable::Refused(reason)) => reason.is_transient(),
            Self::Unavailable(Unavailable::Http(status)) => matches!(status, 408 | 429 | 500..600),
            Self::Unavailable(Unavailable::Unauthorized) => false,
            Self::Unavailable(_) | Self::Shards(ShardError::Mismatched { .. }) => true,
            _ => false,
        }
    }

    /// The one to report: the first lasting error, or else the first transient one.
    pub(crate) fn worst(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        errors.into_iter().min_by_key(Self::is_transient)
    }

    /// Whether it depends on the kinds that were asked about. Such an error is reported only after
    /// every request has gone out, or the host would learn those kinds.
    pub(crate) fn is_deferred(&self) -> bool {
        matches!(self, Self::KindMissing { .. } | Self::WrongPurpose { .. })
    }

    pub(crate) fn kind_missing(dictionary: &DictionaryInfo, kind: Kind) -> Self {
        Self::KindMissing {
            kind,
            held: dictionary.kinds().map(|(label, _)| label.into()).collect(),
        }
    }

    pub(crate) fn check_purpose(
        dictionary: &DictionaryInfo,
        kind: Kind,
        asked: Purpose,
    ) -> Result<(), Self> {
        match dictionary.purpose(kind) {
            Some(listed) if listed != asked => Err(Self::WrongPurpose { kind, listed, asked }),
            _ => Ok(()),
        }
    }
}

impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        Untrusted::Protocol(error).into()
    }
}
