//! The canonical form of a URL: its host as a browser reads it, and its path by Safe Browsing's
//! rules. The scheme, the user, the port and the fragment are no part of it.

use alloc::string::String;
use alloc::vec::Vec;
use core::net::IpAddr;

use url::Url;
use zeroize::Zeroizing;

use super::IdentifierError;
use super::domain::MAX_NAME_LEN;
use crate::matching::{Host, Location, Path};

/// Chrome's limit.
const MAX_URL_LEN: usize = 2 << 20;

pub(super) fn parse(text: &str) -> Result<Location, IdentifierError> {
    if text.len() > MAX_URL_LEN {
        return Err(IdentifierError::UrlTooLong);
    }
    // A browser skips these wherever they are.
    let text = Zeroizing::new(text.replace(['\t', '\r', '\n'], ""));
    let rest = after_scheme(&text).ok_or(IdentifierError::NotUrl)?;
    // Only under a scheme of the web are hosts decoded, and backslashes read as slashes.
    let url = Url::parse(&Zeroizing::new(["http://", rest].concat()));
    let url = url.map_err(|_| IdentifierError::NotUrl)?;
    let host = url.host().and_then(host).ok_or(IdentifierError::NotUrl);
    let target = unescape(url[url::Position::BeforePath..url::Position::AfterQuery].as_bytes());
    drop(Zeroizing::new(String::from(url)));

    let mut parts = target.splitn(2, |byte| *byte == b'?');
    let path = tidy(parts.next().unwrap_or_default());
    Ok(Location::of_url(host?, Path::new(&path, parts.next())))
}

/// The text from its host on. `None` if its scheme has no host, as `mailto:` has none.
fn after_scheme(text: &str) -> Option<&str> {
    let text = text.trim_matches(|c| c <= ' ');
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) else {
        // A path alone has no host.
        return Some(text).filter(|text| text.starts_with("//") || !text.starts_with(['/', '\\']));
    };
    let is_web =
        ["http", "https", "ftp", "ws", "wss"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    let port = rest.split(['/', '?', '#']).next().unwrap_or_default();
    match rest.strip_prefix("//") {
        _ if is_web => Some(rest),
        Some(rest) => Some(rest).filter(|rest| !rest.starts_with(['/', '\\'])),
        // What looked like a scheme is a host.
        None => port.parse::<u16>().is_ok_and(|_| scheme.contains('.')).then_some(text),
    }
}

fn host(host: url::Host<&str>) -> Option<Host> {
    let name = match host {
        url::Host::Ipv4(address) => return Some(IpAddr::from(address).into()),
        url::Host::Ipv6(address) => return Some(IpAddr::from(address).into()),
        url::Host::Domain(name) => name,
    };
    let labels: Vec<_> = name.split('.').filter(|label| !label.is_empty()).collect();
    let tidied = labels.join(".");
    // Without its spare dots it may be an address.
    if tidied.len() < name.len()
        && let Ok(url::Host::Ipv4(address)) = url::Host::parse(&tidied)
    {
        return Some(IpAddr::from(address).into());
    }
    // A browser takes `example.org,` too, but such a mark comes from the text around a URL.
    let has_top =
        labels.last()?.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (has_top && tidied.len() <= MAX_NAME_LEN).then_some(Host::Name(tidied))
}

/// Decodes escapes until none is left, in one pass: a decoded byte may complete an earlier escape.
fn unescape(text: &[u8]) -> Zeroizing<Vec<u8>> {
    let mut plain = Zeroizing::new(Vec::with_capacity(text.len()));
    for &byte in text {
        plain.push(byte);
        while let [.., b'%', high, low] = plain[..]
            && let (Some(high), Some(low)) =
                (char::from(high).to_digit(16), char::from(low).to_digit(16))
        {
            let start = plain.len() - 3;
            plain.truncate(start);
            plain.push((high << 4 | low) as u8);
        }
    }
    plain
}

/// Resolves the dot segments that escapes hid, and drops empty segments.
fn tidy(path: &[u8]) -> Zeroizing<Vec<u8>> {
    let mut tidied = Zeroizing::new(Vec::with_capacity(path.len() + 1));
    tidied.push(b'/');
    for segment in path.split_inclusive(|byte| *byte == b'/') {
        match segment.strip_suffix(b"/").unwrap_or(segment) {
            b"" | b"." => {}
            b".." => {
                let parent = tidied[..tidied.len() - 1].iter().rposition(|byte| *byte == b'/');
                tidied.truncate(parent.map_or(1, |slash| slash + 1));
            }
            _ => tidied.extend(segment),
        }
    }
    tidied
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    fn digest(text: &str) -> crate::Digest {
        parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).digests()[0]
    }

    #[test]
    fn every_spelling_has_one_form() {
        for (text, form) in [
            ("HTTPS://me:word@A.Example.:8443/x#top", "a.example/x"),
            ("a.example:8080/x", "a.example/x"),
            ("//..a..example../", "a.example"),
            ("tcp://%61.example", "a.example/"),
            (" ht\ttp:\\\\a.example\\x\ty ", "a.example/xy"),
            ("http://bücher.example/ü", "xn--bcher-kva.example/%C3%BC"),
            ("http://a.example/%25%32%35%34%31", "a.example/A"),
            ("http://a.example/b/%252e%252e//c/./d/..", "a.example/c/"),
            ("http://a.example/b%3Fc", "a.example/b?c"),
            ("http://a.example/?u=http://b.example//x", "a.example/?u=http:%2F/b.example//x"),
            ("http://0xc0.0.519../", "192.0.2.7"),
            ("http://[::ffff:c000:207]:81/", "192.0.2.7/"),
        ] {
            assert_eq!(digest(text), digest(form), "{text}");
        }
    }

    #[test]
    fn what_a_server_tells_apart_stays_apart() {
        let texts = [
            "a.example/x",
            "a.example/X",
            "a.example/x/",
            "a.example/x?",
            "a.example/x?a//b",
            "a.example/x?a/b",
            "a.example/x%23",
            "b.a.example/x",
        ];
        let digests: alloc::collections::BTreeSet<_> = texts.map(digest).into();
        assert_eq!(digests.len(), texts.len());
    }

    #[test]
    fn what_has_no_host_is_refused() {
        let long = format!("http://{}org/", "a.".repeat(126));
        for text in [
            "",
            "/a.example",
            "http://",
            "http://./",
            "mailto:me@a.example",
            "tel:112",
            "file:///a.example",
            "data:,a",
            "http://a b/",
            "\"http://a.example/\"",
            "http://a.example,",
            "http://a.example:x/",
            &long,
        ] {
            assert_eq!(parse(text).err(), Some(IdentifierError::NotUrl), "{text}");
        }
        let huge = format!("a.example/{}", "a".repeat(MAX_URL_LEN));
        assert_eq!(parse(&huge).err(), Some(IdentifierError::UrlTooLong));
    }

    #[test]
    fn a_path_of_any_depth_lies_in_its_folders() {
        let deep = format!("a.example/{}", "x/".repeat(400));
        let [root, folder, deep, deeper] =
            ["a.example", "a.example/x/", &deep, &format!("{deep}x/")]
                .map(|text| parse(text).unwrap());
        assert!(root.contains(&deep) && folder.contains(&deep) && deep.contains(&deep));
        assert!(!deeper.contains(&deep) && !folder.contains(&root));
    }
}
