//! The storage that a host holds for an engine, such as an ORAM's encrypted trees.

use circlegame_oblivious::blocks::prefetch;
use circlegame_ta::Fault;
use circlegame_ta::storage::{MAX_READ_LEN, StorageRequest, StorageRequests};
use memmap2::MmapMut;

use crate::HostError;

/// The zeros that are written at a time, so that a load does not hold queries up for long.
const CLEARING_LEN: usize = 4 << 20;

/// The storage of one engine. The engine encrypts and authenticates what it keeps there.
pub(super) trait Store: Send {
    /// Carries out one reply's requests in order, and appends what they read to `read`. It gets
    /// them all at once, so that their waits can overlap.
    fn execute(
        &mut self,
        requests: StorageRequests<'_>,
        read: &mut Vec<u8>,
    ) -> Result<(), HostError>;

    /// Does a little of the work that makes reserved space quick to use. False if none was left.
    fn prepare_some(&mut self) -> bool;
}

/// Storage in the host's memory.
#[derive(Default)]
pub(super) struct MemoryStore {
    /// Anonymous pages, like a dictionary's, so that they go back to the system when dropped.
    pages: Option<MmapMut>,
    /// The bytes that have been written once, so that no query waits for a page fault.
    cleared: usize,
}

impl Store for MemoryStore {
    fn execute(
        &mut self,
        requests: StorageRequests<'_>,
        read: &mut Vec<u8>,
    ) -> Result<(), HostError> {
        // The reads lie far apart, so their cache misses had better overlap.
        for request in requests.clone() {
            if let StorageRequest::Read(offset, len) = request
                && let Ok(bytes) = self.extent(offset, len)
            {
                prefetch(bytes);
            }
        }
        for request in requests {
            match request {
                StorageRequest::Reserve(len) => self.reserve(len)?,
                StorageRequest::Write(offset, bytes) => {
                    // Clearing later would erase this write.
                    while self.prepare_some() {}
                    self.extent(offset, bytes.len())?.copy_from_slice(bytes);
                }
                StorageRequest::Read(_, len) if read.len() + len > MAX_READ_LEN => {
                    return Err(HostError::BadReply);
                }
                StorageRequest::Read(offset, len) => {
                    read.extend_from_slice(self.extent(offset, len)?)
                }
            }
        }
        Ok(())
    }

    fn prepare_some(&mut self) -> bool {
        let rest = &mut self.pages.as_deref_mut().unwrap_or_default()[self.cleared..];
        if rest.is_empty() {
            return false;
        }
        let len = rest.len().min(CLEARING_LEN);
        rest[..len].fill(0);
        self.cleared += len;
        true
    }
}

impl MemoryStore {
    fn reserve(&mut self, len: u64) -> Result<(), Fault> {
        let pages = usize::try_from(len).ok().and_then(|len| MmapMut::map_anon(len).ok());
        self.pages = Some(pages.ok_or(Fault::NoStorage(len >> 20))?);
        self.cleared = 0;
        Ok(())
    }

    fn extent(&mut self, offset: u64, len: usize) -> Result<&mut [u8], HostError> {
        let bytes = self.pages.as_deref_mut().unwrap_or_default();
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get_mut(offset..));
        let Some(extent) = rest.and_then(|rest| rest.get_mut(..len)) else {
            return Err(HostError::BadReply);
        };
        Ok(extent)
    }
}
