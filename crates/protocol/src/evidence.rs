//! What a trusted application shows to prove where it runs.

use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

/// The public X25519 key at which a channel ends. A trusted application draws one at each start.
pub type ChannelKey = [u8; 32];

/// A platform's proof that a [`ChannelKey`] belongs to a given trusted application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// Which verifier can read it.
    pub kind: EvidenceType,
    /// The proof, in that verifier's format.
    pub data: Vec<u8>,
}

/// An open code for the format of [`Evidence`]. Codes from `0x8000` up are free for your own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EvidenceType(pub u16);

impl EvidenceType {
    /// No proof at all: the application runs in the host's own process.
    pub const SIMULATED: Self = Self(1);
    /// A signature by a key that a TrustZone device derives for one application.
    pub const TRUSTZONE: Self = Self(2);
    /// An SGX quote of the DCAP kind, with its collateral.
    pub const SGX: Self = Self(3);
    /// A TDX guest's quote, with its collateral.
    pub const TDX: Self = Self(4);
}

impl fmt::Display for EvidenceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SIMULATED => f.write_str("simulated"),
            Self::TRUSTZONE => f.write_str("from TrustZone"),
            Self::SGX => f.write_str("from SGX"),
            Self::TDX => f.write_str("from TDX"),
            Self(code) => write!(f, "of type {code}"),
        }
    }
}
