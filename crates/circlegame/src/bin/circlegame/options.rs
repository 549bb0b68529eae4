//! Option values and inputs that several commands share.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use circlegame::{Dictionary, Engine, Kind, OpenError};
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, RangedI64ValueParser, TypedValueParser};

use crate::terminal;

/// An engine as an option's value.
#[derive(Clone, Copy, Default)]
pub(crate) struct EngineName(Engine);

impl ValueEnum for EngineName {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<EngineName>> =
            LazyLock::new(|| Engine::TABLE.iter().map(|info| EngineName(info.engine)).collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        self.0.info().map(|info| PossibleValue::new(info.name).help(info.summary))
    }
}

impl From<EngineName> for Engine {
    fn from(name: EngineName) -> Self {
        name.0
    }
}

/// A representation as an option's value.
#[derive(Clone, Copy)]
pub(crate) struct Representation(circlegame::Representation);

impl ValueEnum for Representation {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Representation>> = LazyLock::new(|| {
            circlegame::Representation::ALL.iter().copied().map(Representation).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let engines: Vec<_> = self.0.engines().iter().map(Engine::to_string).collect();
        let help = format!("{} [engines: {}]", self.0.summary(), engines.join(", "));
        Some(PossibleValue::new(self.0.name()).help(help))
    }
}

impl From<Representation> for circlegame::Representation {
    fn from(name: Representation) -> Self {
        name.0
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

pub(crate) fn open_dictionary(path: &Path, engine: EngineName) -> Result<Dictionary> {
    let _spinner = terminal::spinner("Checking the dictionary");
    engine.open(path, None).with_context(|| format!("cannot open {}", path.display()))
}

/// A kind's label, as users name the kind.
pub(crate) fn kind_name(label: &str) -> &str {
    let mut kinds = Kind::BUILT_IN.iter().chain(&[Kind::SUBDOMAINS, Kind::NETWORK]);
    kinds.find(|kind| kind.label() == label).map_or(label, |kind| kind.name())
}

impl EngineName {
    /// Opens a dictionary in `scratch`, or else where this engine keeps one.
    pub(crate) fn open(self, path: &Path, scratch: Option<&Path>) -> Result<Dictionary, OpenError> {
        // /tmp is often held in memory.
        let is_unset = cfg!(unix) && env::var_os("TMPDIR").is_none();
        let default = if is_unset { "/var/tmp".into() } else { env::temp_dir() };
        let uses_disk = self.0.info().is_some_and(|info| info.uses_disk);
        match scratch.or(uses_disk.then_some(&default)) {
            Some(folder) => Dictionary::open_in(path, folder),
            None => Dictionary::open(path),
        }
    }
}
