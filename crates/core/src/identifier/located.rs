//! Identifiers that have a host: names, addresses, URLs, and the rules for many of them.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::net::IpAddr;

use zeroize::Zeroizing;

use super::{Digest, Identifier, IdentifierError, domain};
use crate::matching::{Host, HostPart, Location};

#[derive(Clone)]
pub(super) struct Located {
    location: Location,
    /// A URL's host, as a domain or an address.
    host_digest: Option<Zeroizing<Digest>>,
    exceptions: Vec<Location>,
}

impl Identifier {
    /// An IP address.
    pub fn ip(address: IpAddr) -> Self {
        let host = Host::from(address);
        let whole = host.whole();
        Self::at(Location::of_host(host, whole))
    }

    /// The rule that lists every address whose first `prefix_len` bits are those of `address`. With
    /// all of the bits, it is [that address](Self::ip).
    pub fn network(address: IpAddr, prefix_len: u8) -> Result<Self, IdentifierError> {
        let (host, part) = match (address, address.to_canonical(), prefix_len) {
            (IpAddr::V4(_), _, 0..=32) => (address.into(), HostPart::V4(prefix_len)),
            (IpAddr::V6(_), IpAddr::V4(_), 96..=128) => {
                (address.into(), HostPart::V4(prefix_len - 96))
            }
            (IpAddr::V6(v6), _, 0..=128) => (Host::V6(v6.to_bits()), HostPart::V6(prefix_len)),
            _ => return Err(IdentifierError::NotNetwork),
        };
        Ok(Self::at(Location::of_host(host, part)))
    }

    /// The rule that lists a domain name and every name below it. It may be a top-level domain.
    pub fn subdomains(name: &str) -> Result<Self, IdentifierError> {
        let name = domain::zone(name.as_bytes())?.into_owned();
        let labels = HostPart::labels_of(&name);
        Ok(Self::at(Location::of_host(Host::Name(name), labels)))
    }

    /// For a domain name, the [rule](Self::subdomains) that lists the names below it too.
    pub fn with_subdomains(&self) -> Option<Self> {
        self.location()?.zone().map(Self::at)
    }

    /// Cuts a hole in this rule, as `@@||ok.example.org^` does in `||example.org^`. What another
    /// entry lists stays listed.
    pub fn except(&mut self, exception: &Self) -> Result<(), IdentifierError> {
        match (&mut self.located, exception.location()) {
            (Some(rule), Some(hole)) if rule.location.can_except(hole) => {
                rule.exceptions.push(hole.clone());
                Ok(())
            }
            _ => Err(IdentifierError::NotInsideRule),
        }
    }

    #[doc(hidden)]
    pub fn at(location: Location) -> Self {
        let mut identifier = Self::from_digest(location.kind(), location.digests()[0]);
        let host_digest = location.host_digest().map(Zeroizing::new);
        identifier.located =
            Some(Box::new(Located { location, host_digest, exceptions: Vec::new() }));
        identifier
    }

    /// The digest to look for among the entries that match only themselves.
    #[doc(hidden)]
    pub fn exact_digest(&self) -> &Digest {
        self.located
            .as_ref()
            .and_then(|located| located.host_digest.as_deref())
            .unwrap_or(&self.digest)
    }

    #[doc(hidden)]
    pub fn location(&self) -> Option<&Location> {
        self.located.as_ref().map(|located| &located.location)
    }

    #[doc(hidden)]
    pub fn exceptions(&self) -> &[Location] {
        self.located.as_ref().map_or(&[], |located| &located.exceptions)
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(v4) => Self::V4(v4.to_bits()),
            IpAddr::V6(v6) => Self::V6(v6.to_bits()),
        }
    }
}
