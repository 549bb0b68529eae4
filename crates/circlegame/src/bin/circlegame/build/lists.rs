//! The flags that say how to read lists, and the reading for `build` and `patch`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use circlegame::lists::{Filter, Format, Reader, Row};
use circlegame::{Builder, Identifier, Kind, Purpose, RawValue, Region, Values};
use clap::ValueEnum;
use indicatif::ProgressBar;

use super::feeds;
use super::rows::RowCounter;
use super::values::{self, FeedValue, ListValues, Origin};
use crate::options::{self, input_name, is_stdin};
use crate::terminal::escaped;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Lists")]
pub(crate) struct Args {
    /// A TOML file that names lists, each with its own settings
    #[arg(long, value_name = "FILE")]
    pub(super) feeds: Option<PathBuf>,
    /// A list of what must not be listed, even within a wider rule. It can be repeated
    #[arg(long, value_name = "LIST")]
    exclude: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

/// One list, and how to read it.
pub(crate) struct Feed {
    pub(super) path: PathBuf,
    pub(super) settings: Settings,
    pub(super) is_exclusion: bool,
}

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
pub(super) struct Settings {
    #[command(flatten)]
    pub(super) reading: Reading,
    /// Let every domain name list the names below it too
    #[arg(long)]
    pub(super) subdomains: bool,
    /// Leave out passwords that were seen fewer than N times
    #[arg(long, value_name = "N")]
    pub(super) min_count: Option<u64>,
    /// Accept a download that lacks ranges of Pwned Passwords, MISP events or TAXII pages
    #[arg(long)]
    pub(super) allow_gaps: bool,
    /// Leave out rows that hold an entry and cannot be read, in place of failing
    #[arg(long, conflicts_with = "strict")]
    pub(super) skip_bad_rows: bool,
    /// Fail on any rejected row, even one that no query could match
    #[arg(long)]
    pub(super) strict: bool,
    /// What the hashes stand for, so that `scan` or `password` refuses them [default: told by the
    /// list]
    #[arg(long, value_enum)]
    pub(super) purpose: Option<PurposeName>,
    #[arg(skip)]
    pub(super) value: Option<FeedValue>,
}

/// The flags that `query` has too.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct Reading {
    /// The kind of the values. Passwords are `text` [default: told by the list, or by their form]
    #[arg(long, value_parser = options::kind())]
    pub(crate) kind: Option<Kind>,
    /// The format of the lists [default: told by their contents]
    #[arg(long, value_enum)]
    pub(super) format: Option<FormatName>,
    /// A table's column or a record's field to read, by name or number. It can be repeated
    /// [default: all with entries]
    #[arg(long, value_name = "COLUMN")]
    pub(super) column: Vec<String>,
    /// Read only the rows that pass, as in 'type=md5|sha1' or 'score>=4'. It can be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    pub(super) filters: Vec<Filter>,
    /// Read phone numbers in this country's national form too, as in GB or US
    #[arg(long, value_name = "CC")]
    pub(crate) region: Option<Region>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum PurposeName {
    Files,
    Passwords,
    Any,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum FormatName {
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
    /// OpenIOC, STIX 1, or the XML of MISP or PhishTank. Also by the name openioc
    #[value(alias = "openioc")]
    Xml,
    /// A password on each line, exactly as it stands
    Passwords,
    /// A password and a count on each line
    CountedPasswords,
}

impl Args {
    /// Every list. The exclusions come first, as the builder needs.
    pub(crate) fn feeds(&self, paths: &[PathBuf]) -> Result<Vec<Feed>> {
        let feed = |path: &PathBuf, is_exclusion| {
            let settings =
                if is_exclusion { self.settings.for_exclusions() } else { self.settings.clone() };
            Feed { path: path.clone(), settings, is_exclusion }
        };
        let mut all: Vec<_> = self.exclude.iter().map(|path| feed(path, true)).collect();
        all.extend(paths.iter().map(|path| feed(path, false)));
        if let Some(path) = &self.feeds {
            all.extend(
                feeds::read(path, &self.settings)
                    .with_context(|| format!("cannot use {}", path.display()))?,
            );
        }
        all.sort_by_key(|feed| !feed.is_exclusion);
        let from_stdin = all.iter().filter(|feed| is_stdin(&feed.path)).count();
        ensure!(from_stdin < 2, "only one list can come from standard input");
        Ok(all)
    }
}

impl Feed {
    /// The kind that the user gave for it.
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.settings.reading.kind
    }

    /// Reads its values as `--value` would, unless it names its own.
    pub(crate) fn name_value(&mut self, name: &str) {
        if !self.is_exclusion {
            self.settings.value.get_or_insert(FeedValue::Named(name.into()));
        }
    }
}

/// What takes the entries of lists.
pub(crate) trait Destination {
    /// Whether an entry that comes with no value keeps the one that it has.
    const KEEPS_VALUES: bool;

