//! A host and a path, and their digest when cut down to a shape.

use alloc::string::String;
use alloc::vec::Vec;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use super::{HostPart, PathPart, Shape};
use crate::identifier::digests;
use crate::{Digest, Kind};

/// Where a name, an address, a URL or a rule lies. In a query it is secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Location {
    host: Host,
    path: Option<Path>,
    /// The shape that it has as an entry.
    shape: Shape,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Host {
    Name(String),
    V4(u32),
    V6(u128),
}

/// The digests of a path's parts. A long path is so hashed once, and not once for each shape.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Path {
    /// From the root down.
    folders: Vec<Digest>,
    /// Absent if the last of the folders is the whole path.
    page: Option<Digest>,
    query: Option<Digest>,
}

impl Location {
    /// A host, or the rule that fixes a part of it.
    pub(crate) fn of_host(host: Host, part: HostPart) -> Self {
        Self { host, path: None, shape: Shape { host: part, path: PathPart::None } }
    }

    pub(crate) fn of_url(host: Host, path: Path) -> Self {
        let host_part = match &host {
            // A lone label is an intranet's name, and must not list a top-level domain.
            Host::Name(name) if name.contains('.') => HostPart::labels_of(name),
            _ => host.whole(),
        };
        let path_part = match path {
            Path { query: Some(_), .. } => PathPart::Query,
            Path { page: Some(_), .. } => PathPart::Page,
            _ => PathPart::Folders((path.folders.len() - 1) as u8),
        };
        Self { host, path: Some(path), shape: Shape { host: host_part, path: path_part } }
    }

    /// The shape that it has as an entry.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The kind that it has as an entry.
    pub fn kind(&self) -> Kind {
        kind_of(self.shape)
    }

    /// Its own digest and twin.
    pub fn digests(&self) -> [Digest; 2] {
        self.digests_at(self.shape).unwrap_or_default()
    }

    /// The digest and the twin of the one entry of this shape that would list it. `None` if no such
    /// entry can, as when it has fewer labels.
    pub fn digests_at(&self, shape: Shape) -> Option<[Digest; 2]> {
        let path = match (shape.path, &self.path) {
            (PathPart::None, _) => None,
            (_, None) => return None,
            (PathPart::Folders(count), Some(path)) => Some(path.folders.get(usize::from(count))?),
            (PathPart::Page, Some(path)) => Some(path.page.as_ref()?),
            (PathPart::Query, Some(path)) => Some(path.query.as_ref()?),
        };
        self.hash(shape, path)
    }

    /// The same without the twin.
    pub fn digest_at(&self, shape: Shape) -> Option<Digest> {
        self.digests_at(shape).map(|[digest, _]| digest)
    }

    /// For a URL, the digest of its host as a domain or an address.
    pub(crate) fn host_digest(&self) -> Option<Digest> {
        let shape = Shape { host: self.host.whole(), path: PathPart::None };
        self.path.as_ref().and_then(|_| self.digest_at(shape))
    }

    /// The entry for the root URL of its host, or of its zone.
    pub fn root(&self) -> Self {
        let shape = Shape { path: PathPart::Folders(0), ..self.shape };
        Self { host: self.host.clone(), path: Some(Path::new(b"/", None)), shape }
    }

    /// Whether this entry lists all that the other one does.
    pub fn contains(&self, other: &Self) -> bool {
        self.shape.contains(other.shape) && other.digests_at(self.shape) == Some(self.digests())
    }

    /// Whether it is a rule, and the other is a narrower host or rule inside it.
    pub fn can_except(&self, other: &Self) -> bool {
        other.path.is_none() && self.shape != other.shape && self.contains(other)
    }

    /// For a name, the rule that lists it with the names below it.
    pub(crate) fn zone(&self) -> Option<Self> {
        let Host::Name(name) = &self.host else { return None };
        let rule = || Self::of_host(self.host.clone(), HostPart::labels_of(name));
        self.shape.is_exact().then(rule)
    }

