//! The things that are listed and asked about, and their reduction to a digest.

#[cfg(feature = "std")]
mod address;
#[cfg(feature = "std")]
pub mod defang;
#[cfg(feature = "std")]
mod domain;
#[cfg(feature = "std")]
mod email;
mod kind;
#[cfg(feature = "std")]
mod located;
#[cfg(feature = "std")]
mod password;
#[cfg(feature = "std")]
mod phone;
#[cfg(feature = "std")]
mod term;
#[cfg(feature = "std")]
mod text;
#[cfg(feature = "std")]
mod url;
#[cfg(feature = "std")]
pub mod words;

use core::fmt;

use circlegame_oblivious::wipe;
use ring::digest::{Context, SHA256};

use crate::Purpose;
#[cfg(feature = "std")]
pub use address::parse as parse_address;
pub use kind::Kind;
pub(crate) use kind::is_label;
#[cfg(feature = "std")]
pub use phone::Region;
#[cfg(feature = "std")]
pub use term::Term;

/// The length of a [`Digest`].
pub const DIGEST_LEN: usize = 16;

/// What an identifier is reduced to. In a query it is secret.
pub type Digest = [u8; DIGEST_LEN];

/// One item to list or to ask about. It keeps a digest, and the host of a name, an address or a
/// URL, by which rules match it. It never prints them, and wipes them when dropped.
#[derive(Clone)]
pub struct Identifier {
    kind: Kind,
    digest: Digest,
    purpose: Option<Purpose>,
    #[cfg(feature = "std")]
    located: Option<alloc::boxed::Box<located::Located>>,
}

/// Text or bytes that are no identifier. It never repeats them, since they may be a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IdentifierError {
    /// The text has a character that is no hex digit.
    #[error("not a hash: it has a character that is no hex digit")]
    NotHex,
    /// The text has the length of no known hash.
    #[error("not a hash: MD5 has 32 hex digits, SHA-1 has 40 and SHA-256 has 64")]
    UnknownLength,
    /// The hash is too long or too short for its kind.
    #[error("wrong length for {0}, which has {digits} hex digits", digits = 2 * .0.hash_len().unwrap_or(0))]
    WrongLength(Kind),
    /// The kind is a custom one, whose text form only its owner knows.
    #[error("the kind {0} has no text form")]
    NoTextForm(Kind),
    /// The text is no domain name. A URL is none, nor is an IP address or a single label.
    #[error("not a domain name, such as example.org (a URL or an IP address is none)")]
    NotDomain,
    /// The kind does not name passwords.
    #[error("the kind {0} does not name passwords, as sha1, ntlm and text do")]
    NotForPasswords(Kind),
    /// The password is not UTF-8, so it has no UTF-16 form to hash.
    #[error("the password is not UTF-8, so it has no NTLM hash")]
    NotUtf8,
    /// The text is no URL with a host.
    #[error("not a URL with a valid host, such as https://example.org/page")]
    NotUrl,
    /// The URL is longer than any browser takes.
    #[error("the URL is longer than 2 MiB")]
    UrlTooLong,
    /// The text is no IP address.
    #[error("not an IP address, such as 192.0.2.7 or 2001:db8::7")]
    NotAddress,
    /// The text is no network, or its prefix is longer than its address.
    #[error("not a network, such as 192.0.2.0/24 or 2001:db8::/32")]
    NotNetwork,
    /// The text is no email address.
    #[error("not an email address, such as name@example.org")]
    NotEmail,
    /// The text is no phone number.
    #[error("not a phone number, such as +44 20 7946 0123")]
    NotPhone,
    /// The phone number is in a national form, and no region was given.
    #[error("a phone number that does not start with + needs a region, such as GB")]
    NeedsRegion,
    /// The text names no region that has phone numbers.
    #[error("not a region's two-letter code, such as GB or US")]
    UnknownRegion,
    /// The program was built without the tables of phone numbers.
    #[error("phone numbers need circlegame's feature `phone`")]
    PhoneNotBuiltIn,
    /// The text has the form of no kind.
    #[error("not a hash, a domain name, a URL, an IP address, an email address or a phone number")]
    UnknownForm,
    /// The exception does not lie inside its rule.
    #[error("an exception must be a name, an address or a rule inside a wider rule")]
    NotInsideRule,
    /// The text fits two of a dictionary's kinds.
    #[error("it could be {0} or {1}, and the dictionary holds both; give its kind")]
    TwoKinds(Kind, Kind),
}

impl Identifier {
    /// An identifier from its canonical bytes: for a hash, the raw bytes and not their hex. A
    /// domain, a URL, an address, a phone number or a rule is text, and is made canonical first.
    pub fn new(kind: Kind, canonical: &[u8]) -> Result<Self, IdentifierError> {
        if kind.has_spellings() {
            #[cfg(feature = "std")]
            return Self::from_spelling(kind, canonical);
            // The trusted application sees only digests, and so goes without the parsers.
            #[cfg(not(feature = "std"))]
            return Err(IdentifierError::NoTextForm(kind));
        }
        match kind.hash_len() {
            Some(len) if len != canonical.len() => Err(IdentifierError::WrongLength(kind)),
            _ => Ok(Self::reduce(kind, canonical)),
        }
    }

    /// An MD5 hash.
    pub fn md5(hash: &[u8; 16]) -> Self {
        Self::reduce(Kind::MD5, hash)
    }

