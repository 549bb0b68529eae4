//! Finds the files to scan.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use walkdir::{DirEntry, WalkDir};

use crate::options::{is_stdin, stdin};
use crate::terminal::{escaped, note};

/// More links in a row than any system follows.
const MAX_LINKS: usize = 64;

const NOT_REGULAR: &str = "it is no regular file";

/// A file to hash, or something that should have been and cannot be.
pub(super) struct FoundFile {
    pub(super) path: PathBuf,
    access: io::Result<()>,
}

impl FoundFile {
    /// It may have been replaced since the walk, so this waits for no pipe's writer, and judges
    /// what it has opened.
    pub(super) fn open(self) -> io::Result<File> {
        self.access?;
        if is_stdin(&self.path) {
            return stdin();
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(
            &mut options,
            nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY,
        );
        let file = options.read(true).open(&self.path)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other(NOT_REGULAR)) }
    }
}

/// The files at or below `root`, in the order of their names. With `is_watched`, a note names what
/// is passed over.
pub(super) fn files(root: &Path, is_watched: bool) -> Box<dyn Iterator<Item = FoundFile> + '_> {
    if is_stdin(root) {
        return Box::new(iter::once(FoundFile { path: root.into(), access: Ok(()) }));
    }
    Box::new(WalkDir::new(root).sort_by_file_name().into_iter().filter_map(
        move |entry| match entry {
            Ok(entry) => judge(entry, is_watched),
            Err(error) => {
                let path = error.path().unwrap_or(root).into();
                let cause =
                    error.into_io_error().unwrap_or_else(|| io::Error::other("a link loop"));
                Some(FoundFile { path, access: Err(cause) })
            }
        },
    ))
}

/// What has no contents is passed over within a folder, but is an error if it was asked for.
fn judge(entry: DirEntry, is_watched: bool) -> Option<FoundFile> {
    let is_link = entry.file_type().is_symlink();
    let target = if is_link {
        fs::metadata(entry.path()).map(|to| to.file_type())
    } else {
        Ok(entry.file_type())
    };
    let passed_over = match target {
        Ok(kind) if kind.is_file() => {
            return Some(FoundFile { path: entry.into_path(), access: Ok(()) });
        }
        Ok(kind) if kind.is_dir() && (!is_link || entry.depth() == 0) => return None,
        Ok(kind) if kind.is_dir() => "it is a link to a folder",
        // Reading a pipe or a device may never end.
        Ok(_) => NOT_REGULAR,
        Err(error) if error.kind() == io::ErrorKind::NotFound || is_loop(entry.path()) => {
            "it is a link to nothing"
        }
        Err(error) => return Some(FoundFile { path: entry.into_path(), access: Err(error) }),
    };
    if entry.depth() == 0 {
        return Some(FoundFile {
            path: entry.into_path(),
            access: Err(io::Error::other(passed_over)),
        });
    }
    if is_watched {
        let name = escaped(entry.path().as_os_str().as_encoded_bytes());
        note(format_args!("note: passed over {name}: {passed_over}"));
    }
    None
}

fn is_loop(link: &Path) -> bool {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    iter::successors(Some(link.to_path_buf()), follow).nth(MAX_LINKS).is_some()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_becomes_a_pipe_after_the_walk_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "").unwrap();
        let found = files(folder.path(), false).next().unwrap();
        fs::remove_file(&path).unwrap();
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!(found.open().unwrap_err().to_string(), NOT_REGULAR);
    }
}
