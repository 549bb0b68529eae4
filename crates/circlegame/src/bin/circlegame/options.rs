//! Option values and inputs that several commands share.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use circlegame::{Dictionary, Engine, Kind};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, RangedI64ValueParser, TypedValueParser};

use crate::terminal;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum EngineName {
    /// Leaks nothing
    #[default]
    Routed,
    /// The paper's algorithm, which leaks queries to a host that sees within a page
    Paged,
    /// Path ORAM, with our best settings. Leaks nothing
    Oram,
    /// Path ORAM, with the paper's 4 KiB blocks. Leaks nothing
    OramPaper,
}

impl From<EngineName> for Engine {
    fn from(name: EngineName) -> Self {
        match name {
            EngineName::Routed => Self::ROUTED,
            EngineName::Paged => Self::PAGED,
            EngineName::Oram => Self::ORAM,
            EngineName::OramPaper => Self::ORAM_PAPER,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Representation {
    /// A cuckoo table whose four slots are two pairs. The fastest
    Paired,
    /// The paper's 4-ary cuckoo table
    Cuckoo,
    /// A Bloom filter, for the routed and paged engines
    Bloom,
    /// The differences between sorted hashes, for the paged engine
    Differences,
}

impl From<Representation> for circlegame::Representation {
    fn from(name: Representation) -> Self {
        match name {
            Representation::Paired => Self::Paired,
            Representation::Cuckoo => Self::Cuckoo,
            Representation::Bloom => Self::Bloom,
            Representation::Differences => Self::Differences,
        }
    }
}

pub(crate) fn kind() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::BUILT_IN.iter().map(|kind| kind.name()))
        .try_map(|name| Kind::named(&name).ok_or("no such kind"))
}

pub(crate) fn fpr_bits() -> RangedI64ValueParser<u8> {
    clap::value_parser!(u8).range(1..=30)
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// How messages name an input.
pub(crate) fn input_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Standard input, with no buffer. `io::stdin` reads as empty where it is not open for reading.
pub(crate) fn stdin() -> io::Result<File> {
    #[cfg(unix)]
    let copy = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let copy = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    copy.map(File::from)
}

pub(crate) fn open_input(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let file = if is_stdin(path) { stdin() } else { File::open(path) }?;
    Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
}

pub(crate) fn open_dictionary(path: &Path) -> Result<Dictionary> {
    let _spinner = terminal::spinner("Checking the dictionary");
    Dictionary::open(path).with_context(|| format!("cannot open {}", path.display()))
}

/// A kind's label, as users name the kind.
pub(crate) fn kind_name(label: &str) -> &str {
    Kind::BUILT_IN.iter().find(|kind| kind.label() == label).map_or(label, |kind| kind.name())
}
