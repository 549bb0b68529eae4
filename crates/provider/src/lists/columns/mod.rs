//! Which fields of a record hold entries. Tables and the records of JSON and YAML share this.

mod plan;
mod state;

use circlegame_core::Kind;
use circlegame_core::defang::is_defanged;

use super::error::{Cause, Flaw};
use super::form::{Form, is_address};
use super::label::{Label, Labels};
use super::network::{between, likely_phone};
use super::sink::Sink;
use super::words::is_missing;
use super::{Outcome, Skip};
pub(super) use plan::are_domains;
use plan::forms;
use state::Withdraws;

#[derive(Default)]
pub(super) struct Columns {
    entries: Vec<Column>,
    /// Columns that are not named for entries, and are read only for those that they plainly hold.
    strays: Vec<Column>,
    /// The column that gives each record's type.
    type_column: Option<usize>,
    /// Columns that may say that a record is withdrawn, each with its test.
    states: Vec<(usize, Withdraws)>,
    /// Columns of notes and names. An entry here is misplaced if the record has no other.
    notes: Vec<usize>,
    /// The columns of a range's first and last address.
    range: Option<(usize, usize)>,
    /// Columns of hashes that may or may not be meant.
    pub(super) unclear: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    label: Label,
    is_typed: bool,
    /// The forms that are no entries here, unless a record's type or their defanging says so.
    asides: &'static [Form],
}

pub(super) const ALL_ASIDES: &[Form] = &[Form::Url, Form::Address, Form::Email];

impl Columns {
    /// Also reads the entries that notes plainly hold, as those of a report do.
    pub(super) fn read_notes(&mut self) {
        self.strays.extend(self.notes.drain(..).map(|index| Column {
            index,
            label: Label::Unknown,
            is_typed: false,
            asides: &[],
        }));
    }

    /// Reads no entry from this column. It may still give a record's type or state.
    pub(super) fn leave_out(&mut self, index: usize) {
        self.entries.retain(|column| column.index != index);
        self.strays.retain(|column| column.index != index);
        self.notes.retain(|other| *other != index);
        self.unclear.retain(|other| *other != index);
        self.range.take_if(|(first, last)| index == *first || index == *last);
    }

    /// Gives the fields that say nothing themselves the label of the key above their record.
    pub(super) fn inherit(&mut self, outer: Label) {
        let is_open =
            |column: &&mut Column| column.label == Label::Value || column.label == Label::Unknown;
        if matches!(
            outer,
            Label::Other | Label::Context | Label::File | Label::Network | Label::Kind(_)
        ) {
            self.entries.iter_mut().filter(is_open).for_each(|column| column.label = outer);
        }
        match outer {
            Label::Context => self.set_aside(ALL_ASIDES),
            // As the address and the network at which PhishTank saw a URL.
            Label::Note => self.set_aside(&[Form::Address]),
            _ => (),
        }
        if !matches!(outer, Label::Value | Label::Network) && !outer.is_contact() {
            self.entries.retain(|column| !column.label.is_contact());
        }
    }

    pub(super) fn set_aside(&mut self, forms: &'static [Form]) {
        self.entries.iter_mut().for_each(|column| column.asides = forms);
    }

