//! Ranges of addresses, as the fewest networks that make them up.

use std::net::{IpAddr, Ipv4Addr};

use circlegame_core::defang::refang;
use circlegame_core::parse_address;
use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};

use crate::lists::words::{bare, trim};

/// `first-last`, `192.0.2.1-50`, or `192.0.2.*`.
pub(in crate::lists) fn range(text: &str) -> Option<IpSubnets> {
    if text.ends_with(".*") && text.len() < 16 && !text.trim_end_matches(['.', '*']).contains('*') {
        return between(&text.replace('*', "0"), &text.replace('*', "255"));
    }
    let (first, last) = text.split_once(['-', '–']).or_else(|| text.split_once(" to "))?;
    match (first.rsplit_once('.'), last.parse::<u8>()) {
        (Some((start, _)), Ok(end)) => between(first, &format!("{start}.{end}")),
        _ => address(last).and(between(first, last)),
    }
}

/// `last` may also be a mask or the length of a prefix.
pub(in crate::lists) fn between(first: &str, last: &str) -> Option<IpSubnets> {
    let first = address(first)?;
    let mask = || {
        ipnet::ipv4_mask_to_prefix(
            last.parse::<Ipv4Addr>().ok().filter(|mask| mask.octets()[0] == 255)?,
        )
        .ok()
    };
    let (first, last) = match last.trim_start_matches('/').parse().ok().or_else(mask) {
        Some(len) => {
            IpNet::new(first, len).map(|network| (network.network(), network.broadcast())).ok()?
        }
        None => (first, address(last)?),
    };
    match (first, last) {
        (IpAddr::V4(first), IpAddr::V4(last)) if first <= last => {
            Some(Ipv4Subnets::new(first, last, 0).into())
        }
        (IpAddr::V6(first), IpAddr::V6(last)) if first <= last => {
            Some(Ipv6Subnets::new(first, last, 0).into())
        }
        _ => None,
    }
}

/// The range on a line that has one: `first - last`, PeerGuardian's `name:first-last`, or two
/// fields that are the ends of a block, as DShield has them.
pub(in crate::lists) fn range_on_line(text: &str) -> Option<IpSubnets> {
    // The usual line is a name or a hash, and must cost little.
    if !text.contains([' ', '\t', ',', ';', '|', '-', '–', '*']) {
        return None;
    }
    let block = || {
        let mut fields =
            text.split([' ', '\t', ',', ';', '|']).map(bare).filter(|field| !field.is_empty());
        let (first, last) = (fields.next()?, fields.next()?);
        address(last)?;
        // Two addresses that are no range seldom have such ends.
        let is_block = |network: IpNet| network.max_prefix_len() - network.prefix_len() >= 3;
        between(first, last).filter(|networks| networks.into_iter().all(is_block))
    };
    let before_remark = trim(text.split(['#', ';', ',']).next().unwrap_or(text));
    range(before_remark).or_else(|| range(text.rsplit_once(':')?.1)).or_else(block)
}

fn address(text: &str) -> Option<IpAddr> {
    let text = trim(text);
    let is_possible =
        text.len() < 64 && text.starts_with(|c: char| c.is_ascii_hexdigit() || c == ':');
    is_possible.then(|| parse_address(&refang(text)))?
}
