//! What the benchmarks measure, as they save it, and the summary of it.

pub mod paper;
mod results;
pub mod scheduler;
mod summary;

pub use results::*;
pub use summary::{count, duration, whole};

/// The batch size at which schemes are compared.
pub const HEADLINE_BATCH: usize = 65_536;
