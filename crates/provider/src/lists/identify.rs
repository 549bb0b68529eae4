//! From one value to an identifier.

use circlegame_core::{Identifier, IdentifierError, Kind, Term};

use super::error::Flaw;
use super::{Outcome, Reader, RowError, Skip};

impl Reader {
    /// Reads one value that stands alone, such as an argument. Its kind is the reader's, or the
    /// only one of the dictionary's that fits, or else the one that its form suggests.
    pub fn identify(&self, value: impl AsRef<[u8]>) -> Result<Identifier, RowError> {
        self.read_term(Term::new(&value).kind(self.kind))
    }

    /// A value that the format says is a hash, but not of which kind.
    pub(super) fn hash(&self, hex: &str) -> Result<Identifier, RowError> {
        match self.kind {
            Some(kind) if Term::BY_FORM_ALONE.contains(&kind) => Err(Flaw::NotAsked.into()),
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
        self.read_term(Term::new(value).kind(kind))
    }

    /// Its errors name the command's flags.
    fn read_term(&self, term: Term<'_>) -> Result<Identifier, RowError> {
        let held = self.held.as_deref().unwrap_or_default();
        term.region(self.region).identify(held).map_err(|error| match error {
            IdentifierError::NeedsRegion => Flaw::NeedsRegion.into(),
            IdentifierError::TwoKinds(one, other) => Flaw::TwoKinds(one, other).into(),
            error => error.into(),
        })
    }
}
