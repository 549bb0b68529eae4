//! `cargo xtask bindings`: the clients for Python, C and JavaScript.

mod c;
mod js;
mod python;

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo;
use crate::shell::{root, shell};

#[derive(Clone, Copy, clap::Subcommand)]
pub(crate) enum Task {
    /// Run clippy, and each language's linter and type checker
    Lint,
    /// Build each package, install it outside the checkout, and run its tests and the shared cases
    Test {
        /// Only this one
        #[arg(value_enum)]
        only: Option<Part>,
    },
    /// Time Python and the agent beside Rust
    Bench {
        /// The entries in a made-up dictionary
        #[arg(long, value_name = "N", default_value_t = 1 << 22)]
        entries: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Part {
    C,
    Python,
    Js,
    /// The guide's sections that build a program
    Guide,
}

pub(crate) fn run(task: Task) -> Result<()> {
    match task {
        Task::Lint => lint(),
        Task::Test { only } => test(only),
        Task::Bench { entries } => python::bench(entries),
    }
}

fn lint() -> Result<()> {
    let sh = shell_in("")?;
    cmd!(sh, "cargo clippy --locked --workspace --all-targets --all-features -- -D warnings")
        .run()?;
    c::lint()?;
    python::lint()?;
    js::lint()
}

fn test(only: Option<Part>) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let (outside, command) = (outside.path(), &cargo::command(&shell()?)?);
    let parts = [Part::C, Part::Python, Part::Js, Part::Guide];
    for part in parts.into_iter().filter(|part| only.is_none_or(|only| only == *part)) {
        match part {
            Part::C => c::test(outside)?,
            Part::Python => python::test(outside, command)?,
            Part::Js => js::test(outside, command)?,
            Part::Guide => cargo::run_ignored_test(&shell()?, "guide::programs")?,
        }
    }
    println!("bindings: passed");
    Ok(())
}

/// A shell in a folder of the bindings.
fn shell_in(folder: &str) -> Result<Shell> {
    let sh = shell()?;
    sh.change_dir(root().join("bindings").join(folder));
    Ok(sh)
}

/// Runs the cases that every client must pass, through a driver and its arguments.
fn pass_cases(name: &str, driver: &[&dyn AsRef<OsStr>]) -> Result<()> {
    let words: Vec<_> = driver.iter().map(|word| word.as_ref()).collect();
    let sh = shell()?;
    sh.set_var("DRIVER", words.join(OsStr::new("\n")));
    cargo::run_ignored_test(&sh, "clients::a_driver_passes")?;
    println!("bindings: {name} passed the shared cases");
    Ok(())
}

/// Runs what writes a committed file, and fails if that changes it.
fn regenerate(sh: &Shell, file: &str, generate: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = sh.read_file(file)?;
    generate()?;
    ensure!(sh.read_file(file)? == before, "{file} was out of date. Commit the new one.");
    Ok(())
}
