//! The shapes of a patch's changes.

use serde::{Deserialize, Serialize};

use super::Shape;
use super::rules::{Layer, hole_digest};
use crate::Digest;
use crate::header::{DictionaryError, Extension, Header};
use crate::patch::RULES_EXTENSION;

/// What a client must look for in a patch, besides an item's own digest. A patch holds whole digests,
/// so each needs one query, and none adds to the false positives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchRules {
    /// The URLs and rules that it adds or removes.
    pub changes: Layer,
    /// The exceptions that came with the rules that it adds.
    pub exceptions: Layer,
}

impl PatchRules {
    /// For changes and exceptions of these shapes.
    pub fn new(
        changes: impl IntoIterator<Item = Shape>,
        exceptions: impl IntoIterator<Item = Shape>,
    ) -> Self {
        let once = |mut layer: Layer| {
            layer.copies = 1;
            layer
        };
        let changes = changes.into_iter().filter(|shape| !shape.is_exact());
        Self { changes: once(Layer::new(changes)), exceptions: once(Layer::new(exceptions)) }
    }

    /// Those in a header, if it has any.
    pub fn from_header(header: &Header) -> Result<Option<Self>, DictionaryError> {
        let decode = |data| postcard::from_bytes(data).map_err(|_| DictionaryError::Malformed);
        header.extension(RULES_EXTENSION).map(decode).transpose()
    }

    /// The extension that states them.
    pub fn to_extension(&self) -> Extension {
        let data = postcard::to_allocvec(self).expect("plain numbers always encode");
        Extension { code: RULES_EXTENSION, critical: false, data }
    }
}

/// The digest that stands in a patch for an exception, from the one that it would have as an entry.
pub fn exception_digest(entry: &Digest) -> Digest {
    // No hole has so many copies.
    hole_digest(entry, u8::MAX)
}
