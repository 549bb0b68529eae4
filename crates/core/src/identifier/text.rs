//! From an item as people write it to its identifier.

use super::{Identifier, IdentifierError, Kind, Region, address, domain, email, url};
use crate::matching::{Host, HostPart, Location};

impl Identifier {
    /// A hash, a domain name, a URL, an IP address, a network, an email address or a phone number,
    /// told apart by its form. A phone number in a national form needs its `region`.
    ///
    /// ```
    /// # use circlegame_core::{Identifier, Kind};
    /// let kind = |text| Identifier::recognize(text, None).map(|item| item.kind());
    /// assert_eq!(kind("example.org"), Ok(Kind::DOMAIN));
    /// assert_eq!(kind("example.org/login"), Ok(Kind::URL));
    /// assert_eq!(kind("192.0.2.7:443"), Ok(Kind::IP));
    /// ```
    pub fn recognize(text: &str, region: Option<Region>) -> Result<Self, IdentifierError> {
        match Kind::of_form(text).ok_or(IdentifierError::UnknownForm)? {
            Kind::PHONE => Self::phone(text, region),
            kind => Self::parse(kind, text),
        }
    }

    pub(super) fn from_spelling(kind: Kind, bytes: &[u8]) -> Result<Self, IdentifierError> {
        let text = |error| str::from_utf8(bytes).map_err(|_| error);
        match kind {
            Kind::URL => url::parse(text(IdentifierError::NotUrl)?).map(Self::at),
            Kind::IP => {
                let error = IdentifierError::NotAddress;
                address::parse(text(error)?).map(Self::ip).ok_or(error)
            }
            Kind::NETWORK => address::parse_network(text(IdentifierError::NotNetwork)?),
            Kind::SUBDOMAINS => Self::subdomains(text(IdentifierError::NotDomain)?),
            Kind::PHONE => Self::phone(text(IdentifierError::NotPhone)?, None),
            Kind::EMAIL => {
                let address = email::canonical(text(IdentifierError::NotEmail)?)?;
                Ok(Self::reduce(kind, address.as_bytes()))
            }
            _ => {
                let name = domain::canonical(bytes)?.into_owned();
                Ok(Self::at(Location::of_host(Host::Name(name), HostPart::Name)))
            }
        }
    }
}

impl Kind {
    /// The kind that this text has the form of. It may still be no valid one.
    pub fn of_form(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (head, tail) = text.split_at(text.find(['/', '?', '#', '\\']).unwrap_or(text.len()));
        let is_address = address::parse(head).is_some();
        let has_port = head.starts_with('[') || head.matches(':').count() == 1;
        let is_prefix = |len: &str| {
            let is_number = |part: &str| {
                (1..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
            };
            len.split('.').all(is_number)
        };
        // Four numbers with dots are a bad address, and never a phone number.
        let is_dotted_quad = head.split('.').count() == 4
            && head.split(['.', ':']).take(4).all(|part| part.len() <= 3)
            && head.bytes().all(|byte| byte.is_ascii_digit() || b".:".contains(&byte));
        Some(match text.len() {
            32 if is_hex => Self::MD5,
            40 if is_hex => Self::SHA1,
            64 if is_hex => Self::SHA256,
            _ if (is_address || is_dotted_quad) && tail.is_empty() => Self::IP,
            _ if is_address && !has_port && tail.strip_prefix('/').is_some_and(is_prefix) => {
                Self::NETWORK
            }
            _ if !is_address && !is_dotted_quad && super::phone::has_form(text) => Self::PHONE,
            _ if text.contains('@') && !text.contains(':') && !head.contains('.') => Self::EMAIL,
            _ if head.contains('@') && tail.is_empty() && !head.contains(':') => Self::EMAIL,
            _ if head.contains(':')
                && head.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':') =>
            {
                Self::IP
            }
            _ if head.contains(':')
                || !tail.is_empty() && (head.contains('.') || tail.starts_with("//")) =>
            {
                Self::URL
            }
            _ if text.contains(['.', '。', '．', '｡']) => Self::DOMAIN,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digests_are_the_documented_hashes() {
        // Computed with Python's hashlib from the rules in docs/format.md.
        for (kind, text, hex) in [
            (Kind::SUBDOMAINS, "a.example", "8e31e52bc039b14d11cef73dc45a1b67"),
            (Kind::NETWORK, "192.0.2.0/24", "3ae9933b55883aecdb35ecd80f5beaa0"),
            (Kind::IP, "192.0.2.7", "020c3f4f0a6cb381f58a9016713d1f72"),
            (Kind::URL, "a.example/x/p?q", "76efe72dbdb25de77e8608dadfec3a82"),
        ] {
            let identifier = Identifier::parse(kind, text).unwrap();
            assert_eq!(base16ct::lower::encode_string(identifier.digest()), hex);
        }
    }

    #[test]
    fn a_form_tells_its_kind() {
        for (kind, texts) in [
            (Some(Kind::MD5), &["00112233445566778899001122334455"][..]),
            (Some(Kind::DOMAIN), &["example.org", "1.2.example", "bücher。example", "dead.beef"]),
            (
                Some(Kind::URL),
                &[
                    "https://a.example",
                    "a.example/",
                    "a.example?x",
                    "a.example:80",
                    "192.0.2.7/a",
                    "192.0.2.7:80/1",
                    "http://192.0.2.7/24",
                    "a.example/@me",
                    "http://me@a.example",
                    "//a.example",
                    "[::1]/a",
                ],
            ),
            (
                Some(Kind::IP),
                &[
                    "192.0.2.7",
                    "192.0.2.7:80",
                    "192.0.2.777",
                    "2001:db8::",
                    "[::1]:80",
                    "2001:db8:::1",
                ],
            ),
            (
                Some(Kind::NETWORK),
                &["192.0.2.0/24", "192.0.2.0/99", "192.0.2.0/255.255.0.0", "2001:db8::/32"],
            ),
            (Some(Kind::EMAIL), &["pat.lee@a.example", "a/b@a.example", "a#b@a.example"]),
            (
                Some(Kind::PHONE),
                &[
                    "+1 202.555.0143",
                    "(020) 7946-0123",
                    "030/1234567",
                    "01.99.00.12.34",
                    "0470.12.34.56",
                    "tel:+12025550143",
                ],
            ),
            (None, &["", "word", "12", "a/b", "00112233445566778899001122334"]),
        ] {
            for text in texts {
                assert_eq!(Kind::of_form(text), kind, "{text}");
            }
        }
    }
}
