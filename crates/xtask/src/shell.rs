//! What `xshell` lacks for running other programs.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

/// The repository.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask lies in crates/")
}

/// A shell in the repository.
pub(crate) fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// A command from a program and words that have no spaces in them. It runs in the repository.
pub(crate) fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(root());
    command
}

pub(crate) fn has(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // An absolute path replaces the folder that it is joined to.
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// A check that cannot run must fail, and say how to mend that.
pub(crate) fn require(program: &str, install: &str) -> Result<()> {
    ensure!(has(program), "{program} is missing. Install it with: {install}");
    Ok(())
}

/// A command without its environment.
fn shown(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    format!("`{}`", words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "))
}

pub(crate) trait Run {
    /// Runs to the end, and fails if the program does.
    #[allow(dead_code)]
    fn run(&mut self) -> Result<()>;
    /// The same, and returns the standard output.
    fn read(&mut self) -> Result<String>;
    /// Starts with all three streams piped.
    fn start(&mut self) -> Result<Child>;
    /// Runs to the end on some input, whatever the exit code.
    fn pipe(&mut self, input: &[u8]) -> Result<Output>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run {}", shown(self)))?;
        ensure!(status.success(), "{} failed: {status}", shown(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {}", shown(self)))?;
        ensure!(output.status.success(), "{} failed: {}", shown(self), output.status);
        Ok(String::from_utf8(output.stdout)?)
    }

    fn start(&mut self) -> Result<Child> {
        let child =
            self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.with_context(|| format!("cannot run {}", shown(self)))
    }

    fn pipe(&mut self, input: &[u8]) -> Result<Output> {
        let mut child = self.start()?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            Ok(child.wait_with_output()?)
        })
    }
}

/// Runs a `cargo build`, and returns the paths of the programs with these names.
pub(crate) fn built<const N: usize>(cargo: &mut Command, names: [&str; N]) -> Result<[PathBuf; N]> {
    let messages = cargo.arg("--message-format=json-render-diagnostics").read()?;
    let mut paths = names.map(|_| PathBuf::new());
    for message in messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let place = names.iter().position(|name| message["target"]["name"] == *name);
        if let Some((place, path)) = place.zip(message["executable"].as_str()) {
            paths[place] = path.into();
        }
    }
    ensure!(paths.iter().all(|path| path.is_file()), "cargo did not build all of {names:?}");
    Ok(paths)
}

/// The first file below a folder whose path has `part` in it.
pub(crate) fn find(folder: &Path, part: &str) -> Result<PathBuf> {
    let sh = shell()?;
    let found = cmd!(sh, "find {folder} -path *{part}*").read()?;
    Ok(found.lines().min().with_context(|| format!("no {part} in {}", folder.display()))?.into())
}

/// A program that runs until this is dropped.
pub(crate) struct Background(Child);

impl Background {
    pub(crate) fn start(program: Cmd) -> Result<Self> {
        let failure = format!("cannot run `{program}`");
        Ok(Self(Command::from(program).stdin(Stdio::null()).spawn().context(failure)?))
    }

    pub(crate) fn has_ended(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_some())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
