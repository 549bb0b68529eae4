//! The field that holds the entries' value. Each goes by the nearest record that has it.

use std::borrow::Cow;

use super::filters::{find_in_groups, names};
use super::{Map, Node};
use crate::lists::Reader;
use crate::lists::payload::Payload;
use crate::lists::sink::Sink;

/// Lets this record's field overrule that of the records around it.
pub(super) fn enter(map: &Map, sink: &mut Sink<'_>) {
    let reader = sink.reader;
    if !reader.wants_payload() {
        return;
    }
    match field(map, reader).or_else(|| find_in_groups(map, |group| field(group, reader))) {
        Some(text) => sink.payload = reader.payload(&text),
        None if matches!(sink.payload, Payload::Missing) => {
            let fields = map.fields.iter().filter(|(_, node)| text(node).is_some());
            sink.offer_columns(fields.map(|(key, _)| &**key));
        }
        None => (),
    }
}

/// A record's `count` also goes to the group that has its hashes. Beside anything else that is
/// nested, it is most often the number of items there.
pub(super) fn enter_field(key: &str, node: &Node, sink: &mut Sink<'_>) {
    if sink.reader.reads_counts && !(matches!(node, Node::Map(_)) && sink.labels.of(key).is_hash())
    {
        forget_count(sink);
    }
}

/// Keeps only the count of a field that the user has named.
pub(super) fn forget_count(sink: &mut Sink<'_>) {
    if sink.reader.value_column.is_none() {
        sink.payload = Payload::Missing;
    }
}

/// For an entry that is a key. What follows it is its record, or a field named `value`.
pub(super) fn enter_key(node: &Node, sink: &mut Sink<'_>) {
    let reader = sink.reader;
    if !reader.wants_payload() {
        return;
    }
    forget_count(sink);
    match (node, text(node)) {
        (Node::Map(record), _) => enter(record, sink),
        (_, Some(text)) if is_named("value", reader) => sink.payload = reader.payload(&text),
        (_, Some(text)) if reader.value_column.is_none() && text.parse::<u64>().is_ok() => {
            sink.payload = reader.payload(&text);
        }
        _ => sink.offer_columns(["value"]),
    }
}

/// Whether `--value` names this field.
pub(super) fn is_named(key: &str, reader: &Reader) -> bool {
    reader.value_column.as_ref().is_some_and(|wanted| names(wanted, key))
}

/// Which of a record's keys is the payload's. Unlike a table's columns, they have no numbers.
pub(super) fn position(keys: &[&str], reader: &Reader) -> Option<usize> {
    match &reader.value_column {
        Some(wanted) => (keys.iter().position(|key| key == wanted))
            .or_else(|| keys.iter().position(|key| names(wanted, key))),
        None => reader.payload_column(keys),
    }
}

fn field<'a>(map: &'a Map, reader: &Reader) -> Option<Cow<'a, str>> {
    // A list of `hits` or `sightings` holds records, and is no count.
    let fields =
        map.fields.iter().filter(|(_, node)| !reader.reads_counts || node.text().is_some());
    let keys: Vec<_> = fields.clone().map(|(key, _)| &**key).collect();
    let found = keys[position(&keys, reader)?];
    // XML repeats an element where JSON has a list.
    joined(fields.filter(|(key, _)| key == found).map(|(_, node)| node))
}

/// A list gives all its items, and a map its name, as MISP's tags do.
fn text(node: &Node) -> Option<Cow<'_, str>> {
    match node {
        Node::Text(_, text) => Some(text.into()),
        Node::List(items) if items.is_empty() => Some("".into()),
        Node::List(items) => joined(items.iter()),
        // An empty element of XML.
        Node::Map(map) if map.fields.is_empty() => Some("".into()),
        Node::Map(map) => map.get("name")?.text().map(Cow::from),
    }
}

/// It stops once it has more than a value can hold, since a list may be long.
fn joined<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<Cow<'a, str>> {
    const MAX_ITEMS: usize = 64;
    nodes.take(MAX_ITEMS).filter_map(text).reduce(|all, next| match (all.trim(), next.trim()) {
        ("", _) => next,
        (_, "") => all,
        (all, next) => format!("{all}, {next}").into(),
    })
}
