//! Dictionaries whose chunks are encrypted, and the files that hold their keys.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use circlegame_oblivious::wipe;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::digest::{Context, SHA256};
use ring::hmac;

use crate::header::{Extension, Hash, SignedHeader};
use crate::key::{KeyError, parse_key_file};
use crate::layout::Layout;
use crate::{PatchInfo, UnixTime};

/// The first word of each line in a file of dictionary keys.
pub const DICTIONARY_TAG: &str = "circlegame-dictionary-key";

/// A version reads as a time from 2020 until a century from now. Any other was chosen by hand.
const FIRST_DATE: UnixTime = UnixTime(1_577_836_800);
const CENTURY: u64 = 100 * 365 * 24 * 60 * 60;

/// The key to the chunks of one dictionary. No two share one, not even the shards of a set.
///
/// It lies in a box, so that a move leaves no copy, and is wiped when dropped.
#[derive(Clone, Default)]
pub struct ChunkKey(Box<[u8; Self::LEN]>);

impl ChunkKey {
    /// The length of a key.
    pub const LEN: usize = 32;

    /// Its code among a header's extensions. It is critical: ciphertext gives wrong answers.
    pub(crate) const EXTENSION: u16 = 2;

    /// The secret bytes.
    pub fn bytes(&self) -> &[u8; Self::LEN] {
        &self.0
    }

    /// The secret bytes, to be filled in.
    pub fn bytes_mut(&mut self) -> &mut [u8; Self::LEN] {
        &mut self.0
    }

    /// What the header says of it.
    pub fn to_extension(&self) -> Extension {
        let mut hash = Context::new(&SHA256);
        hash.update(b"circlegame dictionary key 1");
        hash.update(self.bytes());
        Extension { code: Self::EXTENSION, critical: true, data: hash.finish().as_ref().into() }
    }

    /// Whether the header commits to this key.
    pub fn fits(&self, header: &SignedHeader) -> bool {
        header.fields().extension(Self::EXTENSION) == Some(&self.to_extension().data)
    }

    /// The key of a patch on the dictionary that has this one. Each patch has a random build id, so
    /// no two share a key, and whoever holds the base's needs no other.
    pub fn for_patch(&self, build_id: &[u8; 16]) -> Self {
        let mut mac = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, self.bytes()));
        mac.update(b"circlegame patch key 1");
        mac.update(build_id);
        let mut key = Self::default();
        key.bytes_mut().copy_from_slice(mac.sign().as_ref());
        key
    }

    /// [`Self::apply`], to every chunk of a body.
    pub fn apply_to_body(&self, layout: Layout, body: &mut [u8]) {
        for index in 0..layout.chunks() {
            let place = layout.chunk(index);
            self.apply(index, &mut body[place.start as usize..place.end as usize]);
        }
    }

    /// Encrypts a chunk, or decrypts it: this is counter mode. It runs in constant time.
    pub fn apply(&self, index: u64, chunk: &mut [u8]) {
        // `ring` does not wipe a schedule, so none is kept. Making one is cheap beside a chunk.
        let key = UnboundKey::new(&AES_256_GCM, self.bytes()).expect("the length is right");
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&index.to_be_bytes());
        // The tag must go no further, since every load and cycle uses this nonce again.
        let _ = LessSafeKey::new(key)
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), chunk)
            .expect("a chunk is far below AES-GCM's limit");
    }
}

impl Drop for ChunkKey {
    fn drop(&mut self) {
        wipe(self.bytes_mut());
    }
}

/// The keys of secret dictionaries, each for the one build that it was made for.
///
/// It parses from the contents of a key file. Several collect into one.
#[derive(Clone, Default)]
pub struct DictionaryKeys {
    /// In the order of the builds, within each file.
    entries: Vec<Entry>,
    /// The time, if keys are held back from all but the newest versions.
    only_newest: Option<UnixTime>,
}

/// One line of a key file.
#[derive(Clone)]
struct Entry {
    digest: Hash,
    key: ChunkKey,
    /// The dictionary's name and version, unless they were cut from the line.
    build: Option<(String, u64)>,
    /// Nothing shows which of two files' builds came first.
    starts_file: bool,
}

impl Entry {
    fn version_of(&self, name: &str) -> Option<u64> {
        self.build.as_ref().filter(|(named, _)| named == name).map(|(_, version)| *version)
    }
}

