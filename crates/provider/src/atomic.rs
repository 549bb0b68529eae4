//! Files that appear whole or not at all.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A temporary file beside its destination, until it is renamed. If dropped, it is removed.
pub(crate) struct AtomicFile {
    file: NamedTempFile,
    destination: PathBuf,
}

impl AtomicFile {
    /// `mode` holds the Unix permissions, before the umask.
    pub(crate) fn new(path: &Path, mode: u32) -> io::Result<Self> {
        Self::with(tempfile::Builder::new().prefix(".circlegame"), path, mode)
    }

    /// Uses a fixed temporary name, for which the caller must hold a lock. That removes the
    /// temporary file of a build that was killed.
    pub(crate) fn named(path: &Path, mode: u32, name: &OsStr) -> io::Result<Self> {
        fs::remove_file(destination(path)?.with_file_name(name)).ok();
        // If another user's file has that name and cannot be removed, use a random name.
        Self::with(tempfile::Builder::new().prefix(name).rand_bytes(0), path, mode)
            .or_else(|_| Self::new(path, mode))
    }

    fn with(builder: &mut tempfile::Builder<'_, '_>, path: &Path, mode: u32) -> io::Result<Self> {
        let destination = destination(path)?;
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        #[cfg(not(unix))]
        let _ = mode;
        // Without the temporary name in the error, which would only puzzle.
        let file = builder.tempfile_in(folder(&destination));
        Ok(Self { file: file.map_err(|error| error.kind())?, destination })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_file_mut().write_all(bytes)
    }

    /// On Unix, waits for others who lock the destination's folder, and holds them off.
    pub(crate) fn lock_folder(&self) -> io::Result<Option<File>> {
        let folder = cfg!(unix).then(|| File::open(folder(&self.destination))).transpose()?;
        // Some network file systems cannot lock a folder, which is no reason to lose a build.
        Ok(folder.filter(|folder| folder.lock().is_ok()))
    }

    /// Makes sure that the disk has room for all that was written.
    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.as_file().sync_all()
    }

    /// Puts the file in place, over any that is there.
    pub(crate) fn replace(self) -> io::Result<()> {
        self.sync()?;
        self.file.persist(&self.destination)?;
        sync_folder(folder(&self.destination))
    }

    /// Puts the file in place, unless one is there.
    pub(crate) fn create(self) -> io::Result<()> {
        self.sync()?;
        self.file.persist_noclobber(&self.destination)?;
        sync_folder(folder(&self.destination))
    }
}

/// Replaces a file that anyone may read.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicFile::new(path, 0o666)?;
    file.write(bytes)?;
    file.replace()
}

/// What to replace for a path: the file that a link points to, and never a device or a pipe.
pub(crate) fn destination(path: &Path) -> io::Result<PathBuf> {
    let destination = resolve(path)?;
    if fs::metadata(&destination).is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(destination)
}

/// The file that a path leads to, whether or not it exists yet.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| {
        let path = std::path::absolute(path)?;
        Ok(fs::canonicalize(folder(&path))?.join(path.file_name().unwrap_or_default()))
    })
}

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes the new names in a folder outlast a power cut.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
