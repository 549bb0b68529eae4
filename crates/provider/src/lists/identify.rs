//! From one value to an identifier.

use circlegame_core::{Identifier, IdentifierError, Kind};

use super::defang::{refang, refang_url};
use super::error::Flaw;
use super::label::Label;
use super::words::{is_hash, trim};
use super::{Outcome, Reader, RowError, Skip};

/// Almost any word is a valid URL, and many are phone numbers, so these never settle a kind.
const BY_FORM_ALONE: [Kind; 4] = [Kind::URL, Kind::IP, Kind::EMAIL, Kind::PHONE];

impl Reader {
    /// Reads one value that stands alone, such as an argument. Its kind is the reader's, or the
    /// only one of the dictionary's that fits, or else the one that its form suggests.
    pub fn identify(&self, value: impl AsRef<[u8]>) -> Result<Identifier, RowError> {
        let value = value.as_ref();
        if let Some(kind) = self.kind {
            return self.parse(kind, value);
        }
        let text = String::from_utf8_lossy(value);
        let form = match Kind::of_form(&refang(trim(&text))) {
            Some(Kind::NETWORK) => Some(Kind::IP),
            // A number is more likely part of a hash.
            Some(Kind::PHONE) if !self.holds(Kind::PHONE) && !text.contains('+') => None,
            form => form.filter(|kind| BY_FORM_ALONE.contains(kind)),
        };
        let held = self.held.iter().flatten().copied();
        let possible = held.filter(|kind| {
            !BY_FORM_ALONE.contains(kind) && *kind != Kind::NETWORK || form == Some(*kind)
        });
        let mut fits = possible.filter_map(|kind| self.parse(kind, value).ok());
        let has_only_names =
            self.holds(Kind::DOMAIN) && !Kind::OF_FILES.iter().any(|kind| self.holds(*kind));
        match (fits.next(), fits.next(), form) {
            (Some(one), Some(other), _) => Err(Flaw::TwoKinds(one.kind(), other.kind()).into()),
            (Some(only), None, _) => Ok(only),
            (.., Some(kind)) => self.parse(kind, value),
            _ if refang(&text).contains('.') || has_only_names && !is_hash(trim(&text)) => {
                self.parse(Kind::DOMAIN, value)
            }
            _ => self.hash(trim(&text)),
        }
    }

    /// A value that the format says is a hash, but not of which kind.
    pub(super) fn hash(&self, hex: &str) -> Result<Identifier, RowError> {
        match self.kind {
            Some(kind) if BY_FORM_ALONE.contains(&kind) => Err(Flaw::NotAsked.into()),
            Some(kind) => self.parse(kind, hex.as_bytes()),
            None if hex.len() == 32 && self.holds(Kind::NTLM) => {
                match Identifier::parse(Kind::NTLM, hex)? {
                    _ if self.holds(Kind::MD5) => Err(Flaw::TwoKinds(Kind::MD5, Kind::NTLM).into()),
                    ntlm => Ok(ntlm),
                }
            }
            None => Ok(Identifier::from_hex(hex)?),
        }
    }

    /// A value whose kind the list states.
    pub(super) fn marked(&self, kind: Kind, value: impl AsRef<[u8]>) -> Outcome {
        if self.kind.is_some_and(|wanted| wanted != kind) {
            return Outcome::Skipped(Skip::Filtered);
        }
        self.parse(kind, value.as_ref()).into()
    }

    /// Under [`Kind::IP`] it reads a network too.
    pub(super) fn parse(&self, kind: Kind, value: &[u8]) -> Result<Identifier, RowError> {
        if kind == Kind::TEXT {
            return Ok(Identifier::new(kind, value)?);
        }
        let Ok(text) = str::from_utf8(value).map(trim) else {
            let error = Identifier::new(kind, value).err().filter(|_| !Label::Kind(kind).is_hash());
            return Err(error.unwrap_or(IdentifierError::NotHex).into());
        };
        let identifier = match kind {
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
        };
        identifier.map_err(|error| match error {
            IdentifierError::NeedsRegion => Flaw::NeedsRegion.into(),
            error => error.into(),
        })
    }
}
