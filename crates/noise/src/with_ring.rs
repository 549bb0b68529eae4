//! The primitives from `ring`.

use ring::aead::{self, AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::digest::{Context, SHA256};

use crate::{Forged, Key, Primitives, Sha256, Tag, nonce_bytes};

/// The primitives for any processor that `ring` supports.
pub struct Ring;

impl Primitives for Ring {
    type Sha256 = RingSha256;

    fn seal(key: &Key, nonce: u64, associated: &[u8], text: &mut [u8]) -> Tag {
        let tag = aes_gcm(key)
            .seal_in_place_separate_tag(noise_nonce(nonce), Aad::from(associated), text)
            .expect("a message is far below AES-GCM's limit");
        tag.as_ref().try_into().expect("a tag has 16 bytes")
    }

    fn open(
        key: &Key,
        nonce: u64,
        associated: &[u8],
        text: &mut [u8],
        tag: &Tag,
    ) -> Result<(), Forged> {
        let (nonce, associated, tag) =
            (noise_nonce(nonce), Aad::from(associated), aead::Tag::from(*tag));
        let opened = aes_gcm(key).open_in_place_separate_tag(nonce, associated, tag, text, 0..);
        opened.map(drop).map_err(|_| Forged)
    }
}

fn aes_gcm(key: &Key) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("the key has the right length"))
}

/// [`nonce_bytes`], in `ring`'s type.
pub fn noise_nonce(count: u64) -> Nonce {
    Nonce::assume_unique_for_key(nonce_bytes(count))
}

/// `ring`'s SHA-256.
#[derive(Clone)]
pub struct RingSha256(Context);

impl Default for RingSha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Sha256 for RingSha256 {
    fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(self) -> [u8; 32] {
        self.0.finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
    }
}
