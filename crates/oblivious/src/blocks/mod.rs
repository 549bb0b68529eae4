//! The constant-time parts of an ORAM: a stash with one path beside it, a tree in private memory,
//! and arrays that are read and written at secret places.

mod evict;
mod mask;
mod prefetch;
mod stash;
mod tree;
mod words;

pub use mask::{Mask, below, choose, equal};
pub use prefetch::prefetch;
pub(crate) use prefetch::prefetch_ahead;
pub use stash::{Stash, StashShape};
pub use tree::Tree;
pub use words::{copy_if, exchange, field};

use crate::kernel::Simd;
use crate::{Line, Secret};

/// The value of the one lane that is not zero, or zero.
#[inline(always)]
pub(crate) fn only_lane<S: Simd>(s: S, vector: S::Vector) -> Secret<u32> {
    let mut line = Secret::new(Line([0; _]));
    s.store(&mut line, vector);
    line.lanes().iter().fold(Secret::new(0), |all, &lane| all | lane)
}

/// Runs `$body` for runs of `$name` planes from `$first` on, until they cover `$planes`.
macro_rules! tiles {
    ($simd:ty, $planes:expr, $first:ident, $name:ident => $body:expr) => {{
        let core::ops::Range { start: mut $first, end } = $planes;
        while $first < end {
            let tile = <$simd>::RADIX.min(1 << (end - $first).ilog2());
            with_radix!($simd, tile, $name >= 1 => $body);
            $first += tile;
        }
    }};
}
use tiles;
