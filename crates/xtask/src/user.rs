//! The ordinary `circlegame` command, used as a provider and a client would use it, for tests
//! against a server in a TEE.

use std::fs;
use std::net::TcpListener;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use circlegame_audit::fixtures::{dictionary_bytes, hex, key};

use crate::shell::{Run, built, command};

pub(crate) struct User {
    pub(crate) program: PathBuf,
    folder: PathBuf,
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
        let mut cargo = command("cargo", "build --locked --release --bin circlegame");
        let [program] = built(&mut cargo, ["circlegame"])?;
        fs::write(folder.join("provider.pub"), key().public_key().to_string())?;
        Ok(Self { program, folder: folder.into() })
    }

    /// Writes a dictionary of the first `entries` items.
    pub(crate) fn provide(path: &Path, entries: u64) -> Result<()> {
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
        let (_, stdout, stderr) = self.query(port, flags, items.clone())?;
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
        let (code, stdout, stderr) = self.query(port, flags, items.clone())?;
        let errors: String = items.map(|n| format!("{}: error\n", hex(n))).collect();
        let has_cause = causes.iter().any(|cause| stderr.contains(cause));
        let is_right = code == Some(2) && stdout == errors && has_cause;
        ensure!(is_right, "with {flags}, expected {causes:?} but got {code:?}: {stderr}");
        Ok(())
    }

    fn query(
        &self,
        port: u16,
        flags: &str,
        items: Range<u64>,
    ) -> Result<(Option<i32>, String, String)> {
        let words =
            format!("query - --server ws://127.0.0.1:{port} --provider provider.pub {flags}");
        let input: String = items.map(|n| hex(n) + "\n").collect();
        let output =
            command(&self.program, &words).current_dir(&self.folder).pipe(input.as_bytes())?;
        Ok((
            output.status.code(),
            String::from_utf8(output.stdout)?,
            String::from_utf8(output.stderr)?,
        ))
    }
}
