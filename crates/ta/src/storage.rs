//! The requests with which an engine uses the host's storage. All of it is public.
//!
//! The reply to a step starts with the length of its requests, and then has the requests. The host
//! carries them out in order, and brings what it read when the engine next needs its storage. One
//! reply reads from only one medium, and does not write to the disk if it reads from that.

use alloc::vec::Vec;

use crate::Input;
use crate::boundary::MAX_REPLY_LEN;

/// The most bytes that one reply asks the host to read.
pub const MAX_READ_LEN: usize = 960 << 10;

/// The length of the requests takes this many bytes.
pub(crate) const PREFIX_LEN: usize = size_of::<u32>();

/// A request starts with its kind, a length and a number.
pub(crate) const REQUEST_LEN: usize = 16;

const RESERVE: u32 = 1;
const WRITE: u32 = 2;
const READ: u32 = 3;

/// A disk is read and written in whole pages of this length.
pub const PAGE_LEN: usize = 4096;

/// Above these bits of a request's kind is its medium.
const MEDIUM_SHIFT: u32 = 8;

/// A part of the host's storage. Each has offsets of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Medium {
    /// The host's memory.
    Memory,
    /// A file.
    Disk,
    /// A TrustOre device. It takes only writes, each of which is a packet, and its reply counts as read.
    Device,
}

/// One thing for the host's storage to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageRequest<'a> {
    /// Start with this many zeros.
    Reserve(u64),
    /// Write these bytes at this offset.
    Write(u64, &'a [u8]),
    /// Read at this offset, this many bytes.
    Read(u64, usize),
}

/// The requests in one reply.
#[derive(Clone)]
pub struct StorageRequests<'a>(&'a [u8]);

impl<'a> StorageRequests<'a> {
    /// Splits the payload of a step's reply into its requests and what follows them.
    pub fn split(payload: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (len, rest) = payload.split_first_chunk::<PREFIX_LEN>()?;
        let (requests, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some((Self(requests), rest))
    }
}

impl<'a> Iterator for StorageRequests<'a> {
    type Item = (Medium, StorageRequest<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let head;
        (head, self.0) = self.0.split_first_chunk::<REQUEST_LEN>()?;
        let [kind, len, low, high]: [u32; 4] = bytemuck::cast(*head);
        let number = u64::from(high) << 32 | u64::from(low);
        let request = match kind % (1 << MEDIUM_SHIFT) {
            RESERVE => StorageRequest::Reserve(number),
            WRITE => StorageRequest::Write(number, self.0.split_off(..len as usize)?),
            READ => StorageRequest::Read(number, len as usize),
            _ => return None,
        };
        let media = [Medium::Memory, Medium::Disk, Medium::Device];
        Some((*media.get((kind >> MEDIUM_SHIFT) as usize)?, request))
    }
}

/// An engine's end of the storage, for one step. Nothing that it receives is authenticated.
pub(crate) struct HostStorage<'a> {
    input: &'a mut dyn Input,
    reply: &'a mut Vec<u8>,
    /// Where the first request starts in the reply.
    start: usize,
    requested: usize,
}

impl<'a> HostStorage<'a> {
    pub(crate) fn new(input: &'a mut dyn Input, reply: &'a mut Vec<u8>) -> Self {
        reply.extend([0; PREFIX_LEN]);
        Self { input, start: reply.len(), reply, requested: 0 }
    }

    /// The bytes that the host has brought, and that have not been copied yet.
    pub(crate) fn received(&self) -> usize {
        self.input.remaining()
    }

    /// Copies the next of those bytes into private memory.
    pub(crate) fn receive(&mut self, private: &mut [u8]) {
        self.input.copy_to(private);
    }

    /// Asks for `len` zeros. It must be the engine's first request of that medium.
    pub(crate) fn reserve(&mut self, medium: Medium, len: u64) {
        self.push(medium, RESERVE, 0, len, &[]);
    }

    /// Whether this step can still ask for `count` reads of `len` bytes each.
    pub(crate) fn can_read(&self, count: usize, len: usize) -> bool {
        self.has_room(count * REQUEST_LEN) && self.requested + count * len <= MAX_READ_LEN
    }

    pub(crate) fn read(&mut self, medium: Medium, offset: u64, len: usize) {
        self.requested += len;
        self.push(medium, READ, len, offset, &[]);
    }

    /// The bytes that this step has asked the host to read.
    pub(crate) fn requested(&self) -> usize {
        self.requested
    }

    /// Whether this step can still write `len` bytes.
    pub(crate) fn can_write(&self, len: usize) -> bool {
        self.has_room(REQUEST_LEN + len)
    }

    pub(crate) fn write(&mut self, medium: Medium, offset: u64, bytes: &[u8]) {
        self.push(medium, WRITE, bytes.len(), offset, bytes);
    }

    fn has_room(&self, len: usize) -> bool {
        self.reply.len() + len <= MAX_REPLY_LEN
    }

    fn push(&mut self, medium: Medium, kind: u32, len: usize, number: u64, bytes: &[u8]) {
        let kind = kind | (medium as u32) << MEDIUM_SHIFT;
        let head = [kind, len as u32, number as u32, (number >> 32) as u32];
        self.reply.extend_from_slice(bytemuck::bytes_of(&head));
        self.reply.extend_from_slice(bytes);
        let total = (self.reply.len() - self.start) as u32;
        self.reply[self.start - PREFIX_LEN..self.start].copy_from_slice(&total.to_le_bytes());
    }
}
