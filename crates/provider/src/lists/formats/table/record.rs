//! Splits a table's row into fields.
//!
//! The `csv` crate cannot read MalwareBazaar, which puts a space before each opening quote and does
//! not double the quotes within a field. Here a quote closes a field only if the field ends there.
//! Lines are pushed one by one, so that the caller can recover from a quote that never closes.

use std::ops::Range;

use crate::lists::words::bare;

#[derive(Default)]
pub(super) struct Record {
    bytes: Vec<u8>,
    fields: Vec<Range<usize>>,
    /// Where the quoted field starts that the last line left open.
    open: Option<usize>,
}

impl Record {
    pub(super) fn of(line: &[u8], separator: u8) -> Self {
        let mut record = Self::default();
        record.push_line(line, separator);
        record
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.fields.clear();
        self.open = None;
    }

    pub(super) fn push_line(&mut self, mut rest: &[u8], separator: u8) {
        if self.is_open() {
            self.bytes.push(b'\n');
        }
        loop {
            let start = self.open.unwrap_or(self.bytes.len());
            if !self.is_open()
                && let Some(quoted) = skip_spaces(rest).strip_prefix(b"\"")
            {
                (self.open, rest) = (Some(start), quoted);
            }
            if self.is_open() {
                let Some(after) = self.push_quoted(rest, separator) else { return };
                (self.open, rest) = (None, after);
            } else {
                let (field, after) =
                    rest.split_at(memchr::memchr(separator, rest).unwrap_or(rest.len()));
                self.bytes.extend_from_slice(field);
                rest = after;
            }
            self.fields.push(start..self.bytes.len());
            let [_separator, after @ ..] = rest else { return };
            rest = after;
        }
    }

    /// Returns what follows the closing quote, if this line has one.
    fn push_quoted<'a>(&mut self, mut rest: &'a [u8], separator: u8) -> Option<&'a [u8]> {
        while let Some(at) = memchr::memchr(b'"', rest) {
            self.bytes.extend_from_slice(&rest[..at]);
            rest = &rest[at + 1..];
            if skip_spaces(rest).first().is_none_or(|next| *next == separator) {
                return Some(skip_spaces(rest));
            }
            self.bytes.push(b'"');
            rest = rest.strip_prefix(b"\"").unwrap_or(rest);
        }
        self.bytes.extend_from_slice(rest);
        None
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    /// All the fields' bytes, with nothing between them.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A field exactly as it stands.
    pub(super) fn raw(&self, index: usize) -> Option<&[u8]> {
        self.fields.get(index).map(|field| &self.bytes[field.clone()])
    }

    /// A field without padding, or the quotes that saving it again has added.
    pub(super) fn get(&self, index: usize) -> &str {
        self.raw(index).map_or("", |field| str::from_utf8(field).map_or("\u{fffd}", bare))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn cells(&self) -> Vec<&str> {
        self.iter().collect()
    }

    pub(super) fn filled(&self) -> usize {
        self.iter().filter(|field| !field.is_empty()).count()
    }

    /// Makes one field of this one and the `extra` ones after it.
    pub(super) fn join(&mut self, index: usize, extra: usize) {
        self.fields[index].end = self.fields[index + extra].end;
        self.fields.drain(index + 1..=index + extra);
    }
}

fn skip_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| **byte == b' ').count()..]
}
