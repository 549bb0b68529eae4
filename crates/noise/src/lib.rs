//! The Noise NK handshake, with ML-KEM beside X25519 so that a recording stays secret from a
//! quantum computer. A client runs it with a trusted application, and that runs it with a TrustOre device.
//!
//! It is an internal part of the `circlegame` crate. Only what that crate re-exports is stable.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod handshake;
mod primitives;
mod resolver;
#[cfg(feature = "ring")]
mod with_ring;

pub use handshake::{Entropy, Initiator, KeyPair, PublicKey, TransportKeys};
pub use primitives::{Key, Primitives, Sha256, Tag, nonce_bytes};
#[cfg(feature = "ring")]
pub use with_ring::{Ring, noise_nonce};

/// A message was altered, or the peer lacks the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forged;
