//! Reports write `example[.]org` and `hxxp://`, so that nobody follows them.

use std::borrow::Cow;

use super::words::strip_prefix_in_any_case;

const MARKED: [(&str, &str); 7] =
    [(".", "."), ("dot", "."), ("://", "://"), (":", ":"), ("/", "/"), ("@", "@"), ("at", "@")];

/// The length of the mark that this text starts with, and what it stands for.
pub(super) fn mark(text: &str) -> Option<(usize, &'static str)> {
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
pub(super) fn refang(text: &str) -> Cow<'_, str> {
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
