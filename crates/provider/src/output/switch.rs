//! Replaces several files of one folder in a single step.
//!
//! A hidden folder beside them holds the `old` files, the `new` ones, and the symbolic link
//! `current`, which leads to `old`. Then:
//!
//! 1. Each file gives way to a symbolic link through `current`. It still reads as the old file.
//! 2. One rename turns `current` to `new`. All now read as the new files.
//! 3. Each link gives way to the file that it leads to, and the hidden folder is removed.
//!
//! So the files are plain between builds, and can be moved and archived as any others. Step 3 also
//! clears up after a failure or a kill, on either side of step 2.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::atomic::sync_folder;

const OLD: &str = "old";
const NEW: &str = "new";
const CURRENT: &str = "current";
/// A file or a link on its way to its place.
const NEXT: &str = "next";

/// Only the holder of the output's lock may use it.
pub(super) struct Switch {
    folder: PathBuf,
    /// The hidden folder's name.
    hidden: OsString,
}

impl Switch {
    pub(super) fn new(folder: &Path, hidden: OsString) -> Self {
        Self { folder: folder.into(), hidden }
    }

    /// Makes the hidden folder. Returns false if the file system has no symbolic links.
    pub(super) fn begin(&self) -> io::Result<bool> {
        ["", OLD, NEW].into_iter().try_for_each(|name| fs::create_dir(self.inner(name)))?;
        match symlink(OLD, self.inner(CURRENT)) {
            Err(e) if matches!(e.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// Where to write the file that will have this name.
    pub(super) fn new_file(&self, name: &OsStr) -> PathBuf {
        self.inner(NEW).join(name)
    }

    /// Steps 1 and 2. Each stage reaches the disk before the next relies on it.
    pub(super) fn commit(&self) -> io::Result<()> {
        let names = self.names()?;
        names.iter().try_for_each(|name| self.keep_old(name))?;
        [self.inner(OLD), self.inner("")].iter().try_for_each(|folder| sync_folder(folder))?;
        sync_folder(&self.folder)?;
        names.iter().try_for_each(|name| self.divert(name))?;
        sync_folder(&self.folder)?;
        self.turn()
    }

    /// Step 3, if there is a hidden folder.
    pub(super) fn settle(&self) -> io::Result<()> {
        if !self.inner("").try_exists()? {
            return Ok(());
        }
        self.names()?.iter().try_for_each(|name| self.restore(name))?;
        sync_folder(&self.folder)?;
        fs::remove_dir_all(self.inner(""))
    }

    fn names(&self) -> io::Result<Vec<OsString>> {
        match fs::read_dir(self.inner(NEW)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name())).collect(),
        }
    }

    fn keep_old(&self, name: &OsStr) -> io::Result<()> {
        let file = self.folder.join(name);
        if file.try_exists()? { duplicate(&file, &self.inner(OLD).join(name)) } else { Ok(()) }
    }

    /// Where there was no file, the link leads nowhere until the turn.
    fn divert(&self, name: &OsStr) -> io::Result<()> {
        self.put(&self.folder.join(name), |next| symlink(self.link(name), next))
    }

    fn turn(&self) -> io::Result<()> {
        self.put(&self.inner(CURRENT), |next| symlink(NEW, next))?;
        sync_folder(&self.inner(""))
    }

    fn restore(&self, name: &OsStr) -> io::Result<()> {
        let file = self.folder.join(name);
        let link = self.link(name);
        match fs::read_link(&file) {
            Ok(target) if target != link => Ok(()),
            // A second name, and not a move, so that the link never leads nowhere.
            Ok(_) if file.try_exists()? => {
                self.put(&file, |next| duplicate(&self.folder.join(link), next))
            }
            Ok(_) => fs::remove_file(&file),
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Replaces `path`, in one step, by what `make` makes.
    fn put(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let next = self.inner(NEXT);
        // A killed build may have left one.
        fs::remove_file(&next).ok();
        make(&next)?;
        fs::rename(&next, path)
    }

    /// It is relative, so it holds wherever the folder is mounted.
    fn link(&self, name: &OsStr) -> PathBuf {
        Path::new(&self.hidden).join(CURRENT).join(name)
    }

    fn inner(&self, name: &str) -> PathBuf {
        self.folder.join(&self.hidden).join(name)
    }
}

/// Takes a path with its links resolved. If that led into the folder called `hidden`, it returns
/// the link of step 1 that led there.
pub(super) fn outside(hidden: &OsStr, resolved: PathBuf) -> PathBuf {
    match (resolved.ancestors().nth(2), resolved.file_name()) {
        (Some(folder), Some(name)) if folder.file_name() == Some(hidden) => {
            folder.with_file_name(name)
        }
        _ => resolved,
    }
}

/// A hard link, or a copy where that is refused, as it is for another user's file.
fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).and_then(|_| File::open(to)?.sync_all()))
}

