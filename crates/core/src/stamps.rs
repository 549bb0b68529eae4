//! Tells whether a dictionary's file, or its patch, has changed.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use crate::patch;

/// The stamps of a dictionary's files, where they exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamps {
    /// The dictionary's.
    pub base: Option<FileStamp>,
    /// The patch's.
    pub patch: Option<FileStamp>,
}

impl Stamps {
    /// As they are now.
    pub fn of(path: &Path) -> Self {
        let patch = patch::file::find(path).ok().and_then(|path| FileStamp::of(&path));
        Self { base: FileStamp::of(path), patch }
    }
}

/// What changes when a file is replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    len: u64,
    modified: Option<SystemTime>,
    /// The inode, and the time of its last change, which a copy cannot preserve.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl FileStamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
