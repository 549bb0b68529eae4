//! The TrustOre devices that a client accepts.

use std::fmt;

use crate::{Assurance, ChannelKey};

/// What whoever enrolled a device found it to be. It cannot know this itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "identities", derive(serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Board {
    /// It may run code that anyone can sign, so it counts as simulated.
    #[default]
    Development,
    /// It has secure boot, a secret hardware key and real randomness, and runs only its owner's code.
    Real,
}

impl Board {
    /// A device that is listed both ways gets the lesser trust. `None` if it is not listed.
    pub(crate) fn judge(is_listed_as: impl Fn(Self) -> bool) -> Option<Assurance> {
        let levels = [(Self::Development, Assurance::Simulated), (Self::Real, Assurance::Hardware)];
        levels.into_iter().find_map(|(board, level)| is_listed_as(board).then_some(level))
    }
}

impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Real { "real" } else { "development" })
    }
}

/// One TrustOre device. Whoever has its secret key can see where each query reads, and a secret
/// dictionary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrustOrePin {
    pub(crate) key: ChannelKey,
    pub(crate) board: Board,
}

impl TrustOrePin {
    /// The model and the simulator, whose secret key is published.
    pub const SIMULATED: Self = Self { key: *b"\xbe\xcb\xdf\x9c\xe6\xa3\x75\xf4\xe8\xd0\x26\x64\x6b\xc8\x77\xfd\x75\x79\x6d\x3a\x51\xd8\x85\xf9\x05\x20\x1f\x94\x49\x6b\x78\x3d", board: Board::Development };

    /// The device with this public key. The published one is never [`Board::Real`].
    pub fn new(key: ChannelKey, board: Board) -> Self {
        if key == Self::SIMULATED.key { Self::SIMULATED } else { Self { key, board } }
    }
}
