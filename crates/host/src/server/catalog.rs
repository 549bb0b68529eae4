//! The dictionaries that a server serves, and the choice between them by name.

use std::sync::Arc;

use super::metrics::Metrics;
use super::worker::WorkerPool;

/// In the order in which they were added. Never empty.
pub(crate) struct Catalog(pub(super) Vec<ServedDictionary>);

pub(super) struct ServedDictionary {
    /// Its name, on a server that has several. An only dictionary answers to any name, which leaves
    /// the client to judge it.
    pub(super) label: Option<String>,
    pub(super) pool: Arc<WorkerPool>,
    pub(super) metrics: Arc<Metrics>,
}

impl Catalog {
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|served| served.label.as_ref().is_none_or(|label| label == name))
    }

    pub(super) fn find(&self, name: &str) -> Option<&ServedDictionary> {
        self.position(name).map(|index| &self.0[index])
    }
}
