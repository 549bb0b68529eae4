//! From files or a stream to the records of their hashes.

use std::io::{self, Read};
use std::path::PathBuf;

use circlegame::FileHasher;
use indicatif::{HumanCount, ProgressBar};
use rayon::prelude::*;

use super::records::{Records, SLICE_LEN, UnorderedRecords};
use super::{contents, walk};

pub(crate) struct Settings {
    /// A fresh hasher, which is cloned for each file.
    pub(crate) hasher: FileHasher,
    pub(crate) opens_archives: bool,
    /// Whether a message in MIME counts as an archive.
    pub(crate) opens_mail: bool,
}

/// Hashes the files at or below these paths, on all cores. With no settings they are only named.
/// With no bar, nobody is told what is passed over either.
pub(crate) fn paths(
    paths: &[PathBuf],
    settings: Option<&Settings>,
    bar: Option<ProgressBar>,
) -> io::Result<Records> {
    let mut records = Records::default();
    let mut files = paths.iter().flat_map(|path| walk::files(path, bar.is_some()));
    loop {
        let slice: Vec<_> = files.by_ref().take(SLICE_LEN).collect();
        if slice.is_empty() {
            return Ok(records);
        }
        let batch = UnorderedRecords::default();
        let hash = |found| {
            let mut writer = batch.writer();
            contents::scan(found, settings, &mut writer);
            if let Some(bar) = &bar {
                bar.inc(1);
                bar.set_message(format!("Hashing: {}", HumanCount(bar.position())));
            }
            writer.finish()
        };
        // One at a time, since files differ so much in size.
        let places: io::Result<Vec<_>> = slice.into_par_iter().with_max_len(1).map(hash).collect();
        records.append(batch, places?.into_iter().flatten())?;
    }
}

/// Hashes one file that has only this name.
pub(crate) fn stream(name: &str, input: impl Read, settings: &Settings) -> io::Result<Records> {
    let (mut records, batch) = (Records::default(), UnorderedRecords::default());
    let mut writer = batch.writer();
    contents::scan_input(name.as_bytes(), input, None, settings, &mut writer);
    let places = writer.finish()?;
    records.append(batch, places.into_iter())?;
    Ok(records)
}
