//! A message in MIME, whose parts are its members. Mail servers hand over whole messages.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use mailparse::{ParsedMail, parse_mail};
use memchr::{memchr_iter, memmem};

use super::Unreadable;
use crate::scan::contents::FileScanner;

/// The parser needs a message in memory. This bounds it together with the messages around it.
const MAX_LEN: u64 = 128 << 20;

/// Beyond this, only one thread at a time holds messages.
const LARGE_LEN: u64 = 4 << 20;
static LARGE_MAIL: Mutex<()> = Mutex::new(());

/// These bound what the parser allocates, which is for each header line and each part.
const MAX_LINES: usize = 1 << 21;
const MAX_BOUNDARIES: usize = 1 << 16;

const MIME_HEADERS: [&[u8]; 2] = [b"content-type", b"content-transfer-encoding"];

/// Whether it starts with a header's name, or with the line that a mailbox puts first.
pub(crate) fn is_start(start: &[u8]) -> bool {
    let name = start.iter().take_while(|byte| byte.is_ascii_graphic() && **byte != b':').count();
    start.starts_with(b"From ") || name > 0 && start.get(name) == Some(&b':')
}

/// It leaves `input` at the place where it was.
pub(crate) fn read(scan: &mut FileScanner<'_, '_>, mut input: impl Read + Seek) -> io::Result<()> {
    let position = input.stream_position()?;
    let outcome = read_if_mime(scan, &mut input);
    input.seek(SeekFrom::Start(position)).and(outcome)
}

fn read_if_mime(scan: &mut FileScanner<'_, '_>, mut input: impl Read + Seek) -> io::Result<()> {
    input.rewind()?;
    if !has_mime_header(BufReader::new(&mut input))? {
        return Ok(());
    }
    scan.check_depth()?;
    let (outer_len, len) = (scan.mail_len, input.seek(SeekFrom::End(0))?);
    if outer_len + len > MAX_LEN {
        return Err(io::Error::other(format!("a message is larger than {} MiB", MAX_LEN >> 20)));
    }
    let becomes_large = (outer_len..outer_len + len).contains(&LARGE_LEN);
    let _turn = becomes_large.then(|| LARGE_MAIL.lock().unwrap_or_else(PoisonError::into_inner));
    let mut bytes = vec![0; len as usize];
    input.rewind()?;
    input.read_exact(&mut bytes)?;
    if memchr_iter(b'\n', &bytes).count() > MAX_LINES
        || memmem::find_iter(&bytes, "\n--").count() > MAX_BOUNDARIES
    {
        return Err(io::Error::other("a message has too many lines or parts"));
    }
    let message = parse_mail(&bytes).map_err(|_| io::Error::other("a message is malformed"))?;
    scan.mail_len += len;
    let outcome = read_parts(scan, &message);
    scan.mail_len = outer_len;
    outcome
}

fn has_mime_header(mut input: impl BufRead) -> io::Result<bool> {
    let mut start = Vec::new();
    loop {
        start.clear();
        input.by_ref().take(32).read_until(b'\n', &mut start)?;
        start.make_ascii_lowercase();
        match &start[..] {
            b"" | b"\n" | b"\r\n" => return Ok(false),
            line if MIME_HEADERS.iter().any(|name| line.starts_with(name)) => return Ok(true),
            [.., b'\n'] => {}
            _ => _ = input.skip_until(b'\n')?,
        }
    }
}

fn read_parts(scan: &mut FileScanner<'_, '_>, message: &ParsedMail<'_>) -> io::Result<()> {
    for (number, part) in (1..).zip(message.parts().filter(|part| part.subparts.is_empty())) {
        let name = format!("part {number}").into();
        // Only the transfer encoding is undone, since a file's hash is of its own bytes.
        match part.get_body_raw() {
            Ok(contents) => scan.member(name, &contents[..])?,
            Err(_) => {
                scan.member(name, Unreadable("a message's part has damaged Base64".into()))?
            }
        }
    }
    Ok(())
}
