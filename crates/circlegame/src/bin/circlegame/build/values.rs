//! Where each entry's value comes from, and what to tell the user of lists that have none.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use circlegame::lists::{Reader, Row};
use circlegame::{RawValue, ValueType, Values};
use indicatif::ProgressBar;

use crate::options::input_name;
use crate::terminal::{counted, escaped, note};

/// The two words of `--value` that name no column.
const COUNT: &str = "count";
const SOURCE: &str = "source";

const COUNT_LEN: u8 = 4;
const TEXT_LEN: u8 = 16;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Give each entry a value, which a hit shows: how often it was seen, the name of its list, or
    /// its text in a column, by name or number
    #[arg(long, value_name = "count|source|COLUMN")]
    value: Option<String>,
    /// The size of each value [default: 4 for a count, and at most 8; 16 for a text, and at most 32]
    #[arg(long, value_name = "N", requires = "value")]
    value_bytes: Option<u64>,
}

/// What a feed says of its own values, in place of the dictionary's rule.
#[derive(Clone)]
pub(super) enum FeedValue {
    /// As for `--value`.
    Named(String),
    Fixed(String),
}

/// Where the values of one list come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin<'a> {
    /// The list's own counts, or those in this column.
    Count(Option<&'a str>),
    FileName,
    Column(&'a str),
    Fixed(&'a str),
}

/// Takes the values from the rows of one list, and counts those that have none.
pub(super) struct ListValues<'a> {
    name: String,
    origin: Origin<'a>,
    /// Whether that was chosen for this list, and is not just the dictionary's.
    is_chosen: bool,
    found: u64,
    missing: u64,
    /// Texts with bytes that are not UTF-8.
    garbled: u64,
    other_columns: Vec<String>,
}

impl Args {
    /// The values' name says how to read them from a list, also when the dictionary is patched.
    pub(super) fn values(&self) -> Result<Option<Values>> {
        let Some(name) = self.value.as_deref() else { return Ok(None) };
        ensure!(!name.trim().is_empty(), "--value needs count, source or a column");
        let len = |usual: u8, most: u8, what: &str| match u8::try_from(
            self.value_bytes.unwrap_or(usual.into()),
        ) {
            Ok(len) if (1..=most).contains(&len) => Ok(len),
            _ => bail!("--value-bytes must be from 1 to {most} for {what}"),
        };
        let values = match name {
            COUNT => Values::count(len(COUNT_LEN, Values::MAX_COUNT_WIDTH, "a count")?),
            _ => Values::text(len(TEXT_LEN, Values::MAX_WIDTH, "a text")?),
        };
        Ok(Some(values.named(name)))
    }
}

impl<'a> Origin<'a> {
    /// For a list that goes into a dictionary with these values.
    pub(super) fn of(
        values: Option<&'a Values>,
        own: Option<&'a FeedValue>,
    ) -> Result<Option<Self>> {
        let Some(values) = values else {
            ensure!(
                own.is_none(),
                "its feed names a value, but the dictionary has none (see --value)"
            );
            return Ok(None);
        };
        Ok(Some(match (values.value_type(), own) {
            (ValueType::Count, None) => Self::Count(None),
            (ValueType::Count, Some(FeedValue::Named(name))) if name != SOURCE => {
                Self::Count(Some(name.as_str()).filter(|name| *name != COUNT))
            }
            (ValueType::Count, Some(_)) => {
                bail!("its feed gives a text, but the values are counts")
            }
            (ValueType::Text, None) => Self::of_text(values.name()),
            (ValueType::Text, Some(FeedValue::Named(name))) => Self::of_text(name),
            (ValueType::Text, Some(FeedValue::Fixed(text))) => Self::Fixed(text),
            _ => bail!("the dictionary's values are bytes, which only the library can give"),
        }))
    }

    fn of_text(name: &'a str) -> Self {
        if name == SOURCE { Self::FileName } else { Self::Column(name) }
    }

    /// What a list lacks if its rows give no value.
    fn wanted(self) -> String {
        match self {
            Self::Count(Some(name)) | Self::Column(name) => format!("column \"{}\"", escaped(name)),
            _ => "counts".into(),
        }
    }
}

impl<'a> ListValues<'a> {
    pub(super) fn new(path: &Path, origin: Origin<'a>, is_chosen: bool) -> Self {
        let name = escaped(input_name(path));
        Self {
            name,
            origin,
            is_chosen,
            found: 0,
            missing: 0,
            garbled: 0,
            other_columns: Vec::new(),
        }
    }

    /// Makes the reader hand over what [`Self::of_row`] needs.
    pub(super) fn prepare(&self, reader: Reader) -> Reader {
        match self.origin {
            Origin::Count(column) => column.into_iter().fold(reader.counts(), Reader::value_column),
            Origin::Column(column) => reader.value_column(column),
            Origin::FileName | Origin::Fixed(_) => reader,
        }
    }

    pub(super) fn of_row<'r>(&mut self, row: &Row<'r>) -> RawValue<'r>
    where
        'a: 'r,
    {
        let value = match self.origin {
            Origin::Count(_) => row.count.map(RawValue::Count),
            Origin::FileName => Some(RawValue::Text(source_name(row.file))),
            Origin::Column(_) => row.value.map(RawValue::Text),
            Origin::Fixed(text) => Some(RawValue::Text(text)),
        };
        self.found += u64::from(value.is_some());
        self.missing += u64::from(value.is_none());
        self.garbled += u64::from(row.value.is_some_and(|text| text.contains('\u{fffd}')));
        if value.is_none() && row.other_columns.len() > self.other_columns.len() {
            self.other_columns = row.other_columns.into();
        }
        value.unwrap_or(RawValue::None)
    }
}

