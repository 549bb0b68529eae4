//! Hashes a file and, if it is an archive, its members, all in one pass.

use std::fs::File;
use std::io::ErrorKind::FileTooLarge;
use std::io::{self, BufRead, BufReader, Read, Write};

use circlegame::{FileHasher, Kind};

use super::archive::{gzip, mail, tar, zip};
use super::budget::{CountingReader, MEMBER_COST, UnpackBudget};
use super::hashing::Settings;
use super::records::{FileInfo, Hashes, RecordWriter};
use super::walk::FoundFile;
use crate::options::is_stdin;
use crate::spool::Spool;

/// The most archives within each other. A `.tar.gz` is two.
const MAX_DEPTH: usize = 16;

/// A zip is read from its end, so a stream that may be one is copied. One that does not start as a
/// zip is copied only up to this length.
const MAX_COPY_LEN: u64 = 1 << 30;

const BUFFER_LEN: usize = 1 << 16;

/// Hashes one file and the members of its archives.
pub(super) struct FileScanner<'a, 'b> {
    settings: &'a Settings,
    pub(super) budget: &'a UnpackBudget,
    writer: &'a mut RecordWriter<'b>,
    path: &'a [u8],
    member: Vec<Vec<u8>>,
    /// Whether what is being read may be no member at all, so that only its hits count.
    pub(super) is_guessing: bool,
    /// The bytes of the messages that are open, each of which is in memory.
    pub(super) mail_len: u64,
}

/// Hashes what is read through it.
struct Hashing<'a> {
    input: &'a mut dyn Read,
    hasher: FileHasher,
    len: u64,
    /// A decoder can go on after an error as if its input had ended, so the first one is kept.
    failure: Option<String>,
}

/// Records the file, whatever goes wrong. With no settings it is not read.
pub(super) fn scan(found: FoundFile, settings: Option<&Settings>, writer: &mut RecordWriter<'_>) {
    let path = found.path.as_os_str().as_encoded_bytes().to_vec();
    let is_stream = is_stdin(&found.path);
    match (found.open(), settings) {
        (Ok(file), Some(settings)) => {
            scan_input(&path, &file, (!is_stream).then_some(&file), settings, writer);
        }
        (opened, _) => {
            let fault = opened.err().map(|error| error.to_string());
            let hashes = settings.map(|settings| Hashes::stand_in(&settings.hasher));
            let info = FileInfo { path, member: Vec::new(), hashes: Vec::new(), fault };
            writer.push(info, hashes.unwrap_or_default());
        }
    }
}

/// Records what `input` holds. `file` has the same bytes, and saves a copy.
pub(super) fn scan_input(
    path: &[u8],
    input: impl Read,
    file: Option<&File>,
    settings: &Settings,
    writer: &mut RecordWriter<'_>,
) {
    let budget =
        &UnpackBudget::new(file.and_then(|it| it.metadata().ok()).map_or(0, |it| it.len()));
    let mut len = 0;
    let mut input = CountingReader(input, |more| {
        len += more;
        budget.note_size(len);
        Ok(())
    });
    let member = Vec::new();
    FileScanner { settings, budget, writer, path, member, is_guessing: false, mail_len: 0 }
        .read(&mut input, file);
}

impl FileScanner<'_, '_> {
    /// The name of what is being read.
    pub(super) fn name(&self) -> &[u8] {
        self.member.last().map_or(self.path, Vec::as_slice)
    }

    /// Records a member of what is being read, with any fault of its own. It fails only when the
    /// budget is overdrawn.
    pub(super) fn member(&mut self, name: Vec<u8>, mut contents: impl Read) -> io::Result<()> {
        let names: usize = self.member.iter().map(Vec::len).sum();
        self.budget.charge(MEMBER_COST + (names + name.len()) as u64)?;
        self.member.push(name);
        self.read(&mut contents, None);
        self.member.pop();
        self.budget.charge(0)
    }

