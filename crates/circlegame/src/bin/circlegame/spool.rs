//! Holds secrets of any size: in memory while they are few, and then in a temporary file that has
//! no name and is encrypted under a key that only this process has.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use circlegame::{Identifier, Kind};
use circlegame_core::Digest;
use circlegame_oblivious::wipe;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MEMORY_LEN: usize = 8 << 20;
const BLOCK_LEN: usize = 1 << 16;
const SEALED_LEN: usize = BLOCK_LEN + MAX_TAG_LEN;

/// Writes go to its end, and leave the place for reading where it is.
#[derive(Default)]
pub(crate) struct Spool {
    disk: Option<Box<Disk>>,
    /// What follows the blocks on disk.
    tail: Buffer,
    position: u64,
}

struct Disk {
    file: File,
    key: LessSafeKey,
    blocks: u64,
    /// A block's index is its nonce, so none may be sealed again after a failure.
    has_failed: bool,
    /// The block that `buffer` holds in the clear.
    open: Option<u64>,
    buffer: Buffer,
}

/// Bytes that leave no copy behind.
#[derive(Default)]
struct Buffer(Vec<u8>);

/// An identifier of a built-in kind, as a record holds it. All have one length, so it lacks the
/// host and the path that rules would match.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredIdentifier(u8, Digest);

impl Spool {
    pub(crate) fn len(&self) -> u64 {
        self.disk_len() + self.tail.0.len() as u64
    }

    /// Appends a record.
    pub(crate) fn push(&mut self, record: &impl Serialize) -> io::Result<()> {
        let len = postcard::experimental::serialized_size(record).map_err(io::Error::other)?;
        let mut bytes = Buffer(vec![0; len]);
        postcard::to_slice(record, &mut bytes.0).map_err(io::Error::other)?;
        self.write_all(&u32::try_from(len).map_err(io::Error::other)?.to_le_bytes())?;
        self.write_all(&bytes.0)
    }