/// Fails if a column is in none of the lists that were to have it, and else warns of each gap. Where
/// entries keep their values, a plain list will do.
pub(super) fn check(lists: &[ListValues<'_>], keeps_values: bool, bar: &ProgressBar) -> Result<()> {
    for list in lists.iter().filter(|list| list.missing > 0 && (list.is_chosen || !keeps_values)) {
        let alike: Vec<_> = lists.iter().filter(|other| other.origin == list.origin).collect();
        if alike.iter().all(|other| other.found == 0) {
            let wanted = list.origin.wanted();
            match alike[..] {
                [only] => bail!("{} has no {wanted} for --value{}", only.name, columns_of(&alike)),
                _ => bail!("the lists have no {wanted} for --value{}", columns_of(&alike)),
            }
        }
    }
    let warn = |message| bar.suspend(|| note(format_args!("warning: {message}")));
    for list @ ListValues { name, origin, missing, garbled, .. } in lists {
        if *missing > 0 {
            let entries = counted(*missing, "entry, which gets", "entries, which get");
            let value =
                if let Origin::Count(_) = origin { "a count of 1" } else { "an empty value" };
            let unless = if keeps_values { " if new to the dictionary" } else { "" };
            let (wanted, columns) = (origin.wanted(), columns_of(&[list]));
            warn(format!("{name} has no {wanted} for {entries} {value}{unless}{columns}"));
        }
        if *garbled > 0 {
            let values = counted(*garbled, "value", "values");
            warn(format!(
                "{name} has bytes that are not UTF-8 in {values}; save the list as UTF-8"
            ));
        }
    }
    Ok(())
}

fn columns_of(lists: &[&ListValues<'_>]) -> String {
    let mut names = Vec::new();
    for name in lists.iter().flat_map(|list| &list.other_columns).map(escaped) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() {
        String::new()
    } else {
        format!("; the columns are: {}", names.join(", "))
    }
}

/// A file's own name, also within a folder or a zip, without its compression and its extension.
fn source_name(file: &str) -> &str {
    if file == "standard input" {
        return "stdin";
    }
    let mut name = file.rsplit(std::path::is_separator).next().unwrap_or(file);
    while let Some((stem, extension)) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) {
        name = stem;
        if !["gz", "zst", "zstd"].iter().any(|packed| packed.eq_ignore_ascii_case(extension)) {
            break;
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_loses_its_folder_its_compression_and_one_extension() {
        let files = ["a.csv.GZ", "x.y/a", "x.zip/y/a.txt", "a.zst", "a.example.txt", ".a"];
        assert_eq!(files.map(source_name), ["a", "a", "a", "a", "a.example", ".a"]);
    }
}