    /// `file` has the same bytes as `input`, and saves a copy.
    fn read(&mut self, input: &mut dyn Read, file: Option<&File>) {
        let hasher = self.settings.hasher.clone();
        let hashing = Hashing { input, hasher, len: 0, failure: None };
        let mut input = BufReader::with_capacity(BUFFER_LEN, hashing);
        let opened =
            if self.settings.opens_archives { self.open(&mut input, file) } else { Ok(()) };
        // An archive's own hash covers what its reader left, too.
        let drained = io::copy(&mut input, &mut io::sink());

        let Hashing { hasher, len, failure, .. } = input.into_inner();
        // A damaged member can still have all of its contents, so those are asked about.
        let is_hashed = failure.is_none() || len > 0;
        let fault = failure.or(opened.and(drained).err().map(|error| error.to_string()));
        if self.is_guessing && !is_hashed {
            return;
        }
        let fault = fault.filter(|_| !self.is_guessing);
        let kinds = Kind::OF_FILES.into_iter().filter(|_| is_hashed);
        let hashes = kinds.map(|kind| hasher.hash(kind).unwrap_or_default()).collect();
        let info = FileInfo { path: self.path.into(), member: self.member.clone(), hashes, fault };
        self.writer.push(info, Hashes::new(&hasher.finish()));
    }

    /// Reads the members, if it is an archive.
    fn open(&mut self, input: &mut dyn BufRead, file: Option<&File>) -> io::Result<()> {
        let mut start = Vec::with_capacity(tar::BLOCK_LEN);
        input.take(tar::BLOCK_LEN as u64).read_to_end(&mut start)?;
        let mut input = start.as_slice().chain(input);
        // A tar starts with a name, which could be any other format's mark.
        if tar::is_start(&start) {
            self.check_depth()?;
            return tar::read(self, &mut input);
        } else if gzip::is_start(&start) {
            self.check_depth()?;
            return gzip::read(self, &mut input);
        }

        let starts_as_zip = zip::is_start(&start);
        let mut copy = file.is_none().then(|| Ok(Spool::default()));
        let mut detector = zip::ZipDetector::default();
        let read = each_block(&mut input, |block| {
            detector.push(block);
            if let Some(Ok(spool)) = &mut copy {
                let written = match starts_as_zip || spool.len() < MAX_COPY_LEN {
                    true => spool.write_all(block),
                    false => Err(io::Error::new(
                        FileTooLarge,
                        "it ends as a zip does, but starts otherwise and is over 1 GiB",
                    )),
                };
                if let Err(error) = written {
                    copy = Some(Err(error));
                }
            }
        });
        let as_mail = match (self.settings.opens_mail && mail::is_start(&start), &mut copy, file) {
            (true, Some(Ok(copy)), _) => mail::read(self, &start, copy),
            (true, Some(Err(error)), _) => Err(io::Error::new(error.kind(), error.to_string())),
            (true, None, Some(file)) => mail::read(self, &start, file),
            _ => Ok(()),
        };
        let opened = match (detector.hint(starts_as_zip), copy, file) {
            (Some(hint), Some(Ok(copy)), _) => zip::read(self, copy, hint),
            (Some(zip::ZipHint::Member), Some(Err(error)), _) if error.kind() == FileTooLarge => {
                Ok(())
            }
            (Some(_), Some(Err(error)), _) => Err(error),
            (Some(hint), None, Some(file)) => zip::read_file(self, file, hint),
            _ => Ok(()),
        };
        read.and(as_mail).and(opened)
    }

    /// Fails if what is being read lies too deep to be opened.
    pub(super) fn check_depth(&self) -> io::Result<()> {
        if self.member.len() < MAX_DEPTH {
            return Ok(());
        }
        Err(io::Error::other(format!("archives are nested more than {MAX_DEPTH} deep")))
    }
}

fn each_block(input: &mut dyn BufRead, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    while let block @ [_, ..] = input.fill_buf()? {
        each(block);
        let len = block.len();
        input.consume(len);
    }
    Ok(())
}

impl Read for Hashing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(io::Error::other(failure.clone()));
            }
            match self.input.read(buffer) {
                Ok(len) => {
                    self.hasher.update(&buffer[..len]);
                    self.len += len as u64;
                    return Ok(len);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => (),
                Err(error) => self.failure = Some(error.to_string()),
            }
        }
    }
}
