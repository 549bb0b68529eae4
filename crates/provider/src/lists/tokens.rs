//! Splits a line of a report, or a table's cell, into words and what sets them apart.

use std::net::Ipv6Addr;
use std::ops::Range;

use circlegame_core::defang::mark;

use super::form::Form;
use super::network::has_scheme;
use super::words::{hex_len, is_hash, is_space, starts_with_hash};

/// How far ahead a bracket in a URL must close.
const MAX_BRACKET_LEN: usize = 128;

pub(super) enum Token<'a> {
    /// A word without the punctuation around it, and where it starts.
    Word(usize, &'a str),
    /// What ends a field: a separator, a bracket, a colon, a dash or a gap.
    Break(char),
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    // The marks that have set fields apart so far.
    let mut separators = String::new();
    std::iter::from_fn(move || {
        loop {
            let start = at;
            let rest = &text[at..];
            let first = rest.chars().next()?;
            let len = word_len(rest);
            let len = len + url_tail(text, at..at + len, &separators);
            if len == 0 && ",;|".contains(first) && !separators.contains(first) {
                separators.push(first);
            }
            at += len.max(first.len_utf8());
            let (skipped, word) = trim(&rest[..len]);
            if word.contains(|c: char| c.is_alphanumeric()) {
                return Some(Token::Word(start + skipped, word));
            } else if len > 0 || is_break(first) || first == '\t' || rest.starts_with("  ") {
                return Some(Token::Break(first));
            }
        }
    })
}

fn is_break(c: char) -> bool {
    ",;|()[]{}<>:=#\n，；：（）、".contains(c)
}

fn word_len(text: &str) -> usize {
    let address = text
        .bytes()
        .take(46)
        .take_while(|byte| byte.is_ascii_hexdigit() || b":.".contains(byte))
        .count();
    if address > 2
        && text[..address].parse::<Ipv6Addr>().is_ok()
        && !text[address..].starts_with(char::is_alphanumeric)
    {
        let prefix = text[address..]
            .strip_prefix('/')
            .map(|len| len.bytes().take_while(u8::is_ascii_digit).count());
        return address + prefix.filter(|digits| *digits > 0).map_or(0, |digits| 1 + digits);
    }
    let mut len = 0;
    let mut has_dot = false;
    let mut has_path = false;
    let mut is_defanged = false;
    while let Some(c) = text[len..].chars().next() {
        let (word, rest) = text.split_at(len);
        if c.is_ascii_alphanumeric() {
            if word.ends_with(is_unspaced) && starts_with_entry(rest) {
                break;
            }
            len += 1;
            continue;
        }
        let gap = usize::from(c == ' ' && len > 0);
        if let Some((mark_len, meant)) =
            mark(&rest[gap..]).filter(|(_, meant)| gap == 0 || *meant == ".")
        {
            len += gap + mark_len;
            let is_spaced = text[len..]
                .strip_prefix(' ')
                .is_some_and(|next| next.starts_with(char::is_alphanumeric));
            len += usize::from(is_spaced && !word.is_empty());
            has_dot |= meant == ".";
            is_defanged = has_dot;
            has_path |= meant.contains('/');
            continue;
        }
        let after = &rest[c.len_utf8()..];
        let ends = match c {
            ':' if after.starts_with("//")
                || after.starts_with('\\')
                || after.starts_with("[/") =>
            {
                false
            }
            ':' if has_dot && is_port(after) => false,
            ':' | '=' | '#' => !has_path,
            // These scripts put no space between a value and the next word.
            _ if is_unspaced(c)
                && (is_hash(word)
                    || is_defanged && word.ends_with(|c: char| c.is_ascii_alphabetic())) =>
            {
                true
            }
            '+' => is_hash(word),
            // Between two hashes, a slash is no part of a path.
            '/' => {
                is_hash(word) && starts_with_hash(after)
                    || word.is_empty()
                        && starts_with_hash(after)
                        && !is_path(&after[hex_len(after)..])
            }
            // A byte that was no UTF-8 is a space beside a hash, and may be a letter within a name.
            '\u{fffd}' => {
                is_hash(word)
                    || starts_with_hash(after)
                    || !after
                        .starts_with(|c: char| c.is_alphanumeric() || ".[-\u{fffd}".contains(c))
            }
            _ => is_space(c) || is_break(c) || "\"'`“”‘’«»".contains(c),
        };
        if ends {
            break;
        }
        has_path |= c == '?' && has_dot && after.starts_with(char::is_alphanumeric);
        has_dot |= c == '.';
        has_path |= c == '\\' || c == '/' && (has_dot || word.ends_with(':'));
        len += c.len_utf8();
    }
    len
}

