//! The feed file, which gives each list of a build its own settings.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use circlegame::Kind;
use circlegame_core::text_file;
use clap::ValueEnum;
use serde::Deserialize;

use super::lists::{Feed, Settings};
use super::values::FeedValue;
use crate::terminal::escaped;

const FORMAT: u32 = 1;
const MAX_MIB: usize = 4;

/// Read first, so that a later release's keys are not reported as mistakes.
#[derive(Deserialize)]
struct FileFormat {
    format: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FeedFile {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    feed: Vec<Entry>,
}

/// The keys are the flags of `build`, but for `path` and `value-text`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    path: Texts,
    #[serde(default)]
    exclude: bool,
    kind: Option<String>,
    format: Option<String>,
    column: Option<Texts>,
    #[serde(rename = "where")]
    filters: Option<Texts>,
    region: Option<String>,
    subdomains: Option<bool>,
    min_count: Option<u64>,
    allow_gaps: Option<bool>,
    skip_bad_rows: Option<bool>,
    strict: Option<bool>,
    purpose: Option<String>,
    value: Option<Texts>,
    value_text: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text, or a list of texts")]
enum Texts {
    One(String),
    Number(u64),
    Several(Vec<Texts>),
}

/// The command's own flags stand for whatever a feed leaves unsaid.
pub(super) fn read(path: &Path, flags: &Settings) -> Result<Vec<Feed>> {
    let text = text_file::read(File::open(path)?, MAX_MIB)?;
    // The parser's message quotes the file.
    let invalid = |error: toml::de::Error| {
        anyhow!("{}", error.to_string().lines().map(escaped).collect::<Vec<_>>().join("\n"))
    };
    let format = toml::from_str::<FileFormat>(&text).map_err(invalid)?.format.unwrap_or(FORMAT);
    ensure!(
        format == FORMAT,
        "it has format {format}, and this release reads only format {FORMAT}"
    );
    let entries = toml::from_str::<FeedFile>(&text).map_err(invalid)?.feed;
    ensure!(!entries.is_empty(), "it has no [[feed]]");

    let folder = path.parent().unwrap_or(Path::new(""));
    let mut feeds = Vec::new();
    for (number, entry) in (1..).zip(entries) {
        let is_exclusion = entry.exclude;
        let paths: Vec<PathBuf> = entry.path.all().iter().map(|name| folder.join(name)).collect();
        let settings =
            entry.settings(if is_exclusion { flags.for_exclusions() } else { flags.clone() });
        let settings = settings.with_context(|| format!("feed {number}"))?;
        ensure!(
            !paths.is_empty() && !paths.iter().any(|path| path == folder),
            "feed {number}: its path is empty"
        );
        feeds.extend(paths.into_iter().map(|path| Feed {
            path,
            settings: settings.clone(),
            is_exclusion,
        }));
    }
    Ok(feeds)
}

impl Entry {
    fn settings(&self, mut settings: Settings) -> Result<Settings> {
        let reading = &mut settings.reading;
        if let Some(name) = &self.kind {
            let names: Vec<_> = Kind::BUILT_IN.iter().map(|kind| kind.name()).collect();
            let kind = Kind::named(name)
                .with_context(|| format!("kind must be one of {}", names.join(", ")))?;
            reading.kind = Some(kind);
        }
        reading.format = choice("format", &self.format)?.or(reading.format);
        reading.region = self
            .region
            .as_deref()
            .map(|code| parse("region", code))
            .transpose()?
            .or(reading.region);
        if let Some(columns) = &self.column {
            reading.column = columns.all();
        }
        if let Some(filters) = &self.filters {
            reading.filters =
                filters.all().iter().map(|text| parse("where", text)).collect::<Result<_>>()?;
        }
        ensure!(
            self.strict.zip(self.skip_bad_rows) != Some((true, true)),
            "it cannot be strict and skip bad rows too"
        );
        // Either one, said of a feed, overrules the other on the command line.
        settings.strict =
            self.strict.unwrap_or(settings.strict && self.skip_bad_rows != Some(true));
        settings.skip_bad_rows =
            self.skip_bad_rows.unwrap_or(settings.skip_bad_rows && !settings.strict);
        settings.subdomains = self.subdomains.unwrap_or(settings.subdomains);
        settings.allow_gaps = self.allow_gaps.unwrap_or(settings.allow_gaps);
        settings.min_count = self.min_count.or(settings.min_count);
        settings.purpose = choice("purpose", &self.purpose)?.or(settings.purpose);
        settings.value = match (self.value.as_ref().map(Texts::all).as_deref(), &self.value_text) {
            (None, None) => None,
            _ if self.exclude => bail!("a list of exclusions has no value"),
            (Some([name]), None) => Some(FeedValue::Named(name.clone())),
            (None, Some(text)) => Some(FeedValue::Fixed(text.clone())),
            _ => bail!("give one value, or one value-text"),
        };
        Ok(settings)
    }
}

impl Texts {
    fn all(&self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text.clone()],
            Self::Number(number) => vec![number.to_string()],
            Self::Several(texts) => texts.iter().flat_map(Self::all).collect(),
        }
    }
}

fn parse<T: FromStr<Err: std::fmt::Display>>(key: &str, text: &str) -> Result<T> {
    text.parse().map_err(|error| anyhow!("{key} = {text:?}: {error}"))
}

fn choice<T: ValueEnum>(key: &str, text: &Option<String>) -> Result<Option<T>> {
    let unknown = |_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
        anyhow!("{key} must be one of {}", names.join(", "))
    };
    text.as_deref().map(|text| T::from_str(text, false).map_err(unknown)).transpose()
}
