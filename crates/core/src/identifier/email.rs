//! The canonical form of an email address.

use alloc::string::String;

use zeroize::Zeroizing;

use super::{IdentifierError, domain};

/// The standard says 64, but addresses for bounces and forwarding run longer.
const MAX_LOCAL_LEN: usize = 256;

pub(super) fn canonical(text: &str) -> Result<Zeroizing<String>, IdentifierError> {
    let (local, name) = text.rsplit_once('@').ok_or(IdentifierError::NotEmail)?;
    let is_allowed =
        |c: char| !(c.is_control() || c.is_whitespace() || "\"(),:;<>@[\\]".contains(c));
    if !(1..=MAX_LOCAL_LEN).contains(&local.len()) || !local.chars().all(is_allowed) {
        return Err(IdentifierError::NotEmail);
    }
    let name = domain::canonical(name.as_bytes()).map_err(|_| IdentifierError::NotEmail)?;
    let local = Zeroizing::new(local.to_lowercase());
    Ok(Zeroizing::new([&local, "@", &name].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_folded_and_nothing_else() {
        assert_eq!(
            *canonical("Zoë.O'Neil+x@BÜCHER.example.").unwrap(),
            "zoë.o'neil+x@xn--bcher-kva.example"
        );
        for text in [
            "",
            "@a.org",
            "a@",
            "a@org",
            "a b@a.org",
            "a@b@a.org",
            "<a@a.org>",
            "mailto:a@a.org",
            "a@192.0.2.1",
        ] {
            assert_eq!(canonical(text), Err(IdentifierError::NotEmail), "{text}");
        }
    }
}
