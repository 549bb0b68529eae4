//! The sorts of identifier.

use core::fmt;

/// What sort of thing an identifier names, and by which rule its bytes are made canonical.
///
/// A kind is a versioned label, such as `sha256/1`. The label enters each digest, and a dictionary
/// lists the labels that it holds, so a changed rule is an error and never a silent miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(&'static str);

impl Kind {
    /// An MD5 hash: 16 bytes.
    pub const MD5: Self = Self("md5/1");
    /// A SHA-1 hash: 20 bytes.
    pub const SHA1: Self = Self("sha1/1");
    /// A SHA-256 hash: 32 bytes.
    pub const SHA256: Self = Self("sha256/1");
    /// The NTLM hash of a password, which is MD4 over its UTF-16LE form: 16 bytes.
    pub const NTLM: Self = Self("ntlm/1");
    /// A domain name: in lower case and Punycode (UTS 46), with no final dot.
    pub const DOMAIN: Self = Self("domain/1");
    /// Any bytes, such as a password, exactly as they are.
    pub const TEXT: Self = Self("text/1");
    /// A URL, in Safe Browsing's canonical form. An entry also lists the URL on every name below
    /// its host, with any query if it has none, and all that lies in it if it ends in a slash.
    pub const URL: Self = Self("circlegame/url/1");
    /// An IP address. One that maps an IPv4 address is that address.
    pub const IP: Self = Self("circlegame/ip/1");
    /// A phone number, in E.164.
    pub const PHONE: Self = Self("circlegame/phone/1");
    /// An email address: in lower case, with its domain as in [`Self::DOMAIN`].
    pub const EMAIL: Self = Self("circlegame/email/1");

    /// A rule that lists a domain name and every name below it.
    pub const SUBDOMAINS: Self = Self("circlegame/subdomains/1");
    /// A rule that lists every address of a network.
    pub const NETWORK: Self = Self("circlegame/network/1");

    /// The kinds of item that circlegame defines. The rules are not among them.
    pub const BUILT_IN: &[Self] = &[
        Self::MD5,
        Self::SHA1,
        Self::SHA256,
        Self::NTLM,
        Self::DOMAIN,
        Self::TEXT,
        Self::URL,
        Self::IP,
        Self::PHONE,
        Self::EMAIL,
    ];

    /// Those and networks, which are all that an item's text can be read as.
    #[doc(hidden)]
    pub fn askable() -> impl Iterator<Item = Self> {
        Self::BUILT_IN.iter().copied().chain([Self::NETWORK])
    }

    /// The kinds by which a list may name a file.
    pub const OF_FILES: [Self; 3] = [Self::MD5, Self::SHA1, Self::SHA256];
    /// The kinds by which a list may name a password.
    pub const OF_PASSWORDS: [Self; 3] = [Self::SHA1, Self::NTLM, Self::TEXT];

    /// A kind of your own. Start its label with a name that you own, and raise the version when
    /// its canonical form changes.
    ///
    /// ```
    /// # use circlegame_core::Kind;
    /// const IBAN: Kind = Kind::custom("example.org/iban/1");
    /// assert_eq!(IBAN.name(), "example.org/iban");
    /// ```
    ///
    /// # Panics
    /// Unless the label is up to 64 visible ASCII characters, and ends in a slash and a number.
    /// In a `const`, that is a compile error.
    pub const fn custom(label: &'static str) -> Self {
        assert!(is_label(label), "a kind's label looks like \"example.org/iban/1\"");
        Self(label)
    }

    /// The built-in kind with this name, such as `sha256`.
    pub fn named(name: &str) -> Option<Self> {
        Self::BUILT_IN.iter().copied().find(|kind| kind.name() == name)
    }

    /// The label, with its version.
    pub const fn label(self) -> &'static str {
        self.0
    }

    /// The label without its version, and without `circlegame/` before it.
    pub fn name(self) -> &'static str {
        let name = self.0.rsplit_once('/').map_or(self.0, |(name, _)| name);
        name.strip_prefix("circlegame/").unwrap_or(name)
    }

    /// The kinds of entry that can list an item of this kind, besides its own.
    pub(crate) fn also_listed_by(self) -> &'static [Self] {
        match self {
            Self::DOMAIN => &[Self::SUBDOMAINS],
            Self::IP => &[Self::NETWORK],
            Self::URL => &[Self::DOMAIN, Self::SUBDOMAINS, Self::IP, Self::NETWORK],
            _ => &[],
        }
    }

    /// Whether one item can be written in several ways, other than in hex.
    pub(super) fn has_spellings(self) -> bool {
        use Kind as K;
        matches!(
            self,
            K::DOMAIN | K::URL | K::IP | K::PHONE | K::EMAIL | K::SUBDOMAINS | K::NETWORK
        )
    }

    /// The length of a built-in hash.
    pub(super) fn hash_len(self) -> Option<usize> {
        match self {
            Self::MD5 | Self::NTLM => Some(16),
            Self::SHA1 => Some(20),
            Self::SHA256 => Some(32),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(crate) const fn is_label(label: &str) -> bool {
    let (bytes, mut at, mut version) = (label.as_bytes(), 0, 0);
    while at < bytes.len() && bytes[at].is_ascii_graphic() {
        if !bytes[at].is_ascii_digit() {
            version = at + 1;
        }
        at += 1;
    }
    at == bytes.len() && at <= 64 && version > 1 && version < at && bytes[version - 1] == b'/'
}
