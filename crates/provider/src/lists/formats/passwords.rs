//! Lists of passwords. Nothing is trimmed, and nothing is a comment or a title.

use circlegame_core::Kind;

use crate::lists::error::{Cause, Flaw};
use crate::lists::lines::{Line, LineReader};
use crate::lists::payload::Payload;
use crate::lists::sink::Sink;
use crate::lists::words::count;
use crate::lists::{Format, Outcome, Reader, Skip};

/// Compressed or random bytes are one eighth control characters, and text has next to none.
pub(in crate::lists) fn is_binary(start: &[u8]) -> bool {
    let controls =
        start.iter().filter(|byte| byte.is_ascii_control() && !b"\t\r\n".contains(byte)).count();
    controls > 2 && 50 * controls > start.len()
}

/// A password may end in a space and a number, so only the user can say that those are counts.
pub(in crate::lists) fn guess(reader: &Reader, head: &[Line<'_>]) -> Result<Format, Cause> {
    let is_counted = is_usual(head, count_last) || is_usual(head, count_first);
    match reader.min_count.is_some() || reader.reads_counts {
        true if is_counted => Ok(Format::CountedPasswords),
        false if is_counted && head.len() > 1 => Err(Cause::MaybeCounts),
        _ => Ok(Format::Passwords),
    }
}

pub(in crate::lists) fn read(lines: &mut LineReader<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
    let reader = sink.reader;
    lines.for_each_prepared(
        |password| (!password.is_empty()).then(|| outcome(reader, password)),
        |line, outcome| {
            outcome.map_or(Ok(()), |outcome| sink.put(line.number, line.bytes, outcome))
        },
    )
}

pub(in crate::lists) fn read_counted(
    lines: &mut LineReader<'_>,
    sink: &mut Sink<'_>,
) -> Result<(), Cause> {
    let head = lines.head();
    // `uniq -c` pads its counts, which tells them from passwords that are numbers.
    let is_padded = head.iter().any(|line| line.bytes.starts_with(b"  "));
    let is_first = is_usual(&head, count_first) && (is_padded || !is_usual(&head, count_last));
    let split: Split = if is_first { count_first } else { count_last };
    lines.for_each(|line| match split(line.bytes) {
        _ if line.bytes.is_empty() => Ok(()),
        Some(([], _)) => sink.skip(line, Skip::EmptyContent),
        Some((password, seen)) => {
            let outcome = if_common(sink.reader, seen, outcome(sink.reader, password));
            sink.payload = Payload::Count(seen);
            sink.put(line.number, password, outcome)
        }
        None => sink.reject(line, Flaw::Count),
    })
}

pub(in crate::lists) fn if_common(reader: &Reader, seen: u64, outcome: Outcome) -> Outcome {
    if seen < reader.min_count.unwrap_or(0) { Outcome::Skipped(Skip::Filtered) } else { outcome }
}

fn outcome(reader: &Reader, password: &[u8]) -> Outcome {
    // Hashcat writes this for a password with bytes that do not print.
    let hex = password.strip_prefix(b"$HEX[").and_then(|rest| rest.strip_suffix(b"]"));
    let kind = reader.kind.unwrap_or(Kind::TEXT);
    match hex.and_then(|hex| base16ct::mixed::decode_vec(hex).ok()) {
        Some(bytes) => reader.parse(kind, &bytes).into(),
        None if password.contains(&0) => Outcome::Rejected(Flaw::ZeroByte.into()),
        None => reader.parse(kind, password).into(),
    }
}

/// Takes a line apart into its password and its count.
type Split = fn(&[u8]) -> Option<(&[u8], u64)>;

fn is_usual(head: &[Line<'_>], split: Split) -> bool {
    3 * head.iter().filter(|line| split(line.bytes).is_some()).count() >= 2 * head.len()
}

fn count_last(text: &[u8]) -> Option<(&[u8], u64)> {
    let text = text.trim_ascii_end();
    let at = memchr::memrchr2(b' ', b'\t', text)?;
    // Spaces pad a column, but a tab ends the password exactly.
    let password = if text[at] == b' ' { text[..at].trim_ascii_end() } else { &text[..at] };
    Some((password, count(&text[at + 1..])?))
}

fn count_first(text: &[u8]) -> Option<(&[u8], u64)> {
    let text = text.trim_ascii_start();
    let at = memchr::memchr(b' ', text)?;
    Some((&text[at + 1..], count(&text[..at])?))
}
