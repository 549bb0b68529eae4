//! Pins for trusted applications in TrustZone.

use std::fmt;

use circlegame_protocol::device::Device;
use serde::Deserialize;
use uuid::Uuid;

use super::{FORMAT, hex};
use crate::{Assurance, Board, ChannelKey, EvidenceType, Rejection, UnixTime, Verifier};

/// One trusted application on one TrustZone device. It names no version of the application:
/// whoever can sign one with this UUID for this device is trusted.
///
/// It displays as a policy file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TrustZonePin {
    uuid: Uuid,
    #[serde(deserialize_with = "hex")]
    device_key: [u8; 32],
    #[serde(default)]
    board: Board,
}

/// Why TrustZone evidence was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PinError {
    /// The evidence is damaged, or is for another channel key.
    #[error("the device's signature does not cover the channel key")]
    BadSignature,
    /// The evidence is sound, but from a device or an application that is not pinned.
    #[error("the policy does not pin this device and trusted application")]
    NotPinned,
}

impl TrustZonePin {
    /// Pins whichever device made this evidence. That is safe only while the device is in your
    /// own hands.
    pub fn enrol(evidence: &[u8], key: &ChannelKey, board: Board) -> Result<Self, PinError> {
        let device = Device::vouching(evidence, key).map_err(|_| PinError::BadSignature)?;
        Ok(Self { uuid: Uuid::from_bytes(device.uuid), device_key: device.key, board })
    }
}

impl fmt::Display for TrustZonePin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "format = {FORMAT}\n\n[[trustzone]]\nuuid = \"{}\"", self.uuid)?;
        writeln!(f, "device-key = \"{:x}\"", base16ct::HexDisplay(&self.device_key))?;
        write!(f, "board = \"{}\"", self.board)
    }
}

pub(super) struct TrustZoneVerifier(pub(super) Vec<TrustZonePin>);

impl Verifier for TrustZoneVerifier {
    fn evidence_type(&self) -> EvidenceType {
        EvidenceType::TRUSTZONE
    }

    fn verify(
        &self,
        evidence: &[u8],
        key: &ChannelKey,
        _: UnixTime,
    ) -> Result<Assurance, Rejection> {
        let seen = TrustZonePin::enrol(evidence, key, Board::default())?;
        let is_pinned = |board: Board| self.0.contains(&TrustZonePin { board, ..seen });
        Ok(Board::judge(is_pinned).ok_or(PinError::NotPinned)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Identities, IdentitiesError};

    const KEY: ChannelKey = [3; 32];

    fn evidence(seed: u8, uuid: u8) -> Vec<u8> {
        Device::attest(&[seed; 32], &[uuid; 16], &KEY).data
    }

    fn file(board: Board) -> String {
        TrustZonePin::enrol(&evidence(1, 2), &KEY, board).unwrap().to_string()
    }

    fn verify(file: &str, evidence: &[u8], key: &ChannelKey) -> Result<Assurance, PinError> {
        let pins = TrustZoneVerifier(file.parse::<Identities>().unwrap().trustzone);
        pins.verify(evidence, key, UnixTime(0)).map_err(|error| *error.downcast().unwrap())
    }

    #[test]
    fn only_a_board_marked_real_counts_as_hardware() {
        let unmarked = file(Board::Real).replace("board = \"real\"", "");
        assert_eq!(verify(&file(Board::Real), &evidence(1, 2), &KEY), Ok(Assurance::Hardware));
        for file in [file(Board::Development), unmarked] {
            assert_eq!(verify(&file, &evidence(1, 2), &KEY), Ok(Assurance::Simulated));
        }
    }

    #[test]
    fn another_device_application_or_channel_is_refused() {
        let (file, good) = (file(Board::Real), evidence(1, 2));
        assert_eq!(verify(&file, &evidence(9, 2), &KEY), Err(PinError::NotPinned));
        assert_eq!(verify(&file, &evidence(1, 9), &KEY), Err(PinError::NotPinned));
        assert_eq!(verify(&file, &good, &[9; 32]), Err(PinError::BadSignature));
        for at in 0..good.len() {
            let flipped = [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
            assert_eq!(verify(&file, &flipped, &KEY), Err(PinError::BadSignature));
            assert_eq!(verify(&file, &good[..at], &KEY), Err(PinError::BadSignature));
        }
    }

    #[test]
    fn a_faulty_file_names_its_fault() {
        let (good, fault) =
            (file(Board::Real), |text: &str| text.parse::<Identities>().unwrap_err());
        assert_eq!(fault("format = 1"), IdentitiesError::Empty);
        assert_eq!(fault("format = 2\nlater = true"), IdentitiesError::UnknownFormat(2));
        for (text, cause) in [
            (String::new(), "missing field `format`"),
            (good.replace("board", "baord"), "unknown field `baord`"),
            (good.replace("real", "mine"), "unknown variant `mine`"),
            (good.replace("key = \"", "key = \"0"), "64 hex digits"),
        ] {
            assert!(fault(&text).to_string().contains(cause), "{}", fault(&text));
        }
    }
}
