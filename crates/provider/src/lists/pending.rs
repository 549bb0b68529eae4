//! Entries that a later row may cancel, as `$badfilter` and a revoked STIX indicator do. They wait
//! in a temporary file, so only the cancellations take memory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use circlegame_core::matching::Location;
use circlegame_core::{Digest, Identifier, Kind, Purpose};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::error::Cause;
use super::exceptions::{Exceptions, Rank, Verdict};
use super::sink::Each;
use super::{Outcome, Reader, Row, Skip};

const MEMORY_LEN: usize = 16 << 20;

/// One version of a rule or an object. A cancellation also covers the versions before its own.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Revision {
    key: u128,
    number: i64,
}

impl Revision {
    pub(super) fn new(id: &str, number: i64) -> Self {
        let hash = digest(&SHA256, id.to_lowercase().as_bytes());
        Self { key: bytemuck::pod_read_unaligned(&hash.as_ref()[..16]), number }
    }
}

/// What may still happen to an entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Hold {
    pub(super) version: Option<Revision>,
    /// `None` if its list's exceptions do not bear on it.
    pub(super) rank: Option<Rank>,
}

pub(super) struct CancellableRows {
    rows: BufWriter<SpooledTempFile>,
    files: Vec<String>,
    cancelled: HashMap<u128, i64>,
    pub(super) exceptions: Exceptions,
}

#[derive(Serialize, Deserialize)]
struct StoredRow<'a> {
    hold: Hold,
    /// Its file's index.
    file: usize,
    line: u64,
    text: &'a [u8],
    entry: StoredEntry<'a>,
    is_of_file: bool,
    count: Option<u64>,
    value: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
enum StoredEntry<'a> {
    /// Its kind's name, and its digest.
    Plain(&'a str, Digest),
    Located(Cow<'a, Location>),
}

impl CancellableRows {
    pub(super) fn new(reader: &Reader) -> Self {
        // Queries are secret, and must not reach the disk.
        let memory = if reader.is_for_queries() { usize::MAX } else { MEMORY_LEN };
        let rows = BufWriter::new(SpooledTempFile::new(memory));
        Self {
            rows,
            files: Vec::new(),
            cancelled: HashMap::new(),
            exceptions: Exceptions::default(),
        }
    }

    pub(super) fn hold(&mut self, hold: Hold, entry: &Identifier, row: &Row<'_>) -> io::Result<()> {
        if self.files.last().is_none_or(|last| last != row.file) {
            self.files.push(row.file.into());
        }
        let entry = match entry.location() {
            Some(location) => StoredEntry::Located(Cow::Borrowed(location)),
            None => StoredEntry::Plain(entry.kind().name(), *entry.digest()),
        };
        let (file, is_of_file) = (self.files.len() - 1, row.purpose == Some(Purpose::Files));
        let Row { line, text, count, value, .. } = *row;
        let stored = StoredRow { hold, file, line, text, entry, is_of_file, count, value };
        let bytes = postcard::to_allocvec(&stored).map_err(io::Error::other)?;
        self.rows.write_all(&bytes.len().to_le_bytes())?;
        self.rows.write_all(&bytes)
    }

    pub(super) fn cancel(&mut self, version: Revision) {
        let latest = self.cancelled.entry(version.key).or_insert(version.number);
        *latest = version.number.max(*latest);
    }

    pub(super) fn release(mut self, other_columns: &[String], each: Each<'_>) -> Result<(), Cause> {
        let mut rows = self.rows.into_inner().map_err(io::IntoInnerError::into_error)?;
        rows.rewind()?;
        let (mut rows, mut bytes) = (BufReader::new(rows), Vec::new());
        while !rows.fill_buf()?.is_empty() {
            let mut len = [0; size_of::<usize>()];
            rows.read_exact(&mut len)?;
            bytes.resize(usize::from_le_bytes(len), 0);
            rows.read_exact(&mut bytes)?;
            let StoredRow { hold, file, line, text, entry, is_of_file, count, value } =
                postcard::from_bytes(&bytes).map_err(io::Error::other)?;
            let is_cancelled = hold.version.is_some_and(|version| {
                self.cancelled.get(&version.key).is_some_and(|latest| version.number <= *latest)
            });
            let verdict = match hold.rank {
                _ if is_cancelled => Verdict::Cancelled,
                Some(rank) => self.exceptions.judge(entry.into(), rank),
                None => Verdict::Stands(entry.into()),
            };
            let outcome = match verdict {
                Verdict::Stands(identifier) => Outcome::Accepted(identifier),
                Verdict::Cancelled => Outcome::Skipped(Skip::Withdrawn),
                Verdict::Repeated => continue,
            };
            let purpose = is_of_file.then_some(Purpose::Files);
            let file = &self.files[file];
            if !each(Row { file, line, text, outcome, purpose, count, value, other_columns }) {
                return Err(Cause::Stopped);
            }
        }
        Ok(())
    }
}

impl From<StoredEntry<'_>> for Identifier {
    fn from(stored: StoredEntry<'_>) -> Self {
        match stored {
            StoredEntry::Plain(kind, digest) => {
                Self::from_digest(Kind::named(kind).expect("lists give built-in kinds"), digest)
            }
            StoredEntry::Located(location) => Self::at(location.into_owned()),
        }
    }
}
