//! Tells what each column holds, from its name and some of its cells.

use std::collections::BTreeSet;

use circlegame_core::Kind;

use super::state::withdraws;
use super::{ALL_ASIDES, Column, Columns};
use crate::lists::form::{Form, Top, is_address};
use crate::lists::label::{Label, Labels};
use crate::lists::network::{between, likely_phone};
use crate::lists::phrase::values;
use crate::lists::vocabulary::words;
use crate::lists::words::{fold, has_hex_run, is_among, is_missing};
use crate::lists::{Reader, contact};

/// The most of a cell that is looked at to tell what its column holds.
const MAX_SAMPLE_LEN: usize = 256;

impl Columns {
    /// Goes by the columns' names and some records. With `picked`, only those are read.
    pub(in crate::lists) fn plan(
        reader: &Reader,
        names: &[&str],
        sample: &[Vec<&str>],
        picked: &[usize],
        known: &mut Labels,
    ) -> Self {
        let labels: Vec<_> = names.iter().map(|name| known.of(name)).collect();
        let type_column = type_column(&labels, sample, known);
        let column = |index: usize| {
            let label = labels.get(index).copied().unwrap_or(Label::Unknown);
            Column {
                index,
                label,
                is_typed: type_column.is_some() && matches!(label, Label::Value | Label::Hash),
                asides: &[],
            }
        };
        let mut plan = Self { type_column, ..Self::default() };
        // Every query must get an answer, and with `--where` the user decides which rows count.
        if !reader.takes_harmless() && reader.filters.is_empty() {
            plan.states = names
                .iter()
                .enumerate()
                .filter_map(|(index, name)| Some((index, withdraws(&fold(name))?)))
                .collect();
        }
        if !picked.is_empty() {
            plan.entries =
                picked.iter().map(|index| column(*index).picked(reader, sample)).collect();
            return plan;
        }
        plan.range = range_columns(names, sample);
        let is_in_range =
            |index| plan.range.is_some_and(|(first, last)| index == first || index == last);
        let all = (0..names.len())
            .filter(|index| Some(*index) != type_column && !is_in_range(*index))
            .map(column);
        let (mut entries, mut others): (Vec<_>, Vec<_>) =
            all.partition(|column| column.label.takes_entries());
        let has = |column: &Column, fits: fn(Form) -> bool| share(sample, column.index, fits);
        // A column named `ioc` may only say what sort each row is.
        if entries.iter().any(|column| column.label != Label::Value) && !sample.is_empty() {
            entries.retain(|column| {
                column.label != Label::Value
                    || column.is_typed
                    || has(column, Form::is_indicator) > 0.0
            });
        }
        let is_open = |column: &Column| matches!(column.label, Label::Unknown | Label::Name);
        if type_column.is_some() && !entries.iter().any(|column| column.is_typed) {
            let is_value = |form: Form| form.is_indicator() || matches!(form, Form::Name { .. });
            // VirusTotal's objects have a type, and their hash or name as their ID.
            let mut sorts = sample.iter().map(|row| plan.type_of(row, known));
            let has_ids = !sample.is_empty()
                && sorts.all(|sort| matches!(sort, Some(Label::Kind(_) | Label::File)));
            let is_open = |column: &Column| {
                is_open(column)
                    || column.label == Label::File
                    || has_ids && is_among(names[column.index], "id")
            };
            let open = others.iter().enumerate().rev().filter(|(_, column)| is_open(column));
            let best = open
                .map(|(at, column)| (at, has(column, is_value)))
                .max_by(|a, b| a.1.total_cmp(&b.1));
            if let Some((at, _)) =
                best.filter(|(_, share)| *share > 0.0 || sample.is_empty() && entries.is_empty())
            {
                entries.push(Column {
                    label: Label::Value,
                    is_typed: true,
                    asides: ALL_ASIDES,
                    ..others.remove(at)
                });
            }
        }
        if entries
            .iter()
            .all(|column| column.label == Label::Network && has(column, Form::is_domain) == 0.0)
        {
            let is_entry = |form: Form| form == Form::Hash || form.is_domain();
            let found =
                others.extract_if(.., |column| is_open(column) && has(column, is_entry) > 0.5);
            entries.extend(found.map(|column| Column { label: Label::Value, ..column }));
        }
        // If no column is named for domains, an unknown one may list them. A column that repeats
        // a few domains names the rows' sources instead.
        let lacks_names = !entries.iter().any(|column| column.label == Label::DOMAIN);
        let is_varied = |index: usize| {
            let names: BTreeSet<_> = sample.iter().filter_map(|row| row.get(index)).collect();
            names.len() > 1 && 2 * names.len() > sample.len()
        };
        let is_of_names = |column: &mut Column| {
            lacks_names
                && column.label == Label::Unknown
                && is_varied(column.index)
                && has(column, Form::is_domain) > 0.8
        };
        entries.extend(
            others
                .extract_if(.., is_of_names)
                .map(|column| Column { label: Label::Network, ..column }),
        );
        // Beside other entries, an email address or a phone number is most often a reporter's.
        let has_others = plan.range.is_some()
            || entries
                .iter()
                .any(|column| sample.is_empty() || has(column, Form::is_indicator) > 0.0);
        let is_of_contacts = |column: &mut Column| {
            let kind = if column.label == Label::Email { Kind::EMAIL } else { Kind::PHONE };
            column.label.is_contact()
                && (!has_others
                    || reader.kind == Some(kind)
                    || reader.holds(kind)
                    || reader.is_for_exclusions
                    || contact::is_hostile(names[column.index]))
        };
        entries.extend(others.extract_if(.., is_of_contacts));
        if entries.is_empty() && plan.range.is_none() && sample.len() > 1 {
            let is_of_servers = |column: &mut Column| {
                (is_open(column) || is_among(names[column.index], "link"))
                    && has(column, Form::is_of_network) > 0.8
            };
            entries.extend(
                others
                    .extract_if(.., is_of_servers)
                    .map(|column| Column { label: Label::Network, ..column }),
            );
        }
        if entries.is_empty() && !sample.is_empty() {
            let is_of_phones = |column: &mut Column| {
                let numbers = sample
                    .iter()
                    .filter_map(|row| row.get(column.index))
                    .filter(|cell| reader.takes_as_phone(cell));
                is_among(&fold(names[column.index]), "number numbers")
                    && 2 * numbers.count() > sample.len()
            };
            entries.extend(
                others
                    .extract_if(.., is_of_phones)
                    .map(|column| Column { label: Label::Phone, ..column }),
            );
        }
        for column in others.iter_mut().filter(|column| column.label.is_contact()) {
            column.label = Label::Context;
        }
        for column in
            entries.iter_mut().filter(|column| column.label == Label::Value && !column.is_typed)
        {
            if are_domains(sample.iter().filter_map(|row| row.get(column.index).copied())) {
                column.label = Label::DOMAIN;
            }
        }
        plan.unclear = others
            .iter()
            .filter(|column| {
                column.label == Label::Unclear && has(column, |form| form == Form::Hash) > 0.0
            })
            .map(|column| column.index)
            .collect();
        plan.notes = others
            .iter()
            .filter(|column| {
                matches!(column.label, Label::Note | Label::Name)
                    || is_among(&fold(names[column.index]), "filename")
            })
            .map(|column| column.index)
            .collect();
        others.retain(|column| {
            matches!(column.label, Label::Unknown | Label::File | Label::Unclear | Label::Context)
        });
        entries.sort_by_key(|column| column.index);
        (plan.entries, plan.strays) = (wanted(reader, entries), others);
        plan
    }
}

