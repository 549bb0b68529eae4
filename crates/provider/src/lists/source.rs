//! Gets from folders, archives and encodings to streams of text. Only contents decide, never a
//! file's extension.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use infer::archive;
use walkdir::WalkDir;
use zip::result::ZipError;

use super::collection::Collection;
use super::error::Cause;
use super::format::FileRole;
use super::formats::pwned;
use super::guess::is_readme;
use super::sink::{Each, Sink};
use super::words::is_among;
use super::{ListError, Outcome, Reader, Row, Skip, format};

/// The most layers of compression around a list.
const MAX_DEPTH: usize = 4;

/// Enough for every signature below.
const SNIFF_LEN: u64 = 512;

/// The most that `zstd --long` writes. The decoder takes only the window that a file asks for.
const MAX_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

/// Tells a format from a file's first bytes.
type Matcher = fn(&[u8]) -> bool;

/// Files that are often given as a list by mistake, and what to tell the user.
///
/// `infer`'s tests for bzip2, tar, SQLite and PDF also match text, such as a report that starts with
/// "SQLi" or a list of passwords that has "mustard", so those have their full signatures here.
const FOREIGN: &[(Matcher, &str)] = &[
    (archive::is_7z, "a 7z archive; pipe it in with `7z x -so`"),
    (archive::is_xz, "compressed with xz; pipe it in with `xz -dc`"),
    (archive::is_rar, "a RAR archive; unpack it first"),
    // Old Excel and Word files have the same container as an installer.
    (archive::is_msi, WORKBOOK),
    (|start| has_at(start, 4, b"1AY&SY"), "compressed with bzip2; pipe it in with `bzip2 -dc`"),
    (
        |start| has_at(start, 257, b"ustar\0") || has_at(start, 257, b"ustar  \0"),
        "a tar archive; unpack it, and give the folder",
    ),
    (
        |start| start.starts_with(b"SQLite format 3\0"),
        "an SQLite database; pipe its hashes in with `sqlite3`",
    ),
    (|start| start.starts_with(b"%PDF-"), "a PDF document"),
    (
        |start| start.starts_with(b"ClamAV-VDB:"),
        "a ClamAV container; give the .hdb and .hsb files from `sigtool --unpack`",
    ),
    (
        |start| matches!(start, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]),
        "UTF-32; save it as UTF-8",
    ),
    (
        |start| start.starts_with(b"version https://git-lfs"),
        "a Git LFS pointer, not the file that it points to",
    ),
];

const WORKBOOK: &str = "a workbook or a document; save it as CSV";

pub(super) struct FileWalker<'a> {
    reader: &'a Reader,
    each: Each<'a>,
    collection: Collection,
    files: u64,
    /// The first file with no entry, if a missing field may yet turn out to be the cause.
    empty_file: Option<String>,
    /// The text decoder's buffer, kept so that a million range files need only one.
    buffer: Vec<u8>,
}

impl<'a> FileWalker<'a> {
    pub(super) fn new(reader: &'a Reader, each: Each<'a>) -> Self {
        Self {
            reader,
            each,
            collection: Collection::new(reader),
            files: 0,
            empty_file: None,
            buffer: vec![0; 1 << 16],
        }
    }

    pub(super) fn path(mut self, path: &Path) -> Result<(), ListError> {
        if path.is_dir() { self.folder(path) } else { self.file(path) }?;
        self.finish(&path.to_string_lossy())
    }

    pub(super) fn stream(mut self, name: &str, input: &mut dyn Read) -> Result<(), ListError> {
        self.unpack(name, input, 0)?;
        self.finish(name)
    }

    fn finish(self, name: &str) -> Result<(), ListError> {
        self.collection.check_fields().map_err(|cause| cause.of(name))?;
        if let Some(file) = &self.empty_file {
            return Err(Cause::NoEntry.of(file));
        }
        match self.collection.gap().filter(|_| self.reader.refuses_gaps()) {
            Some(gap) => Err(gap.of(name)),
            None if self.files == 0 && !self.reader.is_for_exclusions => {
                Err(Cause::NoEntry.of(name))
            }
            None => {
                let Collection { pending, other_columns, .. } = self.collection;
                pending.release(&other_columns, self.each).map_err(|cause| cause.of(name))
            }
        }
    }

    fn folder(&mut self, folder: &Path) -> Result<(), ListError> {
        self.collection.is_packed = true;
        let mut entries =
            WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| {
                let name = error.path().unwrap_or(folder).to_string_lossy().into_owned();
                let cause = error.into_io_error().map(Cause::Io);
                cause.unwrap_or(Cause::Foreign("a link to a folder above it")).of(&name)
            })?;
            let name = entry.path().to_string_lossy();
            let kind = entry.file_type();
            if is_auxiliary(&entry.file_name().to_string_lossy()) {
                self.skip_file(&name)?;
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
            } else if kind.is_file() {
                self.file(entry.path())?;
            } else if !kind.is_dir() {
                return Err(Cause::Foreign("a pipe or a device, within a folder").of(&name));
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), ListError> {
        let name = &path.to_string_lossy();
        let failed = |error| Cause::Io(error).of(name);
        let mut file = File::open(path).map_err(failed)?;
        let start = sniff(&mut file).map_err(failed)?;
        // A pipe cannot rewind, and so is copied like any stream.
        if archive::is_zip(&start) && file.rewind().is_ok() {
            return self.zip(name, file, 0);
        }
        self.unpack(name, &mut Cursor::new(start).chain(file), 0)
    }

