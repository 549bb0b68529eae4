//! From one value to an identifier.

use std::borrow::Cow;

use circlegame_core::{Identifier, IdentifierError, Kind};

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
        match (fits.next(), fits.next()) {
            (Some(one), Some(other)) => Err(Flaw::TwoKinds(one.kind(), other.kind()).into()),
            (Some(only), None) => Ok(only),
            _ if value.contains(&b'.') || self.held.as_deref() == Some(&[Kind::DOMAIN]) => {
                parse(Kind::DOMAIN, value)
            }
            _ => self.hash(trim(value)),
        }
    }

    /// A value that the format says is a hash, but not of which kind.
    pub(super) fn hash(&self, hex: &[u8]) -> Result<Identifier, RowError> {
        match self.kind {
            Some(kind) => parse(kind, hex),
            None if hex.len() == 32 && self.holds(Kind::NTLM) => match parse(Kind::NTLM, hex)? {
                _ if self.holds(Kind::MD5) => Err(Flaw::TwoKinds(Kind::MD5, Kind::NTLM).into()),
                ntlm => Ok(ntlm),
            },
            None => Ok(Identifier::from_hex(as_hex(hex)?)?),
        }
    }

    /// A value whose kind the list states.
    pub(super) fn marked(&self, kind: Kind, value: &[u8]) -> Outcome {
        if self.kind.is_some_and(|wanted| wanted != kind) {
            return Outcome::Skipped(Skip::Filtered);
        }
        parse(kind, value).into()
    }
}

pub(super) fn parse(kind: Kind, value: &[u8]) -> Result<Identifier, RowError> {
    Ok(match kind {
        Kind::TEXT => Identifier::new(kind, value),
        Kind::DOMAIN => Identifier::new(kind, &refang(trim(value))),
        _ => Identifier::parse(kind, as_hex(trim(value))?),
    }?)
}

pub(super) fn is_domain(value: &[u8]) -> bool {
    parse(Kind::DOMAIN, value).is_ok()
}

fn as_hex(value: &[u8]) -> Result<&str, IdentifierError> {
    str::from_utf8(value).map_err(|_| IdentifierError::NotHex)
}

/// Reports write `example[.]org`, so that nobody follows it.
fn refang(name: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(name) {
        Ok(text) if text.contains(['[', '(']) => {
            text.replace("[.]", ".").replace("(.)", ".").replace("[dot]", ".").into_bytes().into()
        }
        _ => name.into(),
    }
}