impl Column {
    fn picked(self, reader: &Reader, sample: &[Vec<&str>]) -> Self {
        let has_phones = sample
            .iter()
            .any(|row| row.get(self.index).and_then(|cell| likely_phone(cell)).is_some());
        let label = match reader.kind {
            Some(kind) if !self.is_typed => Label::Kind(kind),
            _ if self.label.takes_entries() && self.label != Label::Network => self.label,
            _ if self.label.is_contact() => self.label,
            _ if has_phones && !self.is_typed => Label::Phone,
            _ => Label::Value,
        };
        Self { label, ..self }
    }
}

/// Whether a list of values is one of domains, so that an unusual name among them is one too.
pub(in crate::lists) fn are_domains<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let forms: Vec<_> = cells.take(200).filter_map(|cell| forms(cell).next()).collect();
    let domains = forms.iter().filter(|form| form.is_domain()).count();
    let has_files =
        forms.iter().any(|form| matches!(form, Form::Name { top: Top::File, .. } | Form::Hash));
    !has_files && 3 * domains >= 2 * forms.len() && domains > 0
}

/// Columns such as `start_ip` and `end_ip`, or `network` and `prefix`.
fn range_columns(names: &[&str], sample: &[Vec<&str>]) -> Option<(usize, usize)> {
    let first_row = sample.first()?;
    let find = |wanted: &str, fits: &dyn Fn(&str) -> bool| {
        let is_named = |name: &str| words(name).iter().any(|word| is_among(word, wanted));
        names.iter().zip(first_row).position(|(name, cell)| fits(cell) && is_named(name))
    };
    let ends = || {
        find("start first from begin min low lower startip", &is_address)
            .zip(find("end last to max high upper endip", &is_address))
    };
    ends().or_else(|| {
        let first = find("network net subnet ip address", &is_address)?;
        let is_len = |cell: &str| between(first_row[first], cell).is_some();
        Some((
            first,
            find("prefix prefixlen mask netmask cidr bits", &is_len).filter(|len| *len != first)?,
        ))
    })
}

