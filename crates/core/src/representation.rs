//! The codes that name representations.

use core::fmt;

use serde::{Deserialize, Serialize};

/// How a dictionary encodes its entries. Clients need not know it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Representation {
    /// The paper's 4-ary cuckoo table of fingerprints.
    Cuckoo,
    /// A Bloom filter, with one probe for each bit of the promise.
    Bloom,
    /// The differences between the sorted hashes. It is the smallest, but only
    /// [`Engine::PAGED`](crate::Engine::PAGED) runs it.
    Differences,
    /// A cuckoo table whose four slots are two pairs. It is the fastest, and holds up to two
    /// billion entries.
    #[default]
    Paired,
}

impl Representation {
    /// Every representation in this release.
    pub const ALL: &[Self] = &[Self::Cuckoo, Self::Bloom, Self::Differences, Self::Paired];

    /// Its name on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuckoo => "cuckoo",
            Self::Bloom => "bloom",
            Self::Differences => "differences",
            Self::Paired => "paired",
        }
    }

    /// Whether it has a slot for each entry, beside which a value can lie.
    pub const fn holds_values(self) -> bool {
        matches!(self, Self::Cuckoo | Self::Paired)
    }

    /// Its line in `--help`.
    #[doc(hidden)]
    pub const fn summary(self) -> &'static str {
        match self {
            Self::Cuckoo => "The paper's 4-ary cuckoo table",
            Self::Bloom => "A Bloom filter",
            Self::Differences => "The differences between sorted hashes",
            Self::Paired => "A cuckoo table whose four slots are two pairs. The fastest",
        }
    }

    /// Its number in a header.
    #[doc(hidden)]
    pub const fn code(self) -> u16 {
        self as u16 + 1
    }

    pub(crate) fn from_code(code: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.code() == code)
    }
}

impl fmt::Display for Representation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
