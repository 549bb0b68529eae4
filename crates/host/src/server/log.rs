//! Errors as the log shows them.

use std::error::Error;

/// An error and its causes, on one line.
pub(super) fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
