//! Entries that list more than themselves: URLs, and rules for subdomains and networks.
//!
//! The trusted application only ever tests digests. Such an entry has a [`Shape`], like "two labels
//! and one folder". The header's [`Rules`] name the shapes in use, and a client's [`Plan`] cuts
//! each item down to every one of them. `docs/format.md` gives the bytes.

mod fold;
mod location;
mod patched;
mod plan;
mod rules;
mod shape;

pub use location::Location;
pub(crate) use location::{Host, Path};
pub use patched::{PatchRules, cut_rule_digest, exception_digest};
pub use plan::{Family, Plan};
pub use rules::{MAX_QUERIES_PER_ITEM, Rules, hole_digests};
pub use shape::{HostPart, PathPart, Shape};
