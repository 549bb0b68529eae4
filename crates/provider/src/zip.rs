//! Opens a zip archive so that no member can go unseen.

use std::io::{self, Read, Seek, SeekFrom};

use zip::ZipArchive;
use zip::result::ZipError;

const HEADER_MARK: &[u8; 4] = b"PK\x01\x02";

/// The fixed part of a member's header in the index, and where its three lengths stand.
const HEADER_LEN: usize = 46;
const LENGTHS_AT: [usize; 3] = [28, 30, 32];

/// Fails if the archive is damaged, or has members that `ZipArchive` would not show.
pub fn open<R: Read + Seek>(mut input: R) -> io::Result<ZipArchive<R>> {
    let refuse = |why: &'static str| Err(io::Error::new(io::ErrorKind::InvalidData, why));
    let archive = ZipArchive::new(&mut input).map_err(explain)?;
    if archive.has_duplicate_names() {
        return refuse("two members have one name");
    }
    let (counted, start) = (archive.len(), archive.central_directory_start());
    drop(archive);
    // Without zip64 the count has 16 bits, and some writers let it wrap.
    if has_more_headers(&mut input, start, counted)? {
        return refuse("its index has more members than its end record counts");
    }
    ZipArchive::new(input).map_err(explain)
}

fn has_more_headers<R: Read + Seek>(input: &mut R, start: u64, counted: usize) -> io::Result<bool> {
    input.seek(SeekFrom::Start(start))?;
    let mut header = [0; HEADER_LEN];
    for _ in 0..counted {
        input.read_exact(&mut header)?;
        let lengths = LENGTHS_AT.map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
        input.seek_relative(lengths.into_iter().map(i64::from).sum())?;
    }
    let mut mark = [0; 4];
    input.read_exact(&mut mark)?;
    Ok(mark == *HEADER_MARK)
}

fn explain(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        error => io::Error::new(io::ErrorKind::InvalidData, error.to_string()),
    }
}
