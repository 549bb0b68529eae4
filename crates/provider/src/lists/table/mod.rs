//! CSV and its relatives, as feeds and spreadsheets save them.

mod filter;
mod header;
mod record;

use circlegame_core::Kind;

pub use filter::{Filter, FilterError};
use record::Record;

use super::error::{Cause, Flaw};
use super::lines::{Line, Lines, MAX_LINE_LEN};
use super::sink::Sink;
use super::words::{Label, bare, has_hex_run, has_odd_quote, is_comment, is_hash, typed};
use super::{Outcome, Reader, Skip};

/// How to read the rows below one header.
pub(super) struct Table {
    separator: u8,
    /// 0 if there is none.
    header_line: u64,
    /// The fields in a row.
    width: usize,
    columns: Vec<Column>,
    /// The column of each of the reader's filters.
    filters: Vec<usize>,
    /// The only column that is known to hold stray separators.
    free_text: Option<usize>,
    /// A column of hashes that may or may not be meant.
    unclear: Option<usize>,
}

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Kind(Kind),
    Hash,
    /// The column with this index says, for each row.
    Typed(usize),
    Any,
}

impl Table {
    pub(super) fn read(mut self, lines: Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let (mut record, mut first_line) = (Record::default(), 0);
        lines.for_each(|line| {
            if !sink.is_text(line)? || line.number <= self.header_line {
                return Ok(());
            }
            // A stray quote must not swallow the rows after it.
            if record.is_open() && self.is_row(sink.reader, line) {
                sink.reject(
                    Line { number: first_line, text: record.bytes(), ..line },
                    Flaw::OpenQuote,
                )?;
                record.clear();
            }
            if !record.is_open() {
                record.clear();
                first_line = line.number;
            }
            record.push_line(line.text, self.separator);
            if first_line == line.number && self.is_comment(sink.reader, line, &record) {
                self.take_header(sink.reader, line, &record)?;
                record.clear();
                sink.check_footer(line).map(drop)
            } else if record.bytes().len() + record.len() > MAX_LINE_LEN + 1 {
                Err(Cause::OpenQuote(first_line))
            } else if record.is_open() {
                Ok(())
            } else {
                self.row(Line { number: first_line, ..line }, &mut record, sink)
            }
        })?;
        if record.is_open() { Err(Cause::OpenQuote(first_line)) } else { Ok(()) }
    }

    fn is_row(&self, reader: &Reader, line: Line<'_>) -> bool {
        let row = Record::of(line.text, self.separator);
        // A line that truly ends a field has a quote to spare, or opens another.
        let is_whole = !has_odd_quote(line.text) && !row.is_open();
        is_whole
            && reader.kind != Some(Kind::TEXT)
            && row.len() >= self.width
            && self.has_entry(reader, &row)
    }

    /// A file's name, a password and a spreadsheet's `#N/A` may start with `#` too.
    fn is_comment(&self, reader: &Reader, line: Line<'_>, record: &Record) -> bool {
        if !is_comment(line.text) {
            return false;
        }
        let is_set_off = matches!(record.get(0), [b'#'] | [b'#', b' ' | b'#' | b'"', ..]);
        let reads_first = self.columns.iter().any(|column| column.index == 0);
        let may_be_data = reader.kind == Some(Kind::TEXT)
            || is_missing(record.get(0))
            || !(is_set_off || reads_first);
        !(may_be_data && record.len() >= self.width && self.has_entry(reader, record))
    }

    /// Joined files repeat their header, perhaps with other columns.
    fn take_header(
        &mut self,
        reader: &Reader,
        line: Line<'_>,
        record: &Record,
    ) -> Result<bool, Cause> {
        let is_value = |field: &[u8]| has_hex_run(field) || field.contains(&b'.');
        // Such a row only lacks its value, whatever its other fields say.
        let is_gap = self.columns.iter().all(|column| is_missing(record.get(column.index)));
        if is_gap || record.filled() < self.width.min(2) || record.iter().any(is_value) {
            return Ok(false);
        }
        // A row whose type is `md5`, and whose value is missing, names a kind as well.
        let is_typed =
            |table: &Self| table.columns.iter().any(|c| matches!(c.content, Content::Typed(_)));
        let table = Self::plan(reader, record, line.number, self.separator, &[]);
        let Some(table) = table.filter(|table| !table.columns.is_empty()) else { return Ok(false) };
        if is_typed(self) && !is_typed(&table) {
            let repeats =
                |column: &Column| table.columns.iter().any(|other| other.index == column.index);
            return Ok(self.columns.iter().all(repeats));
        } else if is_comment(line.text) && record.filled() < self.width.min(4) {
            return Ok(false);
        }
        *self = table.checked()?;
        Ok(true)
    }

