//! Proves the audit's own reach: each compiled function of the kernels and the engines must have
//! run under a check.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use super::listing::Listing;
use crate::shell::root;

/// Only the flow check counts for these. Under the other checks they also run on public data, in
/// the self-test at start-up.
const KERNELS: &[&str] = &[
    "circlegame_oblivious::blocks::",
    "circlegame_oblivious::gather::",
    "circlegame_oblivious::kernel::",
    "circlegame_oblivious::line::",
    "circlegame_oblivious::sort::",
];

/// The parts of those that start-up runs, before there is any secret.
const START_UP: &[&str] = &["::detect::", "::kernel::Kernel::", "::self_test::"];

/// The rest of the code that handles secrets.
const ENGINES: &[&str] = &[
    "circlegame_client::session::merge::",
    "circlegame_core::encoding::",
    "circlegame_core::hashing::",
    "circlegame_core::matching::fold::",
    "circlegame_core::patch::table::",
    "circlegame_oblivious::",
    "circlegame_oram::",
    "circlegame_ta::",
    "circlegame_trustore::",
];

/// No secret type can be printed, so the code that prints and chains errors gets none.
const PRINTING: &[&str] = &[" as core::fmt::", " as core::error::Error>"];

/// A part of the name of a function that no check can run, and why.
const NEVER_CALLED: (&str, &str) = (
    "CarouselLoader<S> as circlegame_ta::engines::Loader>::step",
    "a carousel is ready at once, so nothing calls it",
);

/// The functions that a check ran, by their addresses.
#[derive(Default)]
pub(super) struct Reached(BTreeSet<u64>);

impl Reached {
    /// The functions that hold these instructions.
    pub(super) fn at(listing: &Listing, addresses: impl IntoIterator<Item = u64>) -> Self {
        Self(addresses.into_iter().filter_map(|address| listing.owner(address)).collect())
    }

    pub(super) fn retain(&mut self, listing: &Listing, keep: impl Fn(&str) -> bool) {
        self.0.retain(|address| keep(&listing.functions[address].name));
    }
}

impl FromIterator<Self> for Reached {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

/// What each check ran in one program.
#[derive(Default)]
pub(super) struct Coverage {
    pub(super) flow: Reached,
    pub(super) others: Vec<(&'static str, Reached)>,
    /// A part of the names of functions that need not have run, and why.
    pub(super) excused: &'static [(&'static str, &'static str)],
}

impl Coverage {
    fn excuses(&self) -> impl Iterator<Item = &(&'static str, &'static str)> {
        self.excused.iter().chain([&NEVER_CALLED])
    }
}

pub(super) fn is_kernel(name: &str) -> bool {
    is_within(name, KERNELS) && !START_UP.iter().any(|part| name.contains(part))
}

pub(super) fn is_engine(name: &str) -> bool {
    is_within(name, ENGINES) && !is_kernel(name)
}

/// Whether the function is in one of the modules, or implements a trait for a type that is.
fn is_within(name: &str, modules: &[&str]) -> bool {
    let path = name.trim_start_matches('<');
    modules.iter().any(|module| path.starts_with(module))
        && !PRINTING.iter().any(|part| name.contains(part))
}

/// Writes the list of functions to a file, and fails if one is not covered.
pub(super) fn check(architecture: &str, listing: &Listing, coverage: &Coverage) -> Result<()> {
    let (mut table, mut uncovered) = (String::new(), String::new());
    for (address, name, checks) in rows(listing, coverage) {
        if checks.is_empty() {
            writeln!(uncovered, "  {address:x} {name}")?;
        }
        writeln!(table, "{address:x}\t{}\t{name}", checks.join(","))?;
    }
    let path = format!("target/audit/{architecture}.tsv");
    fs::create_dir_all(root().join("target/audit"))?;
    fs::write(root().join(&path), &table)?;
    ensure!(
        uncovered.is_empty(),
        "reach: no check ran these {architecture} functions:\n{uncovered}"
    );

    println!("reach: {architecture}: {} functions, listed in {path}", table.lines().count());
    coverage.excuses().for_each(|(part, why)| println!("reach:   but for {part}: {why}"));
    Ok(())
}

/// Each function that must be covered, with the checks that cover it.
fn rows<'a>(listing: &'a Listing, coverage: &Coverage) -> Vec<(u64, &'a str, Vec<&'static str>)> {
    let mut rows = Vec::new();
    for (&address, function) in &listing.functions {
        let name = function.name.as_str();
        let mut checks = Vec::from_iter(coverage.flow.0.contains(&address).then_some("flow"));
        if is_engine(name) {
            let others = coverage.others.iter().filter(|(_, reached)| reached.0.contains(&address));
            checks.extend(others.map(|(check, _)| *check));
        } else if !is_kernel(name) {
            continue;
        }
        if checks.is_empty() && coverage.excuses().any(|(part, _)| name.contains(part)) {
            checks.push("excused");
        }
        rows.push((address, name, checks));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "\
0000000000001000 <circlegame_oblivious::kernel::avx512::enter>:
    1000:\tret
0000000000002000 <circlegame_oblivious::kernel::avx512::enter>:
    2000:\tret
0000000000003000 <<circlegame_ta::engines::New as circlegame_ta::engines::Lookup>::step>:
    3000:\tnop
    3001:\tret
0000000000004000 <<circlegame_ta::Fault as core::fmt::Debug>::fmt>:
    4000:\tret
0000000000005000 <subject::main>:
    5000:\tret
";

    fn uncovered(flow: &[u64], taint: &[u64]) -> Vec<u64> {
        let listing = Listing::parse(CODE, "");
        let reached = |addresses: &[u64]| Reached::at(&listing, addresses.iter().copied());
        let coverage =
            Coverage { flow: reached(flow), others: vec![("taint", reached(taint))], excused: &[] };
        rows(&listing, &coverage).iter().filter(|row| row.2.is_empty()).map(|row| row.0).collect()
    }

    #[test]
    fn each_copy_of_a_kernel_and_each_engine_must_run() {
        assert!(uncovered(&[0x1000, 0x2000], &[0x3001]).is_empty());
        assert_eq!(uncovered(&[0x1000], &[]), [0x2000, 0x3000]);
    }

    #[test]
    fn a_kernel_is_not_covered_by_running_at_start_up() {
        assert_eq!(uncovered(&[0x1000], &[0x2000, 0x3000]), [0x2000]);
    }
}
