//! The formats, and the guess between them.

use std::io::Read;

use circlegame_core::Kind;

use super::error::Cause;
use super::lines::{Line, Lines};
use super::pwned::Ranges;
use super::sink::Sink;
use super::table::Table;
use super::words::{bare, has_hex_run, is_comment, trim};
use super::{Reader, domains, hashes, json, passwords, pwned};

/// How a list is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A hash on each line: alone, or as checksum tools, Loki and ClamAV write it.
    Hashes,
    /// A table whose fields are set apart by commas, tabs, semicolons or bars.
    Csv,
    /// Pwned Passwords: a hash, or the end of one, then a colon and a count.
    Pwned,
    /// MISP events and warning lists, and STIX 2.
    Json,
    /// Hosts files and lists of domain names.
    Domains,
    /// A password on each line, exactly as it stands.
    Passwords,
    /// A password and a count on each line.
    CountedPasswords,
}

/// Reads one file of UTF-8 text, or of bytes that mostly are.
pub(super) fn read(
    input: &mut dyn Read,
    sink: &mut Sink<'_>,
    ranges: &mut Ranges,
) -> Result<(), Cause> {
    let (reader, lines) = (sink.reader, Lines::new(input)?);
    let head = lines.head();
    let rows: Vec<_> = head.iter().copied().filter(|line| !is_comment(line.text)).collect();
    let may_be_title = |line: &Line<'_>| !has_hex_run(line.text) && !domains::fits(bare(line.text));
    let mut top = rows.iter().take_while(|line| may_be_title(line)).zip(rows.iter().skip(1));
    sink.title_end = top.find(|(_, next)| next.follows_blank).map_or(0, |(line, _)| line.number);

    let asks_for_table = !(reader.columns.is_empty() && reader.filters.is_empty());
    let is_text = reader.kind.map_or(reader.holds(Kind::TEXT), |kind| kind == Kind::TEXT);
    if is_markup(lines.start(), is_text) && reader.format != Some(Format::Passwords) {
        return Err(Cause::Foreign(
            "an HTML or XML page, perhaps from a failed download, and no list",
        ));
    }
    let format = match reader.format {
        Some(format) if asks_for_table && format != Format::Csv => return Err(Cause::NoTable),
        Some(format) => format,
        None if is_text && reader.kind.is_none() => return Err(Cause::TextOrOther),
        None if asks_for_table => Format::Csv,
        None if is_text => passwords::guess(reader, &head)?,
        None if is_json(lines.start()) => Format::Json,
        None if rows.iter().take(2).any(|row| trim(row.text) == b"{") => {
            return Err(Cause::Foreign("JSON below other text, such as a comment; remove that"));
        }
        None => guess(reader, &head, &rows)?,
    };
    if reader.min_count.is_some()
        && !matches!(format, Format::Pwned | Format::CountedPasswords)
        && !rows.is_empty()
    {
        return Err(Cause::NoCounts);
    }
    match format {
        Format::Hashes => hashes::read(lines, sink),
        Format::Csv => {
            Table::find(reader, &head)?.ok_or_else(|| Table::missing(reader))?.read(lines, sink)
        }
        Format::Pwned => pwned::Layout::of(&rows, sink)?.read(lines, sink, ranges),
        Format::Json => json::read(lines.into_stream(), sink),
        Format::Domains => domains::read(lines, sink),
        Format::Passwords => passwords::read(lines, sink),
        Format::CountedPasswords => passwords::read_counted(lines, sink),
    }
}

fn guess(reader: &Reader, head: &[Line<'_>], rows: &[Line<'_>]) -> Result<Format, Cause> {
    let number = |fits: fn(&[u8]) -> bool| rows.iter().filter(|row| fits(bare(row.text))).count();
    let counted = number(pwned::fits);
    Ok(if 2 * counted > number(has_hex_run) {
        Format::Pwned
    } else if Table::find(reader, head)?.is_some() {
        Format::Csv
    } else if reader
        .kind
        .map_or(number(hashes::fits) == 0 && number(domains::fits) > 0, |kind| kind == Kind::DOMAIN)
    {
        Format::Domains
    } else {
        Format::Hashes
    })
}

/// A password may well start with `<`, so among those only a page's own first tag counts.
fn is_markup(start: &[u8], is_text: bool) -> bool {
    let Some(tag) = trim(start).strip_prefix(b"<") else { return false };
    let is = |name: &str| {
        tag.get(..name.len()).is_some_and(|tag| tag.eq_ignore_ascii_case(name.as_bytes()))
    };
    ["!doctype", "html", "?xml"].into_iter().any(is)
        || !is_text
            && ["!--", "head", "body", "h1", "title", "meta", "script", "div"].into_iter().any(is)
}

/// A title such as `[Adblock Plus]` also starts with a bracket.
fn is_json(start: &[u8]) -> bool {
    match trim(start) {
        [b'{', rest @ ..] => matches!(trim(rest), [b'"' | b'}', ..] | []),
        [b'[', rest @ ..] => matches!(trim(rest), [b'{' | b'"' | b']', ..] | []),
        _ => false,
    }
}
