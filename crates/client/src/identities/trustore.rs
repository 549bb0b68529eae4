//! A policy file's entries for TrustOre devices.

use std::fmt;

use serde::{Deserialize, Deserializer};

use super::{FORMAT, hex};
use crate::{Board, TrustOrePin};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    #[serde(deserialize_with = "hex")]
    device_key: [u8; 32],
    #[serde(default)]
    board: Board,
}

impl<'de> Deserialize<'de> for TrustOrePin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Entry::deserialize(deserializer).map(|entry| Self::new(entry.device_key, entry.board))
    }
}

/// As a policy file.
impl fmt::Display for TrustOrePin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "format = {FORMAT}\n\n[[trustore]]")?;
        writeln!(f, "device-key = \"{:x}\"", base16ct::HexDisplay(&self.key))?;
        write!(f, "board = \"{}\"", self.board)
    }
}
