//! A bucket's form in storage, its encryption, and the stream of random leaves.
//!
//! A stored bucket is its blocks, padding, two counters and a tag. The nonce is the bucket's place
//! and the number of the path that wrote it. That number comes from private memory and only rises,
//! so the host cannot cause a nonce to be used twice.

use circlegame_oblivious::{OutOfMemory, Secret, SecretVec, classify, declassify};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, Tag, UnboundKey};

use crate::{Error, Protection};

const TAG_LEN: usize = 16;

/// The numbers of the paths that last wrote a bucket's two children. Zero stands for never.
pub(crate) type Counters = [u64; 2];

/// Which write of which bucket.
#[derive(Clone, Copy)]
pub(crate) struct Version {
    pub(crate) tree: u8,
    pub(crate) node: u32,
    pub(crate) counter: u64,
}

impl Version {
    fn nonce(self) -> Nonce {
        // A counter would take centuries to reach its top byte.
        let counter = self.counter ^ u64::from(self.tree) << 56;
        Nonce::assume_unique_for_key(bytemuck::cast([
            self.node,
            counter as u32,
            (counter >> 32) as u32,
        ]))
    }
}

/// The lengths of a stored bucket's parts.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    protection: Protection,
    /// The blocks and their padding, to whole AES blocks, which `ring` is faster on.
    body_len: usize,
}

impl Format {
    pub(crate) fn new(protection: Protection, bucket_words: usize) -> Self {
        Self { protection, body_len: (4 * bucket_words).next_multiple_of(16) }
    }

    pub(crate) fn len(self) -> usize {
        match self.protection {
            Protection::Plain => self.body_len,
            _ => self.body_len + size_of::<Counters>() + TAG_LEN,
        }
    }

    /// Without the authentication tree, the counters are the bucket's own, twice, in the clear.
    fn sealed_len(self) -> usize {
        match self.protection {
            Protection::Authenticated => self.body_len + size_of::<Counters>(),
            _ => self.body_len,
        }
    }

    fn counters(self, bucket: &[u8]) -> Counters {
        bytemuck::pod_read_unaligned(&bucket[self.body_len..][..size_of::<Counters>()])
    }
}

/// The key for the buckets.
pub(crate) struct Cipher(LessSafeKey);

impl Cipher {
    pub(crate) fn new(key: &[u8]) -> Self {
        Self(aes_gcm(key))
    }

    /// Checks and decrypts the private copy of a bucket, and returns its children's counters.
    pub(crate) fn open(
        &self,
        format: Format,
        mut version: Version,
        bucket: &mut [u8],
    ) -> Result<Counters, Error> {
        let mut children = [0; 2];
        if format.protection != Protection::Plain {
            if format.protection == Protection::Encrypted {
                let [counter, copy] = format.counters(bucket);
                version.counter = if counter == copy { counter } else { Err(Error::Tampered)? };
            }
            self.decrypt(format, version, bucket)?;
            children = format.counters(bucket);
        }
        classify(&mut bucket[..format.body_len]);
        Ok(children)
    }

    fn decrypt(&self, format: Format, version: Version, bucket: &mut [u8]) -> Result<(), Error> {
        let is_sound = if version.counter == 0 {
            bucket.iter().fold(0, |all, byte| all | byte) == 0
        } else {
            let tag: [u8; TAG_LEN] =
                bytemuck::pod_read_unaligned(&bucket[format.len() - TAG_LEN..]);
            let (nonce, sealed) = (version.nonce(), &mut bucket[..format.sealed_len()]);
            self.0
                .open_in_place_separate_tag(nonce, Aad::empty(), Tag::from(tag), sealed, 0..)
                .is_ok()
        };
        if is_sound { Ok(()) } else { Err(Error::Tampered) }
    }

    /// Completes a bucket whose first `blocks_len` bytes are filled in.
    pub(crate) fn seal(
        &self,
        format: Format,
        version: Version,
        children: Counters,
        blocks_len: usize,
        bucket: &mut [u8],
    ) {
        bucket[blocks_len..format.body_len].fill(0);
        let counters = match format.protection {
            Protection::Plain => return,
            Protection::Encrypted => [version.counter; 2],
            Protection::Authenticated => children,
        };
        let (rest, tag) = bucket.split_at_mut(format.len() - TAG_LEN);
        rest[format.body_len..].copy_from_slice(bytemuck::bytes_of(&counters));
        tag.copy_from_slice(encrypt(&self.0, version, &mut rest[..format.sealed_len()]).as_ref());
        declassify(bucket, "it is encrypted");
    }
}

/// Secret random words: AES in counter mode, under a key of their own.
pub(crate) struct Random {
    key: LessSafeKey,
    refills: u64,
    words: SecretVec<u32>,
    used: usize,
}

impl Random {
    pub(crate) const WORDS: usize = 64;

    pub(crate) fn new(key: &[u8]) -> Result<Self, OutOfMemory> {
        let words = SecretVec::zeroed(Self::WORDS)?;
        Ok(Self { key: aes_gcm(key), refills: 0, words, used: Self::WORDS })
    }

    pub(crate) fn word(&mut self) -> Secret<u32> {
        if self.used == Self::WORDS {
            // Each word was zeroed as it was used, so this leaves the bare key stream.
            let bytes = bytemuck::cast_slice_mut(&mut self.words);
            let _ = encrypt(&self.key, Version { tree: 0, node: 0, counter: self.refills }, bytes);
            classify(bytes);
            (self.refills, self.used) = (self.refills + 1, 0);
        }
        self.used += 1;
        Secret::new(core::mem::take(&mut self.words[self.used - 1]))
    }
}

fn aes_gcm(key: &[u8]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_128_GCM, key).expect("the key is half of a seed"))
}

fn encrypt(key: &LessSafeKey, version: Version, bytes: &mut [u8]) -> Tag {
    key.seal_in_place_separate_tag(version.nonce(), Aad::empty(), bytes)
        .expect("a bucket is far below AES-GCM's limit")
}