    fn add(
        &mut self,
        entry: &Identifier,
        purpose: Option<Purpose>,
        value: RawValue<'_>,
    ) -> Result<()>;

    fn exclude(&mut self, exclusion: &Identifier) -> Result<()>;
}

impl Destination for Builder {
    const KEEPS_VALUES: bool = false;

    fn add(
        &mut self,
        entry: &Identifier,
        purpose: Option<Purpose>,
        value: RawValue<'_>,
    ) -> Result<()> {
        Ok(self.add_with(entry, purpose, value)?)
    }

    fn exclude(&mut self, exclusion: &Identifier) -> Result<()> {
        Ok(Builder::exclude(self, exclusion)?)
    }
}

/// Hands over every entry of every list in order, with its value for a dictionary that has these
/// `values`. Returns the number of rejected rows.
pub(crate) fn read_all<D: Destination>(
    feeds: &[Feed],
    values: Option<&Values>,
    bar: &ProgressBar,
    destination: &mut D,
) -> Result<u64> {
    // Settled first, so that the last feed's mistake does not wait for a long list.
    let origins = feeds.iter().map(|Feed { path, settings, is_exclusion }| {
        Origin::of(values.filter(|_| !is_exclusion), settings.value.as_ref())
            .with_context(|| format!("cannot use {}", escaped(input_name(path))))
    });
    let origins: Vec<_> = origins.collect::<Result<_>>()?;
    let mut counter = RowCounter::new(bar);
    let mut valued = Vec::new();
    for (Feed { path, settings, is_exclusion }, origin) in feeds.iter().zip(origins) {
        let mut list = origin.map(|origin| ListValues::new(path, origin, settings.value.is_some()));
        let reader = list.iter().fold(settings.reader(), |reader, list| list.prepare(reader));
        let reader = if *is_exclusion { reader.exclusions() } else { reader };
        counter.start_list(settings.strict, *is_exclusion);
        read(&reader, path, |row| match counter.count(&row)? {
            Some(exclusion) if *is_exclusion => destination.exclude(exclusion),
            Some(entry) => {
                let value = list.as_mut().map_or(RawValue::None, |list| list.of_row(&row));
                destination.add(entry, settings.purpose(&row), value)
            }
            None => Ok(()),
        })?;
        counter.end_list(&input_name(path))?;
        valued.extend(list);
    }
    values::check(&valued, D::KEEPS_VALUES, bar)?;
    Ok(counter.finish())
}

impl Settings {
    /// Those that say what values mean. The others describe one feed's layout.
    pub(super) fn for_exclusions(&self) -> Self {
        let is_of_passwords = matches!(
            self.reading.format,
            Some(FormatName::Passwords | FormatName::CountedPasswords)
        );
        // No form tells these two kinds.
        let kind = self.reading.kind.filter(|kind| matches!(*kind, Kind::TEXT | Kind::NTLM));
        let kind = kind.or(is_of_passwords.then_some(Kind::TEXT));
        let reading = Reading { kind, region: self.reading.region, ..Reading::default() };
        Self { reading, subdomains: self.subdomains, strict: self.strict, ..Self::default() }
    }

    fn reader(&self) -> Reader {
        let mut reader = self.min_count.into_iter().fold(self.reading.reader(), Reader::min_count);
        if self.subdomains {
            reader = reader.subdomains();
        }
        if self.allow_gaps {
            reader = reader.allow_gaps();
        }
        if self.skip_bad_rows {
            reader = reader.skip_bad_rows();
        }
        reader
    }

    fn purpose(&self, row: &Row<'_>) -> Option<Purpose> {
        match self.purpose {
            None => row.purpose,
            Some(PurposeName::Files) => Some(Purpose::Files),
            Some(PurposeName::Passwords) => Some(Purpose::Passwords),
            Some(PurposeName::Any) => None,
        }
    }
}

impl Reading {
    pub(crate) fn reader(&self) -> Reader {
        let mut reader = self.column.iter().fold(Reader::new(), Reader::column);
        reader = self.filters.iter().cloned().fold(reader, Reader::filter);
        reader = self.kind.into_iter().fold(reader, Reader::kind);
        reader = self.region.into_iter().fold(reader, Reader::region);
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
