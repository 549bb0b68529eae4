//! What a client and a trusted application say to each other: bytes in, bytes out.
//! `docs/protocol.md` gives the messages in order.
//!
//! It is an internal part of the `circlegame` crate. Only what that crate re-exports is stable.

#![no_std]

extern crate alloc;

pub mod channel;
pub mod device;
mod evidence;
pub mod frame;
pub mod handshake;
pub mod message;
pub mod quote;
pub mod token;

pub use evidence::{ChannelKey, Evidence, EvidenceType};

/// A message cannot be used. Which of these it is never depends on what was asked.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub enum ProtocolError {
    /// It is cut short, too long, or not of the type that was due.
    #[error("a message is malformed or out of place")]
    Malformed,
    /// The two sides have no version of the protocol in common.
    #[error("the client and the server have no protocol version in common")]
    NoCommonVersion,
    /// The other side does not hold the attested key, or a message was altered.
    #[error("the handshake failed: the peer lacks the attested key, or a message was altered")]
    Handshake,
    /// It was altered, or belongs to another session or direction.
    #[error("a message failed authentication")]
    Forged,
    /// It, or a later one, has been seen already.
    #[error("a message was replayed or reordered")]
    Replayed,
}
