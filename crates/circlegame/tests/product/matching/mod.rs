//! URLs, rules for subdomains and networks, and the exceptions that cut holes in them.

pub(crate) mod command;
mod costs;
mod feeds;
mod model;

use circlegame::{Builder, Identifier};

/// `*.name` is a rule. Anything else is told by its form.
pub(crate) fn entry(text: &str) -> Identifier {
    match text.strip_prefix("*.") {
        Some(zone) => Identifier::subdomains(zone),
        None => Identifier::recognize(text, None),
    }
    .unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub(crate) fn listing(entries: &[&str]) -> Builder {
    Builder::with_seed([1; 32]).add_all(entries.iter().map(|text| entry(text))).unwrap()
}
