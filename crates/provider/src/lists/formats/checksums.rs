//! The lines of checksum tools, Loki and ClamAV, in which a name or a comment may be a hash too.

use crate::lists::label::Label;
use crate::lists::payload::unquoted;
use crate::lists::words::{bare, count, fold, hex_len, is_among, is_hash, starts_with_hash, trim};

pub(super) enum ChecksumLine<'a> {
    /// A hash with its label. The rest of the line is no entry.
    Hash(Label, &'a str),
    /// GNU's hash and name, unless it is a row of a report.
    Named(&'a str, &'a str),
    /// Loki's hash and comment, unless it is a row of a table.
    Commented(&'a str, &'a str),
    /// A hash with a space after each byte, from old versions of certutil.
    Spaced,
    /// PowerShell's `Format-List` names the algorithm one line above the hash.
    Algorithm(Label),
    /// What a tool prints around its hashes.
    Caption,
    /// ClamAV's `size:hash:name`.
    Section,
}

pub(super) fn shape(text: &str) -> Option<ChecksumLine<'_>> {
    // GNU's tools start a line with a backslash if they had to escape the name.
    if let Some(escaped) = text.strip_prefix('\\').filter(|rest| starts_with_hash(rest)) {
        return Some(ChecksumLine::Hash(Label::Hash, &escaped[..hex_len(escaped)]));
    }
    let (hex, rest) = text.split_at(hex_len(text));
    let is_size = |size: &str| size == "*" || count(size.as_bytes()).is_some();
    if is_hash(hex) {
        let rest = rest.trim_start_matches('"');
        return match rest.as_bytes() {
            [b' ', b' ' | b'*', ..] => Some(ChecksumLine::Named(hex, rest)),
            [b';', ..] => Some(ChecksumLine::Commented(hex, &rest[1..])),
            [b':', ..] if rest[1..].split_once(':').is_some_and(|(size, _)| is_size(size)) => {
                Some(ChecksumLine::Hash(Label::Hash, hex))
            }
            _ => None,
        };
    } else if text.len() >= 47 && text.split(' ').all(|byte| byte.len() == 2 && hex_len(byte) == 2)
    {
        return Some(ChecksumLine::Spaced);
    }
    // BSD's `SHA256 (name) = hash`, and OpenSSL's with fewer spaces.
    if let Some((named, hex)) = text.rsplit_once('=')
        && let Some((algorithm, _)) =
            trim(named).strip_suffix(')').and_then(|rest| rest.split_once('('))
        && is_hash(trim(hex))
        && let Some(label) = Label::of_plain(algorithm)
    {
        return Some(ChecksumLine::Hash(label, trim(hex)));
    }
    if let Some((name, value)) = text.split_once(':') {
        let is_failure = value.contains("0x8");
        if is_size(name) && value.split_once(':').is_some_and(|(hex, _)| is_hash(hex)) {
            return Some(ChecksumLine::Section);
        } else if is_among(trim(name), "algorithm") {
            return Some(ChecksumLine::Algorithm(Label::of(value)));
        } else if is_among(trim(name), "certutil") && !is_failure {
            return Some(ChecksumLine::Caption);
        }
    }
    is_caption(text).then_some(ChecksumLine::Caption)
}

/// The name or the comment beside a line's hash.
pub(super) struct NameField<'a> {
    /// What `--value` may call it, with spaces between.
    pub(super) keys: &'static str,
    pub(super) text: &'a str,
}

pub(super) fn name_field(line: &str) -> Option<NameField<'_>> {
    const OF_FILE: &str = "name file filename path";
    // A name keeps its last quote or comma, unless a spreadsheet has wrapped the whole line.
    let line = if trim(line).starts_with('"') { bare(line) } else { trim(line) };
    let line = line.strip_prefix('\\').unwrap_or(line);
    let (keys, text) = match shape(line)? {
        ChecksumLine::Named(_, name) => (OF_FILE, &name[2..]),
        ChecksumLine::Commented(_, rest) => {
            let rest = rest.trim_end_matches(';');
            let scored =
                rest.split_once(';').filter(|(score, _)| trim(score).parse::<i32>().is_ok());
            ("name comment description", scored.map_or(rest, |(_, comment)| comment))
        }
        ChecksumLine::Hash(..) if starts_with_hash(line) => {
            ("name signature", line.split(':').nth(2)?)
        }
        ChecksumLine::Hash(..) => (OF_FILE, line.split_once('(')?.1.rsplit_once(')')?.0),
        _ => return None,
    };
    Some(NameField { keys, text: unquoted(text) })
}

/// Whether only a tool that hashes files writes such a line.
pub(in crate::lists) fn is_of_file(text: &str) -> bool {
    match shape(text) {
        // `-` means that a password may have been piped in, and a number is a password's count.
        Some(ChecksumLine::Named(_, name)) => {
            trim(name) != "-" && count(trim(name).as_bytes()).is_none()
        }
        Some(ChecksumLine::Hash(..)) => !text.contains("(stdin)"),
        Some(ChecksumLine::Algorithm(_) | ChecksumLine::Caption | ChecksumLine::Spaced) => true,
        _ => false,
    }
}

/// The header of PowerShell's table, or certutil's caption in any language. The file's name in
/// that is often a hash.
fn is_caption(text: &str) -> bool {
    let Some(caption) = text.strip_suffix(':') else {
        return text.starts_with(['A', 'a']) && fold(text) == "algorithmhashpath";
    };
    let mut words = caption.split_whitespace();
    let names_file = words.next_back().is_some_and(|name| is_hash(bare(name)));
    names_file
        && words.clone().count() >= 2
        && words.take(4).any(|word| Label::of(word).is_hash() && Label::of(word) != Label::Hash)
}
