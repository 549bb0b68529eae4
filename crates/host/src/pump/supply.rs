//! What the host holds for one engine, and brings to its steps.

use std::{env, io};

use circlegame_core::header::DictionaryError;
use circlegame_core::{DictionaryInfo, Patch};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{ChunkRun, ChunkTag, HEAD_LEN, Need};
use circlegame_ta::storage::{MAX_READ_LEN, StorageRequests};

use super::store::Store;
use crate::body::ReadAhead;
use crate::{DevicePort, Dictionary, HostError, MAX_CALL_LEN};

const _: () = assert!(HEAD_LEN + MAX_READ_LEN <= MAX_CALL_LEN);

/// A dictionary's chunks, their tags, and the storage of the engine that it was loaded for.
pub(super) struct Supply {
    dictionary: Dictionary,
    ahead: ReadAhead,
    tags: Vec<ChunkTag>,
    pub(super) store: Store,
    /// What the store has read, and the engine has not been brought yet.
    read: Vec<u8>,
    /// The nanoseconds that the engine's last step of a load took.
    pub(super) timing: [u8; 8],
}

impl Supply {
    pub(super) fn new(dictionary: Dictionary, device: Option<Box<dyn DevicePort>>) -> Self {
        let folder = dictionary.file().map_or_else(env::temp_dir, |it| it.folder.clone());
        let store = Store::new(folder, device);
        let (ahead, tags, read) = Default::default();
        Self { dictionary, ahead, tags, store, read, timing: [0; _] }
    }

    /// The number and the bytes of as many of a run's chunks as fit in a call.
    pub(super) fn chunks(&mut self, run: ChunkRun) -> Result<(u8, &[u8]), HostError> {
        chunks(&self.dictionary, &mut self.ahead, run)
    }

    /// The dictionary was whole when it was opened, so only the disk can have altered it.
    pub(super) fn blame_disk(&self, error: HostError) -> HostError {
        match (&error, self.dictionary.file()) {
            (HostError::Refused(Fault::Dictionary(DictionaryError::Altered)), Some(file)) => {
                let cause = io::Error::other("the copy of the dictionary there is damaged");
                HostError::Scratch(file.condemn(cause))
            }
            _ => error,
        }
    }

    /// Keeps the tags of the next `count` chunks.
    pub(super) fn keep_tags(&mut self, count: u8, tags: &[u8]) -> Result<(), HostError> {
        if tags.len() != usize::from(count) * size_of::<ChunkTag>() {
            return Err(HostError::BadReply);
        }
        self.tags.extend_from_slice(bytemuck::cast_slice(tags));
        Ok(())
    }

    /// The number of chunks in a step, and its payload.
    pub(super) fn payload(&mut self, need: Need) -> Result<(u8, [&[u8]; 2]), HostError> {
        match need {
            Need::Chunks(run) => {
                let (count, chunks) = chunks(&self.dictionary, &mut self.ahead, run)?;
                let first = run.first as usize;
                let tags = self.tags.get(first..first + usize::from(count));
                Ok((count, [bytemuck::cast_slice(tags.ok_or(HostError::BadReply)?), chunks]))
            }
            Need::Storage => Ok((0, [&self.read, &[]])),
            Need::Nothing => Ok((0, [&[], &[]])),
            Need::Timing => Ok((0, [&self.timing, &[]])),
        }
    }

    /// Carries out the storage requests in the reply to that step, and returns the rest of it.
    pub(super) fn finish_step<'a>(
        &mut self,
        need: Need,
        reply: &'a [u8],
    ) -> Result<&'a [u8], HostError> {
        if need == Need::Storage {
            self.read.clear();
        }
        let (requests, rest) = StorageRequests::split(reply).ok_or(HostError::BadReply)?;
        self.store.execute(requests, &mut self.read)?;
        Ok(rest)
    }
}

fn chunks<'a>(
    dictionary: &'a Dictionary,
    ahead: &'a mut ReadAhead,
    run: ChunkRun,
) -> Result<(u8, &'a [u8]), HostError> {
    let count = fitting(run, dictionary.base())?;
    Ok((count, dictionary.read_chunks(run.first, count, ahead).map_err(HostError::Scratch)?))
}

/// [`Supply::chunks`], for a patch.
pub(super) fn patch_chunks(patch: &Patch, run: ChunkRun) -> Result<(u8, &[u8]), HostError> {
    let count = fitting(run, patch.info())?;
    let bytes = patch.info().header().fields().layout.run(run.first, count);
    Ok((count, &patch.body()[bytes.start as usize..bytes.end as usize]))
}

/// How many of a run's chunks fit in a call, with their tags.
fn fitting(run: ChunkRun, file: &DictionaryInfo) -> Result<u8, HostError> {
    let layout = file.header().fields().layout;
    if run.most == 0 || layout.chunks().saturating_sub(run.first) < run.most.into() {
        return Err(HostError::BadReply);
    }
    let fit = (MAX_CALL_LEN - HEAD_LEN) / (layout.chunk_len as usize + size_of::<ChunkTag>());
    Ok(fit.min(run.most.into()) as u8)
}
