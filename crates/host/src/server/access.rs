//! Who may sign a dictionary, and who may connect.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use circlegame_core::DictionaryInfo;
use circlegame_core::header::{Hash, sha256};
use circlegame_core::key::ProviderKey;
use circlegame_core::{open_regular, text_file};
use circlegame_protocol::token;
use subtle::{Choice, ConstantTimeEq};
use tokio::sync::watch;

use super::log::causes;
use crate::HostError;

pub(super) type SigningKey = [u8; 32];

/// Where the listed keys come from.
#[derive(Clone, Default)]
pub(crate) struct Providers {
    pub(super) keys: Vec<SigningKey>,
    pub(super) paths: Vec<PathBuf>,
}

impl Providers {
    /// Checks the first dictionary's key against the list, or makes it the list.
    pub(super) fn starting_with(mut self, first: &DictionaryInfo) -> Result<Self, HostError> {
        if self.keys.is_empty() && self.paths.is_empty() {
            self.keys.push(*first.signing_key());
        }
        let is_listed = self.read()?.contains(first.signing_key());
        if is_listed { Ok(self) } else { Err(HostError::UnlistedKey) }
    }

    /// The keys that are listed now.
    pub(super) fn read(&self) -> Result<Vec<SigningKey>, HostError> {
        let mut keys = self.keys.clone();
        for path in &self.paths {
            for file in key_files(path).map_err(|error| HostError::File(path.clone(), error))? {
                keys.extend(read_lines(&file, |line| {
                    Ok(*line.parse::<ProviderKey>().map_err(io::Error::other)?.ed25519())
                })?);
            }
        }
        keys.sort_unstable();
        Ok(keys)
    }
}

fn key_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "pub"));
    Ok(files)
}

/// The bearer tokens. They are kept as hashes, so that comparing them shows not even a length.
pub(crate) struct Tokens {
    fixed: Vec<Hash>,
    file: Option<PathBuf>,
    /// Never empty once the file has been read.
    filed: watch::Sender<Vec<Hash>>,
    /// The last error in reading the file. Each dictionary's watcher reads it, and holds this
    /// meanwhile, so that an older reading cannot replace a newer one.
    file_error: Mutex<Option<String>>,
}

impl Tokens {
    pub(super) fn new(fixed: &[String], file: Option<PathBuf>) -> Result<Self, HostError> {
        let fixed = fixed.iter().map(|token| hash_token(token)).collect::<Result<_, _>>()?;
        let tokens = Self { fixed, file, filed: Default::default(), file_error: None.into() };
        tokens.refresh()?;
        Ok(tokens)
    }

    /// Reads the file again. It logs an error once, and not on every call.
    pub(super) fn follow_file(&self) {
        let mut last_error = self.file_error.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = self.refresh().map_err(|error| causes(&error));
        // With no parent, since the tokens belong to no one dictionary.
        match &outcome {
            Ok(true) => tracing::info!(parent: None, "the tokens have changed"),
            Err(error) if last_error.as_ref() != Some(error) => {
                tracing::error!(parent: None, error, "keeping the old tokens");
            }
            _ => {}
        }
        *last_error = outcome.err();
    }

    /// Says whether the file's tokens changed. After an error the old ones hold.
    fn refresh(&self) -> Result<bool, HostError> {
        let Some(path) = &self.file else { return Ok(false) };
        let hashes = read_lines(path, |line| hash_token(line).map_err(io::Error::other))?;
        if hashes.is_empty() {
            return Err(HostError::File(path.clone(), io::Error::other("it holds no token")));
        }
        Ok(self.filed.send_replace(hashes.clone()) != hashes)
    }

    /// Whether clients need a token.
    pub(super) fn are_required(&self) -> bool {
        !self.fixed.is_empty() || self.file.is_some()
    }

    /// The hash of this token, if it is a listed one.
    pub(super) fn identify(&self, token: &[u8]) -> Option<Hash> {
        let (shown, filed) = (sha256(token), self.filed.borrow());
        let known = self.fixed.iter().chain(filed.iter());
        let is_listed = known.fold(Choice::from(0), |found, hash| found | hash.ct_eq(&shown));
        bool::from(is_listed).then_some(shown)
    }
}

fn hash_token(token: &str) -> Result<Hash, HostError> {
    if token::is_sound(token) { Ok(sha256(token.as_bytes())) } else { Err(HostError::BadToken) }
}

/// Parses each line of a small file, but for blank lines and `#` comments.
fn read_lines<T>(path: &Path, parse: impl Fn(&str) -> io::Result<T>) -> Result<Vec<T>, HostError> {
    let read = || -> io::Result<Vec<T>> {
        let text = text_file::read(open_regular(path)?, 1)?;
        let lines = text.lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse).collect()
    };
    read().map_err(|error| HostError::File(path.into(), error))
}