/// A file of dictionary keys is not valid. Each variant has the line's number, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DictionaryKeysError {
    /// The line is something else, such as a signing key.
    #[error("line {0} is not the key of a secret dictionary")]
    NotAKey(usize),
    /// The line is from a later release.
    #[error("line {0} has a newer format than this release reads")]
    NewerFormat(usize),
    /// The line is cut short or altered.
    #[error("line {0} is damaged")]
    Damaged(usize),
}

impl DictionaryKeys {
    /// Reads a key file.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> std::io::Result<Self> {
        file::read(path.as_ref()).map(|(keys, _)| keys)
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Gives a key only to the [newest version](Self::newest_version) of each dictionary, so that a
    /// host cannot bring an old one back to life.
    pub fn only_newest(mut self, now: UnixTime) -> Self {
        self.only_newest = Some(now);
        self
    }

    /// The highest version of the dictionary with this name that it has a key for. A version that
    /// came from a clock over an hour ahead of `now` gives way to a later, correctly dated build in
    /// the same file.
    pub fn newest_version(&self, name: &str, now: UnixTime) -> Option<u64> {
        let dates = FIRST_DATE.0..now.0.saturating_add(CENTURY);
        let newest_in = |file: &[Entry]| {
            let mut is_followed = false;
            let stands = |version: &u64| {
                let date = UnixTime::from_micros(*version);
                let is_date = dates.contains(&date.0);
                is_followed |= is_date && !date.is_future(now);
                !(is_followed && is_date && date.is_future(now))
            };
            file.iter().rev().filter_map(|entry| entry.version_of(name)).filter(stands).max()
        };
        self.entries.chunk_by(|_, next| !next.starts_file).filter_map(newest_in).max()
    }

    /// Whether it has a key for this version, even one that is held back.
    #[doc(hidden)]
    pub fn has_version(&self, name: &str, version: u64) -> bool {
        self.entries.iter().any(|entry| entry.version_of(name) == Some(version))
    }

    /// The key for the header with this digest, alone.
    #[doc(hidden)]
    pub fn single(digest: Hash, key: ChunkKey) -> Self {
        let entry = Entry { digest, key, build: None, starts_file: true };
        Self { entries: alloc::vec![entry], only_newest: None }
    }

    /// The key for this very header, or for the base of a patch. Anyone can sign another header
    /// that commits to the same key.
    #[doc(hidden)]
    pub fn find(&self, header: &SignedHeader) -> Option<&ChunkKey> {
        let (digest, version) = match PatchInfo::from_header(header.fields()) {
            Some(patch) => (patch.base, patch.base_version),
            None => (*header.digest(), header.fields().version),
        };
        let entry = self.entries.iter().find(|entry| entry.digest == digest)?;
        let newest =
            self.only_newest.and_then(|now| self.newest_version(&header.fields().name, now));
        // One above the newest has given way, unless its line has no version to be counted by.
        let is_retired = |newest| version < newest || (version > newest && entry.build.is_some());
        (!newest.is_some_and(is_retired)).then_some(&entry.key)
    }
}

impl FromStr for DictionaryKeys {
    type Err = DictionaryKeysError;

    fn from_str(text: &str) -> Result<Self, DictionaryKeysError> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let entries = lines.map(|(line, number)| parse_line(line, number));
        let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
        if let Some(first) = entries.first_mut() {
            first.starts_file = true;
        }
        Ok(Self { entries, only_newest: None })
    }
}

fn parse_line(line: &str, number: usize) -> Result<Entry, DictionaryKeysError> {
    let (mut digest, mut key) = (Hash::default(), ChunkKey::default());
    let rest = parse_key_file(line, DICTIONARY_TAG, key.bytes_mut()).map_err(|e| match e {
        KeyError::NewerFormat => DictionaryKeysError::NewerFormat(number),
        KeyError::Damaged => DictionaryKeysError::Damaged(number),
        _ => DictionaryKeysError::NotAKey(number),
    })?;
    let (hex, build) = rest.split_once(' ').unwrap_or((rest, ""));
    let build = build
        .split_once(' ')
        .and_then(|(version, name)| Some((name.into(), version.parse().ok()?)));
    match base16ct::mixed::decode(hex, &mut digest).map(<[u8]>::len) {
        Ok(len) if len == digest.len() => Ok(Entry { digest, key, build, starts_file: false }),
        _ => Err(DictionaryKeysError::Damaged(number)),
    }
}

