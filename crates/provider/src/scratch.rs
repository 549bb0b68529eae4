//! Working space that moves from memory to disk as it grows.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::SpooledTempFile;

use crate::BuildError;

/// Up to this length it stays in memory.
const SPOOL_LEN: usize = 64 << 20;

/// Bytes that any thread can read and write at any offset. On disk they have no name, so not even a
/// build that is killed leaves them behind.
pub(crate) struct Scratch {
    file: Mutex<SpooledTempFile>,
    folder: PathBuf,
}

impl Scratch {
    /// One of `count` that share the memory.
    pub(crate) fn new(folder: &Path, count: usize) -> Self {
        Self::spooling(SPOOL_LEN / count, folder)
    }

    pub(crate) fn spooling(len: usize, folder: &Path) -> Self {
        Self { file: tempfile::spooled_tempfile_in(len, folder).into(), folder: folder.into() }
    }

    pub(crate) fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), BuildError> {
        self.at(offset, |file| file.write_all(bytes))
    }

    pub(crate) fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), BuildError> {
        self.at(offset, |file| file.read_exact(bytes))
    }

    /// Hands the first `len` bytes to `take`, in order and in pieces.
    pub(crate) fn stream(
        &self,
        len: u64,
        mut take: impl FnMut(&[u8]) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        const PIECE_LEN: usize = 1 << 20;
        let mut buffer = vec![0; len.min(PIECE_LEN as u64) as usize];
        (0..len).step_by(PIECE_LEN).try_for_each(|offset| {
            let piece = &mut buffer[..(len - offset).min(PIECE_LEN as u64) as usize];
            self.read(offset, piece)?;
            take(piece)
        })
    }

    fn at(
        &self,
        offset: u64,
        work: impl FnOnce(&mut SpooledTempFile) -> io::Result<()>,
    ) -> Result<(), BuildError> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = file.seek(SeekFrom::Start(offset)).and_then(|_| work(&mut file));
        outcome.map_err(|source| BuildError::Scratch { folder: self.folder.clone(), source })
    }
}
