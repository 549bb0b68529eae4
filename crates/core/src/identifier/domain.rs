//! The canonical form of `domain/1`.

use alloc::borrow::Cow;
use alloc::string::String;

use idna::AsciiDenyList;

use super::IdentifierError;

pub(super) const MAX_NAME_LEN: usize = 253;
const MAX_LABEL_LEN: usize = 63;

/// Longer text is refused before the costly mapping. Four bytes make one character at most.
const MAX_TEXT_LEN: usize = 4 * (MAX_NAME_LEN + 1);

pub(super) fn canonical(text: &[u8]) -> Result<Cow<'_, str>, IdentifierError> {
    zone(text).and_then(|name| name.contains('.').then_some(name).ok_or(IdentifierError::NotDomain))
}

/// Like a name, but it may be a top-level domain alone.
pub(super) fn zone(text: &[u8]) -> Result<Cow<'_, str>, IdentifierError> {
    if text.len() > MAX_TEXT_LEN {
        return Err(IdentifierError::NotDomain);
    }
    let mut name = match idna::domain_to_ascii_cow(text, AsciiDenyList::URL) {
        Ok(name) => name,
        // Browsers and resolvers take an ASCII name as it is, even if its Punycode is invalid.
        Err(_) if text.is_ascii() => String::from_utf8_lossy(text).to_ascii_lowercase().into(),
        Err(_) => return Err(IdentifierError::NotDomain),
    };
    if name.ends_with('.') {
        name.to_mut().pop();
    }
    let is_label = |label: &str| {
        (1..=MAX_LABEL_LEN).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    // No top-level domain starts with a digit, which tells a name from an address or a number.
    let has_top = name.rsplit('.').next().is_some_and(|top| top.starts_with(char::is_alphabetic));
    let is_name = has_top && name.len() <= MAX_NAME_LEN && name.split('.').all(is_label);
    if is_name { Ok(name) } else { Err(IdentifierError::NotDomain) }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn every_spelling_has_one_form() {
        for (text, form) in [
            ("Ads.EXAMPLE.org.", "ads.example.org"),
            ("BÜCHER.example", "xn--bcher-kva.example"),
            ("bu\u{308}cher。example。", "xn--bcher-kva.example"),
            ("XN--BCHER-KVA.example", "xn--bcher-kva.example"),
            ("XN--a.xn--0.example.", "xn--a.xn--0.example"),
            ("faß.example", "xn--fa-hia.example"),
            ("_dmarc.r3---x-.example", "_dmarc.r3---x-.example"),
        ] {
            assert_eq!(canonical(text.as_bytes()).unwrap(), form);
        }
    }

    #[test]
    fn what_is_no_name_is_refused() {
        let (label, name) = (format!("{}.org", "a".repeat(64)), format!("{}org", "a.".repeat(126)));
        let texts =
            ["", ".", "org", "a..org", "a.org..", " a.org", "a.org/x", "a.org:80", "*.a.org"];
        for text in texts.into_iter().chain(["192.0.2.1", "1.2e31", "me@a.org", &label, &name]) {
            assert_eq!(canonical(text.as_bytes()), Err(IdentifierError::NotDomain), "{text}");
        }
    }
}