/// Where no column is named for a kind, one of any name can give the type, so its cells must show that it does.
fn type_column(labels: &[Label], sample: &[Vec<&str>], known: &mut Labels) -> Option<usize> {
    let names_kinds = labels.iter().any(|label| matches!(label, Label::Kind(_)));
    let mut best = None;
    for (index, label) in labels.iter().enumerate() {
        // In a lone record, a note of one word shows nothing.
        let is_free_text = matches!(label, Label::Note | Label::Context) && sample.len() < 2;
        if is_free_text
            || matches!(label, Label::Kind(_) | Label::Network)
            || names_kinds && *label != Label::Type
        {
            continue;
        }
        let cells = sample
            .iter()
            .filter_map(|row| row.get(index))
            .filter(|cell| cell.len() <= 40 && !cell.contains('.') && !has_hex_run(cell));
        let weights: Vec<usize> = cells
            .filter_map(|cell| known.of_plain(cell))
            .map(|sort| match sort {
                Label::Kind(_) | Label::Hash | Label::Lookalike => 3,
                Label::Other | Label::Harmless | Label::Email | Label::Phone => 2,
                _ => 1,
            })
            .collect();
        // A table of keys and values has many keys that we do not know.
        let has_keys = index == 0 && labels.len() == 2 && sample.len() > 1 && weights.contains(&3);
        let is_shown = has_keys
            || 2 * weights.len() > sample.len() && weights.iter().any(|weight| *weight > 1);
        let score = (weights.iter().sum::<usize>(), *label == Label::Type);
        if (*label == Label::Type || is_shown) && best.is_none_or(|(other, _)| score > other) {
            best = Some((score, index));
        }
    }
    best.map(|(_, index)| index)
}

/// The columns of the reader's kind. Queries come from those that the dictionary can answer for.
fn wanted(reader: &Reader, mut columns: Vec<Column>) -> Vec<Column> {
    let fits = |column: &Column, is_wanted: &dyn Fn(Kind) -> bool| match column.label {
        _ if column.is_typed => true,
        Label::Kind(kind) => is_wanted(kind),
        Label::Network => [Kind::DOMAIN, Kind::URL, Kind::IP].into_iter().any(is_wanted),
        Label::Email => is_wanted(Kind::EMAIL),
        Label::Phone => is_wanted(Kind::PHONE),
        Label::Hash => [Kind::MD5, Kind::SHA1, Kind::SHA256, Kind::NTLM].into_iter().any(is_wanted),
        _ => true,
    };
    columns.retain(|column| fits(column, &|kind| reader.kind.is_none_or(|wanted| wanted == kind)));
    let is_held = |column: &Column| fits(column, &|kind| reader.holds(kind));
    if reader.is_for_queries() && columns.iter().any(is_held) {
        columns.retain(is_held);
    }
    columns
}

/// The share of a column's filled cells that start with a value of such a form.
fn share(sample: &[Vec<&str>], index: usize, fits: fn(Form) -> bool) -> f32 {
    let cells = sample.iter().filter_map(|row| row.get(index)).filter(|cell| !is_missing(cell));
    let fitting = cells.clone().filter(|cell| forms(cell).next().is_some_and(fits)).count();
    fitting as f32 / cells.count().max(1) as f32
}

pub(super) fn forms(cell: &str) -> impl Iterator<Item = Form> {
    let found = values(&cell[..cell.floor_char_boundary(MAX_SAMPLE_LEN)], Label::Value);
    found.into_iter().filter(|value| !value.is_in_prose).map(|value| value.form)
}
