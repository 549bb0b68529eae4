//! Finds a table's header, and from it the columns to read.

use std::iter::successors;
use std::ops::Range;

use super::Table;
use super::record::Record;
use crate::lists::columns::Columns;
use crate::lists::error::Cause;
use crate::lists::label::{Label, Labels};
use crate::lists::lines::Line;
use crate::lists::network::likely_phone;
use crate::lists::phrase::values;
use crate::lists::sink::Sink;
use crate::lists::words::{
    column_index, column_number, fold, has_hex_run, is_among, is_comment, is_hash,
};
use crate::lists::{Format, Reader};

pub(super) const SEPARATORS: [u8; 4] = *b"|;\t,";

/// The most titles above a header, beside comments, and the most comments below it.
const MAX_TITLES: usize = 50;
const MAX_COMMENTS: usize = 3;

/// The most words in a column's name.
const MAX_NAME_WORDS: usize = 8;

/// Columns in which feeds leave a separator unquoted.
const FREE_TEXT: &str = "pkgname packagename filename path";

impl Table {
    /// The table that these first lines start, if they do.
    pub(in crate::lists) fn find(
        reader: &Reader,
        head: &[Line<'_>],
    ) -> Result<Option<Self>, Cause> {
        let first_row =
            head.iter().position(|line| !is_comment(&line.text())).unwrap_or(head.len());
        let head = &head[first_row.saturating_sub(MAX_COMMENTS)..];
        let is_data = |line: &Line<'_>| !is_comment(&line.text()) && has_hex_run(&line.text());
        let titles = head.iter().take(MAX_TITLES).take_while(|line| !is_data(line)).count();
        let is_asked = reader.format == Some(Format::Csv) || reader.picks();

        let is_used =
            |mark: &u8| is_asked || head[..titles].iter().any(|line| line.bytes.contains(mark));
        let split = |mark| (mark, (0..head.len()).map(|at| record_at(head, at, mark)).collect());
        let splits: Vec<(u8, Vec<_>)> = SEPARATORS.into_iter().filter(is_used).map(split).collect();

        let mut best = None;
        let mut within_rows = Vec::<Range<usize>>::new();
        let mut first_entry = None;
        let mut labels = Labels::default();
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
                if at.is_some() && (!may_be_header(header) || !is_asked && header.filled() < 2) {
                    continue;
                }
                let line = end.checked_sub(1).map_or(0, |last| head[last].number);
                let starts = successors(Some(*end), |at| records.get(*at).map(|(_, end)| *end));
                let starts = starts.take_while(|at| *at < head.len());
                let rows = starts.clone().filter(|at| !is_comment(&head[*at].text()));
                let rows: Vec<_> = rows.map(|at| &records[at].0).collect();
                let in_comment = at.is_some_and(|at| is_comment(&head[at].text()));
                let table = Self::plan(reader, header, line, *separator, &rows, &mut labels)
                    .filter(|table| is_asked || table.is_likely(header, in_comment, &rows));
                let Some(mut table) = table else { continue };
                table.first_line = at.map_or(0, |at| head[at].number);
                // The header is a line whose columns find values: the fullest one, and then the lowest.
                let finds = rows.iter().any(|row| table.columns.has_value(&row.cells()));
                let named = header
                    .iter()
                    .filter_map(|name| labels.of_plain(name))
                    .filter(|label| names_column(*label))
                    .count()
                    .min(2);
                let place = if finds { line as i64 } else { -(line as i64) };
                let rank =
                    (finds, table.width > 1, header.filled().min(2), named, place, table.width);
                if best.as_ref().is_none_or(|(other, _)| rank >= *other) {
                    let is_entry = |at: &usize| {
                        !is_comment(&head[*at].text())
                            && table.columns.has_value(&records[*at].0.cells())
                    };
                    first_entry = starts.clone().find(is_entry);
                    best = Some((rank, table));
                    within_rows =
                        starts.filter(|_| finds).map(|at| at + 1..records[at].1).collect();
                }
            }
        }
        best.map(|(_, table)| table.checked(reader)).transpose()
    }

    /// The table that this line starts, further down in a report. Its names alone must show that.
    pub(in crate::lists::formats) fn starting_at(
        line: Line<'_>,
        sink: &mut Sink<'_>,
    ) -> Option<Result<Self, Cause>> {
        if matches!(sink.reader.format, Some(Format::Hashes | Format::Domains)) {
            return None;
        }
        let used = SEPARATORS.into_iter().filter(|mark| line.bytes.contains(mark));
        let (header, separator) = used
            .map(|mark| (Record::of(line.bytes, mark), mark))
            .max_by_key(|(header, _)| header.filled())?;
        let known = header.iter().filter(|name| Label::of_plain(name).is_some()).count();
        if header.is_open()
            || known < 2
            || 2 * known < header.filled()
            || line.bytes.ends_with(b":")
            || !may_be_header(&header)
        {
            return None;
        }
        Self::plan(sink.reader, &header, line.number, separator, &[], &mut sink.labels)
            .map(|table| table.settled(sink.reader))
    }

    /// Whether a line by itself is surely the header of CSV, and of no table in Markdown.
    pub(in crate::lists) fn is_header(line: Line<'_>) -> bool {
        b",;\t".iter().map(|mark| Record::of(line.bytes, *mark)).any(|header| {
            let labels: Vec<_> = header.iter().filter_map(Label::of_plain).collect();
            let is_named = labels.len() > 1 && 2 * labels.len() > header.filled();
            is_named && labels.into_iter().any(names_column) && !line.bytes.contains(&b':')
        })
    }

    pub(in crate::lists) fn missing(reader: &Reader) -> Cause {
        let names: Vec<_> = named(reader).map(|name| format!("{name:?}")).collect();
        if names.is_empty() { Cause::NoColumn } else { Cause::MissingColumn(names.join(" and ")) }
    }

    fn checked(self, reader: &Reader) -> Result<Self, Cause> {
        let had_entries = !self.columns.is_empty();
        let table = self.settled(reader)?;
        match table.columns.is_empty() {
            true if had_entries => Err(Cause::OnlyValueColumn),
            true if !table.columns.has_strays() => Err(Cause::NoColumn),
            _ => Ok(table),
        }
    }

    /// Further down in a file, a table may well have no entries, as one of certificates does.
    pub(super) fn settled(mut self, reader: &Reader) -> Result<Self, Cause> {
        // Only now, so that the payload's column has helped to find the header.
        if let Some(index) = self.payload_column.filter(|_| reader.columns.is_empty()) {
            self.columns.leave_out(index);
        }
        match self.columns.unclear.first() {
            Some(index) => Err(Cause::UnclearColumn(self.header_line, index + 1)),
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
        known: &mut Labels,
    ) -> Option<Self> {
        let names: Vec<_> = header.iter().map(fold).collect();
        let labels: Vec<_> = header.iter().map(|name| known.of(name)).collect();
        let cells = header.cells();
        let payload_column = reader.payload_column(&cells);
        let names_payload = payload_column.is_some() && reader.payload_column(&[]).is_none();
        let is_numbered =
            named(reader).next().is_none() && !reader.columns.is_empty() && !names_payload;
        // With `--column 2`, any row could be taken for the header, and its entry would be lost.
        if is_numbered
            && header_line > 0
            && !reader.columns.iter().filter_map(|c| column_number(c)).all(|at| {
                labels.get(at).is_some_and(|label| matches!(label, Label::Kind(_)))
                    && !header.get(at).contains('.')
            })
        {
            return None;
        }
        let index = |wanted: &str| column_index(wanted, &cells);
        let filters =
            reader.filters.iter().map(|filter| index(&filter.column)).collect::<Option<_>>()?;
        let picked: Vec<_> =
            reader.columns.iter().map(|name| index(name)).collect::<Option<_>>()?;

        let sample: Vec<_> = rows.iter().map(|row| row.cells()).collect();
        let columns = Columns::plan(reader, &cells, &sample, &picked, known);
        // A table of imphashes, for example, gives no entry unless `--column` asks for one.
        let is_other = |at: usize| {
            labels[at] == Label::Lookalike
                && (rows.is_empty() || rows.iter().any(|row| is_hash(row.get(at))))
        };
        let has_strays = sample.iter().any(|row| columns.has_value(row));
        if columns.is_empty()
            && columns.unclear.is_empty()
            && !(header.filled() > 1 && (has_strays || (0..names.len()).any(is_other)))
        {
            return None;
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
        let payload_column = payload_column.filter(|index| *index < width);
        let lacks_payload = reader.wants_payload() && payload_column.is_none();
        let other_columns = cells.iter().filter(|_| lacks_payload).map(|name| (*name).into());
        Some(Self {
            separator,
            header_line,
            width,
            columns,
            filters,
            payload_column,
            other_columns: other_columns.collect(),
            free_text,
            record: Record::default(),
            first_line: header_line,
            is_interrupted: false,
            short_rows: 0,
        })
    }

    /// Whether this is a header, and not a title or a comment that happens to name a kind.
    fn is_likely(&self, header: &Record, in_comment: bool, rows: &[&Record]) -> bool {
        // Loki's lists explain themselves with `# MD5;COMMENT`, above hashes of every kind.
        let is_loki =
            in_comment && self.separator == b';' && self.columns.indices().all(|index| index == 0);
        let first_rows = || rows.iter().filter(|row| row.filled() > 0).take(4);
        let is_named = header.iter().filter_map(Label::of_plain).any(names_column);
        let has_fields = match is_named {
            true => first_rows().any(|row| row.len() > 1),
            false => {
                !in_comment
                    && first_rows().count() > 0
                    && first_rows().all(|row| row.len() == header.len())
            }
        };
        has_fields && !is_loki
    }
}

/// Whether a header with such a name is surely one.
fn names_column(label: Label) -> bool {
    label.takes_entries() || label.is_contact() || matches!(label, Label::Type | Label::Lookalike)
}

/// Whether a record has only names, and no value or sentence.
pub(super) fn may_be_header(record: &Record) -> bool {
    record.iter().all(|name| {
        let has_value =
            || values(name, Label::Unknown).iter().any(|value| value.form.is_indicator_or_file());
        // As `file.name`, which is also a domain.
        name.split_whitespace().count() <= MAX_NAME_WORDS
            && likely_phone(name).is_none()
            && (!has_value() || !has_hex_run(name) && Label::of_plain(name).is_some())
    })
}

/// The record that starts on this line, and the index of the line after it. A quote that never
/// closes takes no further line.
fn record_at(head: &[Line<'_>], at: usize, separator: u8) -> (Record, usize) {
    let mut record = Record::default();
    for (index, line) in head.iter().enumerate().skip(at) {
        // Zeek's header starts with a word that is no column.
        record.push_line(line.bytes.strip_prefix(b"#fields\t").unwrap_or(line.bytes), separator);
        if !record.is_open() || is_comment(&head[at].text()) {
            return (record, index + 1);
        }
    }
    (Record::of(head[at].bytes, separator), at + 1)
}

/// The columns that the reader asks for by name.
fn named(reader: &Reader) -> impl Iterator<Item = &String> {
    let filtered = reader.filters.iter().map(|filter| &filter.column);
    reader.columns.iter().chain(filtered).filter(|name| column_number(name).is_none())
}
