//! The way to a device: the model in this process, or a Unix socket.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use circlegame::TrustOre;
use circlegame::backend::Backend;
use circlegame::trustore::{DeviceKey, Transport, host};

use super::MODEL;

/// A board's longest deadline is under a second.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn attach(backend: Box<dyn Backend>, device: &Path) -> Result<Box<dyn Backend>> {
    if device == MODEL {
        return Ok(Box::new(TrustOre::model(backend)));
    }
    let attach = || {
        // So that a wrong name leaves no lock behind.
        device.metadata()?;
        let socket = Socket { path: device.into(), stream: None, _lock: Some(lock(device)?) };
        anyhow::Ok(TrustOre::new(backend, socket)?)
    };
    Ok(Box::new(attach().with_context(|| failure(device))?))
}

pub(super) fn key(device: &Path) -> Result<DeviceKey> {
    let mut socket = Socket { path: device.into(), stream: None, _lock: None };
    host::identify(&mut socket).with_context(|| failure(device))
}

/// Taking a device frees all that is on it, which must not be a running server's.
fn lock(device: &Path) -> Result<File> {
    let path = device.canonicalize()?.with_added_extension("lock");
    let file = File::options().create(true).append(true).open(&path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => anyhow!("another process is using it"),
        TryLockError::Error(error) => error.into(),
    })?;
    Ok(file)
}

fn failure(device: &Path) -> String {
    format!("cannot use --device {}", device.display())
}

struct Socket {
    path: PathBuf,
    /// A failure drops it, since half of a reply may be left in it.
    stream: Option<UnixStream>,
    _lock: Option<File>,
}

impl Transport for Socket {
    type Error = io::Error;

    fn exchange(&mut self, packet: &mut [u8]) -> io::Result<()> {
        let connect = || {
            let stream = UnixStream::connect(&self.path)?;
            stream.set_read_timeout(Some(TIMEOUT)).map(|()| stream)
        };
        let mut stream = self.stream.take().map_or_else(connect, Ok)?;
        stream.write_all(packet)?;
        stream.read_exact(packet)?;
        self.stream = Some(stream);
        Ok(())
    }
}
