//! How much of an item an entry fixes. A dictionary's shapes are public.

use serde::{Deserialize, Serialize};

/// The parts of a host and a path that an entry fixes. It lists every item that agrees in those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The part of the host.
    pub host: HostPart,
    /// The part of the path.
    pub path: PathPart,
}

/// A part of a host. Each family has its widest parts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum HostPart {
    /// This many labels at the end of a name.
    Labels(u8),
    /// A whole name.
    Name,
    /// This many bits at the start of an IPv4 address.
    V4(u8),
    /// This many bits at the start of an IPv6 address.
    V6(u8),
}

/// A part of a path, from the widest to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "u8", into = "u8")]
pub enum PathPart {
    /// Nothing, so that the item need be no URL.
    None,
    /// This many folders at the start. Every URL has zero.
    Folders(u8),
    /// The whole path.
    Page,
    /// The whole path and the query.
    Query,
}

impl Shape {
    /// Whether it is that of a domain or an address, which match only themselves.
    pub fn is_exact(self) -> bool {
        self.path == PathPart::None && self.host.is_whole()
    }

    /// The narrowest shape that is as wide as both. Two entries overlap only if they agree in it.
    pub fn join(self, other: Self) -> Option<Self> {
        (self.host.family() == other.host.family())
            .then(|| Self { host: self.host.min(other.host), path: self.path.min(other.path) })
    }

    /// Whether it fixes no more than the other does.
    pub fn contains(self, other: Self) -> bool {
        self.join(other) == Some(self)
    }

    /// Whether a hole of this shape clears an item that an entry of the shape `hit` lists.
    ///
    /// An entry that lies inside the hole is the more specific, and wins. So does a URL below the
    /// root against a hole that names only a host: a good site can hold a bad file.
    pub fn overrides(self, hit: Self) -> bool {
        let is_inside = self != hit && self.contains(hit);
        let is_below_host = self.path == PathPart::None && hit.path > PathPart::Folders(0);
        self.host.family() == hit.host.family() && !is_inside && !is_below_host
    }
}

impl HostPart {
    /// The whole host, in each family.
    pub const WHOLE: [Self; 3] = [Self::Name, Self::V4(32), Self::V6(128)];

    /// Its index in [`Self::WHOLE`]. An item belongs to one family at most.
    pub fn family(self) -> usize {
        match self {
            Self::Labels(_) | Self::Name => 0,
            Self::V4(_) => 1,
            Self::V6(_) => 2,
        }
    }

    /// Whether it leaves nothing of the host out.
    pub fn is_whole(self) -> bool {
        Self::WHOLE.contains(&self)
    }
}

impl PathPart {
    /// The most folders that have a code.
    pub const MAX_FOLDERS: u8 = u8::MAX - 3;
}

impl From<u8> for PathPart {
    fn from(code: u8) -> Self {
        match code {
            0 => Self::None,
            1 => Self::Page,
            2 => Self::Query,
            _ => Self::Folders(code - 3),
        }
    }
}

impl From<PathPart> for u8 {
    fn from(part: PathPart) -> Self {
        match part {
            PathPart::None => 0,
            PathPart::Page => 1,
            PathPart::Query => 2,
            PathPart::Folders(count) => count.saturating_add(3),
        }
    }
}
