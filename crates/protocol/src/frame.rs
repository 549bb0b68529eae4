//! The messages that carry secrets. They have fixed layouts, and never pass through `serde`, whose
//! variable-length numbers would branch on them.

use circlegame_core::header::Hash;
use circlegame_core::secret::ChunkKey;
use circlegame_core::{DIGEST_LEN, Digest, Engine};
use serde::{Deserialize, Serialize};

use crate::ProtocolError;

/// The length of an [`Envelope`].
pub const ENVELOPE_LEN: usize = 19;

/// The length of an AES-GCM tag.
pub const TAG_LEN: usize = 16;

/// The most queries in one frame. With its target and tag, that fills a Noise message.
pub const MAX_QUERIES: usize = 4090;

/// The longest frame: an envelope and a Noise message.
pub const MAX_FRAME_LEN: usize = ENVELOPE_LEN + 65535;

/// The length of a frame of type [`FrameType::Key`].
pub const KEY_FRAME_LEN: usize = ENVELOPE_LEN + size_of::<Hash>() + ChunkKey::LEN + TAG_LEN;

/// Ties a reply to its request. A client never uses one twice in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(pub u64);

/// What a frame's ciphertext holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    /// A [`QueryTarget`], then a digest for each query.
    Queries = 16,
    /// The length of a value in one byte. Then, for each query, 1 or 0 and a value.
    Answers = 17,
    /// A [`Description`](crate::message::Description), since the target is not what is served.
    Changed = 18,
    /// The digest of a secret dictionary's header, then its key.
    Key = 19,
    /// That digest alone: the trusted application has taken the key.
    Receipt = 20,
}

/// The clear start of a frame. The host can read it, and the tag covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// What follows.
    pub kind: FrameType,
    /// The request.
    pub request: RequestId,
    /// The queries in that request.
    pub count: u16,
    /// Rises with each frame in one direction. Gaps are allowed, so the host can refuse a frame.
    pub nonce: u64,
}

impl Envelope {
    /// Reads the start of a frame, and checks the frame's length as far as it can.
    pub fn peek(frame: &[u8]) -> Result<Self, ProtocolError> {
        let envelope = Self::decode(frame).ok_or(ProtocolError::Malformed)?;
        let (count, least) = (usize::from(envelope.count), ENVELOPE_LEN + TAG_LEN);
        let fits = match envelope.kind {
            FrameType::Queries => frame.len() == least + QueryTarget::LEN + count * DIGEST_LEN,
            FrameType::Key => frame.len() == KEY_FRAME_LEN && count == 1,
            _ => (least..=MAX_FRAME_LEN).contains(&frame.len()),
        };
        let sound = fits && (1..=MAX_QUERIES).contains(&count);
        sound.then_some(envelope).ok_or(ProtocolError::Malformed)
    }

    fn decode(frame: &[u8]) -> Option<Self> {
        let (kind, rest) = frame.split_first()?;
        let (request, rest) = rest.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let kinds = [
            FrameType::Queries,
            FrameType::Answers,
            FrameType::Changed,
            FrameType::Key,
            FrameType::Receipt,
        ];
        Some(Self {
            kind: kinds.into_iter().find(|known| *known as u8 == *kind)?,
            request: RequestId(u64::from_le_bytes(*request)),
            count: u16::from_le_bytes(*count),
            nonce: u64::from_le_bytes(*rest.first_chunk()?),
        })
    }

    pub(crate) fn encode(self) -> [u8; ENVELOPE_LEN] {
        let mut bytes = [self.kind as u8; ENVELOPE_LEN];
        bytes[1..9].copy_from_slice(&self.request.0.to_le_bytes());
        bytes[9..11].copy_from_slice(&self.count.to_le_bytes());
        bytes[11..].copy_from_slice(&self.nonce.to_le_bytes());
        bytes
    }
}

/// The dictionary and the engine that a client has accepted. Its queries go to no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryTarget {
    /// The digest of the signed header.
    pub header: Hash,
    /// The engine.
    pub engine: Engine,
}

impl QueryTarget {
    /// The length of a target's bytes.
    pub const LEN: usize = size_of::<Hash>() + 2;

    /// The bytes that start the plaintext of a frame of queries.
    pub fn encode(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes[..32].copy_from_slice(&self.header);
        bytes[32..].copy_from_slice(&self.engine.code().to_le_bytes());
        bytes
    }

    /// The secret digests in that plaintext, if it is for this target.
    pub fn strip<'a>(&self, plaintext: &'a mut [u8]) -> Option<&'a mut [Digest]> {
        let (target, digests) = plaintext.split_first_chunk_mut()?;
        (*target == self.encode()).then_some(digests.as_chunks_mut().0)
    }
}
