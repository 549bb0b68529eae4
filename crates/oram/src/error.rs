//! Why an ORAM could not be made or used.

use circlegame_oblivious::OutOfMemory;

/// A failure of the ORAM itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A field of the [`Config`](crate::Config) breaks the rule given.
    #[error("the ORAM's configuration is invalid: {0}")]
    Config(&'static str),
    /// Private memory could not be allocated.
    #[error("the ORAM has too little private memory")]
    OutOfMemory,
    /// The address is past the last block. Nothing was changed.
    #[error("the address is past the ORAM's last block")]
    Address,
    /// The buffer is not one block long. Nothing was changed.
    #[error("the buffer is not one block long")]
    Length,
    /// A bucket is not what was last written there. The ORAM is discarded.
    #[error("a bucket failed authentication")]
    Tampered,
    /// The stash is full. The ORAM is discarded.
    #[error("the ORAM's stash overflowed")]
    Overflow,
    /// The call is not the one that [`Machine::step`](crate::Machine::step) asks for, as when an
    /// access was abandoned. The ORAM is discarded.
    #[error("an ORAM access was abandoned, or its steps are out of order")]
    OutOfOrder,
    /// The blocks and keys were erased after an earlier failure.
    #[error("the ORAM was discarded after an earlier failure")]
    Discarded,
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}
