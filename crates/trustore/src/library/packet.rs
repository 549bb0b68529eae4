//! A request, and then its reply in the same place.

use alloc::boxed::Box;
use alloc::vec;

use zeroize::Zeroize;

use super::Error;
use crate::wire::{
    Head, MAX_ACCESSES, MAX_BLOCKS, RECORD_HEAD_WORDS, WRITE_BIT, kind, outcome, record_words,
    status,
};

/// The words of a packet's head, and those of its tag.
const BLOCK_WORDS: usize = 4;

/// The words that are left for records.
const BODY_WORDS: usize = (MAX_BLOCKS - 2) * BLOCK_WORDS;

/// Names an object. Only the channel that allocated it can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(u32);

/// What an access does. Both give back what the object held there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Its data is a dummy.
    Read = 0,
    /// Its data takes the place of that.
    Write = 1,
}

/// One read or write. All of it is secret.
#[derive(Clone, Copy)]
pub struct Access {
    /// Which of the two.
    pub operation: Operation,
    /// The object.
    pub object: ObjectId,
    /// Where it starts, in the units of its [`Span`].
    pub position: u32,
}

/// The bytes that each access in a packet covers. It is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// This many, which is a multiple of four. A position is an index among such elements.
    Element(usize),
    /// This many, and a position counts in bytes. It is slower.
    Bytes(usize),
}

impl Span {
    /// The most bytes in one access: 8,152.
    pub const MAX_WIDTH: usize = (BODY_WORDS - RECORD_HEAD_WORDS) * 4;

    /// Its bytes.
    #[inline(always)]
    pub fn width(self) -> usize {
        let (Self::Element(width) | Self::Bytes(width)) = self;
        width
    }

    /// The most such accesses in one packet, which is up to 64.
    // Out of line, so that the audit can allow its division alone.
    #[inline(never)]
    pub fn per_packet(self) -> usize {
        MAX_ACCESSES.min(BODY_WORDS / record_words(self.width()))
    }
}

/// The buffer for one request at a time, of up to 8 KiB. It is wiped when it is dropped.
pub struct Packet {
    /// Zeros, past the length in `head`.
    words: Box<[u32]>,
    /// The request's own, whatever the host puts in its place.
    pub(super) head: Head,
}

impl Default for Packet {
    fn default() -> Self {
        Self { words: vec![0; MAX_BLOCKS * BLOCK_WORDS].into(), head: Head::default() }
    }
}

impl Packet {
    /// Makes it a request for an object of `len` zeros. [`Self::object`] reads the reply.
    pub fn alloc(&mut self, len: u32) {
        self.manage(kind::ALLOC, [0, len]);
    }

    /// Makes it a request to wipe and free an object.
    pub fn dealloc(&mut self, object: ObjectId) {
        self.manage(kind::DEALLOC, [object.0, 0]);
    }

    /// Makes it a request for `count` accesses, each of which is then to be [set](Self::set).
    pub fn accesses(&mut self, span: Span, count: usize) -> Result<(), Error> {
        let head = match span {
            Span::Element(width) if !width.is_multiple_of(4) => None,
            Span::Element(width) => Head::sealed(kind::ELEMENTS, count, width),
            Span::Bytes(width) => Head::sealed(kind::BYTES, count, width),
        };
        self.start(head.ok_or(Error::BadShape)?);
        Ok(())
    }

    /// Sets one access. Its [data](Self::data) starts as zeros.
    ///
    /// # Panics
    /// If the packet has no access of that number.
    #[inline(always)]
    pub fn set(&mut self, number: usize, Access { operation, object, position }: Access) {
        let words = [object.0 | (operation as u32) << WRITE_BIT, position];
        self.record(number)[..RECORD_HEAD_WORDS].copy_from_slice(&words);
    }

    /// What an access writes, or in the reply what it found. It is aligned to four bytes.
    ///
    /// # Panics
    /// If the packet has no access of that number.
    #[inline(always)]
    pub fn data(&mut self, number: usize) -> &mut [u8] {
        let width = self.head.width as usize;
        &mut bytemuck::cast_slice_mut(&mut self.record(number)[RECORD_HEAD_WORDS..])[..width]
    }

    /// The new object, once the reply to [`Self::alloc`] has been opened.
    #[inline(always)]
    pub fn object(&self) -> ObjectId {
        ObjectId(self.words[BLOCK_WORDS + 1])
    }

    /// What the host takes to the device once it is sealed, and where the reply must go.
    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.used())
    }

    /// Erases it.
    pub fn wipe(&mut self) {
        self.used().zeroize();
    }

    #[inline(always)]
    pub(super) fn start(&mut self, head: Head) {
        self.wipe();
        self.set_head(head);
    }

    #[inline(always)]
    pub(super) fn set_head(&mut self, head: Head) {
        self.head = head;
        self.words[..BLOCK_WORDS].copy_from_slice(bytemuck::cast_slice(&[head]));
    }

    /// The head of the reply, if that says that the packet was served. Nothing authenticates it.
    #[inline(always)]
    pub(super) fn served(&self) -> Result<Head, Error> {
        let head: Head = *bytemuck::from_bytes(bytemuck::cast_slice(&self.words[..BLOCK_WORDS]));
        match head.status {
            status::SERVED => Ok(head),
            status::CROWDED => Err(Error::Crowded),
            _ if head == Head::default() => Err(Error::Restarted),
            _ => Err(Error::Forged),
        }
    }

    /// Fails if any record of an opened reply does. It does not show which.
    #[inline(always)]
    pub(super) fn check_outcomes(&mut self) -> Result<(), Error> {
        match (0..self.head.count.into()).fold(0, |all, number| all | self.record(number)[0]) {
            0 => Ok(()),
            outcome::NO_ROOM => Err(Error::NoRoom),
            _ => Err(Error::Refused),
        }
    }

    #[inline(always)]
    fn manage(&mut self, kind: u8, record: [u32; RECORD_HEAD_WORDS]) {
        self.start(Head::sealed(kind, 1, 0).expect("one empty record fits"));
        self.record(0).copy_from_slice(&record);
    }

    #[inline(always)]
    fn used(&mut self) -> &mut [u32] {
        &mut self.words[..self.head.packet_blocks() * BLOCK_WORDS]
    }

    #[inline(always)]
    fn record(&mut self, number: usize) -> &mut [u32] {
        assert!(number < self.head.count.into(), "the packet has no such access");
        let len = record_words(self.head.width as usize);
        &mut self.words[BLOCK_WORDS + number * len..][..len]
    }
}

impl Drop for Packet {
    fn drop(&mut self) {
        self.wipe();
    }
}
