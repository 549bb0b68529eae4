//! `--where` in nested records. Each condition goes by the nearest record that has its field.

use super::{Map, Node};
use crate::lists::sink::Sink;
use crate::lists::words::fold;

/// The results for a record that has none of the fields.
pub(super) fn start(sink: &Sink<'_>) -> Vec<Option<bool>> {
    sink.reader.filters.iter().map(|filter| filter.passes("")).collect()
}

/// Lets the fields of this record overrule those of the records around it.
pub(super) fn enter(map: &Map, sink: &mut Sink<'_>) {
    for (filter, passes) in sink.reader.filters.iter().zip(&mut sink.passes) {
        if let Some(node) = field(map, &filter.column)
            .or_else(|| find_in_groups(map, |group| field(group, &filter.column)))
        {
            *passes = filter.passes_list(node.texts());
            sink.collection.missing_fields.remove(&filter.column);
        }
    }
}

fn field<'a>(map: &'a Map, wanted: &str) -> Option<&'a Node> {
    let mut fields = map.fields.iter().filter(|(_, node)| !matches!(node, Node::Map(_)));
    fields.find(|(key, _)| names(wanted, key)).map(|(_, node)| node)
}

/// A field that the record keeps in a group, as PhishTank's `status` holds `online`. Several maps
/// that have it are records of their own.
pub(super) fn find_in_groups<'a, T>(
    map: &'a Map,
    find: impl Fn(&'a Map) -> Option<T>,
) -> Option<T> {
    let mut found = map.fields.iter().filter_map(|(_, node)| match node {
        Node::Map(group) => find(group),
        _ => None,
    });
    let has_values = map.fields.iter().any(|(_, node)| node.text().is_some());
    found.next().filter(|_| has_values && found.next().is_none())
}

pub(super) fn is_filtered_on(key: &str, sink: &Sink<'_>) -> bool {
    sink.reader.filters.iter().any(|filter| names(&filter.column, key))
}

/// Whether `--column` names this field.
pub(super) fn is_picked(key: &str, sink: &mut Sink<'_>) -> bool {
    let column = sink.reader.columns.iter().find(|column| names(column, key));
    column.inspect(|column| _ = sink.collection.missing_fields.remove(*column)).is_some()
}

pub(super) fn names(wanted: &str, key: &str) -> bool {
    wanted == key || fold(wanted) == fold(key)
}
