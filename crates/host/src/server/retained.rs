//! The server's own copy of a dictionary, from which it starts instances.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use circlegame_core::{DictionaryInfo, Patch};

use crate::{Dictionary, HostError};

/// A dictionary that can leave memory while no instance needs it. Clones share one copy.
#[derive(Clone)]
pub(crate) struct RetainedDictionary {
    base: Arc<DictionaryInfo>,
    /// It stays in memory, and is not in `place`.
    patch: Option<Arc<Patch>>,
    place: Arc<Mutex<Place>>,
}

enum Place {
    Memory(Box<Dictionary>),
    /// A file with no name. The operator's own file will not do, since it may be overwritten.
    Disk(File),
}

impl RetainedDictionary {
    pub(crate) fn new(mut dictionary: Dictionary) -> Self {
        let (base, patch) = (Arc::new(dictionary.base().clone()), dictionary.patch.take());
        Self { base, patch, place: Arc::new(Mutex::new(Place::Memory(dictionary.into()))) }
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

    /// The whole dictionary. If it is on disk, this reads and checks it.
    pub(crate) fn open(&self) -> Result<Dictionary, HostError> {
        let mut dictionary = match &mut *self.place() {
            Place::Memory(dictionary) => (**dictionary).clone(),
            Place::Disk(file) => (file.rewind().map_err(Into::into))
                .and_then(|()| Dictionary::read(file, self.base.file_len()))
                .map_err(HostError::Open)?,
        };
        dictionary.patch = self.patch.clone();
        Ok(dictionary)
    }

    /// Moves it to the temporary folder. After an error it is still in memory.
    pub(crate) fn move_to_disk(&self) -> io::Result<()> {
        let dictionary = match &*self.place() {
            Place::Memory(dictionary) => dictionary.clone(),
            Place::Disk(_) => return Ok(()),
        };
        let mut file = tempfile::tempfile()?;
        file.write_all(self.base.header().bytes())?;
        file.write_all(dictionary.body_bytes())?;
        // Some file systems report a full disk only now.
        file.sync_data()?;
        *self.place() = Place::Disk(file);
        Ok(())
    }

    fn place(&self) -> MutexGuard<'_, Place> {
        self.place.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
