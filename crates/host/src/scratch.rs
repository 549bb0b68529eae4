//! Files with no name, which the system removes however the process ends.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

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
    is_damaged: AtomicBool,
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
                is_damaged: false.into(),
            })
        };
        create().map_err(|error| {
            explain(error, &format!("put {} MiB in", len.div_ceil(1 << 20)), folder)
        })
    }

    pub(crate) fn read(&self, first: u64, pages: &mut [Page]) -> io::Result<()> {
        let outcome =
            self.file.read_exact_at(first * PAGE_LEN as u64, bytemuck::cast_slice_mut(pages));
        outcome.map_err(|error| self.condemn(error))
    }

    /// Notes that it no longer gives back what was written, and explains the error that showed that.
    pub(crate) fn condemn(&self, error: io::Error) -> io::Error {
        self.is_damaged.store(true, Ordering::Relaxed);
        explain(error, "read from", &self.folder)
    }

    #[cfg(feature = "server")]
    pub(crate) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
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
    use rustix::fs::{FallocateFlags, OFlags, fallocate, fcntl_setfl, fstatfs, fstatvfs};
    const TMPFS: u32 = 0x0102_1994;
    // A reservation that fails would fill the disk for a moment.
    let disk = fstatvfs(file)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if disk.f_blocks > 0 && free < len {
        return Err(io::Error::new(
            io::ErrorKind::StorageFull,
            format!("{} MiB are free", free >> 20),
        ));
    }
    match fallocate(file, FallocateFlags::empty(), 0, len) {
        Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(len)?,
        outcome => outcome?,
    }
    // A tmpfs can accept the flag, and is memory all the same.
    Ok(fstatfs(file)?.f_type as u32 != TMPFS && fcntl_setfl(file, OFlags::DIRECT).is_ok())
}

#[cfg(not(target_os = "linux"))]
fn prepare(file: &File, len: u64) -> io::Result<bool> {
    file.set_len(len).map(|()| false)
}
