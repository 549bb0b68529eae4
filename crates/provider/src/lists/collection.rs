//! What the files of one folder, archive or stream say about each other.

use std::collections::BTreeSet;

use super::Reader;
use super::error::Cause;
use super::formats::pwned::Ranges;
use super::pending::CancellableRows;

pub(super) struct Collection {
    /// Whether the files come from a folder or an archive, and were not picked one by one.
    pub(super) is_packed: bool,
    pub(super) ranges: Ranges,
    pub(super) pending: CancellableRows,
    /// Whether a TAXII page says that more follow, and whether one is the last.
    pub(super) has_more_pages: bool,
    pub(super) has_last_page: bool,
    /// The events that a MISP feed's manifest names, and those that were read.
    pub(super) named_events: BTreeSet<String>,
    pub(super) read_events: BTreeSet<String>,
    /// The fields that the reader asks for and that no record has had, and whether any was read.
    pub(super) missing_fields: BTreeSet<String>,
    pub(super) has_records: bool,
    /// As in [`Row::other_columns`](super::Row::other_columns).
    pub(super) other_columns: Vec<String>,
}

impl Collection {
    pub(super) fn new(reader: &Reader) -> Self {
        Self {
            is_packed: false,
            ranges: Ranges::default(),
            pending: CancellableRows::new(reader),
            has_more_pages: false,
            has_last_page: false,
            named_events: BTreeSet::new(),
            read_events: BTreeSet::new(),
            missing_fields: reader
                .filters
                .iter()
                .map(|filter| &filter.column)
                .chain(&reader.columns)
                .cloned()
                .collect(),
            has_records: false,
            other_columns: Vec::new(),
        }
    }

    /// A misspelt field would otherwise leave out every record, or none.
    pub(super) fn check_fields(&self) -> Result<(), Cause> {
        let names: Vec<_> = self.missing_fields.iter().map(|name| format!("{name:?}")).collect();
        if self.has_records && !names.is_empty() {
            Err(Cause::MissingField(names.join(" or ")))
        } else {
            Ok(())
        }
    }

    /// What is missing, if that shows.
    pub(super) fn gap(&self) -> Option<Cause> {
        let missing = self.named_events.difference(&self.read_events).count();
        if self.has_more_pages && !self.has_last_page {
            Some(Cause::MorePages)
        } else if !self.is_packed {
            None
        } else if missing > 0 {
            Some(Cause::MissingEvents { missing, named: self.named_events.len() })
        } else {
            self.ranges.gap()
        }
    }
}
