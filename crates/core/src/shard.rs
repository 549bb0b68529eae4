//! Lists that are split over several dictionaries.

use crate::Digest;
use crate::header::Extension;

/// A dictionary's place in a set that holds one list between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u16,
    count: u16,
    set: [u8; 16],
}

impl Shard {
    /// Its code among a header's extensions. It is critical: alone, a shard calls most of the list
    /// clear.
    pub(crate) const EXTENSION: u16 = 1;

    /// `None` unless `index` is below `count`.
    #[doc(hidden)]
    pub fn new(index: u16, count: u16, set: [u8; 16]) -> Option<Self> {
        (index < count).then_some(Self { index, count, set })
    }

    /// Which shard this is, from zero.
    pub fn index(&self) -> u16 {
        self.index
    }

    /// The number of shards in the set.
    pub fn count(&self) -> u16 {
        self.count
    }

    /// A random id that the shards of one build, or of one patch on it, share.
    pub fn set(&self) -> &[u8; 16] {
        &self.set
    }

    /// The same place in the set that one run of patches makes. Every item keeps its home, and a
    /// client does not join it to a shard from another run.
    #[doc(hidden)]
    pub fn with_run(mut self, run: [u8; 8]) -> Self {
        self.set[8..].copy_from_slice(&run);
        self
    }

    /// The index of the shard that would hold an item, in constant time. It is as secret as the
    /// item.
    #[doc(hidden)]
    #[inline]
    pub fn home(&self, digest: &Digest) -> u16 {
        // The first half of a digest picks the segment, so it must not pick the shard too.
        let ([_, low], [factor, _]): ([u64; 2], [u64; 2]) =
            (bytemuck::cast(*digest), bytemuck::cast(self.set));
        (u128::from(low.wrapping_mul(factor | 1)).wrapping_mul(self.count.into()) >> 64) as u16
    }

    #[doc(hidden)]
    pub fn to_extension(self) -> Extension {
        let fields = (self.index, self.count, self.set);
        let data = postcard::to_allocvec(&fields).expect("plain numbers always encode");
        Extension { code: Self::EXTENSION, critical: true, data }
    }

    pub(crate) fn decode(data: &[u8]) -> Option<Self> {
        let ((index, count, set), []) = postcard::take_from_bytes(data).ok()? else {
            return None;
        };
        Self::new(index, count, set)
    }
}
