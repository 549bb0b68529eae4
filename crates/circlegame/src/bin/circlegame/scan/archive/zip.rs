//! zip, which is also the format of APKs, JARs and office documents.

use std::fs::File;
use std::io::ErrorKind::{FileTooLarge, InvalidInput, UnexpectedEof};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use circlegame_provider::zip::{
    INDEX_MARK, MEMBER_HEADER_LEN, MEMBER_MARK, has_member, long, next_member, open_from, short,
};
use flate2::bufread::DeflateDecoder;
use memchr::memmem;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{SizedMember, Unreadable, keeping_position};
use crate::scan::budget::CountingReader;
use crate::scan::contents::FileScanner;

const END_MARK: &[u8; 4] = b"PK\x05\x06";
const END_RECORD_LEN: usize = 22;

/// The end record lies within this many bytes of the end, since a comment can follow it.
const END_LEN: usize = END_RECORD_LEN + (1 << 16);

/// The `zip` crate holds the index in memory.
const MAX_INDEX_LEN: u64 = 64 << 20;

/// The mark that can stand before the first member of a zip that was meant to be split.
const SPLIT_MARKS: [&[u8; 4]; 2] = [b"PK\x07\x08", b"PK00"];

/// What suggests that a file is a zip.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ZipHint {
    /// It starts with a member.
    Start,
    /// It ends with an end record, or has one after an index near its end, as a zip after a program
    /// or a script does.
    End,
    /// It has the end record's mark near its end, as any program that handles zips may.
    Mark { has_member: bool },
    /// It has only a member's header somewhere, as a disk image or a compressed file may.
    Member,
}

/// Looks for the signs in a file as it goes by.
#[derive(Default)]
pub(crate) struct ZipDetector {
    end: Vec<u8>,
    has_member: bool,
}

impl ZipDetector {
    pub(crate) fn push(&mut self, block: &[u8]) {
        if self.end.len() > 4 * END_LEN {
            self.end.drain(..self.end.len() - END_LEN);
        }
        let unseen = self.end.len().saturating_sub(MEMBER_HEADER_LEN);
        self.end.extend_from_slice(block);
        self.has_member = self.has_member || has_member(&self.end[unseen..]);
    }

    pub(crate) fn hint(&self, starts_as_zip: bool) -> Option<ZipHint> {
        let end = &self.end[self.end.len().saturating_sub(END_LEN)..];
        let is_record = |at: usize| {
            end[at..].split_first_chunk::<END_RECORD_LEN>().is_some_and(|(record, comment)| {
                let index = at.checked_sub(long(record, 12) as usize);
                usize::from(short(record, 20)) == comment.len()
                    || self.has_member && index.is_some_and(|at| end[at..].starts_with(INDEX_MARK))
            })
        };
        match memmem::find_iter(end, END_MARK).map(is_record).max() {
            _ if starts_as_zip => Some(ZipHint::Start),
            Some(true) => Some(ZipHint::End),
            Some(false) => Some(ZipHint::Mark { has_member: self.has_member }),
            None => self.has_member.then_some(ZipHint::Member),
        }
    }
}

pub(crate) fn is_start(start: &[u8]) -> bool {
    let unmarked = SPLIT_MARKS.into_iter().find_map(|mark| start.strip_prefix(mark));
    unmarked.unwrap_or(start).starts_with(MEMBER_MARK)
}

/// Leaves the file's position where it was, for its other reader.
pub(crate) fn read_file(
    scan: &mut FileScanner<'_, '_>,
    file: &File,
    hint: ZipHint,
) -> io::Result<()> {
    keeping_position(file, |file| read(scan, BufReader::new(file), hint))
}

pub(crate) fn read(
    scan: &mut FileScanner<'_, '_>,
    mut input: impl BufRead + Seek,
    hint: ZipHint,
) -> io::Result<()> {
    let len = input.seek(SeekFrom::End(0))?;
    let mut left = Some(MAX_INDEX_LEN + END_LEN as u64);
    let first_look = ZipArchive::new(CountingReader(&mut input, |len| {
        left = left.and_then(|left| left.checked_sub(len));
        left.map(drop).ok_or(FileTooLarge.into())
    }));
    let first_look = first_look.map(|zip| (zip.len(), zip.offset(), first_byte(&zip)));
    let mut start = 0;
    let failure = match first_look {
        // The search for the index of a false end record reads the whole file.
        Err(_) if left.is_none() && hint == (ZipHint::Mark { has_member: false }) => return Ok(()),
        Err(_) if left.is_none() => "its index is over 64 MiB, or damaged".into(),
        // Reads that a false end record sends astray fail in these ways, and no other.
        Err(ZipError::Io(error)) if ![UnexpectedEof, InvalidInput].contains(&error.kind()) => {
            error.to_string()
        }
        Err(_) | Ok((0, ..)) if !matches!(hint, ZipHint::Start | ZipHint::End) => {
            return glean(scan, &mut input, 0..len);
        }
        Err(error) => format!("it is cut short or damaged ({error})"),
        // As when it is cut after a zip that it holds. Four bytes can be a split zip's mark.
        Ok((_, 5.., _)) if hint == ZipHint::Start => "its index leaves out its start".into(),
        Ok((.., first)) => {
            if hint != ZipHint::Start {
                start = first.min(len);
                glean(scan, &mut input, 0..start)?;
            }
            match open_from(&mut input, start) {
                Ok((archive, gaps)) if archive.is_empty() && !gaps.is_empty() => {
                    "it has more members than its end record counts".into()
                }
                Ok((archive, gaps)) => {
                    let index = archive.central_directory_start();
                    read_indexed(scan, archive)?;
                    return read_gaps(
                        scan,
                        &mut input,
                        gaps,
                        (hint != ZipHint::Start).then_some(index),
                    );
                }
                Err(error) => error.to_string(),
            }
        }
    };
    // Look for hits anyway. The zip is reported as an error whatever this finds.
    salvage(scan, &mut input, start..len).ok();
    Err(io::Error::other(format!("the zip cannot be read whole: {failure}")))
}

