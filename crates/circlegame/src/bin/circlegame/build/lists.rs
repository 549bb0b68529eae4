//! The flags that say how to read lists, and the reading for `build`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use circlegame::lists::{Filter, Format, Reader, Row};
use circlegame::{Identifier, Kind, Purpose};
use clap::ValueEnum;
use indicatif::ProgressBar;

use super::rows::RowCounter;
use crate::options::{self, input_name, is_stdin};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Lists")]
pub(crate) struct Args {
    /// Files, folders, or - for standard input. They may be in gzip, zstd or zip
    #[arg(required = true, value_name = "LIST")]
    pub(super) paths: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Leave out passwords that were seen fewer than N times
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
    /// Accept a download that lacks ranges of Pwned Passwords, MISP events or TAXII pages
    #[arg(long)]
    allow_gaps: bool,
    /// Leave out rows that hold an entry and cannot be read, in place of failing
    #[arg(long, conflicts_with = "strict")]
    skip_bad_rows: bool,
    /// Fail on any rejected row, even one that no query could match
    #[arg(long)]
    strict: bool,
    /// What the hashes stand for, so that `scan` or `password` refuses them [default: told by the
    /// list]
    #[arg(long, value_enum)]
    purpose: Option<PurposeName>,
}

/// The flags that `query` has too.
#[derive(clap::Args)]
pub(crate) struct Reading {
    /// The kind of the values. Passwords are `text` [default: told by the list, or by their form]
    #[arg(long, value_parser = options::kind())]
    kind: Option<Kind>,
    /// The format of the lists [default: told by their contents]
    #[arg(long, value_enum)]
    format: Option<FormatName>,
    /// A table's column to read, by name or number. It can be repeated [default: all with entries]
    #[arg(long, value_name = "COLUMN")]
    column: Vec<String>,
    /// Read only the rows that pass, as in 'type=md5|sha1' or 'score>=4'. It can be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    filters: Vec<Filter>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PurposeName {
    Files,
    Passwords,
    Any,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    /// A hash on each line. Also by the names checksums, loki and clamav
    #[value(aliases = ["checksums", "loki", "clamav"])]
    Hashes,
    /// A table. Also by the name tsv
    #[value(alias = "tsv")]
    Csv,
    /// Pwned Passwords. Also by the name hibp
    #[value(alias = "hibp")]
    Pwned,
    /// JSON arrays, records or lines, MISP or STIX 2. Also by the names misp and stix
    #[value(aliases = ["misp", "stix"])]
    Json,
    /// Domain names and the rules that block them. Also by the names hosts, dnsmasq, unbound and rpz
    #[value(aliases = ["hosts", "dnsmasq", "unbound", "rpz"])]
    Domains,
    /// A report in text or Markdown. Also by the name markdown
    #[value(alias = "markdown")]
    Report,
    /// YAML lists and records
    Yaml,
    /// OpenIOC, STIX 1 or MISP's XML. Also by the name openioc
    #[value(alias = "openioc")]
    Xml,
    /// A password on each line, exactly as it stands
    Passwords,
    /// A password and a count on each line
    CountedPasswords,
}

impl Args {
    /// Hands `add` every entry of every list, and returns the number of rejected rows.
    pub(super) fn read(
        &self,
        bar: &ProgressBar,
        mut add: impl FnMut(&Identifier, Option<Purpose>) -> Result<()>,
    ) -> Result<u64> {
        let mut reader = self.reading.reader();
        if let Some(count) = self.min_count {
            reader = reader.min_count(count);
        }
        if self.allow_gaps {
            reader = reader.allow_gaps();
        }
        if self.skip_bad_rows {
            reader = reader.skip_bad_rows();
        }
        let purpose = |row: &Row<'_>| match self.purpose {
            None => row.purpose,
            Some(PurposeName::Files) => Some(Purpose::Files),
            Some(PurposeName::Passwords) => Some(Purpose::Passwords),
            Some(PurposeName::Any) => None,
        };
        let mut counter = RowCounter::new(bar, self.strict);
        for path in &self.paths {
            read(&reader, path, |row| {
                counter.count(&row)?.map_or(Ok(()), |entry| add(entry, purpose(&row)))
            })?;
            counter.end_list(&input_name(path))?;
        }
        Ok(counter.finish())
    }
}

impl Reading {
    pub(crate) fn reader(&self) -> Reader {
        let mut reader = self.column.iter().fold(Reader::new(), Reader::column);
        reader = self.filters.iter().cloned().fold(reader, Reader::filter);
        reader = self.kind.into_iter().fold(reader, Reader::kind);
        self.format.map(Format::from).into_iter().fold(reader, Reader::format)
    }
}

/// Reads a file, a folder or standard input.
pub(crate) fn read(
    reader: &Reader,
    path: &Path,
    each: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<()> {
    match is_stdin(path) {
        true => {
            let input = options::stdin().context("cannot read standard input")?;
            reader.read(&input_name(path), input, each)
        }
        false => reader.read_path(path, each),
    }
}

impl From<FormatName> for Format {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Hashes => Self::Hashes,
            FormatName::Csv => Self::Csv,
            FormatName::Pwned => Self::Pwned,
            FormatName::Json => Self::Json,
            FormatName::Domains => Self::Domains,
            FormatName::Report => Self::Report,
            FormatName::Yaml => Self::Yaml,
            FormatName::Xml => Self::Xml,
            FormatName::Passwords => Self::Passwords,
            FormatName::CountedPasswords => Self::CountedPasswords,
        }
    }
}
