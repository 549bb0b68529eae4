//! A message in MIME, whose parts are its members. Mail servers hand over whole messages.
//!
//! Mail programs differ on a malformed message, so one that is not understood is an error.

mod part;

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::mem;
use std::sync::{Mutex, PoisonError};

use super::{Unreadable, keeping_position};
use crate::scan::contents::FileScanner;
use part::{Contents, ENCODING, TYPE, decode, lines, split, with_line_ends};

/// A message is read into memory. This bounds it together with the messages around it.
const MAX_LEN: u64 = 128 << 20;

/// Beyond this, only one thread at a time holds messages.
const LARGE_LEN: u64 = 4 << 20;
static LARGE_MAIL: Mutex<()> = Mutex::new(());

const MAX_PARTS: usize = 1 << 14;
const MAX_NESTING: usize = 32;

/// What a mailbox, or a mail server, puts before each message.
const ENVELOPE: &[u8] = b"From ";

/// Whether it starts with a header's name or an envelope.
pub(crate) fn is_start(start: &[u8]) -> bool {
    let start = &start[prefix_len(start)..];
    start.starts_with(ENVELOPE) || is_header(start)
}

/// It leaves `input` at the place where it was.
pub(crate) fn read(
    scan: &mut FileScanner<'_, '_>,
    start: &[u8],
    input: impl Read + Seek,
) -> io::Result<()> {
    let prefix_len = prefix_len(start);
    let has_envelope = start[prefix_len..].starts_with(ENVELOPE);
    keeping_position(input, |input| read_from(scan, prefix_len as u64, has_envelope, input))
}

/// What an editor or a mail program saves before a message: a byte order mark, blank lines, the
/// length in Apple's `.emlx`, or a quote's mark.
fn prefix_len(start: &[u8]) -> usize {
    let rest = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let is_prefix =
        |byte: &&u8| byte.is_ascii_whitespace() || byte.is_ascii_digit() || **byte == b'>';
    start.len() - rest.len() + rest.iter().take_while(is_prefix).count()
}

fn is_header(line: &[u8]) -> bool {
    let name = line.iter().take_while(|byte| byte.is_ascii_graphic() && **byte != b':').count();
    name > 0 && line.get(name) == Some(&b':')
}

fn read_from(
    scan: &mut FileScanner<'_, '_>,
    offset: u64,
    has_envelope: bool,
    mut input: impl Read + Seek,
) -> io::Result<()> {
    input.seek(SeekFrom::Start(offset))?;
    if !has_mime_header(BufReader::new(&mut input), has_envelope)? {
        return Ok(());
    }
    scan.check_depth()?;
    let (outer_len, len) = (scan.mail_len, input.seek(SeekFrom::End(0))?.saturating_sub(offset));
    if outer_len + len > MAX_LEN {
        return Err(io::Error::other(format!("a message is larger than {} MiB", MAX_LEN >> 20)));
    }
    let becomes_large = (outer_len..outer_len + len).contains(&LARGE_LEN);
    let _turn = becomes_large.then(|| LARGE_MAIL.lock().unwrap_or_else(PoisonError::into_inner));
    let mut message = vec![0; len as usize];
    input.seek(SeekFrom::Start(offset))?;
    input.read_exact(&mut message)?;
    scan.mail_len += len;
    let outcome = read_part(scan, &message, 0, &mut 0);
    scan.mail_len = outer_len;
    if has_envelope && is_mailbox(&message) {
        return Err(io::Error::other("it is a mailbox of several messages"));
    }
    outcome
}

/// After an envelope it looks at every line, since a later message may be the first with parts.
fn has_mime_header(mut input: impl BufRead, has_envelope: bool) -> io::Result<bool> {
    let mut start = Vec::new();
    loop {
        start.clear();
        input.by_ref().take(32).read_until(b'\n', &mut start)?;
        start.make_ascii_lowercase();
        match &start[..] {
            b"" => return Ok(false),
            b"\n" | b"\r\n" if !has_envelope => return Ok(false),
            line if [TYPE, ENCODING].iter().any(|it| line.starts_with(it.as_bytes())) => {
                return Ok(true);
            }
            [.., b'\n'] => {}
            _ => _ = input.skip_until(b'\n')?,
        }
    }
}

fn is_mailbox(bytes: &[u8]) -> bool {
    let mut lines = lines(bytes).skip(1).peekable();
    while let Some(line) = lines.next() {
        if line.starts_with(ENVELOPE) && lines.peek().is_some_and(|next| is_header(next)) {
            return true;
        }
    }
    false
}

/// A part that cannot be read does not keep the others from being read.
fn read_part(
    scan: &mut FileScanner<'_, '_>,
    part: &[u8],
    nesting: usize,
    parts: &mut usize,
) -> io::Result<()> {
    *parts += 1;
    if *parts > MAX_PARTS || nesting > MAX_NESTING {
        return Err(io::Error::other("a message has too many parts, or nests them too deep"));
    }
    let name = Vec::from(format!("part {parts}"));
    match decode(part) {
        Ok(Contents::Parts(body, boundary)) => {
            split(body, &boundary).try_for_each(|part| read_part(scan, part, nesting + 1, parts))
        }
        Ok(Contents::Exact(contents)) => scan.member(name, &contents[..]),
        Ok(Contents::Lines(contents)) => {
            scan.member(name.clone(), &contents[..])?;
            let was_guessing = mem::replace(&mut scan.is_guessing, true);
            let others =
                [&b"\n"[..], b"\r\n"].into_iter().map(|end| with_line_ends(&contents, end));
            let outcome = others
                .filter(|other| *other != contents)
                .try_for_each(|other| scan.member(name.clone(), &other[..]));
            scan.is_guessing = was_guessing;
            outcome
        }
        Err(why) => scan.member(name, Unreadable(format!("a message's part {why}"))),
    }
}
