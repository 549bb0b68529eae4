//! The files that a build replaces.

mod history;
mod lock;
mod switch;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use history::{History, Previous, parse_header};
pub use history::{read_header, read_patch_header};
use lock::Lock;
use switch::Switch;

use crate::BuildError;
use crate::atomic::{AtomicFile, destination, folder};
use crate::compiled::Compiled;

/// The Unix permissions of a dictionary, before the umask.
const MODE: u32 = 0o666;

/// One file, or the files of a set of shards.
#[derive(Clone, Copy)]
pub(crate) struct OutputFiles<'a> {
    pub(crate) path: &'a Path,
    /// 1 for a list that is not split.
    pub(crate) shards: u16,
    /// The files, unless they are named after `path`.
    listed: &'a [PathBuf],
}

/// An output that no other build can change, where the system has locks.
pub(crate) struct LockedOutput<'a> {
    output: OutputFiles<'a>,
    destinations: Vec<PathBuf>,
    /// If the output is a set that can change in one step.
    switch: Option<Switch>,
    lock: Option<Lock>,
}

impl<'a> OutputFiles<'a> {
    /// `path` itself, or the shards that are named after it.
    pub(crate) fn set(path: &'a Path, shards: u16) -> Self {
        Self { path, shards, listed: &[] }
    }

    /// These files, of which there is at least one.
    pub(crate) fn listed(files: &'a [PathBuf]) -> Self {
        Self { path: &files[0], shards: files.len() as u16, listed: files }
    }

    pub(crate) fn files(self) -> impl Iterator<Item = PathBuf> {
        (0..self.shards).map(move |index| self.file(index))
    }

    fn file(self, index: u16) -> PathBuf {
        match self.listed.get(usize::from(index)) {
            Some(file) => file.clone(),
            None if self.shards == 1 => self.path.into(),
            None => shard_path(self.path, index, self.shards),
        }
    }

    /// The files to replace, behind any links of the user's own.
    pub(crate) fn destinations(self) -> Result<Vec<PathBuf>, BuildError> {
        let one = |path: PathBuf| match destination(&path) {
            Ok(resolved) => Ok(switch::outside(&self.hidden_folder(), resolved)),
            Err(source) => Err(BuildError::Write { path, source }),
        };
        self.files().map(one).collect()
    }

    /// Waits for other builds to this output, and clears up after one that was killed.
    pub(crate) fn lock(self) -> Result<LockedOutput<'a>, BuildError> {
        let first = self.destinations()?.remove(0);
        let named = if self.shards == 1 { &first } else { self.path };
        let lock = first.with_file_name(name_beside(".circlegame-", named, ".lock"));
        let lock = Lock::take(lock).map_err(|error| self.failed(error))?;

        let destinations = self.destinations()?;
        let home = folder(&first);
        let can_switch =
            lock.is_some() && self.shards > 1 && destinations.iter().all(|to| folder(to) == home);
        let switch = can_switch.then(|| Switch::new(home, self.hidden_folder()));
        switch.iter().try_for_each(Switch::settle).map_err(|error| self.failed(error))?;
        Ok(LockedOutput { output: self, destinations, switch, lock })
    }

    /// Its name differs from a temporary file's, since a kill can leave the only copy of a set here.
    fn hidden_folder(self) -> OsString {
        name_beside(".", self.path, &format!(".{}-shards", self.shards))
    }

    fn failed(self, source: io::Error) -> BuildError {
        BuildError::Write { path: self.path.into(), source }
    }
}

impl LockedOutput<'_> {
    /// Writes all the dictionaries, and puts them in place if `last_check` then passes.
    pub(crate) fn replace(
        self,
        dictionaries: &[Compiled],
        last_check: impl FnOnce() -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let failed = |error| self.output.failed(error);
        let switch = match &self.switch {
            Some(switch) => switch.begin().map_err(failed)?.then_some(switch),
            None => None,
        };
        let mut drafts = Vec::new();
        let places = self.output.files().zip(&self.destinations);
        for (compiled, (path, destination)) in dictionaries.iter().zip(places) {
            let failed = |source| BuildError::Write { path: path.clone(), source };
            let mut draft = self.draft(destination, switch).map_err(failed)?;
            compiled.stream(|piece| draft.write(piece).map_err(failed))?;
            draft.sync().map_err(failed)?;
            drafts.push(draft);
        }
        last_check()?;
        drafts.into_iter().try_for_each(AtomicFile::replace).map_err(failed)?;
        switch.map_or(Ok(()), Switch::commit).map_err(failed)
    }

    fn draft(&self, destination: &Path, switch: Option<&Switch>) -> io::Result<AtomicFile> {
        match (switch, destination.file_name(), &self.lock) {
            (Some(switch), Some(name), _) => AtomicFile::new(&switch.new_file(name), MODE),
            (_, _, Some(_)) => AtomicFile::named(
                destination,
                MODE,
                &name_beside(".circlegame-", destination, ".draft"),
            ),
            _ => AtomicFile::new(destination, MODE),
        }
    }
}

impl Drop for LockedOutput<'_> {
    fn drop(&mut self) {
        // If this fails, the set is whole behind its links, and the next build tries again.
        self.switch.iter().try_for_each(Switch::settle).ok();
    }
}

/// `list.cgd` becomes `list.0-of-2.cgd`.
pub(crate) fn shard_path(path: &Path, index: u16, count: u16) -> PathBuf {
    let shard = path.with_extension(format!("{index}-of-{count}"));
    shard.with_added_extension(path.extension().unwrap_or_default())
}

fn name_beside(prefix: &str, path: &Path, suffix: &str) -> OsString {
    [prefix.as_ref(), path.file_name().unwrap_or_default(), suffix.as_ref()].into_iter().collect()
}
