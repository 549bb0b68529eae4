//! The server's own copy of a dictionary, from which it starts instances.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, io};

use circlegame_core::{DictionaryInfo, Patch};

use crate::Dictionary;
use crate::scratch::ScratchFile;

/// A dictionary that can leave memory while no instance needs it. Clones share one copy.
#[derive(Clone)]
pub(crate) struct RetainedDictionary {
    base: Arc<DictionaryInfo>,
    /// It stays in memory, and is not in `copy`.
    patch: Option<Arc<Patch>>,
    /// The operator's own file will not do, since it may be overwritten.
    copy: Arc<Mutex<Dictionary>>,
    /// The folder that it was opened in, if it was.
    scratch: Option<Arc<Path>>,
}

impl RetainedDictionary {
    pub(crate) fn new(mut dictionary: Dictionary) -> Self {
        let (base, patch) = (Arc::new(dictionary.base().clone()), dictionary.patch.take());
        let scratch = dictionary.file().map(|file| file.folder.as_path().into());
        Self { base, patch, copy: Arc::new(Mutex::new(dictionary)), scratch }
    }

    /// The same copy of the base, under a patch that has been checked against it.
    pub(crate) fn with_patch(&self, patch: Arc<Patch>) -> Self {
        Self { patch: Some(patch), ..self.clone() }
    }

    pub(crate) fn info(&self) -> &DictionaryInfo {
        self.patch.as_deref().map_or(&self.base, Patch::info)
    }

    pub(crate) fn base(&self) -> &DictionaryInfo {
        &self.base
    }

    pub(crate) fn patch(&self) -> Option<&Arc<Patch>> {
        self.patch.as_ref()
    }

    pub(crate) fn scratch(&self) -> Option<&Path> {
        self.scratch.as_deref()
    }

    /// The whole dictionary.
    pub(crate) fn open(&self) -> Dictionary {
        let mut dictionary = self.copy().clone();
        dictionary.patch = self.patch.clone();
        dictionary
    }

    /// Moves it to the temporary folder, if it is in memory. After an error it still is.
    pub(crate) fn move_to_disk(&self) -> io::Result<()> {
        let dictionary = self.copy().clone();
        dictionary.to_disk(&env::temp_dir()).map(|moved| self.replace_copy(moved))
    }

    /// Whether its copy is on a disk that has failed to give it back.
    pub(crate) fn is_damaged(&self) -> bool {
        self.copy().file().is_some_and(ScratchFile::is_damaged)
    }

    /// With another of the same base.
    pub(crate) fn replace_copy(&self, mut copy: Dictionary) {
        copy.patch = None;
        *self.copy() = copy;
    }

    fn copy(&self) -> MutexGuard<'_, Dictionary> {
        self.copy.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
