//! What can go wrong for a host.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use circlegame_ta::Fault;

use crate::{BackendError, OpenError};

/// A host cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// The back end is missing, or its instance died.
    #[error("the back end failed")]
    Backend(#[source] BackendError),
    /// The trusted application refused.
    #[error(transparent)]
    Refused(#[from] Fault),
    /// The trusted application's reply makes no sense.
    #[error("the trusted application's reply is malformed")]
    BadReply,
    /// The address cannot be listened on.
    #[error("cannot listen")]
    Listen(#[source] io::Error),
    /// The operating system gave no thread.
    #[error("cannot start a thread")]
    Thread(#[source] io::Error),
    /// A file of keys or of tokens cannot be used.
    #[error("cannot use {}", .0.display())]
    File(PathBuf, #[source] io::Error),
    /// A bearer token could not travel in an HTTP header.
    #[error("a token is one word of printable ASCII")]
    BadToken,
    /// The dictionary is signed by none of the providers' keys.
    #[error("the dictionary is signed by a key that is not listed")]
    UnlistedKey,
    /// A call into the back end, or to the scratch folder's disk, did not return within this limit.
    #[error("a call into the back end or to the disk did not return within {0:?}")]
    Hung(Duration),
    /// The first dictionary is unreadable or damaged.
    #[error("cannot open the dictionary")]
    Open(#[source] OpenError),
    /// One of several dictionaries cannot be served. A server with only one gives the cause itself.
    #[error("cannot serve dictionary number {}", .index + 1)]
    #[non_exhaustive]
    Dictionary {
        /// Its place in the order in which they were added, from 0.
        index: usize,
        /// The cause.
        source: Box<HostError>,
    },
    /// Clients pick a dictionary by its name, so they could not tell these two apart.
    #[error(
        "two dictionaries are named {name:?}: each needs a name of its own, and the shards of one \
         list need a server each"
    )]
    #[non_exhaustive]
    SameName {
        /// That name.
        name: String,
        /// Their places in the order in which they were added, from 0.
        indexes: [usize; 2],
    },
    /// A file in the scratch folder cannot be made, read or written. The text names the folder.
    #[error(transparent)]
    Scratch(io::Error),
    /// A packet cannot be carried to the TrustOre device, or its reply back.
    #[error("cannot use the TrustOre device")]
    Device(#[source] BackendError),
    /// The quota would limit nobody.
    #[error("a quota limits each bearer token, and the server has no tokens")]
    QuotaWithoutTokens,
    /// The quota's span is out of range.
    #[error("a quota's span must be above zero, and at most 100 years")]
    BadQuotaSpan,
}
