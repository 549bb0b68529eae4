//! Where a URL, a range of addresses or a phone number ends. Unlike a hash or a name, each may
//! hold the marks that otherwise set values apart.

use std::net::IpAddr;

use circlegame_core::{Identifier, Kind, parse_address};
use ipnet::{IpSubnets, Ipv4Subnets, Ipv6Subnets};

use super::defang::refang;
use super::form::Form;
use super::words::{is_among, trim};

/// Sites whose pages describe indicators. Feeds link to them from columns named only `url`.
const ANALYSIS_SITES: &str = "virustotal.com abuse.ch urlscan.io hybrid-analysis.com any.run tria.ge \
    joesandbox.com alienvault.com phishtank.com phishtank.org spamhaus.org abuseipdb.com mitre.org \
    malshare.com koodous.com malpedia.caad.fkie.fraunhofer.de";

/// The fewest digits of a number that nothing but its form marks as a phone's.
const MIN_PHONE_DIGITS: usize = 7;

/// Whether the text starts as `https://` or `hxxp[:]//` does.
pub(super) fn has_scheme(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    (2..=8).contains(&(text.len() - rest.len()))
        && ["://", "[:]//", "[://]"].iter().any(|mark| rest.starts_with(mark))
}

/// Whether a whole line or cell is one URL, with all of its commas and brackets.
pub(super) fn is_one_url(text: &str) -> bool {
    let starts_url = has_scheme(text) || {
        let host = text.split_once('/').map(|(host, _)| host).unwrap_or_default();
        !host.contains([',', ';', '|', '^', '=', '"', '#', '$', ' '])
            && !host.is_empty()
            && Form::of(text) == Form::Url
    };
    if !starts_url {
        return false;
    }
    // In a query, another URL may well follow a comma.
    let before_query = text.split(['?', '=']).next().unwrap_or(text);
    let after_scheme = before_query.split_once("//").map_or(before_query, |(_, rest)| rest);
    let host = after_scheme.split('/').next().unwrap_or_default();
    if host.contains([',', ';', '|']) || before_query.split([',', ';', '|']).skip(1).any(has_scheme)
    {
        return false;
    }
    let Some((first, rest)) = text.split_once(char::is_whitespace) else { return true };
    // A file's name may have a space in it. Otherwise the rest is a remark or another value.
    let last = rest.rsplit(' ').next().unwrap_or(rest);
    let is_open = first.matches('/').count() > 2
        && !first.ends_with(['/', ',', ';'])
        && !first.rsplit('/').next().unwrap_or_default().contains('.');
    is_open
        && !text.contains('\t')
        && rest.starts_with(|c: char| c.is_alphanumeric() || c == '(')
        && !rest.contains("://")
        && Form::of(
            last.rsplit([')', '/']).next().map_or(last.into(), |end| format!("a{end}")).as_str(),
        )
        .is_file()
}

/// Whether a whole line or cell is one email address, with any `'` or `=` in it.
pub(super) fn is_one_email(text: &str) -> bool {
    text.contains('@')
        && !text.starts_with(['*', '`', '_', '@'])
        && !text.contains('|')
        && Identifier::parse(Kind::EMAIL, text).is_ok()
}

/// Whether a URL leads to a page about an indicator.
pub(super) fn is_of_analysis(url: &str) -> bool {
    let host = url.split('/').nth(2).unwrap_or_default();
    let mut parents = std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1));
    parents.any(|name| is_among(name, ANALYSIS_SITES))
}

/// The fewest networks that make up `first-last`.
pub(super) fn range(text: &str) -> Option<IpSubnets> {
    let (first, last) = text.split_once(['-', '–'])?;
    between(first, last)
}

pub(super) fn between(first: &str, last: &str) -> Option<IpSubnets> {
    match (address(first)?, address(last)?) {
        (IpAddr::V4(first), IpAddr::V4(last)) if first <= last => {
            Some(Ipv4Subnets::new(first, last, 0).into())
        }
        (IpAddr::V6(first), IpAddr::V6(last)) if first <= last => {
            Some(Ipv6Subnets::new(first, last, 0).into())
        }
        _ => None,
    }
}

/// The range on a line that has one: `first - last`, PeerGuardian's `name:first-last`, or DShield's
/// first address, last address and prefix length.
pub(super) fn range_on_line(text: &str) -> Option<IpSubnets> {
    let dshield = || {
        let mut fields = text.split_whitespace();
        let networks = between(fields.next()?, fields.next()?)?;
        let len = fields.next()?.parse::<u8>().ok()?;
        Some(networks).filter(|networks| networks.map(|network| network.prefix_len()).eq([len]))
    };
    let before_remark = text.split(['#', ';', ',']).next().unwrap_or(text);
    range(before_remark).or_else(|| range(text.rsplit_once(':')?.1)).or_else(dshield)
}

/// The phone number that starts a line or a cell, before any remark or further field.
pub(super) fn leading_phone(text: &str) -> Option<&str> {
    let text = text.strip_prefix("- ").or_else(|| text.strip_prefix("* ")).unwrap_or(text);
    let start = if text.starts_with("tel:") { 4 } else { 0 };
    let end = text[start..].find(|c: char| c.is_alphabetic() || "#,;|\t\":".contains(c));
    let (number, rest) = text.split_at(end.map_or(text.len(), |end| start + end));
    // As in `1-800-FLOWERS`, or a hash.
    let is_apart =
        !rest.starts_with(char::is_alphabetic) || number.trim_end_matches('(').ends_with(' ');
    let number = number.trim_end_matches(|c: char| !c.is_ascii_digit());
    (is_apart && Kind::of_form(number) == Some(Kind::PHONE)).then_some(number)
}

/// Whether a number with the form of a phone's is too long for a count, and is no date.
pub(super) fn is_likely_phone(number: &str) -> bool {
    let lens: Vec<_> =
        number.split(' ').next().unwrap_or(number).split(['-', '/', '.']).map(str::len).collect();
    let is_date = matches!(lens[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 4]);
    !is_date && number.bytes().filter(u8::is_ascii_digit).count() >= MIN_PHONE_DIGITS
}

fn address(text: &str) -> Option<IpAddr> {
    let text = trim(text);
    let is_possible =
        text.len() < 64 && text.starts_with(|c: char| c.is_ascii_hexdigit() || c == ':');
    is_possible.then(|| parse_address(&refang(text)))?
}
