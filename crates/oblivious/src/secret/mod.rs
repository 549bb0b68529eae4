//! Types that hold secrets, and the calls that mark and erase them.

mod marks;
mod value;
mod verdict;
mod wipe;

pub use marks::{classify, declassify};
pub use value::Secret;
pub use verdict::Verdict;
pub use wipe::{OutOfMemory, SecretVec, wipe};
