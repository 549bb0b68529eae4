//! What a build does by default, and what it does to the dictionary before it.

mod guards;
#[cfg(unix)]
mod sets;
mod versions;

use std::ops::Range;

use circlegame::{Dictionary, DictionaryInfo};

use crate::support::{Desk, Outcome, hex};

fn hashes(numbers: Range<u64>) -> String {
    numbers.map(|n| hex(n) + "\n").collect()
}

/// Builds the first `entries` items into `d.cgd`.
fn build(desk: &Desk, entries: u64, flags: &str) -> Outcome {
    desk.pipe(&format!("build - --key apps.key --output d.cgd {flags}"), &hashes(0..entries))
}

fn info(desk: &Desk, name: &str) -> DictionaryInfo {
    Dictionary::open(desk.path(name)).unwrap().info().clone()
}

/// The names in the desk's folder, but for the key pair.
fn files(desk: &Desk) -> Vec<String> {
    let entries = desk.path("").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with("apps.")).collect();
    names.sort();
    names
}
