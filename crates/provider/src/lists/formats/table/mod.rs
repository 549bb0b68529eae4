//! CSV and its relatives, as feeds and spreadsheets save them.

mod filter;
mod header;
mod payload;
mod record;

use circlegame_core::Kind;

pub use filter::{Filter, FilterError};
pub(super) use payload::NumberedColumn;
use record::Record;

use crate::lists::columns::Columns;
use crate::lists::error::{Cause, Flaw};
use crate::lists::form::Form;
use crate::lists::judge::plain_entries;
use crate::lists::label::Label;
use crate::lists::lines::{Line, MAX_LINE_LEN};
use crate::lists::sink::Sink;
use crate::lists::words::{has_odd_quote, is_comment, is_hash, is_missing};
use crate::lists::{Reader, Skip};

/// How to read the rows below one header.
pub(in crate::lists) struct Table {
    separator: u8,
    /// 0 if there is none.
    header_line: u64,
    /// The fields in a row.
    width: usize,
    columns: Columns,
    /// The column of each of the reader's filters.
    filters: Vec<usize>,
    payload_column: Option<usize>,
    /// The header's names, if none is the payload's and no row has told of them yet.
    other_columns: Vec<String>,
    /// The only column that is known to hold stray separators.
    free_text: Option<usize>,
    /// The row that a quote has left open, and its first line.
    record: Record,
    first_line: u64,
    /// Whether other text has come since the last row.
    is_interrupted: bool,
    short_rows: u64,
}