    /// A SHA-1 hash.
    pub fn sha1(hash: &[u8; 20]) -> Self {
        Self::reduce(Kind::SHA1, hash)
    }

    /// A SHA-256 hash.
    pub fn sha256(hash: &[u8; 32]) -> Self {
        Self::reduce(Kind::SHA256, hash)
    }

    /// An identifier of a built-in kind, from the form in which people write it: a hash in hex of
    /// either case, a domain name in any case and script, a URL with or without its scheme, an
    /// address with or without a port, a phone number that starts with `+`, or any text. Nothing
    /// is trimmed.
    pub fn parse(kind: Kind, text: &str) -> Result<Self, IdentifierError> {
        if kind.has_spellings() || kind == Kind::TEXT {
            return Self::new(kind, text.as_bytes());
        }
        let len = kind.hash_len().ok_or(IdentifierError::NoTextForm(kind))?;
        if text.len() != 2 * len {
            return Err(IdentifierError::WrongLength(kind));
        }
        let mut hash = [0; 32];
        let result = base16ct::mixed::decode(text, &mut hash).map(|raw| Self::reduce(kind, raw));
        wipe(&mut hash);
        result.map_err(|_| IdentifierError::NotHex)
    }

    /// An MD5, SHA-1 or SHA-256 hash in hex of either case, told apart by its length.
    pub fn from_hex(text: &str) -> Result<Self, IdentifierError> {
        match text.len() {
            32 => Self::parse(Kind::MD5, text),
            40 => Self::parse(Kind::SHA1, text),
            64 => Self::parse(Kind::SHA256, text),
            _ => Err(IdentifierError::UnknownLength),
        }
    }

    /// The identifier's kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Says what it was made from. It is then an error to ask about it where the dictionary's
    /// entries of its kind stand for something else.
    #[must_use]
    pub fn with_purpose(mut self, purpose: Purpose) -> Self {
        self.purpose = Some(purpose);
        self
    }

    /// What it was made from, if that is known.
    pub fn purpose(&self) -> Option<Purpose> {
        self.purpose
    }

    #[doc(hidden)]
    pub fn from_digest(kind: Kind, digest: Digest) -> Self {
        Self {
            kind,
            digest,
            purpose: None,
            #[cfg(feature = "std")]
            located: None,
        }
    }

    #[doc(hidden)]
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    fn reduce(kind: Kind, canonical: &[u8]) -> Self {
        Self::from_digest(kind, digests(kind, &[canonical])[0])
    }
}

/// The digest of an entry whose canonical bytes are these parts, and its twin: a second digest that
/// is independent of the first.
pub(crate) fn digests(kind: Kind, parts: &[&[u8]]) -> [Digest; 2] {
    // With a SHA-256 hash this is 51 bytes, which is still one block.
    let mut hash = Context::new(&SHA256);
    hash.update(b"circlegame");
    hash.update(&[kind.label().len() as u8]);
    hash.update(kind.label().as_bytes());
    parts.iter().for_each(|part| hash.update(part));
    bytemuck::pod_read_unaligned(hash.finish().as_ref())
}

impl fmt::Debug for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identifier").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Drop for Identifier {
    fn drop(&mut self) {
        wipe(&mut self.digest);
    }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    const HEX: &str = "00112233445566778899aabbccddeeff";

    #[test]
    fn the_digest_is_the_documented_hash() {
        // Computed with Python's hashlib from the rule in docs/format.md.
        let digest = *Identifier::from_hex(HEX).unwrap().digest();
        assert_eq!(base16ct::lower::encode_string(&digest), "db670855341cc384664ea73bc3283b7b");
    }

    #[test]
    fn letter_case_does_not_matter_but_the_kind_does() {
        let md5 = Identifier::from_hex(HEX).unwrap();
        assert_eq!(md5.digest(), Identifier::from_hex(&HEX.to_uppercase()).unwrap().digest());
        let raw = base16ct::lower::decode_vec(HEX).unwrap();
        assert_eq!(md5.digest(), Identifier::new(Kind::MD5, &raw).unwrap().digest());
        assert_ne!(md5.digest(), Identifier::new(Kind::custom("md5/2"), &raw).unwrap().digest());
    }

    #[test]
    fn bad_text_names_its_fault() {
        use IdentifierError::*;
        assert_eq!(Identifier::from_hex(&HEX[1..]).unwrap_err(), UnknownLength);
        assert_eq!(Identifier::from_hex(&HEX.replace('a', "g")).unwrap_err(), NotHex);
        assert_eq!(Identifier::parse(Kind::SHA1, HEX).unwrap_err(), WrongLength(Kind::SHA1));
        // Hex passed as raw bytes would otherwise never be found.
        assert_eq!(Identifier::new(Kind::MD5, HEX.as_bytes()).unwrap_err(), WrongLength(Kind::MD5));
    }

    #[test]
    fn labels_need_a_name_and_a_version() {
        assert!(["a/1", "example.org/phone/12", "7/7"].into_iter().all(is_label));
        assert!(!["", "a", "/1", "a/", "a/b", "a b/1", "é/1", "12"].into_iter().any(is_label));
    }

    #[test]
    fn debug_shows_only_the_kind() {
        let shown = format!("{:?}", Identifier::from_hex(HEX).unwrap());
        assert_eq!(shown, "Identifier { kind: Kind(\"md5/1\"), .. }");
    }
}
