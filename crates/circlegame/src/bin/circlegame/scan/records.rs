//! The names and hashes of the scanned files. They are spooled, since an archive can have any
//! number of members.

use std::io::{self, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use circlegame::{FileHasher, Identifier, Item};
use serde::{Deserialize, Serialize};

use crate::spool::{Spool, StoredIdentifier};

/// The files that are hashed, or asked about, at once.
pub(super) const SLICE_LEN: usize = 1 << 14;

/// About how many bytes of records a thread holds before it hands them over.
const RUN_BYTES: usize = 1 << 18;

/// A file, or a member of an archive. Members come before the archive that holds them.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileInfo {
    pub(crate) path: Vec<u8>,
    /// The name within each archive, from the outermost.
    pub(crate) member: Vec<Vec<u8>>,
    /// Its hashes, to print one that is listed. There are none if it could not be hashed, so that
    /// placeholders are asked about.
    pub(crate) hashes: Vec<Vec<u8>>,
    /// Why it could not be read whole.
    pub(crate) fault: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Hashes(Vec<StoredIdentifier>);

/// A [`FileInfo`] and [`Hashes`] for each file and member, in the order of the walk. They are kept
/// apart, or the lengths of names would show in the pauses between requests.
#[derive(Default)]
pub(crate) struct Records {
    pub(crate) infos: Spool,
    hashes: Spool,
    pub(super) count: u64,
}

/// Runs of records, in the order in which the threads finished them.
#[derive(Default)]
pub(super) struct UnorderedRecords(Mutex<Spool>);

/// Takes the records of one file.
pub(super) struct RecordWriter<'a> {
    batch: &'a UnorderedRecords,
    run: Vec<(FileInfo, Hashes)>,
    run_bytes: usize,
    /// Where each run is in the batch.
    places: io::Result<Vec<u64>>,
}

impl FileInfo {
    pub(super) fn heap_len(&self) -> usize {
        self.path.len() + self.member.iter().chain(&self.hashes).map(Vec::len).sum::<usize>()
    }
}

impl Hashes {
    pub(super) fn new(item: &Item) -> Self {
        Self(item.identifiers().iter().map(StoredIdentifier::from).collect())
    }

    /// Placeholder hashes, which cost as many queries as a real file's.
    pub(super) fn stand_in(hasher: &FileHasher) -> Self {
        Self::new(&hasher.clone().finish())
    }

    fn item(&self) -> Item {
        Item::file_hashes(self.0.iter().map(Identifier::from))
    }
}

impl Records {
    /// Adds placeholder hashes, since the true number of files would identify an app to a server.
    pub(crate) fn pad(&mut self) -> io::Result<()> {
        let padding = Hashes::stand_in(&FileHasher::new());
        (self.count..padded(self.count)).try_for_each(|_| self.hashes.push(&padding))
    }

    /// The next files to ask about, until there are none.
    pub(crate) fn next_items(&mut self) -> io::Result<Option<Vec<Item>>> {
        let hashes = self.hashes.next_records(SLICE_LEN)?;
        Ok((!hashes.is_empty()).then(|| hashes.iter().map(Hashes::item).collect()))
    }

    pub(super) fn append(
        &mut self,
        batch: UnorderedRecords,
        places: impl Iterator<Item = u64>,
    ) -> io::Result<()> {
        let mut runs = batch.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        for place in places {
            runs.seek(SeekFrom::Start(place))?;
            let run: Option<Vec<(FileInfo, Hashes)>> = runs.next_record()?;
            for (info, hashes) in run.ok_or(io::ErrorKind::UnexpectedEof)? {
                self.infos.push(&info)?;
                self.hashes.push(&hashes)?;
                self.count += 1;
            }
        }
        Ok(())
    }
}

impl UnorderedRecords {
    pub(super) fn writer(&self) -> RecordWriter<'_> {
        RecordWriter { batch: self, run: Vec::new(), run_bytes: 0, places: Ok(Vec::new()) }
    }
}

impl RecordWriter<'_> {
    pub(super) fn push(&mut self, info: FileInfo, hashes: Hashes) {
        if self.run_bytes >= RUN_BYTES {
            self.hand_over();
        }
        self.run_bytes += size_of::<(FileInfo, Hashes)>() + info.heap_len();
        self.run.push((info, hashes));
    }

    /// The places to give to [`Records::append`].
    pub(super) fn finish(mut self) -> io::Result<Vec<u64>> {
        self.hand_over();
        self.places
    }

    fn hand_over(&mut self) {
        if let Ok(places) = &mut self.places {
            let mut runs = self.batch.0.lock().unwrap_or_else(PoisonError::into_inner);
            places.push(runs.len());
            if let Err(error) = runs.push(&self.run) {
                self.places = Err(error);
            }
        }
        self.run.clear();
        self.run_bytes = 0;
    }
}

/// The number of files that a server gets to see.
fn padded(count: u64) -> u64 {
    let mut size = 256;
    while size < count {
        size *= if size < 65_536 { 16 } else { 4 };
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_padded_to_a_few_sizes() {
        let counts = [1, 256, 257, 4097, 65_536, 65_537, 300_000];
        assert_eq!(counts.map(padded), [256, 256, 4096, 65_536, 65_536, 1 << 18, 1 << 20]);
    }
}
