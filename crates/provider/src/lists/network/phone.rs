//! Where a phone number ends.

use circlegame_core::Kind;

use crate::lists::form::is_address;

/// The fewest digits of a number that nothing but its form marks as a phone's.
const MIN_DIGITS: usize = 7;

/// A run of this many digits is a whole number, so what follows it is something else.
const WHOLE_DIGITS: usize = 10;

/// The phone number that starts a line or a cell, before any remark or further field.
pub(in crate::lists) fn leading_phone(text: &str) -> Option<&str> {
    let text = text.strip_prefix("- ").or_else(|| text.strip_prefix("* ")).unwrap_or(text);
    let start = if text.starts_with("tel:") { 4 } else { 0 };
    let end = text[start..].find(|c: char| c.is_alphabetic() || "#,;|\t\":".contains(c));
    let (number, rest) = text.split_at(end.map_or(text.len(), |end| start + end));
    // As in `1-800-FLOWERS`, or a hash.
    let is_apart =
        !rest.starts_with(char::is_alphabetic) || number.trim_end_matches('(').ends_with(' ');
    let number = number.split(" / ").next().unwrap_or(number);
    let is_counted =
        ["report", "call", "complaint", "time"].iter().any(|word| rest.starts_with(word));
    let number = match number.trim_end().rsplit_once(' ') {
        Some((before, last)) if digits(before) >= WHOLE_DIGITS && (is_counted || is_date(last)) => {
            before
        }
        _ => number,
    };
    let first = number.split(' ').next().unwrap_or(number);
    let number = match number.rsplit_once(" (") {
        _ if is_address(first) => return None,
        // A spreadsheet may have made it a fraction.
        _ if digits(first) >= WHOLE_DIGITS => first.strip_suffix(".0").unwrap_or(first),
        Some((before, remark))
            if digits(before) >= MIN_DIGITS
                && (!remark.contains(')') || remark.trim_end().ends_with(')')) =>
        {
            before
        }
        _ => number
            .split(" - ")
            .next()
            .filter(|before| digits(before) >= WHOLE_DIGITS)
            .unwrap_or(number),
    };
    let number = number.trim_end_matches(|c: char| !c.is_ascii_digit());
    (is_apart && Kind::of_form(number) == Some(Kind::PHONE)).then_some(number)
}

/// The same, if it is too long for a count, and is no date.
pub(in crate::lists) fn likely_phone(text: &str) -> Option<&str> {
    leading_phone(text).filter(|number| is_likely_phone(number))
}

pub(in crate::lists) fn is_likely_phone(number: &str) -> bool {
    !is_date(number.split(' ').next().unwrap_or(number)) && digits(number) >= MIN_DIGITS
}

fn is_date(word: &str) -> bool {
    let lens: Vec<_> = word.split(['-', '/', '.']).map(str::len).collect();
    matches!(lens[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 4])
}

fn digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}
