//! Arrays and records that follow no standard. Their keys are read as a table's header is.

use super::{Map, Node, filters, payload};
use crate::lists::columns::{ALL_ASIDES, Columns, are_domains};
use crate::lists::error::Cause;
use crate::lists::form::Form;
use crate::lists::label::Label;
use crate::lists::phrase::Value;
use crate::lists::sink::Sink;
use crate::lists::words::{bare, hex_len, is_among, is_hash, is_true};
use crate::lists::{Outcome, Skip};

/// Keys that lead to what a record only refers to.
const UNREAD_KEYS: &str = "relatedevent shadowattribute galaxy org orgc matching_attributes references \
    external_references removed deleted expired victim victims targets nameservers name_servers ns mx last_dns_records pe_info";

#[derive(Clone, Copy)]
pub(super) struct Scope {
    label: Label,
    /// What the record's type says of a list of values within it.
    sort: Option<Label>,
    is_withdrawn: bool,
    /// Whether `--column` names the key above.
    is_picked: bool,
    pub(super) may_be_openioc: bool,
}

impl Scope {
    pub(super) const fn new(label: Label) -> Self {
        Self { label, sort: None, is_withdrawn: false, is_picked: false, may_be_openioc: false }
    }

    pub(super) fn of_list(self, items: &[Node]) -> Self {
        let is_open =
            matches!(self.label, Label::Value | Label::Unknown | Label::Network | Label::File);
        if is_open && are_domains(items.iter().filter_map(Node::text)) {
            Self { label: Label::DOMAIN, ..self }
        } else {
            self
        }
    }

    pub(super) fn of_map(self, map: &Map, sink: &mut Sink<'_>) -> Self {
        if map.fields.iter().all(|(_, node)| node.text().is_some()) {
            return self;
        }
        let (columns, cells) = plan(map, self, sink);
        let sort = columns.type_of(&cells, &mut sink.labels);
        Self { sort, is_withdrawn: columns.is_withdrawn(&cells), ..self }
    }

    pub(super) fn of_field(self, key: &str, sink: &mut Sink<'_>) -> super::Scope {
        if filters::is_picked(key, sink) {
            let label = Some(sink.labels.of(key))
                .filter(|label| label.takes_entries() || label.is_contact());
            return super::Scope::Records(Self {
                is_picked: true,
                ..Self::new(label.unwrap_or(Label::Value))
            });
        }
        let label = match (sink.labels.of_type(key), self.sort) {
            _ if self.is_withdrawn || is_among(key, UNREAD_KEYS) => return super::Scope::Ignored,
            _ if payload::is_named(key, sink.reader) => return super::Scope::Ignored,
            (Label::Value, Some(sort)) if sort != Label::Unknown => sort,
            // As in `{"domains": {"emotet": […]}}`.
            (Label::Unknown | Label::Value, _)
                if !matches!(
                    self.label,
                    Label::Value | Label::Note | Label::Context | Label::Name
                ) =>
            {
                self.label
            }
            _ if Form::of(key).is_indicator() && sink.labels.of_plain(key).is_none() => Label::Note,
            (label, _) => label,
        };
        match label {
            Label::Harmless if sink.reader.takes_harmless() => {
                super::Scope::Records(Self::new(Label::Unknown))
            }
            Label::Lookalike | Label::Harmless => super::Scope::Ignored,
            _ => super::Scope::Records(Self {
                may_be_openioc: is_among(key, "ioc openioc"),
                ..Self::new(label)
            }),
        }
    }
}

/// An item of a list.
pub(super) fn read_text(
    line: u64,
    text: &str,
    scope: Scope,
    sink: &mut Sink<'_>,
) -> Result<(), Cause> {
    // A list of hashes may mix in longer ones, and ssdeep's.
    let is_other_hash = matches!(text.len(), 56 | 96 | 128) && hex_len(text) == text.len()
        || text.matches(':').count() == 2
            && text.starts_with(|c: char| c.is_ascii_digit())
            && !text.contains(['.', ' ']);
    let is_server = |form: Form| form.is_domain() || matches!(form, Form::Url | Form::Address);
    match scope.label {
        Label::Other | Label::Type => Ok(()),
        _ if !scope.is_picked && !sink.reader.columns.is_empty() => Ok(()),
        _ if is_other_hash && !sink.reader.is_for_queries() => {
            sink.put(line, text.as_bytes(), Outcome::Skipped(Skip::OtherType))
        }
        label if label.takes_entries() || label.is_contact() => {
            sink.cell(line, text, label).map(drop)
        }
        Label::Unknown
            if is_server(Form::of(bare(text)))
                || text.starts_with('+') && sink.reader.takes_as_phone(text) =>
        {
            sink.cell(line, text, Label::Value).map(drop)
        }
        _ => sink.stray(line, text, Label::Unknown).map(drop),
    }
}

