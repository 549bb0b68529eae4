//! Reports write `example[.]org` and `hxxp://`, so that nobody follows them.

use alloc::borrow::Cow;
use alloc::string::String;

use super::words::strip_prefix_in_any_case;

const MARKED: [(&str, &str); 7] =
    [(".", "."), ("dot", "."), ("://", "://"), (":", ":"), ("/", "/"), ("@", "@"), ("at", "@")];

/// The length of the mark that this text starts with, and what it stands for.
pub fn mark(text: &str) -> Option<(usize, &'static str)> {
    let is_word = |rest: &str| rest.starts_with(char::is_alphanumeric);
    let close = match text.as_bytes() {
        // One bracket of the two is often missing.
        [b'.', b']', ..] if is_word(&text[2..]) => return Some((2, ".")),
        [b'[', b'.', ..] if is_word(&text[2..]) => return Some((2, ".")),
        // Markdown's escapes, in a file that is read as text.
        [b'\\', b'[', b'.', b'\\', b']', ..] => return Some((5, ".")),
        [b'[' | b'(' | b'{', ..] => [']', ')', '}'],
        _ => return None,
    };
    let inner = text[1..].strip_prefix(' ').unwrap_or(&text[1..]);
    MARKED.iter().find_map(|(written, meant)| {
        let rest = strip_prefix_in_any_case(inner, written)?;
        let rest = rest.strip_prefix(' ').unwrap_or(rest).strip_prefix(close)?;
        Some((text.len() - rest.len(), *meant))
    })
}

/// Borrows if there is no mark. Spaces around a mark go with it.
pub fn refang(text: &str) -> Cow<'_, str> {
    if !text.contains(['[', '(', '{', ']', '\\']) {
        return text.into();
    }
    let mut plain = String::new();
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        if let Some((len, meant)) = mark(rest) {
            plain.truncate(plain.trim_end().len());
            plain.push_str(meant);
            rest = rest[len..].trim_start();
        } else {
            plain.push(c);
            rest = &rest[c.len_utf8()..];
        }
    }
    if plain == text { text.into() } else { plain.into() }
}

/// A live URL may have such marks in its path, so those go only if its scheme or host has some.
pub(super) fn refang_url(text: &str) -> Cow<'_, str> {
    if is_defanged(text) { refang(text) } else { text.into() }
}

/// Whether a URL, an address or an email address is written so that nobody follows it.
pub fn is_defanged(text: &str) -> bool {
    let host = text.find("//").filter(|at| *at < 12).map_or(0, |at| at + 2);
    let end = text[host..].find(['/', '?']).map_or(text.len(), |len| host + len + 1);
    let start = &text[..text.ceil_char_boundary(end + 1)];
    ["hxxp", "fxp"].iter().any(|scheme| strip_prefix_in_any_case(text, scheme).is_some())
        || refang(start).len() < start.len()
}
