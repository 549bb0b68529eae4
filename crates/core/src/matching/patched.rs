//! The shapes of a patch's changes.

use alloc::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Shape;
use crate::header::{DictionaryError, Extension, Header};
use crate::identifier::digests;
use crate::patch::RULES_EXTENSION;
use crate::{Digest, Kind};

const CUT: Kind = Kind::custom("circlegame/cut/1");

/// What a client must look for in a patch, besides an item's own digest. A patch holds whole digests,
/// so each needs one query, and none adds to the false positives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchRules {
    /// The URLs and rules that it adds or removes.
    pub changes: BTreeSet<Shape>,
    /// The rules that came with exceptions, each with the shapes of those.
    pub cut_rules: BTreeMap<Shape, BTreeSet<Shape>>,
}

impl PatchRules {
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

/// The digest that stands in a patch for a rule with exceptions. It is not the rule's own, so that the
/// same rule from another list stays whole.
pub fn cut_rule_digest(rule: &Digest) -> Digest {
    digests(CUT, &[rule])[0]
}

/// The digest of one of that rule's exceptions, from the one that it would have as an entry.
pub fn exception_digest(rule: &Digest, exception: &Digest) -> Digest {
    digests(CUT, &[rule, exception])[0]
}
