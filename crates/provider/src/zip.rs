//! Opens a zip archive so that no member can go unseen.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::{memchr, memmem};
use zip::ZipArchive;
use zip::result::ZipError;

/// The start of the header before each member.
pub const MEMBER_MARK: &[u8; 4] = b"PK\x03\x04";
/// The start of a member's header in the index.
pub const INDEX_MARK: &[u8; 4] = b"PK\x01\x02";

/// The fixed parts of those headers.
pub const MEMBER_HEADER_LEN: usize = 30;
const INDEX_HEADER_LEN: usize = 46;

/// Fails if the archive is damaged, or has members that `ZipArchive` would not show.
pub fn open<R: BufRead + Seek>(input: R) -> io::Result<ZipArchive<R>> {
    match open_from(input, 0)? {
        (archive, gaps) if gaps.is_empty() => Ok(archive),
        _ => Err(invalid("a member is missing from its index")),
    }
}

/// As [`open`], but leaves to the caller the bytes before `start`, and the gaps that hold members
/// which the index leaves out.
pub fn open_from<R: BufRead + Seek>(
    mut input: R,
    start: u64,
) -> io::Result<(ZipArchive<R>, Vec<Range<u64>>)> {
    let mut covered = covered(&mut input)?;
    let len = input.seek(SeekFrom::End(0))?;
    covered.push(len..len);
    covered.sort_unstable_by_key(|span| span.start);
    let mut at = start;
    let mut gaps = Vec::new();
    for span in covered {
        // Signatures, padding and sizes lie in the gaps too, and hold no header.
        let end = span.start.min(len);
        if end.saturating_sub(at) >= MEMBER_HEADER_LEN as u64 {
            input.seek(SeekFrom::Start(at))?;
            if next_member(&mut input, end)?.is_some() {
                gaps.push(at..end);
            }
        }
        at = at.max(span.end);
    }
    Ok((ZipArchive::new(input).map_err(explain)?, gaps))
}

/// The bytes that the index accounts for.
fn covered<R: Read + Seek>(input: &mut R) -> io::Result<Vec<Range<u64>>> {
    let mut archive = ZipArchive::new(&mut *input).map_err(explain)?;
    let mut spans = Vec::new();
    let mut shown = HashSet::new();
    for index in 0..archive.len() {
        shown.insert(archive.by_index_data(index).map_err(explain)?.central_header_start());
        // One that cannot be found fails when it is read.
        if let Ok(member) = archive.by_index_raw(index)
            && let Some(data) = member.data_start()
        {
            spans.push(member.header_start()..data.saturating_add(member.compressed_size()));
        }
    }
    let why_hidden = match archive.has_duplicate_names() {
        true => "two members have one name",
        // Without zip64 the count has 16 bits, and some writers let it wrap.
        false => "its index has more members than its end record counts",
    };
    let start = archive.central_directory_start();
    let offset = archive.offset();
    drop(archive);

    let mut at = input.seek(SeekFrom::Start(start))?;
    let mut header = [0; INDEX_HEADER_LEN];
    loop {
        input.read_exact(&mut header[..4])?;
        if !header.starts_with(INDEX_MARK) {
            spans.push(start..at);
            return Ok(spans);
        }
        input.read_exact(&mut header[4..])?;
        let mut name = vec![0; short(&header, 28).into()];
        let rest = u32::from(short(&header, 30)) + u32::from(short(&header, 32));
        input.read_exact(&mut name)?;
        input.seek_relative(rest.into())?;
        if !shown.contains(&at) {
            // Tools that merge JARs repeat folders.
            if !name.ends_with(b"/") || long(&header, 24) > 0 {
                return Err(invalid(why_hidden));
            }
            let folder = offset.saturating_add(long(&header, 42).into());
            spans.push(folder..folder.saturating_add(MEMBER_HEADER_LEN as u64));
        }
        at += (INDEX_HEADER_LEN + name.len()) as u64 + u64::from(rest);
    }
}

/// Whether these bytes hold the header of a member with contents.
pub fn has_member(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, MEMBER_MARK).any(|at| bytes[at..].first_chunk().is_some_and(is_member))
}

/// Reads through the next such header that lies before `end`, which must be within the input.
pub fn next_member<R: BufRead + Seek>(
    input: &mut R,
    end: u64,
) -> io::Result<Option<[u8; MEMBER_HEADER_LEN]>> {
    let mut header = [0; MEMBER_HEADER_LEN];
    let mut left = end.saturating_sub(input.stream_position()?);
    while left >= MEMBER_HEADER_LEN as u64 {
        let block = input.fill_buf()?;
        let block = &block[..left.min(block.len() as u64) as usize];
        // A mark can straddle two blocks.
        let tail = block.len().saturating_sub(MEMBER_MARK.len() - 1);
        let skipped = memmem::find(block, MEMBER_MARK)
            .or_else(|| memchr(MEMBER_MARK[0], &block[tail..]).map(|at| tail + at))
            .unwrap_or(block.len());
        if skipped > 0 {
            input.consume(skipped);
        } else {
            input.read_exact(&mut header)?;
            if is_member(&header) {
                return Ok(Some(header));
            }
            input.seek_relative(1 - MEMBER_HEADER_LEN as i64)?;
        }
        left -= skipped.max(1) as u64;
    }
    Ok(None)
}

/// Android's tools pad with headers that have no contents.
fn is_member(header: &[u8; MEMBER_HEADER_LEN]) -> bool {
    let is_method_known = matches!(short(header, 8), 0..=20 | 93..=99);
    let size_follows = short(header, 6) & 8 != 0;
    let has_size = long(header, 18) > 0 || long(header, 22) > 0;
    header.starts_with(MEMBER_MARK) && is_method_known && (size_follows || has_size)
}

/// A header's field of 16 bits.
pub fn short(header: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([header[at], header[at + 1]])
}

/// A header's field of 32 bits.
pub fn long(header: &[u8], at: usize) -> u32 {
    u32::from(short(header, at)) | (u32::from(short(header, at + 2)) << 16)
}

fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}

fn explain(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        error => invalid(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Cursor};

    use super::*;

    #[test]
    fn a_header_is_found_across_blocks_and_after_a_false_mark() {
        let mut header = [0; MEMBER_HEADER_LEN];
        header[..4].copy_from_slice(MEMBER_MARK);
        (header[4], header[18]) = (45, 1);
        let bytes = [b"a PPK\x03\x04", &header[..]].concat();
        for capacity in 1..=bytes.len() {
            let find = |end: usize| {
                let mut input = BufReader::with_capacity(capacity, Cursor::new(&bytes));
                next_member(&mut input, end as u64).unwrap()
            };
            assert_eq!([find(bytes.len()), find(bytes.len() - 1)], [Some(header), None]);
        }
    }
}