#[cfg(not(unix))]
fn symlink(_: impl AsRef<Path>, _: impl AsRef<Path>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const NAMES: [&str; 3] = ["a", "b", "c"];

    fn write_new(switch: &Switch, text: &str) -> io::Result<()> {
        assert!(switch.begin()?);
        NAMES.iter().try_for_each(|name| fs::write(switch.new_file(name.as_ref()), text))
    }

    /// Takes that many of a switch's steps, as a build does that is then killed. No step changes
    /// more than one name outside the hidden folder. Returns whether the turn was among them.
    fn run_until(switch: &Switch, steps: usize) -> bool {
        type Step = fn(&Switch, &OsStr) -> io::Result<()>;
        let each = |step: Step| NAMES.map(|name| (step, name)).to_vec();
        let turn: Step = |switch, _| switch.turn();
        let all =
            [each(Switch::keep_old), each(Switch::divert), vec![(turn, "")], each(Switch::restore)];
        write_new(switch, "new").unwrap();
        all.concat()[..steps].iter().for_each(|(step, name)| step(switch, name.as_ref()).unwrap());
        fs::write(switch.inner(NEXT), "left over").unwrap();
        steps > 2 * NAMES.len()
    }

    #[test]
    fn a_kill_at_any_step_leaves_one_whole_set_and_the_next_build_clears_up() {
        for (old, steps) in
            [None, Some("old")].map(|old| (0..=10).map(move |n| (old, n))).into_iter().flatten()
        {
            let folder = tempfile::tempdir().unwrap();
            let paths = NAMES.map(|name| folder.path().join(name));
            let switch = Switch::new(folder.path(), ".h".into());
            let all_read = |text: Option<&str>| {
                paths.iter().all(|path| fs::read_to_string(path).ok().as_deref() == text)
            };
            let plain_files = || {
                let kinds = folder.path().read_dir().unwrap().map(|e| e.unwrap().file_type());
                kinds.map(|kind| assert!(kind.unwrap().is_file())).count()
            };
            old.iter().for_each(|old| paths.iter().for_each(|path| fs::write(path, old).unwrap()));

            let expected = if run_until(&switch, steps) { Some("new") } else { old };
            assert!(all_read(expected), "{old:?} after {steps} steps");
            switch.settle().unwrap();
            assert!(all_read(expected), "{old:?} after {steps} steps, settled");
            assert_eq!(plain_files(), expected.map_or(0, |_| NAMES.len()));

            write_new(&switch, "next").and_then(|()| switch.commit()).unwrap();
            let resolved = fs::canonicalize(&paths[0]).unwrap();
            let home = fs::canonicalize(folder.path()).unwrap().join(NAMES[0]);
            assert_eq!(outside(".h".as_ref(), resolved), home);
            switch.settle().unwrap();
            assert!(all_read(Some("next")) && plain_files() == NAMES.len());
        }
    }
}
