//! The storage that a host holds for an engine, such as an ORAM's encrypted trees.

use std::path::PathBuf;

use circlegame_oblivious::blocks::prefetch;
use circlegame_ta::Fault;
use circlegame_ta::storage::{MAX_READ_LEN, Medium, StorageRequest, StorageRequests};
use memmap2::MmapMut;

use super::disk::DiskStore;
use crate::{DevicePort, HostError};

/// The zeros that are written at a time, so that a load does not hold queries up for long.
const CLEARING_LEN: usize = 4 << 20;

/// The storage of one engine. The engine encrypts and authenticates what it keeps there.
pub(super) struct Store {
    memory: MemoryStore,
    /// Where the file goes, once the engine asks for one.
    folder: PathBuf,
    disk: Option<DiskStore>,
    device: Option<Box<dyn DevicePort>>,
}

impl Store {
    pub(super) fn new(folder: PathBuf, device: Option<Box<dyn DevicePort>>) -> Self {
        Self { memory: MemoryStore::default(), folder, disk: None, device }
    }

    /// Carries out one reply's requests, and appends what they read to `read`: first from memory, and
    /// then from the disk. It gets them all at once, so that their waits can overlap.
    pub(super) fn execute(
        &mut self,
        requests: StorageRequests<'_>,
        read: &mut Vec<u8>,
    ) -> Result<(), HostError> {
        let mut len = read.len();
        for (medium, request) in requests.clone() {
            let StorageRequest::Read(offset, more) = request else { continue };
            len += more;
            if len > MAX_READ_LEN {
                return Err(HostError::BadReply);
            } else if medium == Medium::Memory {
                prefetch(self.memory.extent(offset, more)?);
            }
        }
        let mut runs = Vec::new();
        for (medium, request) in requests {
            match (medium, request, &mut self.disk) {
                (Medium::Memory, request, _) => self.memory.execute(request, read)?,
                (Medium::Disk, StorageRequest::Reserve(len), disk) => {
                    let store = DiskStore::new(&self.folder, len).map_err(HostError::Scratch)?;
                    #[cfg(feature = "server")]
                    if !store.is_direct() {
                        let folder = tracing::field::display(self.folder.display());
                        tracing::warn!(
                            folder,
                            "the scratch folder's files take memory: put it on a disk with direct I/O"
                        );
                    }
                    *disk = Some(store);
                }
                (Medium::Disk, StorageRequest::Write(offset, bytes), Some(disk)) => {
                    let pages = disk.pages(offset, bytes.len()).ok_or(HostError::BadReply)?;
                    disk.write(pages.start, bytes).map_err(HostError::Scratch)?;
                }
                (Medium::Disk, StorageRequest::Read(offset, len), Some(disk)) => {
                    runs.push(disk.pages(offset, len).ok_or(HostError::BadReply)?);
                }
                (Medium::Device, StorageRequest::Write(_, packet), _) => {
                    let (device, start) =
                        (self.device.as_mut().ok_or(HostError::BadReply)?, read.len());
                    read.extend_from_slice(packet);
                    device.exchange(&mut read[start..]).map_err(HostError::Device)?;
                }
                (Medium::Disk, _, None) | (Medium::Device, ..) => return Err(HostError::BadReply),
            }
        }
        if let Some(disk) = self.disk.as_mut().filter(|_| !runs.is_empty()) {
            read.extend_from_slice(disk.read(&runs).map_err(HostError::Scratch)?);
        }
        Ok(())
    }

    /// Does a little of the work that makes reserved memory quick to use. False if none was left.
    pub(super) fn prepare_some(&mut self) -> bool {
        self.memory.prepare_some()
    }
}

#[derive(Default)]
struct MemoryStore {
    /// Anonymous pages, like a dictionary's, so that they go back to the system when dropped.
    pages: Option<MmapMut>,
    /// The bytes that have been written once, so that no query waits for a page fault.
    cleared: usize,
}

impl MemoryStore {
    fn execute(
        &mut self,
        request: StorageRequest<'_>,
        read: &mut Vec<u8>,
    ) -> Result<(), HostError> {
        match request {
            StorageRequest::Reserve(len) => self.reserve(len)?,
            StorageRequest::Write(offset, bytes) => {
                // Clearing later would erase this write.
                while self.prepare_some() {}
                self.extent(offset, bytes.len())?.copy_from_slice(bytes);
            }
            StorageRequest::Read(offset, len) => read.extend_from_slice(self.extent(offset, len)?),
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
