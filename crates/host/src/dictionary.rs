//! A dictionary in the host's memory.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{cmp, fmt};

use circlegame_core::header::{DictionaryError, MAX_HEADER_LEN, SignedHeader, sha256};
use circlegame_core::{DictionaryInfo, Patch, open_regular, patch};
use circlegame_oblivious::Line;
use memmap2::MmapMut;

/// A whole dictionary and its patch, if it has one, checked against their signed headers. Clones share one copy.
///
/// It is a copy of the file, so that nothing done to the file later can hurt a server.
#[derive(Clone)]
pub struct Dictionary {
    base: DictionaryInfo,
    pub(crate) patch: Option<Arc<Patch>>,
    /// Anonymous pages, which go back to the system when they are dropped. An allocator would keep
    /// them, and a server would grow with each reload.
    body: Arc<MmapMut>,
}

/// A dictionary cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The file cannot be read, or does not fit in memory.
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
        let file = open_regular(path.as_ref())?;
        let dictionary = Self::read(&file, file.metadata()?.len())?;
        Ok(Self { patch: read_patch(path.as_ref(), &dictionary.base)?, ..dictionary })
    }

    /// The same base under this patch, in place of any other.
    pub fn with_patch(self, patch: Patch) -> Result<Self, DictionaryError> {
        patch::table_on(self.base.header(), patch.info().header())?;
        Ok(Self { patch: Some(patch.into()), ..self })
    }

    /// Reads the bytes of a dictionary's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OpenError> {
        Self::read(bytes, bytes.len() as u64)
    }

    pub(crate) fn read(mut reader: impl Read, len: u64) -> Result<Self, OpenError> {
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
        let too_large = || io::Error::from(io::ErrorKind::OutOfMemory);
        let len = usize::try_from(header.fields().layout.body_len()).map_err(|_| too_large())?;
        let padded_len = len.checked_next_multiple_of(size_of::<Line>()).ok_or_else(too_large)?;
        let mut body = MmapMut::map_anon(padded_len)?;
        let bytes = &mut body[..len];
        start[header.bytes().len()..].chain(reader).read_exact(bytes)?;
        if sha256(bytes) != header.fields().commitment {
            return Err(DictionaryError::Altered.into());
        }
        Ok(Self { base: info, patch: None, body: Arc::new(body) })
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

    #[doc(hidden)]
    pub fn body(&self) -> &[Line] {
        bytemuck::cast_slice(&self.body)
    }

    /// The body as the file has it, without padding.
    #[doc(hidden)]
    pub fn body_bytes(&self) -> &[u8] {
        &self.body[..self.base.header().fields().layout.body_len() as usize]
    }

    /// The bytes of `count` chunks, from number `first` on.
    #[doc(hidden)]
    pub fn chunks(&self, first: u64, count: u8) -> &[u8] {
        let bytes = self.base.header().fields().layout.run(first, count);
        &self.body[bytes.start as usize..bytes.end as usize]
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