    fn unpack(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> Result<(), ListError> {
        if depth > MAX_DEPTH {
            return Err(Cause::DeepArchive(MAX_DEPTH).of(name));
        }
        let failed = |error| Cause::Io(error).of(name);
        let start = sniff(input).map_err(failed)?;
        if let Some((_, what)) = FOREIGN.iter().find(|(matches, _)| matches(&start)) {
            return match self.collection.is_packed && is_readme(name) {
                true => self.skip_file(name),
                false => Err(Cause::Foreign(what).of(name)),
            };
        }
        let mut input = start.chain(input);
        if archive::is_gz(&start) {
            self.unpack(name, &mut Unpacked(MultiGzDecoder::new(input)), depth + 1)
        } else if is_zstd(&start) {
            let mut decoder = zstd::Decoder::new(input).map_err(failed)?;
            decoder.window_log_max(MAX_WINDOW_LOG).map_err(failed)?;
            self.unpack(name, &mut Unpacked(decoder), depth + 1)
        } else if archive::is_zip(&start) {
            let mut copy = tempfile::tempfile().map_err(failed)?;
            io::copy(&mut input, &mut copy).map_err(failed)?;
            self.zip(name, copy, depth)
        } else {
            self.text(name, &mut input)
        }
    }

    fn zip(&mut self, name: &str, file: File, depth: usize) -> Result<(), ListError> {
        let failed = |error: ZipError| match error {
            ZipError::Io(_) | ZipError::InvalidArchive(_) => {
                Cause::Archive(error.to_string()).of(name)
            }
            _ => Cause::ZipFeature(error.to_string()).of(name),
        };
        let mut archive = crate::zip::open(BufReader::new(file))
            .map_err(|error| Cause::Archive(error.to_string()).of(name))?;
        if ["[Content_Types].xml", "META-INF/manifest.xml"]
            .iter()
            .any(|part| archive.index_for_name(part).is_some())
        {
            return Err(Cause::Foreign(WORKBOOK).of(name));
        }
        // Members would be lost. An archive that is cut after an inner one looks like this.
        if archive.offset() > 0 {
            return Err(Cause::Archive("its index leaves out its start".into()).of(name));
        }
        self.collection.is_packed |= archive.len() > 1;
        for index in 0..archive.len() {
            let member = archive.by_index(index).map_err(failed)?;
            let inner = String::from_utf8_lossy(member.name_raw()).replace('\\', "/");
            let path = format!("{name}/{inner}");
            if inner.ends_with('/') && member.size() == 0 {
                continue;
            } else if inner.split('/').any(is_auxiliary) {
                self.skip_file(&path)?;
            } else {
                self.unpack(&path, &mut Unpacked(member), depth + 1)?;
            }
        }
        Ok(())
    }

    fn text(&mut self, name: &str, input: &mut dyn Read) -> Result<(), ListError> {
        // A password is its bytes, whether or not they are UTF-8.
        let keeps_bytes = self.reader.is_for_text();
        let mut input = DecodeReaderBytesBuilder::new()
            .encoding((!keeps_bytes).then_some(UTF_8))
            .bom_override(true)
            .utf8_passthru(keeps_bytes)
            .build_with_buffer(input, &mut self.buffer[..])
            .map_err(|error| Cause::Io(error).of(name))?;
        let mut sink = Sink::new(self.reader, name, &mut self.collection, self.each);
        let result = match format::read(&mut input, &mut sink) {
            Ok(FileRole::List) => sink.finish(),
            Ok(FileRole::Readme) => return self.skip_file(name),
            Ok(FileRole::Index) => {
                self.files += 1;
                return self.skip_file(name);
            }
            Err(cause) => Err(cause),
        };
        self.files += 1;
        match result {
            // An empty range file failed to download, which `--allow-gaps` accepts.
            Err(Cause::NoEntry) if self.reader.allows_gaps && pwned::prefix(name).is_some() => {
                Ok(())
            }
            // That cause is the more exact, and comes at the end.
            Err(Cause::NoEntry) if self.collection.check_fields().is_err() => {
                self.empty_file.get_or_insert_with(|| name.into());
                Ok(())
            }
            result => result.map_err(|cause| cause.of(name)),
        }
    }

    fn skip_file(&mut self, file: &str) -> Result<(), ListError> {
        let row = Row::new(file, 0, b"", Outcome::Skipped(Skip::File));
        if (self.each)(row) { Ok(()) } else { Err(Cause::Stopped.of(file)) }
    }
}

fn sniff(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(SNIFF_LEN as usize);
    input.take(SNIFF_LEN).read_to_end(&mut start)?;
    Ok(start)
}

/// `infer` misses a skippable frame that is longer than the bytes that it is given.
fn is_zstd(start: &[u8]) -> bool {
    matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) || archive::is_zst(start)
}

fn has_at(bytes: &[u8], offset: usize, signature: &[u8]) -> bool {
    bytes.get(offset..).is_some_and(|rest| rest.starts_with(signature))
}

/// Whether this names a file that comes with lists and is not one, such as a licence.
fn is_auxiliary(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let is_hidden = stem.is_empty() && !matches!(name, "" | "." | "..");
    is_hidden
        || is_among(stem, "license licence copying __macosx")
        || is_among(name, "thumbs.db desktop.ini sha1.index ntlm.index")
}

/// Reports a decompressor's errors as damage to the archive.
struct Unpacked<R>(R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let is_from_below = error.raw_os_error().is_some()
                || error.get_ref().is_some_and(|inner| inner.is::<Cause>());
            if is_from_below { error } else { io::Error::other(Cause::Archive(error.to_string())) }
        })
    }
}
