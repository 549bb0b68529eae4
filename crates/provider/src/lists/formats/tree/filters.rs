//! `--where` in nested records. Each condition goes by the nearest record that has its field.

use super::Map;
use crate::lists::sink::Sink;
use crate::lists::words::fold;

/// The results for a record that has none of the fields.
pub(super) fn start(sink: &Sink<'_>) -> Vec<Option<bool>> {
    sink.reader.filters.iter().map(|filter| filter.passes("")).collect()
}

/// Lets the fields of this record overrule those of the records around it.
pub(super) fn enter(map: &Map, sink: &mut Sink<'_>) {
    for (filter, passes) in sink.reader.filters.iter().zip(&mut sink.passes) {
        let mut fields = map.fields.iter().filter(|(key, _)| names(&filter.column, key));
        if let Some((_, node)) =
            fields.next().filter(|(_, node)| !matches!(node, super::Node::Map(_)))
        {
            *passes = filter.passes_list(node.texts());
            sink.collection.missing_fields.remove(&filter.column);
        }
    }
}

pub(super) fn is_filtered_on(key: &str, sink: &Sink<'_>) -> bool {
    sink.reader.filters.iter().any(|filter| names(&filter.column, key))
}

/// Whether `--column` names this field.
pub(super) fn is_picked(key: &str, sink: &mut Sink<'_>) -> bool {
    let column = sink.reader.columns.iter().find(|column| names(column, key));
    column.inspect(|column| _ = sink.collection.missing_fields.remove(*column)).is_some()
}

fn names(wanted: &str, key: &str) -> bool {
    wanted == key || fold(wanted) == fold(key)
}
