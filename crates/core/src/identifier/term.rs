//! An item as someone typed or pasted it, and the choice of its kind.

use alloc::string::String;
use core::fmt;

use super::defang::{refang, refang_url};
use super::words::{is_hash, trim};
use super::{Identifier, IdentifierError, Kind, Region};

/// A hash, a name, a URL, an address, a phone number or a text, as someone typed or pasted it.
///
/// Its kind depends on the dictionary: 32 hex digits are an MD5 in one, and an NTLM hash or a plain
/// text in another. A client's `look_up` reads it for the dictionary that answers. Except in a text,
/// white space around it is dropped, and a defanged form such as `example[.]org` is read.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    text: &'a [u8],
    kind: Option<Kind>,
    region: Option<Region>,
}

impl<'a> Term<'a> {
    /// Almost any word is a valid URL, and many are phone numbers, so these never settle a kind.
    #[doc(hidden)]
    pub const BY_FORM_ALONE: [Kind; 4] = [Kind::URL, Kind::IP, Kind::EMAIL, Kind::PHONE];

    /// A term of any kind.
    pub fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { text: text.as_ref(), kind: None, region: None }
    }

    /// Reads it as this kind, whatever its form. [`Kind::IP`] takes a network too.
    #[must_use]
    pub fn kind(self, kind: impl Into<Option<Kind>>) -> Self {
        Self { kind: kind.into(), ..self }
    }

    /// Reads a phone number in this region's national form too.
    #[must_use]
    pub fn region(self, region: impl Into<Option<Region>>) -> Self {
        Self { region: region.into(), ..self }
    }

    /// Its identifier for a dictionary of these kinds. The kind is the one that was given, or the
    /// only one of them that fits, or else the one that its form suggests.
    pub fn identify(&self, held: &[Kind]) -> Result<Identifier, IdentifierError> {
        if let Some(kind) = self.kind.or((held == [Kind::TEXT]).then_some(Kind::TEXT)) {
            return self.parse(kind);
        }
        // The lossy conversion is several times slower.
        let whole = str::from_utf8(self.text)
            .map_or_else(|_| String::from_utf8_lossy(self.text), Into::into);
        let text = trim(&whole);
        let is_hash = is_hash(text);
        let form = match (!is_hash).then(|| Kind::of_form(&refang(text))).flatten() {
            Some(Kind::NETWORK) => Some(Kind::IP),
            // A number is more likely part of a hash.
            Some(Kind::PHONE) if !held.contains(&Kind::PHONE) && !text.contains('+') => None,
            form => form.filter(|kind| Self::BY_FORM_ALONE.contains(kind)),
        };
        let is_possible = |kind: &&Kind| match **kind {
            Kind::NETWORK => false,
            Kind::DOMAIN if is_hash => false,
            kind => !Self::BY_FORM_ALONE.contains(&kind) || form == Some(kind),
        };
        let parse = |kind: &Kind| match is_hash && *kind != Kind::TEXT {
            true => Identifier::parse(*kind, text).ok(),
            false => self.parse(*kind).ok(),
        };
        let mut fits = held.iter().filter(is_possible).filter_map(parse);
        let has_only_names = || {
            held.contains(&Kind::DOMAIN) && !Kind::OF_FILES.iter().any(|kind| held.contains(kind))
        };
        match (fits.next(), fits.next(), form) {
            (Some(one), Some(other), _) => Err(IdentifierError::TwoKinds(one.kind(), other.kind())),
            (Some(only), None, _) => Ok(only),
            (.., Some(kind)) => self.parse(kind),
            _ if refang(text).contains('.') || has_only_names() && !is_hash => {
                self.parse(Kind::DOMAIN)
            }
            _ => Identifier::from_hex(text),
        }
    }

    fn parse(&self, kind: Kind) -> Result<Identifier, IdentifierError> {
        if kind == Kind::TEXT {
            return Identifier::new(kind, self.text);
        }
        let Ok(text) = str::from_utf8(self.text).map(trim) else {
            let error =
                Identifier::new(kind, self.text).err().filter(|_| kind.hash_len().is_none());
            return Err(error.unwrap_or(IdentifierError::NotHex));
        };
        match kind {
            Kind::URL => Identifier::parse(kind, &refang_url(text)),
            Kind::IP if text.trim_end_matches('/').contains('/') => {
                Identifier::parse(Kind::NETWORK, &refang(text))
            }
            Kind::IP => Identifier::parse(kind, refang(text).trim_end_matches('/')),
            Kind::EMAIL => {
                Identifier::parse(kind, &refang(text.strip_prefix("mailto:").unwrap_or(text)))
            }
            Kind::PHONE => Identifier::phone(text, self.region),
            Kind::DOMAIN | Kind::SUBDOMAINS => Identifier::parse(kind, &refang(text)),
            _ => Identifier::parse(kind, text),
        }
    }
}

impl fmt::Debug for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Term").field("kind", &self.kind).finish_non_exhaustive()
    }
}