pub(super) fn read(map: &Map, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
    // A MISP warning list says which attributes it is for.
    if let Some(types) = map.get("matching_attributes")
        && sink.reader.kind.is_none()
        && types.texts().next().is_some()
        && !types.texts().any(|sort| {
            matches!(Label::of(sort), Label::Kind(_) | Label::Network | Label::Email | Label::Phone)
        })
    {
        return Err(Cause::OtherWarnings);
    }
    // TAXII's envelope.
    if map.get("objects").is_some() {
        let has_more = is_true(map.text("more"));
        sink.collection.has_more_pages |= has_more;
        sink.collection.has_last_page |= !has_more;
    }
    read_keys(map, scope, sink)?;
    let (columns, cells) = plan(map, scope, sink);
    let lines: Vec<_> = texts(map).map(|(_, line, _)| line).collect();
    columns.read(&cells, |index| lines[index], sink).map(drop)
}

/// Some lists have their entries as keys, with the details as values.
fn read_keys(map: &Map, scope: Scope, sink: &mut Sink<'_>) -> Result<(), Cause> {
    if matches!(scope.label, Label::Note | Label::Context | Label::Other)
        || !scope.is_picked && !sink.reader.columns.is_empty()
    {
        return Ok(());
    }
    // `file.name` is a domain too.
    let is_name = |key: &str| {
        key.contains('.') && Form::of(key).is_indicator() && Label::of_plain(key).is_none()
    };
    let are_names = map.fields.iter().take(200).filter(|(key, _)| is_name(key)).count() * 3
        > 2 * map.fields.len().min(200);
    for (key, node) in
        map.fields.iter().filter(|(key, _)| are_names || key.len() >= 32 || key.contains('['))
    {
        let (line, is_withdrawn, has_hash) = match node {
            Node::Text(line, text) => (*line, false, is_hash(text)),
            Node::Map(record) => {
                let (columns, cells) = plan(record, scope, sink);
                (record.line, columns.is_withdrawn(&cells), cells.iter().any(|cell| is_hash(cell)))
            }
            Node::List(_) => (map.line, false, false),
        };
        let label = match are_names {
            _ if is_withdrawn => Label::Harmless,
            _ if has_hash => Label::File,
            true => Label::DOMAIN,
            false => scope.label,
        };
        let value = Value::alone(key, label);
        if are_names || value.form.is_plain_entry() {
            sink.with_payload(sink.payload.clone(), |sink| {
                payload::enter_key(node, sink);
                sink.value(line, value)
            })?;
        }
    }
    Ok(())
}

fn plan<'a>(map: &'a Map, scope: Scope, sink: &mut Sink<'_>) -> (Columns, Vec<&'a str>) {
    // In a record with nested fields, `name` is a threat's name and not an entry.
    let is_nested = map.fields.iter().any(|(_, node)| node.text().is_none());
    let mut is_note = |key| is_hash(key) || is_nested && sink.labels.of(key) == Label::Name;
    let names: Vec<_> =
        texts(map).map(|(key, ..)| if is_note(key) { "note" } else { key }).collect();
    let sample = [texts(map).map(|(.., text)| bare(text)).collect()];
    let keys = texts(map).enumerate();
    let picked: Vec<_> = keys
        .filter(|(_, (key, ..))| filters::is_picked(key, sink))
        .map(|(index, _)| index)
        .collect();
    let mut columns = Columns::plan(sink.reader, &names, &sample, &picked, &mut sink.labels);
    if sink.reader.columns.is_empty() {
        columns.inherit(scope.label);
        if sink.reader.wants_payload() {
            let keys: Vec<_> = texts(map).map(|(key, ..)| key).collect();
            payload::position(&keys, sink.reader).into_iter().for_each(|at| columns.leave_out(at));
        }
        if describes_list(map, sink) {
            columns.set_aside(ALL_ASIDES);
        }
    } else if picked.is_empty() {
        columns = Columns::default();
    }
    let [cells] = sample;
    (columns, cells)
}

/// Whether a map is about the list within it, so that its own URL is that of the feed.
fn describes_list(map: &Map, sink: &mut Sink<'_>) -> bool {
    ["name", "title", "description", "version", "generated", "updated"]
        .iter()
        .any(|key| map.get(key).is_some())
        && map.fields.iter().any(|(key, node)| {
            matches!(node, Node::List(_))
                && (sink.labels.of(key).takes_entries() || is_among(key, "results records objects"))
        })
}

fn texts(map: &Map) -> impl Iterator<Item = (&str, u64, &str)> {
    map.fields.iter().filter_map(|(key, node)| match node {
        Node::Text(line, text) => Some((&**key, *line, &**text)),
        _ => None,
    })
}
