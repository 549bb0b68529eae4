//! What the bindings share, so that a setting or an error means the same in every language.

mod description;
mod failure;
mod settings;

pub use description::Description;
pub use failure::{Failure, FailureKind};
pub use settings::{Reading, Settings};
