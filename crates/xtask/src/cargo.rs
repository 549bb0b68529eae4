//! Asking cargo what it knows, and what it built.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, MetadataCommand, Package};
use xshell::Cmd;

/// Runs a `cargo build`, and returns the paths of the programs with these names.
pub(crate) fn built<const N: usize>(cargo: Cmd, names: [&str; N]) -> Result<[PathBuf; N]> {
    let artifacts = artifacts(cargo)?;
    let paths = names.map(|name| {
        let mut named = artifacts.iter().filter(|artifact| artifact.target.name == name);
        named.find_map(|artifact| artifact.executable.clone()).unwrap_or_default()
    });
    ensure!(paths.iter().all(|path| path.is_file()), "cargo did not build all of {names:?}");
    Ok(paths.map(PathBuf::from))
}

/// Runs a cargo command that compiles, and returns all that it built or found fresh.
pub(crate) fn artifacts(cargo: Cmd) -> Result<Vec<Artifact>> {
    let messages = cargo.arg("--message-format=json-render-diagnostics").read()?;
    let mut artifacts = Vec::new();
    for message in Message::parse_stream(messages.as_bytes()) {
        if let Message::CompilerArtifact(artifact) = message? {
            artifacts.push(artifact);
        }
    }
    Ok(artifacts)
}

/// The members of the workspace in a folder.
pub(crate) fn members(workspace: &Path) -> Result<Vec<Package>> {
    Ok(MetadataCommand::new().current_dir(workspace).no_deps().exec()?.packages)
}

/// Where cargo keeps its registries.
pub(crate) fn home() -> Result<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    home.or_else(|| Some(env::home_dir()?.join(".cargo"))).context("set CARGO_HOME")
}

/// Runs one of the product's tests that needs other tools.
pub(crate) fn run_ignored_test(sh: &xshell::Shell, name: &str) -> Result<()> {
    let cargo = xshell::cmd!(sh, "cargo test --locked --workspace --test product --");
    let output = cargo.args(["--ignored", "--exact", name]).ignore_status().read()?;
    anyhow::ensure!(output.contains("test result: ok. 1 passed"), "{name} did not pass:\n{output}");
    Ok(())
}

/// The command, from the build that `cargo test --workspace` made.
pub(crate) fn command(sh: &xshell::Shell) -> Result<PathBuf> {
    // With a test among the targets, the features are those of that build.
    let cargo =
        xshell::cmd!(sh, "cargo build --locked --workspace --bin circlegame --test released");
    built(cargo, ["circlegame"]).map(|[program]| program)
}
