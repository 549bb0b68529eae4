//! Encrypts a secret dictionary's body, and keeps its key.

use std::io::{self, ErrorKind};
use std::path::Path;

use circlegame_core::DictionaryInfo;
use circlegame_core::key::KEY_FORMAT;
use circlegame_core::layout::Layout;
use circlegame_core::secret::{ChunkKey, DICTIONARY_TAG, file};
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

use crate::BuildError;
use crate::atomic::AtomicFile;
use crate::scratch::Scratch;

/// Encrypts a body where it lies, under a fresh key.
pub(crate) fn encrypt(body: &Scratch, layout: Layout) -> Result<ChunkKey, BuildError> {
    let mut key = ChunkKey::default();
    let mut buffer = vec![0; layout.chunk_len as usize];
    SystemRandom::new().fill(key.bytes_mut()).map_err(|_| BuildError::Random)?;
    for index in 0..layout.chunks() {
        let place = layout.chunk(index);
        let chunk = &mut buffer[..(place.end - place.start) as usize];
        body.read(place.start, chunk)?;
        key.apply(index, chunk);
        body.write(place.start, chunk)?;
    }
    Ok(key)
}

/// Adds keys to a file in one step. Those that it has stay, since a server may still need them.
pub(crate) fn keep<'a>(
    path: &Path,
    keys: impl Iterator<Item = (&'a DictionaryInfo, &'a ChunkKey)>,
) -> io::Result<()> {
    let mut draft = AtomicFile::new(path, 0o600)?;
    // Without the lock, two builds at once would each overwrite the other's keys.
    let _lock = draft.lock_folder()?;
    let mut len = 0;
    let mut write = |bytes: &[u8]| {
        len += bytes.len();
        if len > file::MAX_LEN {
            return Err(io::Error::other("it is full, so remove the keys of retired versions"));
        }
        draft.write(bytes)
    };
    match file::read(path) {
        Ok((_, old)) if old.is_empty() || old.ends_with('\n') => write(old.as_bytes())?,
        Ok((_, old)) => write(old.as_bytes()).and_then(|()| write(b"\n"))?,
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    for (info, key) in keys {
        let key = Zeroizing::new(base16ct::lower::encode_string(key.bytes()));
        let digest = base16ct::HexDisplay(info.header().digest());
        let rest = format!(" {digest:x} {} {}\n", info.version(), info.name());
        let parts = [DICTIONARY_TAG, " ", KEY_FORMAT, " ", &key, &rest];
        parts.iter().try_for_each(|part| write(part.as_bytes()))?;
    }
    draft.replace()
}