    fn hash(&self, shape: Shape, path: Option<&Digest>) -> Option<[Digest; 2]> {
        // A URL has a whole host, though as an entry it lists the names below that too.
        let known = if self.path.is_some() { self.host.whole() } else { self.shape.host };
        if shape.host.family() != known.family() || shape.host > known {
            return None;
        }
        let mut address = [0; 16];
        let host = match (&self.host, shape.host) {
            (Host::Name(name), HostPart::Labels(count)) => last_labels(name, count)?.as_bytes(),
            (Host::Name(name), _) => name.as_bytes(),
            (Host::V4(bits), HostPart::V4(len)) => {
                address = prefix(u128::from(*bits) << 96, len);
                &address[..4]
            }
            (Host::V6(bits), HostPart::V6(len)) => {
                address = prefix(*bits, len);
                &address
            }
            _ => return None,
        };
        let tag = match shape.host {
            HostPart::Labels(count) => [0, count],
            HostPart::Name => [1, 0],
            HostPart::V4(len) => [2, len],
            HostPart::V6(len) => [3, len],
        };
        let kind = kind_of(shape);
        let both = match path {
            Some(path) => digests(kind, &[&tag, host, path]),
            None if shape.is_exact() => digests(kind, &[host]),
            None => digests(kind, &[&tag, host]),
        };
        address.zeroize();
        Some(both)
    }
}

impl Host {
    pub(crate) fn whole(&self) -> HostPart {
        match self {
            Self::Name(_) => HostPart::Name,
            Self::V4(_) => HostPart::V4(32),
            Self::V6(_) => HostPart::V6(128),
        }
    }
}

impl HostPart {
    /// All the labels of a name, which has 127 at most.
    pub(crate) fn labels_of(name: &str) -> Self {
        Self::Labels(name.split('.').count() as u8)
    }
}

impl Path {
    /// `path` is canonical, and so starts with a slash.
    pub(crate) fn new(path: &[u8], query: Option<&[u8]>) -> Self {
        let so_far = |hash: &Context| -> Digest {
            bytemuck::pod_read_unaligned(&hash.clone().finish().as_ref()[..size_of::<Digest>()])
        };
        let (mut hash, mut folders, mut page) = (Context::new(&SHA256), Vec::new(), None);
        let mut segments = path.split_inclusive(|byte| *byte == b'/').peekable();
        // Room for all, since growth would leave copies behind.
        let most = usize::from(PathPart::MAX_FOLDERS) + 1;
        folders.reserve_exact(segments.clone().take(most).count());
        while let Some(segment) = segments.next() {
            hash.update(segment);
            if segment.ends_with(b"/") && folders.len() < most {
                folders.push(so_far(&hash));
            } else if segments.peek().is_none() {
                page = Some(so_far(&hash));
            }
        }
        let query = query.map(|query| {
            hash.update(b"?");
            hash.update(query);
            so_far(&hash)
        });
        Self { folders, page, query }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        match self {
            Self::Name(name) => name.zeroize(),
            Self::V4(bits) => bits.zeroize(),
            Self::V6(bits) => bits.zeroize(),
        }
    }
}

impl Drop for Path {
    fn drop(&mut self) {
        self.folders.zeroize();
        self.page.zeroize();
        self.query.zeroize();
    }
}

fn kind_of(shape: Shape) -> Kind {
    match shape.host {
        _ if shape.path != PathPart::None => Kind::URL,
        HostPart::Name => Kind::DOMAIN,
        HostPart::Labels(_) => Kind::SUBDOMAINS,
        whole if whole.is_whole() => Kind::IP,
        _ => Kind::NETWORK,
    }
}

fn last_labels(name: &str, count: u8) -> Option<&str> {
    let starts = name.rmatch_indices('.').map(|(dot, _)| dot + 1);
    starts.chain([0]).nth(usize::from(count).checked_sub(1)?).map(|start| &name[start..])
}

fn prefix(bits: u128, len: u8) -> [u8; 16] {
    (bits & !u128::MAX.checked_shr(len.into()).unwrap_or(0)).to_be_bytes()
}
