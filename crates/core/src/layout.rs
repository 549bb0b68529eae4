//! How a dictionary's body divides into regions and chunks.

use core::ops::Range;

use serde::{Deserialize, Serialize};

/// The longest chunk.
pub const MAX_CHUNK_LEN: usize = 64 << 10;

/// Equal regions, each cut into chunks of one length. A region's last chunk may be short.
// The methods that divide stay out of line, so that the audit can allow those divisions alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The number of regions.
    pub regions: u8,
    /// The bytes in each.
    pub region_len: u64,
    /// The bytes in a full chunk.
    pub chunk_len: u32,
}

impl Layout {
    /// Whether the other methods can be used. The bound on the length keeps them from overflowing.
    pub(crate) fn is_valid(self) -> bool {
        self.regions > 0
            && (1..=1 << 48).contains(&self.region_len)
            && (1..=MAX_CHUNK_LEN).contains(&(self.chunk_len as usize))
    }

    /// The bytes in all regions.
    pub fn body_len(self) -> u64 {
        self.region_len * u64::from(self.regions)
    }

    /// The chunks in all regions.
    #[inline(never)]
    pub fn chunks(self) -> u64 {
        self.chunks_per_region() * u64::from(self.regions)
    }

    /// Where a chunk lies in the body.
    #[inline(never)]
    pub fn chunk(self, index: u64) -> Range<u64> {
        let (region, within) = (index / self.chunks_per_region(), index % self.chunks_per_region());
        let start = region * self.region_len + within * u64::from(self.chunk_len);
        start..(start + u64::from(self.chunk_len)).min((region + 1) * self.region_len)
    }

    /// Where `count` chunks, from number `first` on, lie in the body.
    pub fn run(self, first: u64, count: u8) -> Range<u64> {
        self.chunk(first).start..self.chunk(first + u64::from(count) - 1).end
    }

    /// The chunks in each region.
    #[inline(never)]
    pub fn chunks_per_region(self) -> u64 {
        self.region_len.div_ceil(self.chunk_len.into())
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn chunks_stop_at_the_end_of_a_region() {
        let layout = Layout { regions: 2, region_len: 10, chunk_len: 4 };
        let chunks: Vec<_> = (0..layout.chunks()).map(|i| layout.chunk(i)).collect();
        assert_eq!(chunks, [0..4, 4..8, 8..10, 10..14, 14..18, 18..20]);
    }
}