    fn row(
        &mut self,
        line: Line<'_>,
        record: &mut Record,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let reader = sink.reader;
        if bare(line.text).is_empty() && record.filled() == 0 {
            return Ok(());
        }
        let is_sound = self.columns.iter().any(|column| is_hash(record.get(column.index)));
        if !is_sound && reader.kind != Some(Kind::TEXT) && !self.has_entry(reader, record) {
            // Rows above the first may hold the header of numbered columns.
            let is_heading =
                record.filled() == 1 || record.len() < self.width || self.header_line == 0;
            if self.take_header(reader, line, record)? || is_heading && sink.is_title(line) {
                return sink.skip(line, Skip::Title);
            }
        }
        if record.len() > self.width && !self.realign(record) {
            return sink.reject(line, Flaw::ExtraFields);
        }
        for (filter, index) in reader.filters.iter().zip(&self.filters) {
            match record.raw(*index).and_then(|field| filter.passes(bare(field))) {
                Some(true) => (),
                Some(false) => return sink.skip(line, Skip::Filtered),
                None => return sink.reject(line, Flaw::NotComparable),
            }
        }
        let mut values =
            self.columns.iter().filter_map(|column| column.read(reader, record)).peekable();
        if values.peek().is_some() {
            values.try_for_each(|(text, outcome)| sink.put(line.number, text, outcome))
        } else if reader.is_for_queries()
            || record.len() < self.width
            || reader.kind.is_none() && record.iter().any(is_hash)
        {
            sink.reject(line, Flaw::NoValue)
        } else {
            sink.skip(line, Skip::OtherType)
        }
    }

    /// Deals with a separator that a field should have quoted, if that can be done safely.
    fn realign(&self, record: &mut Record) -> bool {
        let is_read = |index| self.columns.iter().any(|column| column.index == index);
        let checks_itself = |column: &Column| {
            is_hash(record.get(column.index)) || is_missing(record.get(column.index))
        };
        let is_harmless = self.filters.is_empty()
            && self.columns.iter().all(checks_itself)
            && record.iter().enumerate().all(|(index, field)| !is_hash(field) || is_read(index));
        match self.free_text {
            _ if is_harmless => true,
            Some(index) => {
                record.join(index, record.len() - self.width);
                true
            }
            None => record.iter().skip(self.width).all(<[u8]>::is_empty),
        }
    }
}

impl Column {
    /// The value in this column and what it is, unless it is missing.
    fn read<'a>(&self, reader: &Reader, record: &'a Record) -> Option<(&'a [u8], Outcome)> {
        if self.content == Content::Kind(Kind::TEXT) {
            let text = record.raw(self.index).filter(|text| !text.is_empty())?;
            return Some((text, reader.marked(Kind::TEXT, text)));
        }
        let text = Some(record.get(self.index)).filter(|text| !is_missing(text))?;
        Some(match self.content {
            Content::Kind(kind) => (text, reader.marked(kind, text)),
            Content::Hash => (text, reader.hash(text).into()),
            Content::Any => (text, reader.identify(text).into()),
            Content::Typed(by) => match typed(record.get(by), text) {
                (Label::Kind(kind), text) => (text, reader.marked(kind, text)),
                (Label::Hash, text) => (text, reader.hash(text).into()),
                (Label::Unclear | Label::Other, text) if is_hash(text) => {
                    (text, Outcome::Rejected(Flaw::OtherAlgorithm.into()))
                }
                _ => (text, Outcome::Skipped(Skip::OtherType)),
            },
        })
    }
}

fn is_missing(field: &[u8]) -> bool {
    let marks = ["", "-", "n/a", "#n/a", "na", "none", "null", "nan"];
    marks.iter().any(|mark| field.eq_ignore_ascii_case(mark.as_bytes()))
}
