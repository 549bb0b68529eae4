//! What can go wrong.

/// A request has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device has another key, or the host altered or replayed a packet or its reply. Open a new
    /// channel: the objects of this one are lost.
    #[error("the device has another key, or a packet or its reply was altered or replayed")]
    Forged,
    /// The host says that the device missed a deadline, and so has wiped all channels and objects.
    #[error("the device missed a deadline, and has wiped its channels and objects")]
    Restarted,
    /// The device has as many channels as it can.
    #[error("the device has no room for another channel")]
    Crowded,
    /// The device's memory, or its table of objects, is full.
    #[error("the device has no room for the object")]
    NoRoom,
    /// An object is not this channel's, or an access is not within it. That access did nothing and
    /// gave zeros. The others were carried out.
    #[error("the object is not this channel's, or an access is not within it")]
    Refused,
    /// The accesses do not fit in a packet, or their data has another length.
    #[error("the accesses do not fit in a packet, or their data has another length")]
    BadShape,
}

/// A request through a [`Client`](crate::Client) has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError<E> {
    /// The packet could not be carried.
    #[error("cannot reach the device")]
    Transport(#[source] E),
    /// It was, and failed.
    #[error(transparent)]
    Device(#[from] Error),
}
