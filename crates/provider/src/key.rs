//! The key that signs dictionaries.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fmt, str};

use circlegame_core::key::{
    KEY_FORMAT, KEY_LEN, KeyError, ProviderKey, SECRET_TAG, parse_key_file,
};
use circlegame_core::text_file;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{Ed25519KeyPair, KeyPair};
use zeroize::Zeroizing;

use crate::KeyFileError;
use crate::atomic::AtomicFile;

/// Signs dictionaries. Implement it to keep the key in a store of your own.
pub trait Signer {
    /// The key that clients pin.
    fn public_key(&self) -> ProviderKey;

    /// The Ed25519 signature of `message`.
    fn sign(&self, message: &[u8]) -> Result<[u8; 64], Box<dyn std::error::Error + Send + Sync>>;
}

/// A signing key in this process's memory.
pub struct SecretKey {
    seed: Zeroizing<[u8; KEY_LEN]>,
    public: ProviderKey,
}

impl SecretKey {
    /// A new key. Its dictionaries are called `name`, unless a build says otherwise.
    pub fn generate(name: &str) -> Result<Self, KeyFileError> {
        let mut seed = Zeroizing::new([0; KEY_LEN]);
        SystemRandom::new().fill(&mut *seed).map_err(|_| KeyFileError::Random)?;
        Ok(Self::from_seed(seed, name)?)
    }

    /// Reads a `.key` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, KeyFileError> {
        match File::open(&path).and_then(|file| text_file::read(file, 1)) {
            Ok(text) => Ok(text.parse()?),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(KeyError::NotAKey.into()),
            Err(source) => Err(KeyFileError::Io { path: path.as_ref().into(), source }),
        }
    }

    /// Writes `STEM.key`, which only its owner can read, and `STEM.pub`, and returns their paths.
    /// If either exists, it writes neither.
    pub fn save(&self, stem: impl AsRef<Path>) -> Result<[PathBuf; 2], KeyFileError> {
        let paths = ["key", "pub"].map(|ending| stem.as_ref().with_added_extension(ending));
        if let Some(path) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(KeyFileError::Exists(path.clone()));
        }
        let hex = Zeroizing::new(base16ct::lower::encode_string(&*self.seed));
        let secret = [SECRET_TAG, " ", KEY_FORMAT, " ", &hex, " ", self.public.name(), "\n"];
        create(&paths[0], 0o600, &secret)?;
        create(&paths[1], 0o666, &[&self.public.to_string(), "\n"]).inspect_err(|_| {
            // Nothing can have been signed with it yet, and it would block the next try.
            fs::remove_file(&paths[0]).ok();
        })?;
        Ok(paths)
    }

    /// The key that clients pin.
    pub fn public_key(&self) -> ProviderKey {
        self.public.clone()
    }

    fn from_seed(seed: Zeroizing<[u8; KEY_LEN]>, name: &str) -> Result<Self, KeyError> {
        let public = bytemuck::pod_read_unaligned(key_pair(&seed).public_key().as_ref());
        Ok(Self { seed, public: ProviderKey::new(public, name)? })
    }
}

/// From the contents of a `.key` file.
impl str::FromStr for SecretKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let mut seed = Zeroizing::new([0; KEY_LEN]);
        let name = parse_key_file(text, SECRET_TAG, &mut seed)?;
        Self::from_seed(seed, name)
    }
}

impl Signer for SecretKey {
    fn public_key(&self) -> ProviderKey {
        self.public.clone()
    }

    fn sign(&self, message: &[u8]) -> Result<[u8; 64], Box<dyn std::error::Error + Send + Sync>> {
        Ok(key_pair(&self.seed).sign(message).as_ref().try_into()?)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("public", &self.public).finish_non_exhaustive()
    }
}

fn key_pair(seed: &[u8; KEY_LEN]) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed")
}

fn create(path: &Path, mode: u32, parts: &[&str]) -> Result<(), KeyFileError> {
    let write = || {
        let mut draft = AtomicFile::new(path, mode)?;
        parts.iter().try_for_each(|part| draft.write(part.as_bytes()))?;
        draft.create()
    };
    write().map_err(|source| KeyFileError::Io { path: path.into(), source })
}
