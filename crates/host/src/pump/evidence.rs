//! The evidence that a pump shows to clients.

use circlegame_protocol::message::{Message, Offer, Version};
use circlegame_ta::boundary::Attestation;

use super::Pump;
use crate::HostError;

impl Pump {
    /// The application's key, evidence and kernel.
    pub fn attestation(&self) -> &Attestation {
        &self.attestation
    }

    /// Gets fresh evidence for the same key. If that fails, the old evidence stays.
    pub fn renew_evidence(&mut self) -> Result<(), HostError> {
        self.attestation = self.link.attest()?;
        Ok(())
    }

    /// The reply to a hello, for the version that it led to.
    pub fn offer(attestation: &Attestation, version: Version) -> Vec<u8> {
        let Attestation { channel_key, evidence, .. } = attestation.clone();
        Offer { version, channel_key, evidence }.encode()
    }
}
