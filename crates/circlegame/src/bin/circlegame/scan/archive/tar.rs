//! tar, from Version 7 Unix to POSIX.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use tar::{Archive, Entry, Header};

use super::{SizedMember, Unreadable, damaged, skip};
use crate::scan::budget::CountingReader;
use crate::scan::contents::FileScanner;

pub(crate) const BLOCK_LEN: usize = 512;

/// The `tar` crate holds a member's long name and attributes in memory.
const MAX_HEADERS_LEN: u64 = 4 << 20;

/// An old tar has no mark, and shows only by its checksum or, if it is damaged, by its layout.
pub(crate) fn is_start(start: &[u8]) -> bool {
    let mark = start.get(257..).unwrap_or_default();
    if mark.starts_with(b"ustar\x0000") || mark.starts_with(b"ustar  \0") {
        return true;
    } else if start.len() < BLOCK_LEN {
        return false;
    }
    let header = Header::from_byte_slice(start);
    // The checksum counts its own field as spaces. Some writers took bytes as signed.
    let bytes = start[..148].iter().chain(b"        ").chain(&start[156..]);
    let sums: [i64; 2] = [
        bytes.clone().map(|byte| i64::from(*byte)).sum(),
        bytes.map(|byte| i64::from(byte.cast_signed())).sum(),
    ];
    // The end of the name's padding, then the mode, owners, size, time and checksum in octal.
    let is_laid_out = start[98..100] == [0, 0]
        && start[100..156].iter().all(|byte| matches!(byte, 0 | b' ' | b'0'..=b'7'))
        && [134, 146].iter().all(|last_digit| start[*last_digit].is_ascii_digit());
    header.cksum().is_ok_and(|sum| is_laid_out || sums.contains(&sum.into()))
        && header.entry_size().is_ok()
}

/// Reads on after the end mark, since archives can be joined.
pub(crate) fn read(scan: &mut FileScanner<'_, '_>, input: &mut dyn BufRead) -> io::Result<()> {
    loop {
        read_one(scan, input)?;
        if !skip(input, |byte| *byte == 0)? {
            return Ok(());
        }
    }
}

fn read_one(scan: &mut FileScanner<'_, '_>, input: &mut dyn BufRead) -> io::Result<()> {
    let headers_left = Cell::new(None::<u64>);
    let is_at_end = Cell::new(false);
    let mut archive = Archive::new(CountingReader(input, |len| {
        is_at_end.set(len == 0);
        if let Some(left) = headers_left.get() {
            let too_long = || io::Error::other("a member has over 4 MiB of headers");
            headers_left.set(Some(left.checked_sub(len).ok_or_else(too_long)?));
        }
        Ok(())
    }));
    let mut entries = archive.entries()?;
    loop {
        headers_left.set(Some(MAX_HEADERS_LEN));
        let Some(entry) = entries.next() else { break };
        let mut entry = entry.map_err(|error| damaged("tar", explain(error)))?;
        if entry.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        headers_left.set(None);
        member(scan, &mut entry)?;
    }
    // The crate takes the end of its input for an end mark.
    match is_at_end.get() {
        true => Err(damaged("tar", io::Error::other("it has no end mark"))),
        false => Ok(()),
    }
}

fn member(scan: &mut FileScanner<'_, '_>, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
    let kind = entry.header().entry_type();
    let size = entry.size();
    // Links, folders and devices have no contents.
    if size == 0 && !kind.is_file() {
        return Ok(());
    }
    let name = entry.path_bytes().into_owned();
    // The crate would give these without their holes, and so with another hash.
    let mut attributes = entry.pax_extensions()?.into_iter().flatten().flatten();
    if attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")) {
        let why = "it is a sparse file in the pax format, which is not supported";
        scan.member(name, Unreadable(why.into()))?;
        return io::copy(entry, &mut io::sink()).map(drop);
    } else if kind.is_gnu_sparse() {
        scan.budget.charge(size)?;
    }
    scan.member(name, SizedMember { contents: entry, left: size })
}

/// The crate's messages about a bad field quote the header, which is then any 100 bytes.
fn explain(error: io::Error) -> io::Error {
    match error.to_string().starts_with("numeric field") {
        true => io::Error::other("a header is not valid"),
        false => error,
    }
}
