//! Checks a dictionary once against its signed header, and tags its chunks for the cycles to come.

use alloc::vec::Vec;

use circlegame_core::Engine;
use circlegame_core::encoding::Encoding;
use circlegame_core::header::{DictionaryError, SignedHeader};
use circlegame_core::layout::Layout;
use circlegame_core::secret::ChunkKey;
use circlegame_oblivious::{classify, declassify, wipe};
use circlegame_protocol::channel::noise_nonce;
use circlegame_protocol::message::Description;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};
use ring::digest::{Context, SHA256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::boundary::{ChunkTag, MAX_CHUNKS, SessionId};
use crate::orders::has_trees;
use crate::release::Release;
use crate::{Fault, Tee};

/// A dictionary's header, with the key for its chunks' tags.
///
/// The key is drawn for this load alone, which binds a tag to the dictionary. The nonce binds it
/// to its place.
pub(crate) struct Keyed {
    pub(crate) header: SignedHeader,
    pub(crate) encoding: Encoding,
    pub(crate) engine: Engine,
    key: LessSafeKey,
    /// The key to the chunks of a secret dictionary, once it has come.
    secret: Option<ChunkKey>,
}

impl Keyed {
    pub(crate) fn layout(&self) -> Layout {
        self.header.fields().layout
    }

    pub(crate) fn chunk_len(&self, index: u64) -> usize {
        let range = self.layout().chunk(index);
        (range.end - range.start) as usize
    }

    /// Checks that a call has `count` chunks from `first` on, in exactly `len` bytes.
    pub(crate) fn check_run(&self, first: u64, count: u8, len: usize) -> Result<(), Fault> {
        let (layout, end) = (self.layout(), first + u64::from(count));
        let sound = (1..=MAX_CHUNKS).contains(&count.into())
            && end <= layout.chunks()
            && layout.chunk(end - 1).end - layout.chunk(first).start == len as u64;
        if sound { Ok(()) } else { Err(Fault::Malformed) }
    }

    /// Decrypts the private copy of a chunk, if the dictionary is secret.
    pub(crate) fn decrypt(&self, index: u64, chunk: &mut [u8]) {
        if let Some(key) = &self.secret {
            key.apply(index, chunk);
            classify(chunk);
        }
    }

    /// Erases the buffer that chunks have passed through, if they are secret.
    pub(crate) fn erase(&self, buffer: &mut [u8]) {
        if self.secret.is_some() {
            wipe(buffer);
        }
    }

    /// Whether a decrypted chunk, which is overwritten, is the one that got this tag.
    pub(crate) fn is_genuine(&self, index: u64, chunk: &mut [u8], tag: &ChunkTag) -> bool {
        let mut verdict = [self.tag(index, chunk).ct_eq(tag).unwrap_u8()];
        declassify(&mut verdict, "the host knows whether it altered the chunk");
        verdict == [1]
    }

    /// The tag for a chunk, which is overwritten: `ring` seals far faster than it authenticates
    /// associated data. The host may see only the first tag for each place.
    fn tag(&self, index: u64, chunk: &mut [u8]) -> ChunkTag {
        let tag = self
            .key
            .seal_in_place_separate_tag(noise_nonce(index), Aad::empty(), chunk)
            .expect("a chunk is far below AES-GCM's limit");
        bytemuck::pod_read_unaligned(tag.as_ref())
    }
}

/// A dictionary whose chunks are being tagged, each once and in order.
pub(crate) struct Load {
    pub(crate) dictionary: Keyed,
    pub(crate) cursor: u64,
    hash: Context,
    /// While a secret dictionary waits for its key.
    release: Option<Release>,
}

impl Load {
    pub(crate) fn start(header: &[u8], engine: Engine, tee: &mut impl Tee) -> Result<Self, Fault> {
        if !matches!(engine, Engine::ROUTED | Engine::PAGED) && !has_trees(engine) {
            return Err(Fault::UnknownEngine(engine));
        }
        let header = SignedHeader::parse(header)?;
        let encoding = Encoding::from_header(header.fields())?;
        let is_secret = header.fields().is_secret();
        if is_secret && engine == Engine::PAGED {
            return Err(Fault::Exposed(engine));
        }
        if !encoding.representation().engines().contains(&engine) {
            return Err(Fault::Mismatch(engine, encoding.representation()));
        }
        let mut secret = Zeroizing::new([0; 16]);
        tee.fill_random(&mut *secret)?;
        let key = UnboundKey::new(&AES_128_GCM, &*secret).expect("the key has the right length");
        let dictionary =
            Keyed { header, encoding, engine, key: LessSafeKey::new(key), secret: None };
        let release = is_secret.then(Release::default);
        Ok(Self { dictionary, cursor: 0, hash: Context::new(&SHA256), release })
    }

    /// What the provider is told, and where its channel goes, if the key is still to come.
    pub(crate) fn awaiting_key(&mut self) -> Result<(Description, &mut Release), Fault> {
        let release = self.release.as_mut().ok_or(Fault::OutOfOrder)?;
        let (header, engine) = (self.dictionary.header.bytes().to_vec(), self.dictionary.engine);
        // No secret load starts on an engine that is not oblivious.
        Ok((Description { header, engine, oblivious: true, max_queries: 0 }, release))
    }

    /// Takes the private copy of the frame that has the key. After an error it goes on waiting.
    pub(crate) fn unlock(
        &mut self,
        channel: SessionId,
        frame: &mut [u8],
        reply: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let release = self.release.as_mut().ok_or(Fault::OutOfOrder)?;
        self.dictionary.secret =
            Some(release.take(channel, frame, &self.dictionary.header, reply)?);
        self.release = None;
        Ok(())
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.release.is_some()
    }

    /// Takes the private copy of the next chunk. The commitment is to ciphertext, and the tag is
    /// over plaintext.
    pub(crate) fn tag(&mut self, chunk: &mut [u8]) -> ChunkTag {
        self.hash.update(chunk);
        self.dictionary.decrypt(self.cursor, chunk);
        let mut tag = self.dictionary.tag(self.cursor, chunk);
        declassify(&mut tag, "a tag, under a key and a nonce that give out no other");
        self.dictionary.erase(chunk);
        self.cursor += 1;
        tag
    }

    /// The only way to keep the key, so tags for unchecked chunks are worth nothing.
    pub(crate) fn verify(self) -> Result<Keyed, DictionaryError> {
        if self.cursor < self.dictionary.layout().chunks() {
            return Err(DictionaryError::Cut);
        }
        let matches = self.hash.finish().as_ref() == self.dictionary.header.fields().commitment;
        if matches { Ok(self.dictionary) } else { Err(DictionaryError::Altered) }
    }
}