    /// Whether a record has an entry among its notes, and none where one should be.
    pub(super) fn has_misplaced(&self, cells: &[&str]) -> bool {
        let mut notes = self.notes.iter().filter_map(|index| cells.get(*index));
        let sort = self.type_column.filter(|_| self.is_typed()).and_then(|index| cells.get(index));
        notes.any(|cell| Form::of(cell).is_plain_entry())
            && !self.has_value(cells)
            && sort.is_none_or(|sort| matches!(Label::of(sort), Label::Kind(_)))
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = usize> {
        let range = self.range.into_iter().flat_map(<[usize; 2]>::from);
        self.entries.iter().map(|column| column.index).chain(range)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.range.is_none()
    }

    pub(super) fn has_strays(&self) -> bool {
        self.strays.iter().any(|column| column.label != Label::Context)
    }

    pub(super) fn is_typed(&self) -> bool {
        self.entries.iter().any(|column| column.is_typed)
    }

    /// The label that the record's type gives to its values.
    pub(super) fn type_of(&self, cells: &[&str], known: &mut Labels) -> Option<Label> {
        Some(known.of_type(cells.get(self.type_column?)?))
    }

    pub(super) fn is_withdrawn(&self, cells: &[&str]) -> bool {
        self.states
            .iter()
            .any(|(index, withdraws)| cells.get(*index).is_some_and(|cell| withdraws(cell)))
    }

    /// Whether a record has something like an entry where one should be.
    pub(super) fn has_value(&self, cells: &[&str]) -> bool {
        let mut phones = self.entries.iter().filter(|column| {
            column.is_typed || matches!(column.label, Label::Phone | Label::Kind(Kind::PHONE))
        });
        if phones
            .any(|column| cells.get(column.index).and_then(|cell| likely_phone(cell)).is_some())
        {
            return true;
        }
        let mut cells = self
            .indices()
            .chain(self.strays.iter().map(|column| column.index))
            .filter_map(|index| cells.get(index));
        cells.any(|cell| forms(cell).any(Form::is_indicator))
    }

    /// Whether a cell is exactly an entry of its column's sort.
    pub(super) fn has_lone_entry(&self, cells: &[&str]) -> bool {
        self.entries.iter().any(|column| {
            let form = Form::of(cells.get(column.index).copied().unwrap_or_default());
            form == Form::Hash
                || (form.is_domain() || form.is_of_network()) && !column.label.is_hash()
        })
    }

    /// Says whether the record had a value. `line` gives the line of each cell.
    pub(super) fn read(
        &self,
        cells: &[&str],
        line: impl Fn(usize) -> u64,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Cause> {
        sink.is_in_record = true;
        let has_value = self.read_cells(cells, line, sink);
        sink.is_in_record = false;
        has_value
    }

    fn read_cells(
        &self,
        cells: &[&str],
        line: impl Fn(usize) -> u64,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Cause> {
        let cell = |column: &Column| cells.get(column.index).copied().unwrap_or_default();
        let skip = |sink: &mut Sink<'_>, column: &Column, why| {
            sink.put(line(column.index), cell(column).as_bytes(), Outcome::Skipped(why))
                .map(|()| true)
        };
        let filled = || self.entries.iter().filter(|column| !is_missing(cell(column)));
        if self.is_withdrawn(cells) {
            return filled()
                .chain(&self.strays)
                .next()
                .map_or(Ok(false), |column| skip(sink, column, Skip::Withdrawn));
        }
        let sort = self.type_of(cells, &mut sink.labels);
        let mut has_value = false;
        if let Some((first, last)) = self.range
            && let Some((start, end)) = cells.get(first).zip(cells.get(last))
        {
            if let Some(networks) = between(start, end) {
                sink.networks(line(first), start, networks)?;
                has_value = true;
            } else if is_address(start)
                && is_address(end)
                && sink.reader.kind.is_none_or(|kind| kind == Kind::IP)
            {
                sink.put(line(first), start.as_bytes(), Flaw::BadRange)?;
                has_value = true;
            }
        }
        for column in filled() {
            let mut text = cell(column);
            // MISP joins a file's name and its hash with a bar, and the name may be a hash.
            if column.is_typed
                && self
                    .type_column
                    .and_then(|index| cells.get(index))
                    .is_some_and(|sort| sort.starts_with("filename|"))
            {
                text = text.rsplit('|').next().unwrap_or(text);
            }
            has_value |= match column.label_for(sort) {
                label if label == column.label && column.is_aside(text) => {
                    skip(sink, column, Skip::OtherType)?
                }
                Label::Harmless if !sink.reader.takes_harmless() => {
                    skip(sink, column, Skip::Withdrawn)?
                }
                Label::Harmless => sink.cell(line(column.index), text, Label::Value)?,
                Label::Lookalike | Label::Other => skip(sink, column, Skip::OtherType)?,
                label if label.takes_entries() || label.is_contact() || label == Label::File => {
                    sink.cell(line(column.index), text, label)?
                }
                _ => {
                    sink.stray(line(column.index), text, Label::Unknown)?
                        || skip(sink, column, Skip::OtherType)?
                }
            };
        }
        for column in &self.strays {
            has_value |= sink.stray(line(column.index), cell(column), column.label)?;
        }
        Ok(has_value)
    }
}

impl Column {
    fn is_aside(&self, text: &str) -> bool {
        !self.asides.is_empty() && self.asides.contains(&Form::of(text)) && !is_defanged(text)
    }

    fn label_for(&self, sort: Option<Label>) -> Label {
        match sort.filter(|_| self.is_typed) {
            Some(sort @ (Label::Kind(_) | Label::Lookalike | Label::Harmless)) => sort,
            // Beside a column of hashes, the type is often that of the file.
            _ if self.label == Label::Hash => self.label,
            None | Some(Label::Unknown | Label::Type | Label::Name) => self.label,
            Some(Label::Note) => Label::Other,
            Some(Label::Phone) => Label::Kind(Kind::PHONE),
            Some(sort) => sort,
        }
    }
}
