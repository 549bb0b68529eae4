//! zip, which is also the format of APKs, JARs and office documents.

use std::fs::File;
use std::io::ErrorKind::{FileTooLarge, InvalidInput, UnexpectedEof};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::DeflateDecoder;
use memchr::memmem;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{Stated, Unreadable};
use crate::scan::budget::Metered;
use crate::scan::contents::Scan;

const MEMBER_MARK: &[u8; 4] = b"PK\x03\x04";
const END_MARK: &[u8; 4] = b"PK\x05\x06";
const END_RECORD_LEN: usize = 22;

/// The end record lies within this many bytes of the end, since a comment can follow it.
pub(crate) const END_LEN: usize = END_RECORD_LEN + (1 << 16);

/// The `zip` crate holds the index in memory.
const MAX_INDEX_LEN: u64 = 64 << 20;

/// What suggests that a file is a zip.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signs {
    /// It starts with a member.
    Start,
    /// It ends with an end record, as a zip after a program or a script does.
    End,
    /// It has the end record's mark near its end, as any program that handles zips may.
    Mark,
}

impl Signs {
    pub(crate) fn find(starts_as_zip: bool, end: &[u8]) -> Option<Self> {
        let end = &end[end.len().saturating_sub(END_LEN)..];
        let ends_file = |at: usize| match end[at..].split_first_chunk::<END_RECORD_LEN>() {
            Some(([.., low, high], comment)) => {
                usize::from(u16::from_le_bytes([*low, *high])) == comment.len()
            }
            None => false,
        };
        match memmem::find_iter(end, END_MARK).map(ends_file).max() {
            _ if starts_as_zip => Some(Self::Start),
            Some(true) => Some(Self::End),
            found => found.map(|_| Self::Mark),
        }
    }
}

pub(crate) fn is_start(start: &[u8]) -> bool {
    start.starts_with(MEMBER_MARK)
}

/// Leaves the file's position where it was, for its other reader.
pub(crate) fn read_file(scan: &mut Scan<'_, '_>, mut file: &File, signs: Signs) -> io::Result<()> {
    let position = file.stream_position()?;
    let outcome = read(scan, BufReader::new(file), signs);
    file.seek(SeekFrom::Start(position)).and(outcome)
}

pub(crate) fn read(
    scan: &mut Scan<'_, '_>,
    mut input: impl BufRead + Seek,
    signs: Signs,
) -> io::Result<()> {
    let mut left = Some(MAX_INDEX_LEN + END_LEN as u64);
    let first_look = ZipArchive::new(Metered(&mut input, |len| {
        left = left.and_then(|left| left.checked_sub(len));
        left.map(drop).ok_or(FileTooLarge.into())
    }));
    let failure = match first_look.map(|archive| (archive.len(), archive.offset())) {
        Err(_) if left.is_none() => "its index is over 64 MiB, or damaged".into(),
        // Reads that a false end record sends astray fail in these ways, and no other.
        Err(ZipError::Io(error)) if ![UnexpectedEof, InvalidInput].contains(&error.kind()) => {
            error.to_string()
        }
        Err(_) | Ok((0, _)) if signs == Signs::Mark => return Ok(()),
        Err(error) => format!("it is cut short or damaged ({error})"),
        // As when it is cut after a zip that it holds.
        Ok((_, 1..)) if signs == Signs::Start => "its index leaves out its start".into(),
        Ok(_) => match circlegame_provider::zip::open(&mut input) {
            Ok(archive) => return read_indexed(scan, archive),
            Err(error) => error.to_string(),
        },
    };
    // It is an error whatever this finds.
    salvage(scan, &mut input).ok();
    Err(io::Error::other(format!("the zip cannot be read whole: {failure}")))
}

fn read_indexed(
    scan: &mut Scan<'_, '_>,
    mut archive: ZipArchive<impl Read + Seek>,
) -> io::Result<()> {
    scan.check_depth()?;
    // The index stays in memory while the archives within it are read.
    scan.budget.charge(1024 * archive.len() as u64)?;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let (name, size) = (entry.name_raw().to_vec(), entry.size());
        if entry.is_dir() && size == 0 {
            continue;
        }
        // Members can share their bytes, so reading those is paid for too.
        scan.budget.charge(size.max(entry.compressed_size()))?;
        let is_encrypted = entry.encrypted();
        let why = match archive.by_index(index) {
            Ok(contents) => {
                scan.member(name, Stated { contents, left: size })?;
                continue;
            }
            Err(_) if is_encrypted => "it is encrypted".into(),
            Err(error) => error.to_string(),
        };
        scan.member(name, Unreadable(why))?;
    }
    Ok(())
}

/// Finds members by the header before each, so that hits still show without an index. The crate's
/// reader of streams stops at the first whose size comes after it, as all do in a JAR.
fn salvage(scan: &mut Scan<'_, '_>, input: &mut (impl BufRead + Seek)) -> io::Result<()> {
    const STORED: u16 = 0;
    const DEFLATED: u16 = 8;
    scan.check_depth()?;
    input.rewind()?;
    let budget = scan.budget;
    // It ends with the error of a read at the end.
    loop {
        let mut mark = [0; 4];
        while mark != *MEMBER_MARK {
            if !mark.contains(&MEMBER_MARK[0]) {
                input.skip_until(MEMBER_MARK[0])?;
                mark[3] = MEMBER_MARK[0];
            }
            mark.rotate_left(1);
            input.read_exact(&mut mark[3..])?;
        }
        let mut header = [0; 26];
        input.read_exact(&mut header)?;
        let field = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let (is_encrypted, method) = (field(2) & 1 == 1, field(4));
        let (mut name, mut extra) = (vec![0; field(22).into()], vec![0; field(24).into()]);
        input.read_exact(&mut name)?;
        input.read_exact(&mut extra)?;
        let len = zip64_len(&extra).unwrap_or(u64::from(field(14)) | (u64::from(field(16)) << 16));
        match method {
            _ if is_encrypted => (),
            STORED if len > 0 => {
                scan.member(name, Stated { contents: input.take(len), left: len })?
            }
            DEFLATED => scan.member(name, budget.meter(DeflateDecoder::new(&mut *input)))?,
            _ => (),
        }
    }
}

/// A member's size, if its extra fields state it.
fn zip64_len(mut extra: &[u8]) -> Option<u64> {
    loop {
        let ([id @ .., low, high], rest) = extra.split_first_chunk::<4>()?;
        let (data, rest) = rest.split_at_checked(u16::from_le_bytes([*low, *high]).into())?;
        if *id == [1, 0] {
            return data.first_chunk().copied().map(u64::from_le_bytes);
        }
        extra = rest;
    }
}
