//! Tests on text that a lone value and the list readers both need.

/// What pasting from a page leaves around a value, beside white space.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{1a}')
}

/// Takes that off both ends.
pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// Whether it has the form of an MD5, a SHA-1 or a SHA-256.
pub fn is_hash(text: &str) -> bool {
    // With no early exit, so that it is vectorised.
    let is_hex = || text.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit());
    matches!(text.len(), 32 | 40 | 64) && is_hex()
}

/// Like [`str::strip_prefix`], for a prefix in ASCII.
pub fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}
