//! Finds a table's header, and from it the columns to read.

use std::iter::successors;
use std::ops::Range;

use circlegame_core::Kind;

use super::record::Record;
use super::{Column, Content, Table};
use crate::lists::error::Cause;
use crate::lists::lines::Line;
use crate::lists::words::{Label, fold, has_hex_run, is_among, is_comment, is_hash, typed};
use crate::lists::{Outcome, Reader};

const SEPARATORS: [u8; 4] = *b"|;\t,";

/// The most titles above a header, beside comments, and the most comments below it.
const MAX_TITLES: usize = 50;
const MAX_COMMENTS: usize = 3;

/// Columns that hold any sort of indicator, and those that say which sort.
const VALUES: &str = "iocvalue ioc iocs indicator indicators indicatorvalue observable value";
const SURE_TYPES: &str = "ioctype indicatortype hashtype algorithm";

/// Columns in which feeds leave a separator unquoted.
const FREE_TEXT: &str = "pkgname packagename filename path";

impl Table {
    /// The table that these first lines start, if they do.
    pub(in crate::lists) fn find(
        reader: &Reader,
        head: &[Line<'_>],
    ) -> Result<Option<Self>, Cause> {
        let first_row = head.iter().position(|line| !is_comment(line.text)).unwrap_or(head.len());
        let head = &head[first_row.saturating_sub(MAX_COMMENTS)..];
        let is_data = |line: &Line<'_>| !is_comment(line.text) && has_hex_run(line.text);
        let titles = head.iter().take(MAX_TITLES).take_while(|line| !is_data(line)).count();
        let is_asked =
            reader.format.is_some() || !reader.columns.is_empty() || !reader.filters.is_empty();

        let is_used =
            |mark: &u8| is_asked || head[..titles].iter().any(|line| line.text.contains(mark));
        let split = |mark| (mark, (0..head.len()).map(|at| record_at(head, at, mark)).collect());
        let splits: Vec<(u8, Vec<_>)> = SEPARATORS.into_iter().filter(is_used).map(split).collect();

        let (mut best, mut within_rows) = (None, Vec::<Range<usize>>::new());
        let mut first_entry = None;
        // Each line above the data may be the header. With numbered columns, none need be.
        for at in (0..titles).map(Some).chain([None]) {
            // A header below a table's entries starts another table.
            let is_late = |at| first_entry.is_some_and(|entry| at > entry);
            if at.is_some_and(|at| {
                is_late(at) || within_rows.iter().any(|lines| lines.contains(&at))
            }) {
                continue;
            }
            for (separator, records) in &splits {
                let none = (Record::default(), 0);
                let (header, end) = at.map_or(&none, |at| &records[at]);
                let line = end.checked_sub(1).map_or(0, |last| head[last].number);
                let starts = successors(Some(*end), |at| records.get(*at).map(|(_, end)| *end));
                let starts = starts.take_while(|at| *at < head.len());
                let rows = starts.clone().filter(|at| !is_comment(head[*at].text));
                let rows: Vec<_> = rows.map(|at| &records[at].0).collect();
                let in_comment = at.is_some_and(|at| is_comment(head[at].text));
                let table = Self::plan(reader, header, line, *separator, &rows).filter(|table| {
                    !header.iter().any(is_hash)
                        && (is_asked || table.is_likely(header, in_comment, &rows))
                });
                let Some(table) = table else { continue };
                // Of those that find values, the fullest and then the lowest is no title.
                let finds = rows.iter().any(|row| table.has_entry(reader, row));
                let place = if finds { line as i64 } else { -(line as i64) };
                let rank = (finds, table.width > 1, header.filled().min(2), place, table.width);
                if best.as_ref().is_none_or(|(other, _)| rank >= *other) {
                    let is_entry = |at: &usize| {
                        !is_comment(head[*at].text) && table.has_entry(reader, &records[*at].0)
                    };
                    first_entry = starts.clone().find(is_entry);
                    best = Some((rank, table));
                    within_rows =
                        starts.filter(|_| finds).map(|at| at + 1..records[at].1).collect();
                }
            }
        }
        best.map(|(_, table)| table.checked()).transpose()
    }

    pub(in crate::lists) fn missing(reader: &Reader) -> Cause {
        let names: Vec<_> = named(reader).map(|name| format!("{name:?}")).collect();
        if names.is_empty() { Cause::NoColumn } else { Cause::MissingColumn(names.join(" and ")) }
    }

    pub(super) fn checked(self) -> Result<Self, Cause> {
        match self.unclear {
            Some(index) => Err(Cause::UnclearColumn(self.header_line, index + 1)),
            None if self.columns.is_empty() => Err(Cause::NoColumn),
            None => Ok(self),
        }
    }

    /// How to read the rows below `header`, if it has what the reader needs.
    pub(super) fn plan(
        reader: &Reader,
        header: &Record,
        header_line: u64,
        separator: u8,
        rows: &[&Record],
    ) -> Option<Self> {
        let names: Vec<_> = header.iter().map(fold).collect();
        let labels: Vec<_> = header.iter().map(Label::of).collect();
        let is_numbered = named(reader).next().is_none() && !reader.columns.is_empty();
        // Any row would pass as the header of numbered columns, and be lost.
        if is_numbered
            && header_line > 0
            && !reader.columns.iter().filter_map(|c| number(c)).all(|at| {
                labels.get(at).is_some_and(|label| matches!(label, Label::Kind(_)))
                    && !header.get(at).contains(&b'.')
            })
        {
            return None;
        }
        let index = |wanted: &str| {
            number(wanted).or_else(|| {
                let exact = header.iter().position(|name| name == wanted.as_bytes());
                let wanted = fold(wanted.as_bytes());
                exact.or_else(|| names.iter().position(|name| *name == wanted && !name.is_empty()))
            })
        };
        let filters =
            reader.filters.iter().map(|filter| index(&filter.column)).collect::<Option<_>>()?;
        let picked: Vec<_> =
            reader.columns.iter().map(|name| index(name)).collect::<Option<_>>()?;

        // A column called `type` often has a file's type, so its values must show what it is.
        let names_kinds = |at| {
            rows.iter()
                .any(|row| matches!(typed(row.get(at), b"").0, Label::Kind(_) | Label::Lookalike))
        };
        let type_column = (0..names.len()).find(|at| is_among(&names[*at], SURE_TYPES));
        let plain_type = names.iter().position(|name| name == "type");
        let type_column = type_column.or(plain_type.filter(|at| names_kinds(*at)));
        let is_value = |at: usize| names.get(at).is_some_and(|name| is_among(name, VALUES));
        let content = |at: usize| match (labels.get(at), type_column) {
            (Some(Label::Kind(kind)), _) => Content::Kind(*kind),
            (Some(Label::Hash), Some(by)) => Content::Typed(by),
            (Some(Label::Hash), None) => Content::Hash,
            (_, Some(by)) if is_value(at) => Content::Typed(by),
            _ => Content::Any,
        };
        let column = |index| Column { index, content: content(index) };

        let (mut columns, mut unclear): (Vec<_>, _) =
            (picked.into_iter().map(column).collect(), None);
        if columns.is_empty() {
            columns = choose(reader, (0..names.len()).map(column).collect(), is_value);
            let has_hashes = |at| rows.iter().any(|row| is_hash(row.get(at)));
            unclear = (0..names.len())
                .find(|at| labels[*at] == Label::Unclear && header.filled() > 1 && has_hashes(*at));
            // Such as a feed of URLs or of imphashes: a table, but with nothing to read unasked.
            let is_other =
                |at: usize| names[at] == "url" || labels[at] == Label::Lookalike && has_hashes(at);
            if columns.is_empty()
                && unclear.is_none()
                && !(header.filled() > 1 && (0..names.len()).any(is_other))
            {
                return None;
            }
        } else if let Some(kind) = reader.kind {
            let untyped =
                columns.iter_mut().filter(|column| !matches!(column.content, Content::Typed(_)));
            untyped.for_each(|column| column.content = Content::Kind(kind));
        }

        let mut widths: Vec<_> = rows.iter().map(|row| row.len()).collect();
        widths.sort_unstable();
        let mut free_text = (0..names.len()).filter(|at| is_among(&names[*at], FREE_TEXT));
        let free_text = free_text.next().filter(|_| free_text.next().is_none());
        // Some programs end every row but the header with a separator.
        let is_padded = rows.iter().all(|row| row.get(row.len().saturating_sub(1)).is_empty());
        let usual = widths
            .get(widths.len().saturating_sub(1) / 2)
            .filter(|_| is_padded || header_line == 0);
        let width = header.len().max(usual.copied().unwrap_or(0));
        Some(Self { separator, header_line, width, columns, filters, free_text, unclear })
    }

    /// Whether this is a header, and not a title or a comment that happens to name a kind.
    fn is_likely(&self, header: &Record, in_comment: bool, rows: &[&Record]) -> bool {
        // Loki's lists explain themselves with `# MD5;COMMENT`, above hashes of every kind.
        let is_loki = in_comment
            && self.separator == b';'
            && self.columns.iter().all(|column| column.index == 0);
        let is_alone = header.filled() == 1 && self.columns.iter().all(|column| column.index == 0);
        let has_fields = rows.iter().any(|row| row.len() > 1);
        has_fields && !is_loki && !is_alone
    }

    pub(super) fn has_entry(&self, reader: &Reader, row: &Record) -> bool {
        let is_entry =
            |column: &Column| matches!(column.read(reader, row), Some((_, Outcome::Accepted(_))));
        self.columns.iter().any(is_entry)
    }
}

/// The record that starts on this line, and the index of the line after it. A quote that never
/// closes takes no further line.
fn record_at(head: &[Line<'_>], at: usize, separator: u8) -> (Record, usize) {
    let mut record = Record::default();
    for (index, line) in head.iter().enumerate().skip(at) {
        record.push_line(line.text, separator);
        if !record.is_open() || is_comment(head[at].text) {
            return (record, index + 1);
        }
    }
    (Record::of(head[at].text, separator), at + 1)
}

/// Every column of hashes. Only if there is none, those of domains or of unmarked indicators.
fn choose(reader: &Reader, all: Vec<Column>, is_value: impl Fn(usize) -> bool) -> Vec<Column> {
    let is_wanted = |kind| reader.kind.is_none_or(|wanted| wanted == kind);
    let is_first = |column: &Column| match column.content {
        Content::Kind(kind) => is_wanted(kind) && (kind != Kind::DOMAIN || reader.kind.is_some()),
        Content::Hash => reader.kind != Some(Kind::DOMAIN),
        Content::Typed(_) => true,
        Content::Any => false,
    };
    let is_second = |column: &Column| match column.content {
        Content::Kind(kind) => is_wanted(kind),
        content => content == Content::Any && is_value(column.index),
    };
    // Queries come from the columns that the dictionary can answer for, if it has any.
    let is_held =
        |column: &Column| !matches!(column.content, Content::Kind(kind) if !reader.holds(kind));
    let choices: [&dyn Fn(&Column) -> bool; 4] = [
        &|column| reader.is_for_queries() && is_first(column) && is_held(column),
        &|column| {
            reader.is_for_queries()
                && column.content == Content::Kind(Kind::DOMAIN)
                && is_second(column)
                && is_held(column)
        },
        &is_first,
        &is_second,
    ];
    let chosen = choices.map(|is_chosen| all.iter().copied().filter(is_chosen).collect::<Vec<_>>());
    chosen.into_iter().find(|columns| !columns.is_empty()).unwrap_or_default()
}

/// The columns that the reader asks for by name.
fn named(reader: &Reader) -> impl Iterator<Item = &String> {
    let filtered = reader.filters.iter().map(|filter| &filter.column);
    reader.columns.iter().chain(filtered).filter(|name| number(name).is_none())
}

/// The index of a column that is given by its number.
fn number(column: &str) -> Option<usize> {
    column.parse::<usize>().ok()?.checked_sub(1)
}
