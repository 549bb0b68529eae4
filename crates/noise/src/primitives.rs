//! What each platform brings: `ring` on a processor, and an AES core on an FPGA.

use crate::Forged;

/// A key for AES-256-GCM.
pub type Key = [u8; 32];

/// Its tag.
pub type Tag = [u8; 16];

/// AES-256-GCM in place, with [Noise's nonces](nonce_bytes), and SHA-256.
pub trait Primitives: 'static {
    /// The hash.
    type Sha256: Sha256;

    /// Encrypts `text`.
    fn seal(key: &Key, nonce: u64, associated: &[u8], text: &mut [u8]) -> Tag;

    /// Decrypts `text`. After an error it must not be used.
    fn open(
        key: &Key,
        nonce: u64,
        associated: &[u8],
        text: &mut [u8],
        tag: &Tag,
    ) -> Result<(), Forged>;
}

/// A hash under way.
pub trait Sha256: Clone + Default + Send + Sync {
    /// Adds bytes.
    fn update(&mut self, bytes: &[u8]);

    /// The hash of them all.
    fn finish(self) -> [u8; 32];
}

/// Four zeros and a big-endian count, as Noise defines it for AES-GCM.
#[inline]
pub fn nonce_bytes(count: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&count.to_be_bytes());
    nonce
}