impl Table {
    /// Reads a line if it is part of the table, and says whether it was.
    pub(super) fn take(&mut self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<bool, Cause> {
        let reader = sink.reader;
        if line.number <= self.header_line {
            return Ok(
                line.number >= self.first_line || reader.picks() && !is_comment(&line.text())
            );
        }
        let mut record = std::mem::take(&mut self.record);
        // A stray quote must not swallow the rows after it.
        if record.is_open() && self.is_row(reader, line) {
            sink.reject(
                Line { number: self.first_line, bytes: record.bytes(), ..line },
                Flaw::OpenQuote,
            )?;
            record.clear();
        }
        let is_first = !record.is_open();
        if is_first {
            record.clear();
            self.first_line = line.number;
        }
        record.push_line(line.bytes, self.separator);
        let mut is_taken = true;
        if is_first && self.is_comment(reader, line, &record) {
            self.take_header(line, &record, sink)?;
            record.clear();
            is_taken = false;
        } else if is_first && !record.is_open() && is_blank(reader, &record) {
            record.clear();
            is_taken = reader.picks();
        } else if is_first && self.is_other_text(reader, line, &record) {
            self.is_interrupted = true;
            record.clear();
            is_taken = false;
        } else if record.bytes().len() + record.len() > MAX_LINE_LEN + 1 {
            return Err(Cause::OpenQuote(self.first_line));
        } else if !record.is_open() {
            self.row(Line { number: self.first_line, ..line }, &mut record, sink)?;
            sink.truncation.extend(self.first_line, line.number);
        }
        self.record = record;
        Ok(is_taken)
    }

    pub(super) fn has_started(&self, line: Line<'_>) -> bool {
        line.number > self.header_line
    }

    pub(super) fn finish(self) -> Result<(), Cause> {
        if self.record.is_open() { Err(Cause::OpenQuote(self.first_line)) } else { Ok(()) }
    }

    fn is_row(&self, reader: &Reader, line: Line<'_>) -> bool {
        let row = Record::of(line.bytes, self.separator);
        // A line that ends an open field has an odd number of quotes, or opens another field.
        let is_whole = !has_odd_quote(&line.text()) && !row.is_open();
        is_whole
            && !reader.is_for_text()
            && row.len() >= self.width
            && self.columns.has_lone_entry(&row.cells())
    }

    /// A file's name, a password and a spreadsheet's `#N/A` may start with `#` too.
    fn is_comment(&self, reader: &Reader, line: Line<'_>, record: &Record) -> bool {
        let is_plain = line.bytes.first().is_some_and(u8::is_ascii_alphanumeric);
        if is_plain || !is_comment(&line.text()) {
            return false;
        }
        let is_set_off =
            matches!(record.get(0).as_bytes(), [b'#'] | [b'#', b' ' | b'#' | b'"', ..]);
        let reads_first = self.columns.indices().any(|index| index == 0);
        let may_be_data =
            reader.is_for_text() || is_missing(record.get(0)) || !(is_set_off || reads_first);
        !(may_be_data
            && record.len() >= self.width
            && (reader.is_for_text() || self.columns.has_value(&record.cells())))
    }

    /// Whether the line is a heading, prose or a list of its own. A spreadsheet pads those too.
    fn is_other_text(&self, reader: &Reader, line: Line<'_>, record: &Record) -> bool {
        let is_apart = self.is_interrupted || line.follows_blank;
        let is_short = record.len() < self.width;
        let first = record.get(0);
        if reader.picks() || record.is_open() {
            false
        } else if record.filled() > 1 || first.is_empty() {
            self.is_interrupted && record.len() != self.width
        } else if Form::of(first).is_indicator_or_file() {
            is_apart && (is_short || !self.columns.has_value(&record.cells()))
        } else {
            let is_heading = Label::of_plain(first).is_some()
                || first.ends_with([':', ']']) && !first.contains('.');
            is_apart || is_heading || is_short && !plain_entries(first, Label::Unknown).is_empty()
        }
    }

    /// Joined files repeat their header, perhaps with other columns.
    fn take_header(
        &mut self,
        line: Line<'_>,
        record: &Record,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Cause> {
        // Such a row only lacks its value, whatever its other fields say.
        let is_gap = self.columns.indices().all(|index| is_missing(record.get(index)));
        let known = record.iter().filter(|name| sink.labels.of_plain(name).is_some()).count();
        let is_apart = self.is_interrupted || line.follows_blank;
        let is_named = 2 * known > record.filled() || known > 0 && is_apart || sink.reader.picks();
        if is_gap
            || !is_named
            || record.filled() < self.width.min(2)
            || !header::may_be_header(record)
        {
            return Ok(false);
        }
        let table =
            Self::plan(sink.reader, record, line.number, self.separator, &[], &mut sink.labels);
        let Some(table) = table.filter(|table| is_apart || !table.columns.is_empty()) else {
            return Ok(false);
        };
        // A row whose type is `md5`, and whose value is missing, names a kind as well.
        if self.columns.is_typed() && !table.columns.is_typed() && !is_apart {
            return Ok(self
                .columns
                .indices()
                .all(|index| table.columns.indices().any(|other| other == index)));
        } else if is_comment(&line.text()) && record.filled() < self.width.min(4) {
            return Ok(false);
        }
        *self = table.settled(sink.reader)?;
        Ok(true)
    }

    fn row(
        &mut self,
        line: Line<'_>,
        record: &mut Record,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        let reader = sink.reader;
        let is_sound =
            reader.is_for_text() || self.columns.indices().any(|index| is_hash(record.get(index)));
        if !is_sound && !self.columns.has_value(&record.cells()) {
            // Rows above the first may hold the header of numbered columns.
            let is_heading = reader.picks()
                && (record.filled() == 1 && line.follows_blank
                    || self.header_line == 0 && !sink.is_understood);
            if self.take_header(line, record, sink)? || is_heading && header::may_be_header(record)
            {
                return sink.skip(line, Skip::Title);
            }
        }
        self.is_interrupted = false;
        if !self.other_columns.is_empty() {
            sink.offer_columns(std::mem::take(&mut self.other_columns).iter().map(String::as_str));
        }
        let payload = self.payload(reader, record);
        if record.len() < self.width {
            self.short_rows += 1;
            sink.truncation.short_row =
                Some(line.number).filter(|_| self.short_rows == 1 && sink.is_understood);
        } else if record.len() > self.width && !self.realign(record) {
            return sink.reject(line, Flaw::ExtraFields);
        }
        for (filter, index) in reader.filters.iter().zip(&self.filters) {
            match record.raw(*index).and_then(|_| filter.passes(record.get(*index))) {
                Some(true) => (),
                Some(false) => return sink.skip(line, Skip::Filtered),
                None => return sink.reject(line, Flaw::NotComparable),
            }
        }
        if !is_sound && reader.kind.is_none() && self.columns.has_misplaced(&record.cells()) {
            return sink.reject(line, Flaw::Misplaced);
        }
        let has_value = sink.with_payload(payload, |sink| match reader.is_for_text() {
            true => self.passwords(line.number, record, sink),
            false => self.columns.read(&record.cells(), |_| line.number, sink),
        })?;
        if has_value {
            Ok(())
        } else if reader.is_for_queries() || record.len() < self.width {
            sink.reject(line, Flaw::NoValue)
        } else {
            sink.skip(line, Skip::OtherType)
        }
    }

    /// A password is its field, exactly as it stands.
    fn passwords(&self, line: u64, record: &Record, sink: &mut Sink<'_>) -> Result<bool, Cause> {
        let mut passwords = self
            .columns
            .indices()
            .filter_map(|index| record.raw(index))
            .filter(|text| !text.is_empty());
        passwords.try_fold(false, |_, text| {
            sink.put(line, text, sink.reader.marked(Kind::TEXT, text)).map(|()| true)
        })
    }

    /// Deals with a separator that a field should have quoted, if that can be done safely.
    fn realign(&self, record: &mut Record) -> bool {
        let is_read = |index| self.columns.indices().any(|read| read == index);
        let is_value = |field: &str| Form::of(field).is_indicator_or_file();
        let is_harmless = self.filters.is_empty()
            && self
                .columns
                .indices()
                .all(|index| is_value(record.get(index)) || is_missing(record.get(index)))
            && record
                .iter()
                .enumerate()
                .all(|(index, field)| is_read(index) || !Form::of(field).is_plain_entry());
        match self.free_text {
            _ if is_harmless => true,
            Some(index) => {
                record.join(index, record.len() - self.width);
                true
            }
            None => record.iter().skip(self.width).all(str::is_empty),
        }
    }
}

/// A row of dashes counts as blank, except in a list of passwords.
fn is_blank(reader: &Reader, record: &Record) -> bool {
    let is_rule = |cell: &str| {
        !reader.is_for_text() && cell.len() > 2 && cell.chars().all(|c| "-=:+ ".contains(c))
    };
    record.iter().all(|cell| cell.is_empty() || is_rule(cell))
}
