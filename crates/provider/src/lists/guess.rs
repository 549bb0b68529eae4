//! Tells a list's format from its first lines.

use super::Format;
use super::error::Cause;
use super::formats::report::Style;
use super::formats::table::Table;
use super::formats::{markdown, passwords, pwned, rules, xml, yaml, zone};
use super::judge::plain_entries;
use super::label::Label;
use super::lines::{Line, LineReader};
use super::sink::Sink;
use super::words::{
    bare, file_name, has_extension, has_hex_run, is_among, is_comment, is_hash,
    strip_prefix_in_any_case, trim,
};

/// Researchers often publish their report as a readme. One with fewer hashes gives examples.
const MIN_README_HASHES: usize = 3;

pub(super) enum Guess<'a> {
    /// Lines, perhaps with a table among them.
    Text(Style, Option<Box<Table>>),
    Markdown(Style),
    Zone,
    Json,
    /// With a style, it may be a report too.
    Yaml(Option<Style>),
    Xml,
    Pwned(pwned::RowFormat<'a>),
    Passwords,
    CountedPasswords,
    Readme,
    /// A MISP feed's `hashes.csv`, whose MD5s are of attributes and not of files.
    MispHashes,
}

pub(super) fn guess<'a>(lines: &LineReader<'_>, sink: &Sink<'a>) -> Result<Guess<'a>, Cause> {
    let reader = sink.reader;
    let head = lines.head();
    let is_report = || {
        let texts: Vec<_> = head.iter().map(Line::text).collect();
        let entries: Vec<_> =
            texts.iter().flat_map(|text| plain_entries(text, Label::Unknown)).collect();
        entries.len() >= MIN_README_HASHES || entries.iter().any(|entry| entry.form.is_defanged())
    };
    if sink.collection.is_packed
        && is_readme(sink.file)
        && (reader.is_for_text() || reader.picks() || !is_report())
    {
        return Ok(Guess::Readme);
    }
    let rows: Vec<_> = head.iter().copied().filter(|line| !is_comment(&line.text())).collect();
    // An empty file has no entry, whatever columns are asked of it.
    if head.is_empty() && reader.picks() && reader.format.is_none_or(has_fields) {
        return Ok(Guess::Text(Style::of(reader, &rows), None));
    }
    let start = String::from_utf8_lossy(lines.start());
    let layout = by_contents(trim(&start), &head, &rows, sink)?;
    if reader.is_for_text() && passwords::is_binary(lines.start()) {
        return Err(Cause::Foreign("no text; unpack it, or save it as UTF-8"));
    }
    let has_counts = matches!(layout, Guess::Pwned(_) | Guess::CountedPasswords);
    if reader.min_count.is_some() && !has_counts && !rows.is_empty() {
        return Err(Cause::NoCounts);
    }
    Ok(layout)
}

pub(super) fn is_readme(path: &str) -> bool {
    file_name(path).split('.').next().is_some_and(|stem| is_among(stem, "readme"))
}

fn by_contents<'a>(
    start: &str,
    head: &[Line<'_>],
    rows: &[Line<'_>],
    sink: &Sink<'a>,
) -> Result<Guess<'a>, Cause> {
    let reader = sink.reader;
    let is_xml = matches!(reader.format, None | Some(Format::Xml))
        && !reader.is_for_text()
        && xml::fits(start);
    let is_named_markdown = has_extension(sink.file, "md markdown");
    if !is_xml
        && is_markup(start, reader.is_for_text() || is_named_markdown)
        && reader.format != Some(Format::Passwords)
    {
        return Err(Cause::Foreign(
            "an HTML or XML page, as a failed download leaves; of XML, only OpenIOC, STIX 1, MISP and PhishTank are read",
        ));
    }
    let format = match reader.format {
        Some(format) if reader.picks() && !has_fields(format) => return Err(Cause::NoTable),
        Some(format) => Some(format),
        None if reader.is_for_text() && reader.kind.is_none() => return Err(Cause::TextOrOther),
        None if reader.is_for_text() && reader.picks() => Some(Format::Csv),
        None if reader.is_for_text() => Some(passwords::guess(reader, head)?),
        None if is_xml => Some(Format::Xml),
        None if is_json(start) => Some(Format::Json),
        None if reader.picks() && has_extension(sink.file, "yaml yml") => Some(Format::Yaml),
        None if reader.picks() => Some(Format::Csv),
        None if 2 * number(rows, pwned::fits) > number(rows, has_hex_run) => Some(Format::Pwned),
        None => None,
    };
    let style = || Style::of(reader, rows);
    let is_markdown = || is_named_markdown || markdown::fits(start);
    Ok(match format {
        Some(Format::Passwords) => Guess::Passwords,
        Some(Format::CountedPasswords) => Guess::CountedPasswords,
        Some(Format::Pwned) => Guess::Pwned(pwned::RowFormat::of(rows, sink)?),
        Some(Format::Json) => Guess::Json,
        Some(Format::Yaml) => Guess::Yaml(None),
        Some(Format::Xml) => Guess::Xml,
        Some(Format::Csv) => Guess::Text(
            style(),
            Some(Table::find(reader, head)?.ok_or_else(|| Table::missing(reader))?.into()),
        ),
        // A table's cells may quote any other format.
        None if rows.first().is_some_and(|row| Table::is_header(*row)) && !is_named_markdown => {
            Guess::Text(style(), Table::find(reader, head)?.map(Box::new))
        }
        Some(Format::Domains) | None if zone::fits(rows) => Guess::Zone,
        Some(Format::Hashes | Format::Domains) => Guess::Text(style(), None),
        Some(Format::Report) | None if is_markdown() => Guess::Markdown(style()),
        Some(Format::Report) => Guess::Text(style(), Table::find(reader, head)?.map(Box::new)),
        None => unmarked(head, rows, style(), sink)?,
    })
}

