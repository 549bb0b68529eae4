//! The ordinary `circlegame` command, used as a provider and a client would use it, for tests
//! against a server in a TEE.

use std::fs;
use std::net::TcpListener;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use circlegame_audit::fixtures::{dictionary_bytes, hex, key};
use xshell::cmd;

use crate::cargo;
use crate::shell::shell;

pub(crate) struct User {
    folder: PathBuf,
}

/// How a query ended.
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Ports on loopback that nothing listens on.
pub(crate) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    // All held at once, so that they differ.
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0"));
    let mut ports = [0; N];
    for (port, listener) in ports.iter_mut().zip(&listeners) {
        *port = listener
            .as_ref()
            .map_err(|error| std::io::Error::from(error.kind()))?
            .local_addr()?
            .port();
    }
    Ok(ports)
}

impl User {
    /// Works in a folder, where `provider.pub` is the dictionaries' key.
    pub(crate) fn new(folder: &Path) -> Result<Self> {
        let sh = shell()?;
        // A build with other features would replace it.
        sh.copy_file(cargo::command(&sh)?, folder)?;
        fs::write(folder.join("provider.pub"), key().public_key().to_string())?;
        Ok(Self { folder: folder.into() })
    }

    /// Writes a dictionary of the first `entries` items.
    pub(crate) fn write_dictionary(path: &Path, entries: u64) -> Result<()> {
        Ok(fs::write(path, dictionary_bytes(0..entries, 1, 30))?)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.folder.join(name), text)?)
    }

    /// Asks about some items, and checks that just those below `entries` are listed.
    pub(crate) fn expect_answers(
        &self,
        port: u16,
        flags: &str,
        items: Range<u64>,
        entries: u64,
    ) -> Result<()> {
        let Outcome { stdout, stderr, .. } = self.query(port, flags, items.clone())?;
        let line = |n| format!("{}: {}\n", hex(n), if n < entries { "listed" } else { "clear" });
        ensure!(
            stdout == items.map(line).collect::<String>(),
            "wrong answers with {flags}: {stderr}"
        );
        Ok(())
    }

    /// Asks about some items, and checks that each is an error with one of these causes.
    pub(crate) fn expect_error(
        &self,
        port: u16,
        flags: &str,
        items: Range<u64>,
        causes: &[&str],
    ) -> Result<()> {
        let Outcome { code, stdout, stderr } = self.query(port, flags, items.clone())?;
        let errors: String = items.map(|n| format!("{}: error\n", hex(n))).collect();
        let has_cause = causes.iter().any(|cause| stderr.contains(cause));
        let is_right = code == Some(2) && stdout == errors && has_cause;
        ensure!(is_right, "with {flags}, expected {causes:?} but got {code:?}: {stderr}");
        Ok(())
    }

    fn query(&self, port: u16, flags: &str, items: Range<u64>) -> Result<Outcome> {
        let sh = shell()?;
        sh.change_dir(&self.folder);
        let program = self.folder.join("circlegame");
        let server = format!("ws://127.0.0.1:{port}");
        let output = cmd!(sh, "{program} query - --server {server} --provider provider.pub")
            .args(flags.split_whitespace())
            .stdin(items.map(|n| hex(n) + "\n").collect::<String>())
            .ignore_status()
            .output()?;
        Ok(Outcome {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8(output.stderr)?,
        })
    }
}
