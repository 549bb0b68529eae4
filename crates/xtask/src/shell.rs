//! What `xshell` lacks for running other programs.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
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

/// Starts a program with all three streams piped, for a caller that reads them as it runs.
pub(crate) fn spawn_piped(mut command: Command) -> Result<Child> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.with_context(|| format!("cannot run {}", command.get_program().display()))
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
