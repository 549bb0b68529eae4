//! A lock file that exists only while it is held.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The system releases it if the process is killed, and the next holder removes the file.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits for its turn. `None` where the system has no locks, which is no reason to lose a
    /// build.
    pub(super) fn take(path: PathBuf) -> io::Result<Option<Self>> {
        if !cfg!(unix) {
            return Ok(None);
        }
        loop {
            // NFS locks only a file that is open for writing, but another user's may be read-only.
            let file = File::options().append(true).create(true).open(&path);
            let file = file.or_else(|error| File::open(&path).map_err(|_| error))?;
            match file.lock() {
                Ok(()) if is_at(&file, &path)? => return Ok(Some(Self { path, _file: file })),
                // The holder before us removed this file.
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => {
                    fs::remove_file(&path).ok();
                    return Ok(None);
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Ok(named) => Ok(identity(&named) == identity(&file.metadata()?)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> impl Eq + use<> {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
fn identity(metadata: &fs::Metadata) -> impl Eq + use<> {
    metadata.created().ok()
}
