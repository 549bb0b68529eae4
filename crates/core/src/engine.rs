//! The codes that name engines.

use core::fmt;

use serde::{Deserialize, Serialize};

/// The algorithm with which a trusted application looks queries up. Later releases add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Engine(u16);

impl Engine {
    /// Routes the wanted rows to the queries through a butterfly network. It leaks nothing.
    pub const ROUTED: Self = Self(1);

    /// The paper's algorithm. It hides queries only from a host that sees no finer than 4 KiB
    /// pages, so clients refuse it unless their policy allows it.
    pub const PAGED: Self = Self(2);

    /// Reads each query's slots through Path ORAM, from trees that the host holds encrypted. It
    /// leaks nothing.
    pub const ORAM: Self = Self(3);

    /// [`Self::ORAM`] with the paper's 4 KiB blocks, which is slower. It leaks nothing.
    pub const ORAM_PAPER: Self = Self(4);

    /// The engine with this number on the wire, known to this release or not.
    pub const fn from_code(code: u16) -> Self {
        Self(code)
    }

    /// The engine's number on the wire.
    pub const fn code(self) -> u16 {
        self.0
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::ROUTED
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ROUTED => f.write_str("routed"),
            Self::PAGED => f.write_str("paged"),
            Self::ORAM => f.write_str("oram"),
            Self::ORAM_PAPER => f.write_str("oram-paper"),
            Self(code) => write!(f, "engine {code}"),
        }
    }
}
