//! The header's account of a dictionary's rules and exceptions.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::{HostPart, PathPart, Shape};
use crate::encoding::MAX_FPR_BITS;
use crate::header::{DictionaryError, Extension, Header};
use crate::identifier::digests;
use crate::{Digest, Kind};

/// The most queries that an item may cost.
pub const MAX_QUERIES_PER_ITEM: usize = 1024;

/// A false hole would clear a member, so its copies together are nearly as long as a digest.
const HOLE_BITS: u8 = 120;

const EXCEPTION: Kind = Kind::custom("circlegame/exception/1");

/// Which entries a client must look for, besides an item's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// The URLs and rules. Two copies are an entry's digest and its twin.
    pub entries: Layer,
    /// The exceptions that cut holes in them.
    pub holes: Layer,
    /// The number of holes.
    pub exceptions: u64,
    /// What the table holds beyond the entries of the header's kinds: twins, and copies of holes.
    pub extra_digests: u64,
}

/// Shapes whose entries are each stored as the same number of digests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    shapes: BTreeMap<HostPart, BTreeSet<PathPart>>,
    /// An entry is there only if all of its copies are.
    pub copies: u8,
}

impl Rules {
    /// The extension's code. A client that skips it still finds exact entries.
    pub const EXTENSION: u16 = 4;

    /// The rules for entries and holes of these shapes, and the promise that the table must keep
    /// for one query so that an item's is `fpr_bits`.
    pub fn choose(
        entries: impl IntoIterator<Item = Shape>,
        holes: impl IntoIterator<Item = Shape>,
        fpr_bits: u8,
    ) -> (Self, u8) {
        let mut entries = Layer::new(entries.into_iter().filter(|shape| !shape.is_exact()));
        let chances = 1 + entries.most_shapes();
        let needed = fpr_bits.saturating_add(chances.next_power_of_two().ilog2() as u8);
        entries.copies = if needed > MAX_FPR_BITS { 2 } else { 1 };
        let table_bits = needed.min(MAX_FPR_BITS);
        let mut holes = Layer::new(holes);
        holes.copies = HOLE_BITS.div_ceil(table_bits.max(1));
        (Self { entries, holes, exceptions: 0, extra_digests: 0 }, table_bits)
    }

    /// The rules in a header, which are empty if it has none.
    pub fn from_header(header: &Header) -> Result<Self, DictionaryError> {
        header.extension(Self::EXTENSION).map_or_else(|| Ok(Self::default()), Self::decode)
    }

    /// From the extension's contents.
    pub fn decode(data: &[u8]) -> Result<Self, DictionaryError> {
        match postcard::take_from_bytes::<Self>(data) {
            Ok((rules, []))
                if (1..=2).contains(&rules.entries.copies)
                    && rules.holes.copies > 0
                    && rules.queries_per_item() <= MAX_QUERIES_PER_ITEM =>
            {
                Ok(rules)
            }
            _ => Err(DictionaryError::Malformed),
        }
    }

    /// The extension that states them, unless there is nothing to state.
    pub fn to_extension(&self) -> Option<Extension> {
        let data = postcard::to_allocvec(self).ok().filter(|_| self.queries_per_item() > 1)?;
        Some(Extension { code: Self::EXTENSION, critical: false, data })
    }

    /// The queries for the costliest family of hosts, with the one for the item itself.
    pub fn queries_per_item(&self) -> usize {
        let cost = |family| self.entries.queries(family) + self.holes.queries(family);
        1 + (0..HostPart::WHOLE.len()).map(cost).max().unwrap_or(0)
    }

    /// The chance that an item which is not listed reads as listed, from that of one query.
    pub fn false_positive_rate(&self, per_query: f64) -> f64 {
        let per_shape = per_query.powi(self.entries.copies.into());
        per_query + self.entries.most_shapes() as f64 * per_shape
    }
}

impl Layer {
    fn new(shapes: impl IntoIterator<Item = Shape>) -> Self {
        let mut layer = Self::default();
        for Shape { host, path } in shapes {
            layer.shapes.entry(host).or_default().insert(path);
        }
        layer
    }

    /// Its shapes, in order.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.shapes
            .iter()
            .flat_map(|(&host, paths)| paths.iter().map(move |&path| Shape { host, path }))
    }

    pub(super) fn of_family(&self, family: usize) -> impl Iterator<Item = Shape> {
        self.shapes().filter(move |shape| shape.host.family() == family)
    }

    /// The most that one item can meet.
    fn most_shapes(&self) -> usize {
        (0..HostPart::WHOLE.len()).map(|family| self.of_family(family).count()).fold(0, usize::max)
    }

    fn queries(&self, family: usize) -> usize {
        self.of_family(family).count() * usize::from(self.copies)
    }
}

/// The digests that stand in the table for a hole, from the one that it would have as an entry.
pub fn hole_digests(entry: &Digest, copies: u8) -> Vec<Digest> {
    (0..copies).map(|copy| hole_digest(entry, copy)).collect()
}

pub(super) fn hole_digest(entry: &Digest, copy: u8) -> Digest {
    digests(EXCEPTION, &[&[copy], entry])[0]
}
