//! How each representation lays a list out, and how an item is looked up in it.

mod bloom;
mod cuckoo;
mod differences;
mod grid;
mod paired;
mod pieces;
mod probed;

use alloc::vec::Vec;

pub use bloom::Bloom;
use circlegame_oblivious::{Gather, Line, SlotWidth};
pub use cuckoo::Cuckoo;
pub use differences::Differences;
pub use grid::Grid;
pub use paired::Paired;
pub use pieces::Pieces;
pub use probed::Probed;

use crate::hashing::Spreader;
use crate::header::{DictionaryError, Header};
use crate::layout::Layout;
use crate::{Digest, Representation, Values, patch};

/// Every full chunk is a multiple of this many bytes, so that no kernel meets a split tile. It is
/// also the length that builders use, since such a chunk stays in the first cache.
pub(crate) const CHUNK_UNIT: u32 = (Gather::PIECE_LINES * size_of::<Line>()) as u32;

/// The greatest promise, in bits.
pub const MAX_FPR_BITS: u8 = 30;

/// A representation with its sizes and hash functions: all but the body.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "there is one for each dictionary")]
pub enum Encoding {
    /// An item has a few slots.
    Probed(Probed),
    /// An item may be anywhere.
    Differences(Differences),
}

impl Encoding {
    /// The encoding that a header describes.
    pub fn from_header(header: &Header) -> Result<Self, DictionaryError> {
        if header.representation == patch::REPRESENTATION {
            return Err(DictionaryError::IsAPatch);
        }
        let representation = Representation::from_code(header.representation)
            .ok_or(DictionaryError::UnknownRepresentation(header.representation))?;
        let Header { parameters, seed, layout, value_len, .. } = header;
        if *value_len > Values::MAX_WIDTH || (*value_len > 0 && !representation.holds_values()) {
            return Err(DictionaryError::HasValues);
        }
        let encoding = match representation {
            Representation::Differences => {
                Differences::from_parameters(parameters, seed).map(Self::Differences)
            }
            Representation::Paired | Representation::Cuckoo | Representation::Bloom => {
                let regions = match representation {
                    Representation::Paired => Paired::REGIONS as u8,
                    Representation::Cuckoo => Cuckoo::REGIONS as u8,
                    _ => layout.regions,
                };
                Grid::from_parameters(parameters, regions, seed)
                    .and_then(|grid| Probed::new(representation, grid.with_values(*value_len)))
                    .map(Self::Probed)
            }
        };
        encoding
            .filter(|encoding| {
                *layout == Layout { chunk_len: layout.chunk_len, ..encoding.layout() }
            })
            .filter(|_| layout.chunk_len.is_multiple_of(CHUNK_UNIT))
            .ok_or(DictionaryError::Malformed)
    }

    /// Which representation this is.
    pub fn representation(&self) -> Representation {
        match self {
            Self::Probed(Probed::Cuckoo(_)) => Representation::Cuckoo,
            Self::Probed(Probed::Paired(_)) => Representation::Paired,
            Self::Probed(Probed::Bloom(_)) => Representation::Bloom,
            Self::Differences(_) => Representation::Differences,
        }
    }

    /// The header's `parameters`.
    pub fn parameters(&self) -> Vec<u8> {
        match self {
            Self::Probed(probed) => probed.grid().parameters(),
            Self::Differences(differences) => differences.parameters(),
        }
    }

    /// The header's `layout`.
    pub fn layout(&self) -> Layout {
        let (regions, lines) = match self {
            Self::Probed(probed) => (probed.grid().body_regions(), probed.grid().region().lines()),
            Self::Differences(differences) => (1, differences.lines()),
        };
        let region_len = lines as u64 * size_of::<Line>() as u64;
        Layout { regions: regions as u8, region_len, chunk_len: CHUNK_UNIT }
    }

    /// The size of the body's slots.
    pub fn width(&self) -> SlotWidth {
        match self {
            Self::Probed(probed) => probed.grid().region().width,
            Self::Differences(differences) => differences.width(),
        }
    }

    /// Makes this encoding's keys.
    pub fn spreader(&self) -> Spreader {
        match self {
            Self::Probed(probed) => probed.grid().spreader(),
            Self::Differences(differences) => differences.spreader(),
        }
    }

    /// The chance that an item reads as listed when it is not among the `entries`.
    pub fn false_positive_rate(&self, entries: u64) -> f64 {
        match self {
            Self::Probed(probed) => probed.false_positive_rate(entries),
            Self::Differences(differences) => differences.false_positive_rate(entries),
        }
    }

    /// Looks public items up the plain way: the reference for every engine.
    pub fn vartime_contains<'a>(
        &self,
        body: &[Line],
        digests: impl IntoIterator<Item = &'a Digest>,
    ) -> Vec<bool> {
        let keys = digests.into_iter().map(|digest| self.spreader().key(digest));
        match self {
            Self::Probed(probed) => keys.map(|key| probed.vartime_contains(body, key)).collect(),
            Self::Differences(differences) => {
                let values = differences.vartime_values(body);
                keys.map(|key| values.binary_search(&differences.vartime_value(key)).is_ok())
                    .collect()
            }
        }
    }
}

/// The narrowest slot for a fingerprint or a difference that keeps a promise of 2^-`fpr_bits`.
/// Both cost two bits more than the promise.
pub fn width_for(fpr_bits: u8) -> Option<SlotWidth> {
    let enough = |width: &SlotWidth| width.bits() >= u32::from(fpr_bits) + 2;
    SlotWidth::ALL.into_iter().find(enough).filter(|_| fpr_bits > 0)
}

fn width_of(bits: u64) -> Option<SlotWidth> {
    SlotWidth::ALL.into_iter().find(|width| u64::from(width.bits()) == bits)
}