/// For text that has no syntax of its own at its start.
fn unmarked<'a>(
    head: &[Line<'_>],
    rows: &[Line<'_>],
    style: Style,
    sink: &Sink<'_>,
) -> Result<Guess<'a>, Cause> {
    let reader = sink.reader;
    let is_entries = !reader.is_for_queries();
    if !reader.takes_harmless() && has_extension(sink.file, "fp sfp") {
        Err(Cause::AllowList)
    } else if is_entries && has_extension(sink.file, "imp") {
        Err(Cause::ImportHashes)
    } else if rows.iter().take(2).any(|row| trim(&row.text()) == "{") {
        Err(Cause::Foreign("JSON below other text, such as a comment; remove that"))
    } else if !rows.is_empty()
        && file_name(sink.file).starts_with("hashes.csv")
        && number(rows, is_misp_hash) == rows.len()
    {
        Ok(Guess::MispHashes)
    } else if 2 * number(rows, rules::fits) > rows.len() {
        Ok(Guess::Text(style, None))
    } else if has_extension(sink.file, "yaml yml")
        && rows.first().is_some_and(|row| yaml::may_start(&row.text()))
    {
        Ok(Guess::Yaml(None))
    } else if yaml::fits(rows) {
        Ok(Guess::Yaml(Some(style)))
    } else {
        match Table::find(reader, head)? {
            None if style.is_mostly_words && is_entries && reader.kind.is_none() => {
                Err(Cause::MostlyWords)
            }
            table => Ok(Guess::Text(style, table.map(Box::new))),
        }
    }
}

fn has_fields(format: Format) -> bool {
    matches!(format, Format::Csv | Format::Json | Format::Yaml | Format::Xml)
}

fn number(rows: &[Line<'_>], fits: fn(&str) -> bool) -> usize {
    rows.iter().filter(|row| fits(bare(&row.text()))).count()
}

/// An MD5 and an event's UUID.
fn is_misp_hash(row: &str) -> bool {
    row.split_once(',').is_some_and(|(hash, event)| {
        is_hash(hash) && event.len() == 36 && event.matches('-').count() == 4
    })
}

/// Passwords and Markdown may well start with `<`, so there only a page's own first tag counts.
fn is_markup(start: &str, allows_tags: bool) -> bool {
    let Some(tag) = start.strip_prefix('<') else { return false };
    let is = |name: &str| strip_prefix_in_any_case(tag, name).is_some();
    ["!doctype", "html", "?xml"].into_iter().any(is)
        || !allows_tags
            && ["!--", "head", "body", "h1", "title", "meta", "script", "div", "error"]
                .into_iter()
                .any(is)
}

/// A title such as `[Adblock Plus]` also starts with a bracket.
fn is_json(start: &str) -> bool {
    let is_then =
        |rest: &str, marks: &[char]| trim(rest).is_empty() || trim(rest).starts_with(marks);
    start.strip_prefix('{').is_some_and(|rest| is_then(rest, &['"', '}']))
        || start.strip_prefix('[').is_some_and(|rest| {
            is_then(rest.trim_start().trim_start_matches('['), &['{', '"', ']'])
        })
}
