//! The ways in which people write IP addresses and networks.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Identifier, IdentifierError};

/// An address, with or without brackets, a zone or a port.
pub fn parse(text: &str) -> Option<IpAddr> {
    let is_port = |port: &str| number::<u16>(port).is_some();
    let bare = match text.strip_prefix('[') {
        Some(rest) => {
            let (inner, after) = rest.split_once(']')?;
            (after.is_empty() || after.strip_prefix(':').is_some_and(is_port)).then_some(inner)?
        }
        None => text.split_once(':').filter(|(_, port)| is_port(port)).map_or(text, |(v4, _)| v4),
    };
    match bare.split_once('%') {
        Some((v6, zone)) if is_zone(zone) => v6.parse::<Ipv6Addr>().ok().map(IpAddr::V6),
        _ => bare_address(bare),
    }
}

/// A network as `address/length`, or as an IPv4 address with a mask.
pub(super) fn parse_network(text: &str) -> Result<Identifier, IdentifierError> {
    let parts = text.split_once('/').and_then(|(address, len)| {
        let address = bare_address(address)?;
        let from_mask = || {
            let mask = len.parse::<Ipv4Addr>().ok().filter(|_| address.is_ipv4())?.to_bits();
            (mask.leading_ones() == mask.count_ones()).then_some(mask.count_ones() as u8)
        };
        Some((address, number(len).or_else(from_mask)?))
    });
    let (address, len) = parts.ok_or(IdentifierError::NotNetwork)?;
    Identifier::network(address, len)
}

fn bare_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        // DShield pads every part to three digits. A zero before only some could mean octal.
        let mut parts = text.split('.').map(|part| number(part).filter(|_| part.len() == 3));
        let octets = [parts.next()??, parts.next()??, parts.next()??, parts.next()??];
        parts.next().is_none().then(|| IpAddr::from(Ipv4Addr::from(octets)))
    })
}

fn number<T: core::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn is_zone(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_one_address() {
        let digest = |text| *Identifier::ip(parse(text).unwrap()).digest();
        for text in ["192.0.2.7:443", "192.000.002.007", "::ffff:192.0.2.7", "[::FFFF:c000:207]:80"]
        {
            assert_eq!(digest(text), digest("192.0.2.7"), "{text}");
        }
        for text in ["[fe80::1]", "[fe80::1%eth0]:53", "FE80:0::1%2"] {
            assert_eq!(digest(text), digest("fe80::1"), "{text}");
        }
        for text in [
            "",
            "192.0.2",
            "192.0.02.7",
            "192.0.2.256",
            "192.0.2.7:",
            "192.0.2.7:65536",
            "[::1]80",
            "1.2.3.4%a",
            "::1%",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn every_spelling_is_one_network() {
        let digest = |text| *parse_network(text).unwrap().digest();
        for text in ["192.0.2.77/24", "192.0.2.0/255.255.255.0", "::ffff:192.0.2.0/120"] {
            assert_eq!(digest(text), digest("192.0.2.0/24"), "{text}");
        }
        assert_ne!(digest("192.0.2.0/25"), digest("192.0.2.0/24"));
        assert_eq!(&digest("192.0.2.7/32"), Identifier::ip([192, 0, 2, 7].into()).digest());
        for text in
            ["192.0.2.0", "192.0.2.0/", "192.0.2.0/33", "::/129", "192.0.2.0/255.0.255.0", "::/+1"]
        {
            assert!(parse_network(text).is_err(), "{text}");
        }
    }
}