    /// Reads the next record, unless they have ended.
    pub(crate) fn next_record<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        if self.position >= self.len() {
            return Ok(None);
        }
        let mut len = [0; 4];
        self.read_exact(&mut len)?;
        let mut bytes = Buffer(vec![0; u32::from_le_bytes(len) as usize]);
        self.read_exact(&mut bytes.0)?;
        postcard::from_bytes(&bytes.0).map(Some).map_err(io::Error::other)
    }

    /// Reads the next records, up to this many.
    pub(crate) fn next_records<T: DeserializeOwned>(&mut self, most: usize) -> io::Result<Vec<T>> {
        std::iter::from_fn(|| self.next_record().transpose()).take(most).collect()
    }

    fn disk_len(&self) -> u64 {
        self.disk.as_ref().map_or(0, |disk| disk.blocks * BLOCK_LEN as u64)
    }

    /// Moves a full tail, which is a whole number of blocks, to disk.
    fn spill(&mut self) -> io::Result<()> {
        let disk = match &mut self.disk {
            Some(disk) => disk,
            none => none.insert(Box::new(Disk::new()?)),
        };
        disk.append(&self.tail.0)?;
        wipe(&mut self.tail.0);
        self.tail.0.clear();
        Ok(())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.tail.0.len() == MEMORY_LEN {
            self.spill().map_err(explain)?;
        }
        let len = bytes.len().min(MEMORY_LEN - self.tail.0.len());
        self.tail.extend(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BufRead for Spool {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let at = self.position;
        let disk_len = self.disk_len();
        match &mut self.disk {
            Some(disk) if at < disk_len => {
                let block = disk.block(at / BLOCK_LEN as u64).map_err(explain)?;
                Ok(&block[(at % BLOCK_LEN as u64) as usize..])
            }
            _ => Ok(&self.tail.0[(at - disk_len).min(self.tail.0.len() as u64) as usize..]),
        }
    }

    fn consume(&mut self, len: usize) {
        self.position += len as u64;
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl Seek for Spool {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.len().checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Disk {
    fn new() -> io::Result<Self> {
        let key = generate::<[u8; 32]>(&SystemRandom::new())
            .and_then(|key| UnboundKey::new(&AES_256_GCM, &key.expose()))
            .map_err(|_| io::Error::other("the system's random number generator failed"))?;
        Ok(Self {
            file: tempfile::tempfile()?,
            key: LessSafeKey::new(key),
            blocks: 0,
            has_failed: false,
            open: None,
            buffer: Buffer(vec![0; SEALED_LEN]),
        })
    }

    fn append(&mut self, blocks: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(io::Error::other("an earlier write failed"));
        }
        self.open = None;
        self.file.seek(SeekFrom::End(0))?;
        let mut index = self.blocks;
        for block in blocks.chunks(BLOCK_LEN) {
            let (text, tag) = self.buffer.0.split_at_mut(BLOCK_LEN);
            text.copy_from_slice(block);
            let sealed = self.key.seal_in_place_separate_tag(nonce(index), Aad::empty(), text);
            tag.copy_from_slice(sealed.expect("a block is short enough to seal").as_ref());
            self.file.write_all(&self.buffer.0)?;
            index += 1;
        }
        (self.blocks, self.has_failed) = (index, false);
        Ok(())
    }

    fn block(&mut self, index: u64) -> io::Result<&[u8]> {
        if self.open.take() != Some(index) {
            self.file.seek(SeekFrom::Start(index * SEALED_LEN as u64))?;
            self.file.read_exact(&mut self.buffer.0)?;
            let opened = self.key.open_in_place(nonce(index), Aad::empty(), &mut self.buffer.0);
            opened.map_err(|_| io::Error::other("it was altered"))?;
        }
        self.open = Some(index);
        Ok(&self.buffer.0[..BLOCK_LEN])
    }
}

fn nonce(index: u64) -> Nonce {
    let mut bytes = [0; NONCE_LEN];
    bytes[..8].copy_from_slice(&index.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

fn explain(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!("cannot use a temporary file in {}: {error}", folder.display()))
}

impl Buffer {
    fn extend(&mut self, bytes: &[u8]) {
        let len = self.0.len() + bytes.len();
        if len > self.0.capacity() {
            let mut larger = Vec::with_capacity(len.next_power_of_two());
            larger.extend_from_slice(&self.0);
            *self = Self(larger);
        }
        self.0.extend_from_slice(bytes);
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        wipe(&mut self.0);
    }
}

impl From<&Identifier> for StoredIdentifier {
    fn from(identifier: &Identifier) -> Self {
        let index = Kind::askable().position(|kind| kind == identifier.kind());
        Self(index.expect("the command has only built-in kinds") as u8, *identifier.exact_digest())
    }
}

impl From<&StoredIdentifier> for Identifier {
    fn from(stored: &StoredIdentifier) -> Self {
        let kind = Kind::askable().nth(stored.0.into());
        Self::from_digest(kind.expect("this process wrote the index"), stored.1)
    }
}

impl Drop for StoredIdentifier {
    fn drop(&mut self) {
        wipe(&mut self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_spills_comes_back_but_cannot_be_read_or_altered_on_disk() {
        let mut spool = Spool::default();
        let secret = b"hunter2".repeat(MEMORY_LEN / 3);
        spool.write_all(&secret).unwrap();
        let mut copy = Vec::new();
        spool.read_to_end(&mut copy).unwrap();
        assert!(copy == secret && spool.tail.0.len() <= MEMORY_LEN);
        for at in [BLOCK_LEN - 3, 2 * MEMORY_LEN - 3, 0] {
            spool.seek(SeekFrom::Start(at as u64)).unwrap();
            spool.read_exact(&mut copy[..9]).unwrap();
            assert_eq!(copy[..9], secret[at..][..9]);
        }

        let mut file = &spool.disk.as_ref().unwrap().file;
        let mut sealed = vec![0; SEALED_LEN];
        file.rewind().unwrap();
        file.read_exact(&mut sealed).unwrap();
        assert!(memchr::memmem::find(&sealed, b"hunter2").is_none());
        // The first block, in the place of the second.
        file.write_all(&sealed).unwrap();
        assert!(spool.read_to_end(&mut copy).unwrap_err().to_string().contains("altered"));
    }
}
