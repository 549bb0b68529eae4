//! The check that a channel ends in a trusted application.

use crate::{ChannelKey, EvidenceType, UnixTime};

/// Why a verifier turned evidence down.
pub type Rejection = Box<dyn std::error::Error + Send + Sync>;

/// Reads one type of evidence, and knows which applications to accept.
pub trait Verifier: Send + Sync {
    /// The type that it reads.
    fn evidence_type(&self) -> EvidenceType;

    /// Checks that `evidence`, which is untrusted, binds `key` to an accepted application.
    fn verify(
        &self,
        evidence: &[u8],
        key: &ChannelKey,
        now: UnixTime,
    ) -> Result<Assurance, Rejection>;
}

/// What accepted evidence is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assurance {
    /// Hardware keeps the queries from the host.
    Hardware,
    /// The application is the right one, but runs where the host can see into it.
    Simulated,
}

/// What a client has verified about the application at the other end of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attestation {
    /// The evidence that the policy accepted.
    pub evidence: EvidenceType,
    /// What that is worth.
    pub assurance: Assurance,
}
