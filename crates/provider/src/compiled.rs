//! A dictionary that is signed, and has yet to be put somewhere.

use std::io;
use std::path::{Path, PathBuf};

use circlegame_core::DictionaryInfo;
use circlegame_core::secret::ChunkKey;

use crate::atomic::{Draft, resolve};
use crate::scratch::Scratch;
use crate::{BuildError, secret};

pub(crate) struct Compiled {
    pub(crate) info: DictionaryInfo,
    pub(crate) body: Scratch,
    /// If the body is encrypted.
    pub(crate) key: Option<ChunkKey>,
}

/// The dictionaries of one build. Keys reach their file first, so no dictionary is without one.
pub(crate) struct Build {
    pub(crate) dictionaries: Vec<Compiled>,
    pub(crate) key_file: Option<PathBuf>,
}

impl Build {
    pub(crate) fn to_bytes(&self) -> Result<Vec<Vec<u8>>, BuildError> {
        let all = self.dictionaries.iter().map(Compiled::to_bytes).collect::<Result<_, _>>()?;
        self.keep_keys().map(|()| all)
    }

    /// Writes each dictionary beside its path, and only then moves them all into place.
    pub(crate) fn write(&self, paths: &[PathBuf]) -> Result<(), BuildError> {
        let failed = |path: &Path, source| BuildError::Write { path: path.into(), source };
        let key_file = self.key_file.as_deref().and_then(|path| resolve(path).ok());
        let mut drafts = Vec::new();
        for (compiled, path) in self.dictionaries.iter().zip(paths) {
            if key_file.is_some() && key_file == resolve(path).ok() {
                return Err(failed(path, io::Error::other("it is also the file for the keys")));
            }
            let mut draft = Draft::new(path, 0o666).map_err(|error| failed(path, error))?;
            compiled.stream(|piece| draft.write(piece).map_err(|error| failed(path, error)))?;
            draft.sync().map_err(|error| failed(path, error))?;
            drafts.push(draft);
        }
        self.keep_keys()?;
        let mut drafts = drafts.into_iter().zip(paths);
        drafts.try_for_each(|(draft, path)| draft.replace().map_err(|error| failed(path, error)))
    }

    fn keep_keys(&self) -> Result<(), BuildError> {
        let Some(path) = &self.key_file else { return Ok(()) };
        let keys = self.dictionaries.iter().filter_map(|one| Some((&one.info, one.key.as_ref()?)));
        secret::keep(path, keys).map_err(|source| BuildError::Write { path: path.clone(), source })
    }
}

impl Compiled {
    fn to_bytes(&self) -> Result<Vec<u8>, BuildError> {
        let mut bytes = Vec::with_capacity(self.info.file_len() as usize);
        self.stream(|piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    fn stream(
        &self,
        mut take: impl FnMut(&[u8]) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let header = self.info.header();
        take(header.bytes())?;
        self.body.stream(header.fields().layout.body_len(), take)
    }
}
