//! A dictionary in the host's memory, or in a scratch file.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{cmp, fmt};

use circlegame_core::header::{DictionaryError, MAX_HEADER_LEN, SignedHeader};
use circlegame_core::{DictionaryInfo, Patch, open_regular, patch};
use circlegame_oblivious::Line;
use ring::digest::{Context, SHA256};

use crate::body::{Body, ReadAhead};
use crate::scratch::ScratchFile;

/// A whole dictionary and its patch, if it has one, checked against their signed headers. Clones share one copy.
///
/// It is a copy of the file, so that nothing done to the file later can hurt a server.
#[derive(Clone)]
pub struct Dictionary {
    base: DictionaryInfo,
    pub(crate) patch: Option<Arc<Patch>>,
    body: Arc<Body>,
}

/// A dictionary cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The file cannot be read, or does not fit in memory or in the scratch folder.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The contents are damaged or unsupported.
    #[error(transparent)]
    Invalid(#[from] DictionaryError),
    /// The patch beside it is unreadable or damaged, or was made for a later build.
    #[error("cannot use the patch {}", .0.display())]
    Patch(PathBuf, #[source] io::Error),
}

impl Dictionary {
    /// Reads a dictionary's file, and `FILE.patch` if that lies beside it. A patch that is left over
    /// from an earlier build is passed over.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_into(path.as_ref(), None)
    }

    /// Like [`Self::open`], for a dictionary that should not take memory. The copy goes into a file with
    /// no name in the folder `scratch`. So do the files of an engine that serves it, and the copies of
    /// the later versions that a server reads.
    pub fn open_in(path: impl AsRef<Path>, scratch: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_into(path.as_ref(), Some(scratch.as_ref()))
    }

    pub(crate) fn open_into(path: &Path, scratch: Option<&Path>) -> Result<Self, OpenError> {
        let file = open_regular(path)?;
        let dictionary = Self::read(&file, file.metadata()?.len(), scratch)?;
        Ok(Self { patch: read_patch(path, &dictionary.base)?, ..dictionary })
    }

    /// The same base under this patch, in place of any other.
    pub fn with_patch(self, patch: Patch) -> Result<Self, DictionaryError> {
        patch::table_on(self.base.header(), patch.info().header())?;
        Ok(Self { patch: Some(patch.into()), ..self })
    }

    /// Reads the bytes of a dictionary's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OpenError> {
        Self::read(bytes, bytes.len() as u64, None)
    }

    fn read(mut reader: impl Read, len: u64, scratch: Option<&Path>) -> Result<Self, OpenError> {
        let (info, start) = read_header(&mut reader)?;
        if info.patch().is_some() {
            return Err(DictionaryError::IsAPatch.into());
        }
        // Anyone can sign a header, so only the file's real length may size the allocation.
        match len.cmp(&info.file_len()) {
            cmp::Ordering::Less => return Err(DictionaryError::Cut.into()),
            cmp::Ordering::Greater => return Err(DictionaryError::TooLong.into()),
            cmp::Ordering::Equal => {}
        }

        let header = info.header();
        let len = header.fields().layout.body_len();
        let mut reader = start[header.bytes().len()..].chain(reader);
        let mut hash = Context::new(&SHA256);
        let mut fill = |bytes: &mut [u8]| reader.read_exact(bytes).map(|()| hash.update(bytes));
        let body = match scratch {
            Some(folder) => Body::on_disk(folder, len, &mut fill)?,
            None => Body::in_memory(len, &mut fill)?,
        };
        if hash.finish().as_ref() != header.fields().commitment {
            return Err(DictionaryError::Altered.into());
        }
        Ok(Self { base: info, patch: None, body: Arc::new(body) })
    }

    /// The same, with its body in a scratch file if that is in memory.
    #[doc(hidden)]
    pub fn to_disk(&self, scratch: &Path) -> io::Result<Self> {
        let Body::Memory(bytes) = &*self.body else { return Ok(self.clone()) };
        let (mut bytes, len) = (&bytes[..], self.base.header().fields().layout.body_len());
        let body = Body::on_disk(scratch, len, &mut |run| bytes.read_exact(run))?;
        Ok(Self { body: Arc::new(body), ..self.clone() })
    }

    /// The file that holds it, unless it is in memory.
    pub(crate) fn file(&self) -> Option<&ScratchFile> {
        if let Body::Disk(file) = &*self.body { Some(file) } else { None }
    }

    /// What clients are told: the signed header of its patch if it has one, and otherwise its own.
    pub fn info(&self) -> &DictionaryInfo {
        self.patch.as_deref().map_or(&self.base, Patch::info)
    }

    /// What its own signed header says, whatever the patch.
    pub fn base(&self) -> &DictionaryInfo {
        &self.base
    }

    /// Its patch, if it has one.
    pub fn patch(&self) -> Option<&Patch> {
        self.patch.as_deref()
    }

    /// This and the next two are for tests and benchmarks, and panic unless it is in memory.
    #[doc(hidden)]
    pub fn body(&self) -> &[Line] {
        let Body::Memory(bytes) = &*self.body else { panic!("the dictionary is on disk") };
        bytemuck::cast_slice(bytes)
    }

    /// The body as the file has it, without padding.
    #[doc(hidden)]
    pub fn body_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(self.body())[..self.base.header().fields().layout.body_len() as usize]
    }

    /// The bytes of `count` chunks, from number `first` on.
    #[doc(hidden)]
    pub fn chunks(&self, first: u64, count: u8) -> &[u8] {
        let bytes = self.base.header().fields().layout.run(first, count);
        &self.body_bytes()[bytes.start as usize..bytes.end as usize]
    }

    /// The same, wherever it is.
    pub(crate) fn read_chunks<'a>(
        &'a self,
        first: u64,
        count: u8,
        ahead: &'a mut ReadAhead,
    ) -> io::Result<&'a [u8]> {
        match &*self.body {
            Body::Memory(_) => Ok(self.chunks(first, count)),
            Body::Disk(file) => {
                ahead.read(file, self.base.header().fields().layout.run(first, count))
            }
        }
    }
}

/// The patch beside a dictionary's file, which has the header `base`.
pub(crate) fn read_patch(
    dictionary: &Path,
    base: &DictionaryInfo,
) -> Result<Option<Arc<Patch>>, OpenError> {
    let failed = |error| OpenError::Patch(patch::file::beside(dictionary), error);
    Ok(patch::file::read(dictionary, base).map_err(failed)?.map(Arc::new))
}

/// Also returns all the bytes that it took, which run past the header.
pub(crate) fn read_header(reader: impl Read) -> Result<(DictionaryInfo, Vec<u8>), OpenError> {
    let mut start = Vec::new();
    reader.take(MAX_HEADER_LEN as u64).read_to_end(&mut start)?;
    Ok((DictionaryInfo::new(SignedHeader::parse(&start)?), start))
}

impl fmt::Debug for Dictionary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dictionary").field("info", self.info()).finish_non_exhaustive()
    }
}
