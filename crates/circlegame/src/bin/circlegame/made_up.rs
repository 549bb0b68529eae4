//! The made-up list of `demo` and `bench`.

use anyhow::Result;
use circlegame::{Builder, Dictionary, Identifier, Progress, SecretKey};

use crate::terminal;

/// Item number `n`.
pub(crate) fn item(n: u64) -> Identifier {
    Identifier::sha256(&bytemuck::cast([n, 0, 0, 0]))
}

/// A dictionary of the first `entries` items.
pub(crate) fn dictionary(builder: Builder, entries: u64, key: &SecretKey) -> Result<Dictionary> {
    let bar = terminal::spinner("Making up entries");
    let builder = builder.add_all((0..entries).map(item))?;
    let progress = move |now: Progress| {
        terminal::advance(&bar, "Placing entries", now.placed, now.entries);
    };
    Ok(Dictionary::from_bytes(&builder.on_progress(progress).into_bytes(key)?)?)
}
