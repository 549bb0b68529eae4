//! The formats, and which reader each one uses.

use std::io::Read;

use super::error::Cause;
use super::formats::{json, markdown, passwords, pwned, text, xml, yaml, zone};
use super::guess::{Guess, guess};
use super::lines::LineReader;
use super::purpose;
use super::sink::Sink;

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
    /// JSON arrays, records and lines, MISP, and STIX 2.
    Json,
    /// Lists of domain names, hosts files, and the rules of ad blockers and DNS servers.
    Domains,
    /// A password on each line, exactly as it stands.
    Passwords,
    /// A password and a count on each line.
    CountedPasswords,
    /// A report in text or Markdown, which mixes hashes and names with headings and prose.
    Report,
    /// YAML lists and records.
    Yaml,
    /// OpenIOC, STIX 1 and MISP's XML.
    Xml,
}

/// What a file turned out to be.
pub(super) enum FileRole {
    List,
    Readme,
    /// A MISP feed's index of its events.
    Index,
}

/// Reads one file of text.
pub(super) fn read(input: &mut dyn Read, sink: &mut Sink<'_>) -> Result<FileRole, Cause> {
    let mut lines = LineReader::new(input)?;
    if sink.reader.is_for_text() {
        lines.keep_stray_cr();
    }
    let layout = guess(&lines, sink)?;
    if !sink.reader.is_for_text() && !matches!(layout, Guess::Pwned(_)) {
        sink.purpose = purpose::of(&lines.head());
    }
    match layout {
        Guess::Readme => return Ok(FileRole::Readme),
        Guess::MispHashes => return Ok(FileRole::Index),
        Guess::Json => return json::read(lines.into_stream(), sink),
        Guess::Xml => return xml::read(&lines.whole("XML")?, sink).map(|()| FileRole::List),
        Guess::Passwords => return passwords::read(&mut lines, sink).map(|()| FileRole::List),
        Guess::CountedPasswords => {
            return passwords::read_counted(&mut lines, sink).map(|()| FileRole::List);
        }
        Guess::Pwned(layout) => pwned::RowFormat::read(layout, &mut lines, sink)?,
        Guess::Text(style, table) => {
            text::read(&mut lines, style, table.map(|table| *table), sink)?
        }
        Guess::Zone => zone::read(&mut lines, sink)?,
        Guess::Markdown(style) => markdown::read(&lines.whole("Markdown")?, style, sink)?,
        Guess::Yaml(or_report) => {
            let text = lines.whole("YAML")?;
            // Many reports start as YAML would.
            match or_report.filter(|_| !yaml::is_valid(&text)) {
                Some(style) => markdown::read(&text, style, sink)?,
                None => yaml::read(&text, sink)?,
            }
        }
    }
    let can_be_cut = !sink.reader.is_for_queries() && !sink.reader.is_for_text();
    match lines.ending().filter(|ending| can_be_cut && sink.truncation.is_cut(ending)) {
        Some(ending) => Err(Cause::Cut(ending.number)),
        None => Ok(FileRole::List),
    }
}
