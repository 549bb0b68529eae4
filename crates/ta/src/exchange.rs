//! How chunks come in from the host. This is the one place that makes and checks their tags.
//!
//! A [`Tagger`] tags each chunk once, while it hashes them all. If the hash is the one in the signed
//! header, it becomes a [`VerifiedDictionary`], whose chunks an [`Exchange`] lends to an engine.
//!
//! The tag key is drawn for one load, which binds a tag to its dictionary. The nonce is the chunk's
//! index, which binds the tag to its place. So the host may see only one tag for each index.

use alloc::vec::Vec;
use core::ops::Range;

use circlegame_core::header::{DictionaryError, SignedHeader};
use circlegame_core::layout::Layout;
use circlegame_core::secret::ChunkKey;
use circlegame_oblivious::{Line, classify, declassify, wipe};
use circlegame_protocol::channel::noise_nonce;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};
use ring::digest::{Context, SHA256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::boundary::{ChunkRun, ChunkTag, MAX_CHUNKS, Need};
use crate::storage::HostStorage;
use crate::{Fault, Input, Tee};

/// An engine's access to the host, for one step.
pub(crate) struct Exchange<'a> {
    keys: &'a ChunkKeys,
    /// The chunks that the host has brought, and that have not been lent yet.
    chunks: Range<u64>,
    pub(crate) storage: HostStorage<'a>,
    /// Private memory. Whoever puts a secret there wipes it.
    pub(crate) scratch: &'a mut [Line],
}

impl<'a> Exchange<'a> {
    /// Checks that a call with `count` chunks brings what the engine needs.
    pub(crate) fn new<'call: 'a>(
        dictionary: &'a VerifiedDictionary,
        need: Need,
        count: u8,
        call: CallBuffers<'call>,
    ) -> Result<Self, Fault> {
        let CallBuffers { input, scratch, reply } = call;
        let keys = &dictionary.0;
        let chunks = match need {
            Need::Chunks(run) => {
                let tags_len = usize::from(count) * size_of::<ChunkTag>();
                run.check(keys.layout(), count, input.remaining().saturating_sub(tags_len))?
            }
            _ if count > 0 => return Err(Fault::OutOfOrder),
            Need::Storage => 0..0,
            Need::Nothing if input.remaining() == 0 => 0..0,
            Need::Timing if input.remaining() == size_of::<u64>() => 0..0,
            Need::Nothing | Need::Timing => return Err(Fault::Malformed),
        };
        Ok(Self { keys, chunks, storage: HostStorage::new(input, reply), scratch })
    }

    /// What the host says for [`Need::Timing`]. Nothing but speed may rest on it.
    pub(crate) fn timing(&mut self) -> u64 {
        let mut nanoseconds = [0; _];
        self.storage.receive(&mut nanoseconds);
        u64::from_le_bytes(nanoseconds)
    }

    /// Lends `read` each chunk that the host has brought, decrypted, and returns their number.
    ///
    /// A chunk's tag is checked only after `read` has seen it. The check destroys the chunk, so to
    /// check first would take a second copy. Nothing that `read` saw may be used after an error.
    pub(crate) fn lend_chunks(&mut self, mut read: impl FnMut(&[Line])) -> Result<u64, Fault> {
        let chunks = core::mem::take(&mut self.chunks);
        let count = chunks.end - chunks.start;
        let tags = &mut [ChunkTag::default(); MAX_CHUNKS][..count as usize];
        self.storage.receive(bytemuck::cast_slice_mut(tags));
        let are_genuine = tags.iter().zip(chunks).all(|(tag, index)| {
            let chunk = &mut self.scratch[..self.keys.chunk_len(index) / size_of::<Line>()];
            self.storage.receive(bytemuck::cast_slice_mut(chunk));
            self.keys.decrypt(index, bytemuck::cast_slice_mut(chunk));
            read(chunk);
            self.keys.is_genuine(index, bytemuck::cast_slice_mut(chunk), tag)
        });
        self.keys.erase(bytemuck::cast_slice_mut(self.scratch));
        if are_genuine { Ok(count) } else { Err(Fault::BadChunk) }
    }
}

/// The memory of one call.
pub(crate) struct CallBuffers<'a> {
    /// The rest of the call.
    pub(crate) input: &'a mut dyn Input,
    /// For the private copy of a payload or a chunk.
    pub(crate) scratch: &'a mut [Line],
    pub(crate) reply: &'a mut Vec<u8>,
}

/// A dictionary whose tagged chunks matched its signed header.
pub(crate) struct VerifiedDictionary(ChunkKeys);

impl VerifiedDictionary {
    pub(crate) fn header(&self) -> &SignedHeader {
        &self.0.header
    }

