//! Lists in, and questions asked, through the command.

pub(crate) mod archives;
mod build;
mod password;
mod purposes;
mod query;
#[cfg(unix)]
mod scan;
mod settings;
mod stream;
pub(crate) mod traffic;
mod values;

use crate::support::{Desk, Outcome};

/// Builds the dictionary `d` from this list, with these flags.
fn build(desk: &Desk, list: impl AsRef<[u8]>, flags: &str) -> Outcome {
    desk.write("list", list);
    desk.run(&format!("build list --key apps.key --output d {flags}"))
}
