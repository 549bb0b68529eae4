//! Entries that a later row may cancel, as `$badfilter` and a revoked STIX indicator do. They wait
//! in a temporary file, so only the cancellations take memory.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use circlegame_core::{Kind, Purpose};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::error::Cause;
use super::identify::parse;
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

pub(super) struct CancellableRows {
    rows: BufWriter<SpooledTempFile>,
    files: Vec<String>,
    cancelled: HashMap<u128, i64>,
}

/// A row's version, its file's index, its line, its kind's name, whether it is a file's hash, and
/// its text.
type StoredRow<Text> = (Revision, usize, u64, Text, bool, Text);

impl CancellableRows {
    pub(super) fn new(reader: &Reader) -> Self {
        // Queries are secret, and must not reach the disk.
        let memory = if reader.is_for_queries() { usize::MAX } else { MEMORY_LEN };
        let rows = BufWriter::new(SpooledTempFile::new(memory));
        Self { rows, files: Vec::new(), cancelled: HashMap::new() }
    }

    pub(super) fn hold(&mut self, version: Revision, kind: Kind, row: &Row<'_>) -> io::Result<()> {
        if self.files.last().is_none_or(|last| last != row.file) {
            self.files.push(row.file.into());
        }
        let text = String::from_utf8_lossy(row.text);
        let is_file = row.purpose == Some(Purpose::Files);
        let held: StoredRow<&str> =
            (version, self.files.len() - 1, row.line, kind.name(), is_file, &text);
        serde_json::to_writer(&mut self.rows, &held)?;
        self.rows.write_all(b"\n")
    }

    pub(super) fn cancel(&mut self, version: Revision) {
        let latest = self.cancelled.entry(version.key).or_insert(version.number);
        *latest = version.number.max(*latest);
    }

    pub(super) fn release(self, each: Each<'_>) -> Result<(), Cause> {
        let mut rows = self.rows.into_inner().map_err(io::IntoInnerError::into_error)?;
        rows.rewind()?;
        for record in BufReader::new(rows).lines() {
            let (version, file, line, kind, is_file, text): StoredRow<String> =
                serde_json::from_str(&record?).map_err(io::Error::from)?;
            let outcome = match self.cancelled.get(&version.key) {
                Some(latest) if version.number <= *latest => Outcome::Skipped(Skip::Withdrawn),
                _ => parse(Kind::named(&kind).expect("lists give built-in kinds"), text.as_bytes())
                    .into(),
            };
            let purpose = is_file.then_some(Purpose::Files);
            if !each(Row { file: &self.files[file], line, text: text.as_bytes(), outcome, purpose })
            {
                return Err(Cause::Stopped);
            }
        }
        Ok(())
    }
}
