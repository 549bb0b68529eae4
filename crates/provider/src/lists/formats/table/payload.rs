//! The field of a row that holds its entries' value.

use super::header::SEPARATORS;
use super::{Record, Table};
use crate::lists::Reader;
use crate::lists::error::Flaw;
use crate::lists::formats::rules;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::payload::{Payload, unquoted};
use crate::lists::phrase::values;
use crate::lists::words::{column_number, is_comment};

impl Table {
    /// Call it before the row is realigned, which drops a field's stray separators.
    pub(super) fn payload(&self, reader: &Reader, record: &Record) -> Payload {
        let Some(index) = self.payload_column else { return Payload::Missing };
        let extra = record.len().saturating_sub(self.width);
        // The field that a stray separator has split, if that shows.
        let split = self.free_text.or(Some(index).filter(|_| index + 1 == self.width));
        let is_padded = || record.iter().skip(self.width).all(str::is_empty);
        let fields = match split {
            _ if extra == 0 || self.free_text.is_none() && is_padded() => index..=index,
            Some(split) if index == split => index..=index + extra,
            Some(split) if index > split => index + extra..=index + extra,
            None if self.columns.indices().all(|entry| entry < index) => {
                return Payload::Flawed(Flaw::ExtraFields);
            }
            _ => index..=index,
        };
        let fields: Vec<_> = fields.map(|index| record.raw(index).unwrap_or_default()).collect();
        reader.payload(unquoted(&String::from_utf8_lossy(&fields.join(&self.separator))))
    }
}

/// A column that is given by its number, in lines that have no header.
#[derive(Clone, Copy)]
pub(in crate::lists::formats) struct NumberedColumn {
    index: usize,
    separator: u8,
}

impl NumberedColumn {
    /// Goes by the separator that splits most of the first lines into that many fields.
    pub(in crate::lists::formats) fn find(reader: &Reader, head: &[Line<'_>]) -> Option<Self> {
        let index = column_number(reader.value_column.as_ref()?)?;
        let is_row = |text: &str| !is_comment(text) && !rules::fits(text);
        let rows = |separator| {
            let rows = head.iter().filter(|line| is_row(&line.text()));
            rows.filter(|line| Record::of(line.bytes, separator).len() > index.max(1)).count()
        };
        // On a tie the comma loses, since it is the likeliest to be part of a text.
        let (rows, separator) = SEPARATORS
            .into_iter()
            .map(|separator| (rows(separator), separator))
            .max_by_key(|(rows, separator)| (*rows, *separator != b','))?;
        (rows > 0).then_some(Self { index, separator })
    }

    /// The line's payload, and the rest of the line if the payload could pass for an entry.
    pub(in crate::lists::formats) fn split(
        self,
        reader: &Reader,
        line: Line<'_>,
    ) -> (Payload, Option<Vec<u8>>) {
        let record = Record::of(line.bytes, self.separator);
        let field = String::from_utf8_lossy(record.raw(self.index).unwrap_or_default());
        let has_entry = values(&field, Label::Value).iter().any(|value| value.form.is_indicator());
        let others = (0..record.len()).filter(|index| *index != self.index);
        let others = others.filter_map(|index| record.raw(index));
        let rest = has_entry.then(|| others.collect::<Vec<_>>().join(&self.separator));
        (reader.payload(unquoted(&field)), rest)
    }
}
