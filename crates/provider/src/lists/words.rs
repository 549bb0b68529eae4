//! What several formats share: padding, comments, and the look of a hash.

pub(super) use circlegame_core::words::{is_hash, is_space, strip_prefix_in_any_case, trim};

use super::network::has_scheme;

/// Also takes off the quotes and empty cells that a spreadsheet puts around a value.
pub(super) fn bare(text: &str) -> &str {
    let is_padding = |c: char| is_space(c) || matches!(c, '"' | '\'' | ',' | ';');
    let url = trim(text);
    // A URL may end in any of those marks.
    if has_scheme(url) && !url.contains([' ', '"']) && !url.ends_with(",,") && !url.ends_with(";;")
    {
        return url;
    }
    let text = text.trim_matches(is_padding);
    text.strip_prefix("=\"").map_or(text, |formula| formula.trim_matches(is_padding))
}

/// The text of a comment, after its mark.
pub(super) fn comment(line: &str) -> Option<&str> {
    let text = bare(line);
    let is_zone_style = trim(line).starts_with("; ")
        || trim(line).starts_with(";;") && text.contains(' ') && !text.contains(';');
    let after_mark = text.strip_prefix(['#', '!']).or_else(|| text.strip_prefix("//"));
    after_mark.or(Some(text).filter(|_| is_zone_style))
}

pub(super) fn is_comment(line: &str) -> bool {
    comment(line).is_some()
}

pub(super) fn has_odd_quote(line: &str) -> bool {
    !memchr::memchr_iter(b'"', line.as_bytes()).count().is_multiple_of(2)
}

pub(super) fn hex_len(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_hexdigit).count()
}

pub(super) fn starts_with_hash(text: &str) -> bool {
    is_hash(&text[..hex_len(text)])
}

/// Whether a hash, or a good part of one, may be in there.
pub(super) fn has_hex_run(text: &str) -> bool {
    text.as_bytes().split(|byte| !byte.is_ascii_hexdigit()).any(|run| run.len() >= 16)
}

/// A whole number, whose thousands may be set apart.
pub(super) fn count(text: &[u8]) -> Option<u64> {
    let mut groups = text.split(|byte| b",.".contains(byte));
    let first = groups.next().filter(|group| !group.is_empty())?;
    let append = |number: u64, digits: &[u8]| {
        digits.iter().try_fold(number, |number, digit| {
            number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
        })
    };
    groups.try_fold(append(0, first)?, |number, group| {
        append(number, group).filter(|_| group.len() == 3)
    })
}

/// A name without case, space or punctuation, so that `SHA-256` is `sha256`.
pub(super) fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The index of a column that is given by its number from 1, or by its name in any spelling.
pub(super) fn column_index(wanted: &str, names: &[&str]) -> Option<usize> {
    column_number(wanted).or_else(|| names.iter().position(|name| *name == wanted)).or_else(|| {
        let wanted = fold(wanted);
        names.iter().position(|name| !wanted.is_empty() && fold(name) == wanted)
    })
}

/// The index of a column that is given by its number.
pub(super) fn column_number(column: &str) -> Option<usize> {
    column.parse::<usize>().ok()?.checked_sub(1)
}

/// Whether a word is one of these, which spaces set apart, in any ASCII case.
pub(super) fn is_among(word: &str, words: &str) -> bool {
    words
        .as_bytes()
        .split(|byte| *byte == b' ')
        .any(|known| known.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether a cell says that it has no value.
pub(super) fn is_missing(cell: &str) -> bool {
    cell.len() <= 7
        && (cell.is_empty() || is_among(cell, "- -- ? n/a #n/a na none null nan unknown ~"))
}

pub(super) fn is_true(cell: &str) -> bool {
    is_among(cell, "true 1 yes")
}

/// The last part of a path.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether a file's name has one of these extensions, perhaps before another such as `.gz`.
pub(super) fn has_extension(path: &str, extensions: &str) -> bool {
    let mut found = file_name(path).split('.').skip(1).collect::<Vec<_>>();
    found.retain(|extension| !is_among(extension, "gz zst"));
    found.last().is_some_and(|extension| is_among(extension, extensions))
}
