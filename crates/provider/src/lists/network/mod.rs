//! Where a URL, a range of addresses, an email address or a phone number ends. Unlike a hash or a
//! name, each may hold the marks that otherwise set values apart.

mod phone;
mod range;
mod url;

use std::net::IpAddr;

use circlegame_core::{Identifier, Kind, parse_address};
pub(super) use phone::{is_likely_phone, leading_phone, likely_phone};
pub(super) use range::{between, range, range_on_line};
pub(super) use url::{
    has_scheme, host_of, is_of_analysis, is_one_url, is_url_cell, without_wildcards,
};

/// Whether a whole line or cell is one email address, with any `'` or `=` in it.
pub(super) fn is_one_email(text: &str) -> bool {
    let text = text.strip_prefix("mailto:").unwrap_or(text);
    text.contains('@')
        && !text.starts_with(['*', '`', '_', '@'])
        && !text.contains('|')
        && Identifier::parse(Kind::EMAIL, text).is_ok()
}

/// Whether it is an address that only its own machine or network knows.
pub(super) fn is_private(text: &str) -> bool {
    match parse_address(text) {
        Some(IpAddr::V4(v4)) => {
            v4.is_private() || v4.is_loopback() || v4.is_unspecified() || v4.is_broadcast()
        }
        Some(IpAddr::V6(v6)) => !matches!(v6.segments()[0], 0x2000..0x4000),
        None => false,
    }
}