/// How far a URL goes on beyond a mark that would end any other word.
fn url_tail(text: &str, word: Range<usize>, separators: &str) -> usize {
    let (before, url, rest) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    if !rest.starts_with(|c| ",;|()[]'".contains(c))
        || !url.contains('/')
        || Form::of(url) != Form::Url
    {
        return 0;
    }
    // The quote before a line's first field has been taken off.
    let closing =
        || rest.find('"').filter(|end| !rest[..*end].ends_with([',', ';', '|', '\t', ' ']));
    if before.ends_with('"') {
        return rest.find('"').unwrap_or(rest.len());
    } else if let Some(end) = before.is_empty().then(closing).flatten() {
        return end;
    }
    let mut len = 0;
    let mut open = 0_usize;
    while let Some(c) = rest[len..].chars().next() {
        let after = &rest[len + c.len_utf8()..];
        let goes_on = match c {
            '(' | '[' => {
                after
                    .chars()
                    .take(MAX_BRACKET_LEN)
                    .take_while(|c| !is_space(*c))
                    .any(|c| matches!(c, ')' | ']'))
                    && !has_scheme(after)
            }
            ')' | ']' => open > 0,
            // Where spaces set values apart, a comma with no space after it does not.
            ',' | ';' | '\'' => {
                before.ends_with([' ', '`'])
                    && !separators.contains(c)
                    && after.starts_with(char::is_alphanumeric)
                    && !has_scheme(after)
                    && !starts_with_entry(after)
            }
            _ => !is_space(c) && !"|\"`<>“”".contains(c),
        };
        if !goes_on {
            break;
        }
        open = (open + usize::from(matches!(c, '(' | '['))) - usize::from(matches!(c, ')' | ']'));
        len += c.len_utf8();
    }
    len
}

/// Chinese, Japanese and Korean.
fn is_unspaced(c: char) -> bool {
    ('\u{2e80}'..'\u{d7b0}').contains(&c)
}

fn starts_with_entry(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
    starts_with_hash(text) || mark(rest).is_some()
}

/// Whether this goes on from a hash as a path does.
fn is_path(rest: &str) -> bool {
    rest.starts_with('.') || rest.strip_prefix('/').is_some_and(|next| !starts_with_hash(next))
}

fn is_port(text: &str) -> bool {
    let digits = text.bytes().take(6).take_while(u8::is_ascii_digit).count();
    (1..=5).contains(&digits) && !text[digits..].starts_with(char::is_alphanumeric)
}

/// Takes off emphasis, a bullet and the end of a sentence. Returns how much went at the start.
fn trim(word: &str) -> (usize, &str) {
    let is_shortened = word.ends_with("...") && hex_len(word) + 3 == word.len();
    let is_emphasised = word.starts_with('_') && word.trim_end_matches('.').ends_with('_');
    let is_mark = |c: char, marks: &str| marks.contains(c) || c == '_' && is_emphasised;
    let end = word.trim_end_matches(|c| !is_shortened && is_mark(c, "*~+-–—.!?。"));
    let core = end.trim_start_matches(|c| is_mark(c, "*~+-?•·・–—"));
    // With 40 digits, that is the address of a wallet.
    let core =
        core.strip_prefix("0x").filter(|hex| is_hash(hex) && hex.len() != 40).unwrap_or(core);
    (end.len() - core.len(), core)
}
