//! Passwords, in the forms that lists of breached ones have.

use circlegame_oblivious::wipe;
use md4::{Digest as _, Md4};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::{Identifier, IdentifierError, Kind};
use crate::Purpose;

impl Identifier {
    /// A password as a list of this kind has it: [`Kind::SHA1`], [`Kind::NTLM`] or [`Kind::TEXT`].
    /// It is taken exactly as it is, with nothing trimmed, folded or normalised.
    ///
    /// It is an error to ask a list of files about it.
    pub fn password(kind: Kind, password: impl AsRef<[u8]>) -> Result<Self, IdentifierError> {
        let password = password.as_ref();
        let identifier = match kind {
            Kind::TEXT => Self::new(kind, password),
            Kind::SHA1 => Self::new(kind, digest(&SHA1_FOR_LEGACY_USE_ONLY, password).as_ref()),
            Kind::NTLM => {
                let text = str::from_utf8(password).map_err(|_| IdentifierError::NotUtf8)?;
                let mut md4 = Md4::new();
                text.encode_utf16().for_each(|unit| md4.update(unit.to_le_bytes()));
                let mut hash = md4.finalize_reset();
                let identifier = Self::new(kind, &hash);
                wipe(&mut hash);
                identifier
            }
            _ => Err(IdentifierError::NotForPasswords(kind)),
        };
        Ok(identifier?.with_purpose(Purpose::Passwords))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_has_the_hash_that_other_tools_give() {
        // Computed with OpenSSL, from the UTF-8 and the UTF-16LE form.
        for (kind, password, text) in [
            (Kind::SHA1, "password", "5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"),
            (Kind::SHA1, " Pä𝄞 ", "7ad6d018799cf2231787a1b8001c47088828222f"),
            (Kind::NTLM, "password", "8846f7eaee8fb117ad06bdd830b7586c"),
            (Kind::NTLM, " Pä𝄞 ", "2f2700de56e99256edc72aa73a4302c2"),
            (Kind::TEXT, " Pä𝄞 ", " Pä𝄞 "),
        ] {
            let expected = Identifier::parse(kind, text).unwrap();
            assert_eq!(Identifier::password(kind, password).unwrap().digest(), expected.digest());
        }
        assert_eq!(
            Identifier::password(Kind::NTLM, b"\xe4").unwrap_err(),
            IdentifierError::NotUtf8
        );
        assert!(Identifier::password(Kind::MD5, "password").is_err());
    }
}
