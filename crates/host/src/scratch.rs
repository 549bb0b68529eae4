//! Files with no name, which the system removes however the process ends.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use circlegame_ta::storage::PAGE_LEN;
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

static WRITTEN: AtomicU64 = AtomicU64::new(0);

/// The bytes that this process has written to such files.
pub fn scratch_bytes_written() -> u64 {
    WRITTEN.load(Ordering::Relaxed)
}

/// Aligned as direct I/O needs it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4096))]
pub(crate) struct Page([u8; PAGE_LEN]);

/// It goes past the system's cache where it can, since no page is read twice before it would be evicted.
pub(crate) struct ScratchFile {
    file: RandomAccessFile,
    pub(crate) folder: PathBuf,
    pub(crate) pages: u64,
    pub(crate) is_direct: bool,
}

impl ScratchFile {
    /// It takes all of its room at once, so that a lack of that shows now.
    pub(crate) fn new(folder: &Path, len: u64) -> io::Result<Self> {
        let pages = len.div_ceil(PAGE_LEN as u64);
        let create = || {
            let file = tempfile::tempfile_in(folder)?;
            let is_direct = prepare(&file, pages.saturating_mul(PAGE_LEN as u64))?;
            Ok(Self {
                file: RandomAccessFile::try_new(file)?,
                folder: folder.into(),
                pages,
                is_direct,
            })
        };
        create().map_err(|error| {
            explain(error, &format!("put {} MiB in", len.div_ceil(1 << 20)), folder)
        })
    }

    pub(crate) fn read(&self, first: u64, pages: &mut [Page]) -> io::Result<()> {
        let outcome =
            self.file.read_exact_at(first * PAGE_LEN as u64, bytemuck::cast_slice_mut(pages));
        outcome.map_err(|error| explain(error, "read from", &self.folder))
    }

    pub(crate) fn write(&self, first: u64, pages: &[Page]) -> io::Result<()> {
        let outcome =
            (&self.file).write_all_at(first * PAGE_LEN as u64, bytemuck::cast_slice(pages));
        outcome.map_err(|error| explain(error, "write to", &self.folder))?;
        WRITTEN.fetch_add(size_of_val(pages) as u64, Ordering::Relaxed);
        Ok(())
    }
}

fn explain(error: io::Error, verb: &str, folder: &Path) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot {verb} the scratch folder {}: {error}", folder.display()),
    )
}

/// Reserves a file's room, and returns whether it now has direct I/O.
#[cfg(target_os = "linux")]
fn prepare(file: &File, len: u64) -> io::Result<bool> {
    use rustix::fs::{FallocateFlags, OFlags, fallocate, fcntl_setfl, fstatvfs};
    // A reservation that fails would fill the disk for a moment.
    let disk = fstatvfs(file)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if disk.f_blocks > 0 && free < len {
        return Err(io::Error::new(ErrorKind::StorageFull, format!("{} MiB are free", free >> 20)));
    }
    match fallocate(file, FallocateFlags::empty(), 0, len) {
        Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(len)?,
        outcome => outcome?,
    }
    Ok(fcntl_setfl(file, OFlags::DIRECT).is_ok())
}

#[cfg(not(target_os = "linux"))]
fn prepare(file: &File, len: u64) -> io::Result<bool> {
    file.set_len(len).map(|()| false)
}

/// Whether an error says that a file is too large for its disk or for its user.
pub(crate) fn is_lack_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}
