//! Evidence from a platform that has a device key, but no attestation service: TrustZone.
//!
//! It proves that the holder of the device key vouches for the channel key. The platform gives
//! that key to any application with the right UUID, so it says nothing of the application's
//! version.

use ring::hmac;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::{ChannelKey, Evidence, EvidenceType, ProtocolError};

const CONTEXT: &[u8] = b"circlegame trustzone evidence 1";

/// One trusted application on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// The application's UUID, in the order in which it is written.
    pub uuid: [u8; 16],
    /// The Ed25519 key that the device derives for that UUID.
    pub key: [u8; 32],
}

impl Device {
    /// Vouches for a channel key, with the key that the device derived as `seed`.
    pub fn attest(seed: &[u8; 32], uuid: &[u8; 16], channel_key: &ChannelKey) -> Evidence {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed");
        let signature = pair.sign(&[CONTEXT, uuid, channel_key].concat());
        let data = [uuid, pair.public_key().as_ref(), signature.as_ref()].concat();
        Evidence { kind: EvidenceType::TRUSTZONE, data }
    }

    /// The device that vouches for `channel_key`. Anyone can make such evidence with a key of
    /// their own, so it means nothing until the device is found among the pinned ones.
    pub fn vouching(evidence: &[u8], channel_key: &ChannelKey) -> Result<Self, ProtocolError> {
        let (uuid, rest) = evidence.split_first_chunk().ok_or(ProtocolError::Malformed)?;
        let (key, signature) = rest.split_first_chunk().ok_or(ProtocolError::Malformed)?;
        UnparsedPublicKey::new(&ED25519, key)
            .verify(&[CONTEXT, uuid, channel_key].concat(), signature)
            .map_err(|_| ProtocolError::Forged)?;
        Ok(Self { uuid: *uuid, key: *key })
    }
}

/// Turns a draw of the platform's randomness into up to 32 bytes that nobody can predict without the
/// device's secret, even if the platform seeded itself from a clock.
pub fn hedge(secret: &[u8; 32], draw: &[u8; 32], bytes: &mut [u8]) {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), draw);
    bytes.copy_from_slice(&tag.as_ref()[..bytes.len()]);
}

#[cfg(test)]
mod tests {
    #[test]
    fn hedged_bytes_depend_on_both_the_secret_and_the_draw() {
        let hedged = |secret, draw| {
            let mut bytes = [0; 20];
            super::hedge(&[secret; 32], &[draw; 32], &mut bytes);
            bytes
        };
        assert!(hedged(1, 1) != hedged(2, 1) && hedged(1, 1) != hedged(1, 2));
    }
}