/// Where a zip starts after a program. Its offsets can count from either's start.
fn first_byte(archive: &ZipArchive<impl Read + Seek>) -> u64 {
    let entries = (0..archive.len()).filter_map(|index| archive.by_index_data(index).ok());
    let first = entries.map(|entry| entry.header_start()).min();
    first.map_or(0, |first| if archive.offset() > 0 { archive.offset() } else { first })
}

fn read_indexed(
    scan: &mut FileScanner<'_, '_>,
    mut archive: ZipArchive<impl Read + Seek>,
) -> io::Result<()> {
    scan.check_depth()?;
    // The index stays in memory while the archives within it are read.
    scan.budget.charge(1024 * archive.len() as u64)?;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let name = entry.name_raw().to_vec();
        let size = entry.size();
        if entry.is_dir() && size == 0 {
            continue;
        }
        // Members can overlap, so the compressed bytes are charged to the budget too.
        scan.budget.charge(size.max(entry.compressed_size()))?;
        let is_encrypted = entry.encrypted();
        let why = match archive.by_index(index) {
            Ok(contents) => {
                scan.member(name, SizedMember { contents, left: size })?;
                continue;
            }
            Err(_) if is_encrypted => "it is encrypted".into(),
            Err(error) => error.to_string(),
        };
        scan.member(name, Unreadable(why))?;
    }
    Ok(())
}

/// A tool that updates a zip in place can leave old members there, so they are not errors. What lies
/// after `end` belongs to the program that holds the zip.
fn read_gaps(
    scan: &mut FileScanner<'_, '_>,
    input: &mut (impl BufRead + Seek),
    gaps: Vec<Range<u64>>,
    end: Option<u64>,
) -> io::Result<()> {
    let mut is_whole = true;
    for gap in gaps {
        match end.is_some_and(|end| gap.start >= end) {
            true => glean(scan, input, gap)?,
            false => is_whole &= salvage(scan, input, gap)?,
        }
    }
    let why = "the zip has a member that is missing from its index and cannot be read";
    if is_whole { Ok(()) } else { Err(io::Error::other(why)) }
}

/// Looks for hits in bytes that need not be a zip, so an unreadable member is no error.
fn glean(
    scan: &mut FileScanner<'_, '_>,
    input: &mut (impl BufRead + Seek),
    within: Range<u64>,
) -> io::Result<()> {
    let was_guessing = std::mem::replace(&mut scan.is_guessing, true);
    let outcome = salvage(scan, input, within);
    scan.is_guessing = was_guessing;
    outcome.map(drop)
}

/// Finds members by the header before each, so that hits still show without an index. The crate's
/// reader of streams stops at the first whose size comes after it, as all do in a JAR.
/// Says whether it could open all that it found.
fn salvage(
    scan: &mut FileScanner<'_, '_>,
    input: &mut (impl BufRead + Seek),
    within: Range<u64>,
) -> io::Result<bool> {
    const STORED: u16 = 0;
    const DEFLATED: u16 = 8;
    const MAX_NAME_LEN: u16 = 4096;
    input.seek(SeekFrom::Start(within.start))?;
    let budget = scan.budget;
    let mut is_whole = true;
    while let Some(header) = next_member(input, within.end)? {
        let is_encrypted = short(&header, 6) & 1 == 1;
        let method = short(&header, 8);
        let len = long(&header, 18);
        let name_len = short(&header, 26);
        let extra_len = short(&header, 28);
        let is_readable = method == DEFLATED || (method == STORED && len == long(&header, 22));
        // A false header must not swallow the true ones after it.
        if is_encrypted
            || !is_readable
            || name_len > MAX_NAME_LEN
            || input.stream_position()? + u64::from(name_len) + u64::from(extra_len) > within.end
        {
            is_whole = false;
            input.seek_relative(1 - MEMBER_HEADER_LEN as i64)?;
            continue;
        }
        scan.check_depth()?;
        let mut name = vec![0; name_len.into()];
        let mut extra = vec![0; extra_len.into()];
        input.read_exact(&mut name)?;
        input.read_exact(&mut extra)?;
        let len = zip64_len(&extra).unwrap_or(len.into());
        let left = within.end.saturating_sub(input.stream_position()?);
        if method == DEFLATED {
            scan.member(name, budget.meter(DeflateDecoder::new(input.take(left))))?;
        } else if len > 0 {
            scan.member(name, SizedMember { contents: input.take(len.min(left)), left: len })?;
        } else {
            is_whole &= name.ends_with(b"/");
        }
    }
    Ok(is_whole)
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
