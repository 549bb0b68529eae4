//! From one value to an identifier.

use circlegame_core::{Identifier, IdentifierError, Kind};

use super::defang::refang;
use super::error::Flaw;
use super::words::trim;
use super::{Outcome, Reader, RowError, Skip};

impl Reader {
    /// Reads one value that stands alone, such as an argument. Its kind is the reader's, or the
    /// only one of the dictionary's that fits, or else the one that its form suggests.
    pub fn identify(&self, value: impl AsRef<[u8]>) -> Result<Identifier, RowError> {
        let value = value.as_ref();
        if let Some(kind) = self.kind {
            return parse(kind, value);
        }
        let mut fits = self.held.iter().flatten().filter_map(|kind| parse(*kind, value).ok());
        let text = String::from_utf8_lossy(value);
        match (fits.next(), fits.next()) {
            (Some(one), Some(other)) => Err(Flaw::TwoKinds(one.kind(), other.kind()).into()),
            (Some(only), None) => Ok(only),
            _ if refang(&text).contains('.') || self.held.as_deref() == Some(&[Kind::DOMAIN]) => {
                parse(Kind::DOMAIN, value)
            }
            _ => self.hash(trim(&text)),
        }
    }

    /// A value that the format says is a hash, but not of which kind.
    pub(super) fn hash(&self, hex: &str) -> Result<Identifier, RowError> {
        match self.kind {
            Some(kind) => parse(kind, hex.as_bytes()),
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
        parse(kind, value.as_ref()).into()
    }
}

pub(super) fn parse(kind: Kind, value: &[u8]) -> Result<Identifier, RowError> {
    Ok(match (kind, str::from_utf8(value).map(trim)) {
        (Kind::TEXT, _) => Identifier::new(kind, value),
        (Kind::DOMAIN, Ok(name)) => Identifier::parse(kind, &refang(name)),
        (Kind::DOMAIN, Err(_)) => Err(IdentifierError::NotDomain),
        (_, Ok(hex)) => Identifier::parse(kind, hex),
        (_, Err(_)) => Err(IdentifierError::NotHex),
    }?)
}