impl FromIterator<Self> for DictionaryKeys {
    fn from_iter<I: IntoIterator<Item = Self>>(files: I) -> Self {
        files.into_iter().fold(Self::default(), |mut all, file| {
            all.entries.extend(file.entries);
            all.only_newest = all.only_newest.max(file.only_newest);
            all
        })
    }
}

impl fmt::Debug for DictionaryKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DictionaryKeys").field("len", &self.entries.len()).finish_non_exhaustive()
    }
}

/// Key files on disk.
#[cfg(feature = "std")]
pub mod file {
    use alloc::string::String;
    use std::io::{self, ErrorKind};
    use std::path::Path;

    use zeroize::Zeroizing;

    use super::DictionaryKeys;
    use crate::{open_regular, text_file};

    /// Room for over 250,000 keys. The bound keeps a wrong path from filling the memory.
    pub const MAX_LEN: usize = 64 << 20;

    /// A file's keys, and its text.
    pub fn read(path: &Path) -> io::Result<(DictionaryKeys, Zeroizing<String>)> {
        let text = text_file::read(open_regular(path)?, MAX_LEN >> 20)?;
        Ok((text.parse().map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?, text))
    }
}

#[cfg(test)]
mod tests {
    use alloc::format;

    use super::*;

    #[test]
    fn a_chunk_is_aes_in_counter_mode_under_its_index() {
        // Computed with OpenSSL's `aes-256-ctr`, from the counter that the format gives.
        let (mut chunk, key) = ([0; 16], ChunkKey(Box::new([7; 32])));
        key.apply(258, &mut chunk);
        assert_eq!(
            format!("{:x}", base16ct::HexDisplay(&chunk)),
            "326106a87cc0863fbe131193df9a27fd"
        );
        key.apply(258, &mut chunk);
        assert_eq!(chunk, [0; 16]);
    }

    #[test]
    fn the_newest_version_is_the_highest_of_its_name_unless_its_clock_was_wrong() {
        let (now, micros) = (UnixTime(1_800_000_000), 1_800_000_000_000_000u64);
        let file = |builds: &[(u64, &str)]| -> DictionaryKeys {
            let line = |(n, name): &(u64, &str)| {
                format!("{DICTIONARY_TAG} 1 {0:064} {0:064} {n} {name}", 7)
            };
            builds.iter().map(line).collect::<Vec<_>>().join("\n").parse().unwrap()
        };
        let newest = |builds: &[(u64, &str)]| file(builds).newest_version("bad apps", now);
        assert_eq!(newest(&[(5, "bad apps"), (3, "bad apps"), (9, "bad")]), Some(5));
        assert_eq!(newest(&[(9, "games"), (9, "")]), None);
        assert_eq!(newest(&[(2 * micros, "bad apps"), (micros, "bad apps")]), Some(micros));
        assert_eq!(newest(&[(micros, "bad apps"), (2 * micros, "bad apps")]), Some(2 * micros));

        let by_hand = 20_270_115_080_000_000;
        for (versions, expected) in [
            (&[by_hand, micros][..], by_hand),
            (&[2 * micros, 5], 2 * micros),
            (&[micros, 2 * micros, micros - 1], micros),
        ] {
            let builds: Vec<_> = versions.iter().map(|n| (*n, "bad apps")).collect();
            assert_eq!(newest(&builds), Some(expected));
        }
        for high in [by_hand, 2 * micros] {
            for order in [[high, micros], [micros, high]] {
                let keys = DictionaryKeys::from_iter(order.map(|n| file(&[(n, "bad apps")])));
                assert_eq!(keys.newest_version("bad apps", now), Some(high));
            }
        }
    }

    #[test]
    fn a_fault_names_its_line() {
        let good = format!("{DICTIONARY_TAG} 1 {:064} {:064} 5 bad apps", 7, 8);
        let parse = |line: &str| format!("\u{feff}# a\r\n{good}\n\n{line}").parse();
        assert_eq!(parse(&good).map(|keys: DictionaryKeys| keys.entries.len()), Ok(2));
        for (line, error) in [
            (good.replace("dictionary", "secret"), DictionaryKeysError::NotAKey(4)),
            (good.replace(" 1 ", " 2 "), DictionaryKeysError::NewerFormat(4)),
            (good.replace("07", ""), DictionaryKeysError::Damaged(4)),
            (good.replace("08", ""), DictionaryKeysError::Damaged(4)),
        ] {
            assert_eq!(parse(&line).err(), Some(error));
        }
    }
}