    /// The key of a patch on it, if it is secret.
    pub(crate) fn patch_key(&self, patch: &SignedHeader) -> Option<ChunkKey> {
        Some(self.0.secret.as_ref()?.for_patch(&patch.fields().build_id))
    }
}

/// Tags a dictionary's chunks, each once and in order.
pub(crate) struct Tagger {
    keys: ChunkKeys,
    cursor: u64,
    hash: Context,
}

impl Tagger {
    pub(crate) fn new(header: SignedHeader, tee: &mut dyn Tee) -> Result<Self, Fault> {
        let mut bytes = Zeroizing::new([0; 16]);
        tee.fill_random(&mut *bytes)?;
        let key = UnboundKey::new(&AES_128_GCM, &*bytes).expect("the key has the right length");
        let keys = ChunkKeys { header, tag_key: LessSafeKey::new(key), secret: None };
        Ok(Self { keys, cursor: 0, hash: Context::new(&SHA256) })
    }

    pub(crate) fn header(&self) -> &SignedHeader {
        &self.keys.header
    }

    /// Whether the dictionary is secret, and its key has not come.
    pub(crate) fn is_locked(&self) -> bool {
        self.header().fields().is_secret() && self.keys.secret.is_none()
    }

    pub(crate) fn unlock(&mut self, key: ChunkKey) {
        self.keys.secret = Some(key);
    }

    /// The chunks to tag next. There are none after the last.
    pub(crate) fn next_run(&self) -> ChunkRun {
        ChunkRun::new(self.cursor..self.keys.layout().chunks())
    }

    /// Takes the next `count` chunks, and replies with their tags. The header commits to a secret
    /// dictionary's ciphertext, and the tags are over its plaintext.
    pub(crate) fn tag(&mut self, count: u8, call: CallBuffers) -> Result<(), Fault> {
        if self.is_locked() {
            return Err(Fault::NoKey);
        }
        let scratch: &mut [u8] = bytemuck::cast_slice_mut(call.scratch);
        for index in self.next_run().check(self.keys.layout(), count, call.input.remaining())? {
            let chunk = &mut scratch[..self.keys.chunk_len(index)];
            call.input.copy_to(chunk);
            self.hash.update(chunk);
            self.keys.decrypt(index, chunk);
            let ChunkTag(mut tag) = self.keys.tag(index, chunk);
            declassify(&mut tag, "a tag, under a key and a nonce that give out no other");
            self.keys.erase(chunk);
            self.cursor += 1;
            call.reply.extend(tag);
        }
        Ok(())
    }

    /// The only way to keep the tag key, so tags for unchecked chunks are worth nothing.
    pub(crate) fn verify(self) -> Result<VerifiedDictionary, DictionaryError> {
        let matches = self.hash.finish().as_ref() == self.keys.header.fields().commitment;
        let is_whole = self.cursor == self.keys.layout().chunks();
        if matches && is_whole {
            Ok(VerifiedDictionary(self.keys))
        } else {
            Err(DictionaryError::Altered)
        }
    }
}

/// A dictionary's header, with the keys for its chunks.
struct ChunkKeys {
    header: SignedHeader,
    tag_key: LessSafeKey,
    /// The key of a secret dictionary, once it has come.
    secret: Option<ChunkKey>,
}

impl ChunkKeys {
    fn chunk_len(&self, index: u64) -> usize {
        let range = self.layout().chunk(index);
        (range.end - range.start) as usize
    }

    fn layout(&self) -> Layout {
        self.header.fields().layout
    }

    /// Decrypts the private copy of a chunk, if the dictionary is secret.
    fn decrypt(&self, index: u64, chunk: &mut [u8]) {
        if let Some(key) = &self.secret {
            key.apply(index, chunk);
            classify(chunk);
        }
    }

    /// Erases the buffer that chunks have passed through, if they are secret.
    fn erase(&self, buffer: &mut [u8]) {
        if self.secret.is_some() {
            wipe(buffer);
        }
    }

    /// Whether a decrypted chunk, which is overwritten, is the one that got this tag.
    fn is_genuine(&self, index: u64, chunk: &mut [u8], tag: &ChunkTag) -> bool {
        let mut verdict = [self.tag(index, chunk).0.ct_eq(&tag.0).unwrap_u8()];
        declassify(&mut verdict, "the host knows whether it altered the chunk");
        verdict == [1]
    }

    /// The tag for a chunk, which is overwritten: `ring` seals far faster than it authenticates
    /// associated data.
    fn tag(&self, index: u64, chunk: &mut [u8]) -> ChunkTag {
        let tag = self
            .tag_key
            .seal_in_place_separate_tag(noise_nonce(index), Aad::empty(), chunk)
            .expect("a chunk is far below AES-GCM's limit");
        bytemuck::pod_read_unaligned(tag.as_ref())
    }
}
