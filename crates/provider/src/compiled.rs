//! A dictionary that is signed, and has yet to be put somewhere.

use std::path::{Path, PathBuf};

use circlegame_core::DictionaryInfo;

use crate::BuildError;
use crate::atomic::Draft;
use crate::scratch::Scratch;

pub(crate) struct Compiled {
    pub(crate) info: DictionaryInfo,
    pub(crate) body: Scratch,
}

impl Compiled {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, BuildError> {
        let mut bytes = Vec::with_capacity(self.info.file_len() as usize);
        self.stream(|piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Writes each dictionary beside its path, and only then moves them all into place.
    pub(crate) fn write_all(all: &[Self], paths: &[PathBuf]) -> Result<(), BuildError> {
        let failed = |path: &Path, source| BuildError::Write { path: path.into(), source };
        let mut drafts = Vec::new();
        for (compiled, path) in all.iter().zip(paths) {
            let mut draft = Draft::new(path, 0o666).map_err(|error| failed(path, error))?;
            compiled.stream(|piece| draft.write(piece).map_err(|error| failed(path, error)))?;
            draft.sync().map_err(|error| failed(path, error))?;
            drafts.push(draft);
        }
        let mut drafts = drafts.into_iter().zip(paths);
        drafts.try_for_each(|(draft, path)| draft.replace().map_err(|error| failed(path, error)))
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
