//! Checks a dictionary once against its signed header, and tags its chunks for the cycles to come.

use circlegame_core::Engine;
use circlegame_core::encoding::Encoding;
use circlegame_core::header::{DictionaryError, SignedHeader};
use circlegame_core::layout::Layout;
use circlegame_protocol::channel::noise_nonce;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};
use ring::digest::{Context, SHA256};
use zeroize::Zeroizing;

use crate::boundary::{ChunkTag, MAX_CHUNKS};
use crate::orders::has_trees;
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

    /// The tag for a chunk, which is overwritten: `ring` seals far faster than it authenticates
    /// associated data. The host may see only the first tag for each place.
    pub(crate) fn tag(&self, index: u64, chunk: &mut [u8]) -> ChunkTag {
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
}

impl Load {
    pub(crate) fn start(header: &[u8], engine: Engine, tee: &mut impl Tee) -> Result<Self, Fault> {
        if !matches!(engine, Engine::ROUTED | Engine::PAGED) && !has_trees(engine) {
            return Err(Fault::UnknownEngine(engine));
        }
        let header = SignedHeader::parse(header)?;
        let encoding = Encoding::from_header(header.fields())?;
        if !encoding.representation().engines().contains(&engine) {
            return Err(Fault::Mismatch(engine, encoding.representation()));
        }
        let mut secret = Zeroizing::new([0; 16]);
        tee.fill_random(&mut *secret)?;
        let key = UnboundKey::new(&AES_128_GCM, &*secret).expect("the key has the right length");
        let dictionary = Keyed { header, encoding, engine, key: LessSafeKey::new(key) };
        Ok(Self { dictionary, cursor: 0, hash: Context::new(&SHA256) })
    }

    /// Takes the private copy of the next chunk.
    pub(crate) fn tag(&mut self, chunk: &mut [u8]) -> ChunkTag {
        self.hash.update(chunk);
        self.cursor += 1;
        self.dictionary.tag(self.cursor - 1, chunk)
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
