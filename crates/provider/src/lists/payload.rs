//! What a list says of an entry, for the dictionary's values: a count, or the text of a column.

use super::Reader;
use super::error::Flaw;
use super::form::Form;
use super::sink::Sink;
use super::vocabulary::words;
use super::words::{column_index, count, fold, is_among, is_missing, is_space, trim};

/// The names of a column that says how often its entry was seen, beside `count`.
const COUNTS: &str = "counts cnt occurrences occurences frequency freq prevalence hits sightings \
    timesseen seentimes numseen";

/// Far more than a dictionary holds. Any number of entries may share one field, and each copies it.
const MAX_TEXT_LEN: usize = 256;

/// The most names that are kept to tell the user which columns there are, and the longest.
const MAX_NAMES: usize = 48;
const MAX_NAME_LEN: usize = 40;

/// It goes with each entry of the row or the record that is being read.
#[derive(Clone, Default)]
pub(super) enum Payload {
    /// The row has no such column.
    #[default]
    Missing,
    Text(String),
    Count(u64),
    /// The row's entries cannot be given their value.
    Flawed(Flaw),
}

impl Payload {
    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn count(&self) -> Option<u64> {
        if let Self::Count(count) = self { Some(*count) } else { None }
    }
}

impl Reader {
    pub(super) fn wants_payload(&self) -> bool {
        self.reads_counts || self.value_column.is_some()
    }

    /// Which of a header's columns holds the payload. A number may lie beyond the header.
    pub(super) fn payload_column(&self, names: &[&str]) -> Option<usize> {
        match &self.value_column {
            Some(wanted) => column_index(wanted, names),
            None => count_column(names).filter(|_| self.reads_counts),
        }
    }

    /// The payload in a cell of that column.
    pub(super) fn payload(&self, cell: &str) -> Payload {
        match trim(cell) {
            text if !self.reads_counts => Payload::Text(capped(text).into()),
            // The entry was seen, or it would not be listed.
            text if is_missing(text) => Payload::Count(1),
            text => whole_number(text).map_or(Payload::Flawed(Flaw::Count), Payload::Count),
        }
    }
}

impl Sink<'_> {
    /// Gives this payload to the entries that `read` finds.
    pub(super) fn with_payload<T>(
        &mut self,
        payload: Payload,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = std::mem::replace(&mut self.payload, payload);
        let result = read(self);
        self.payload = before;
        result
    }

    /// Remembers the columns that a row has in place of the one asked for.
    pub(super) fn offer_columns<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        let known = &mut self.collection.other_columns;
        for name in names.into_iter().map(|name| trim(name.trim_start_matches(['#', '%', ' ']))) {
            let name = name.trim_matches('"');
            if known.len() < MAX_NAMES
                && name.len() <= MAX_NAME_LEN
                && !known.iter().any(|other| other == name)
                && name.contains(char::is_alphabetic)
                // Some lists have their entries as keys.
                && !Form::of(name).is_indicator()
            {
                known.push(name.into());
            }
        }
    }
}

pub(super) fn capped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_LEN)]
}

/// A field without one pair of quotes around it, such as a spreadsheet adds when it saves again.
pub(super) fn unquoted(field: &str) -> &str {
    let field = trim(field);
    let within = |open: &str, close: char| {
        field.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    within("\"", '"').or_else(|| within("=\"", '"')).or_else(|| within("'", '\'')).unwrap_or(field)
}

/// `count`, or else the only column with a name such as `prevalence` or `breach_count`.
fn count_column(names: &[&str]) -> Option<usize> {
    let only = |fits: fn(&str) -> bool| {
        let mut found = (0..names.len()).filter(|index| fits(names[*index]));
        found.next().filter(|_| found.next().is_none())
    };
    let ends_in_count = |name: &str| words(name).last().is_some_and(|word| word == "count");
    column_index("count", names)
        .or_else(|| only(|name| is_among(&fold(name), COUNTS)))
        .or_else(|| only(ends_in_count))
}

/// Also as spreadsheets and data frames write one: `1 352`, `1'352`, `12.0` or `1.2E+06`.
fn whole_number(text: &str) -> Option<u64> {
    let grouped = text.replace(|c| is_space(c) || matches!(c, '\'' | '’'), ",");
    count(grouped.as_bytes()).or_else(|| {
        let number: f64 = text.replace(',', ".").parse().ok()?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
    })
}
