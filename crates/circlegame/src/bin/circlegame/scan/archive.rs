//! The archive formats. Each hands its members to a [`FileScanner`](super::contents::FileScanner), and fails
//! unless it has shown them all.

pub(super) mod gzip;
pub(super) mod mail;
pub(super) mod tar;
pub(super) mod zip;

use std::io::{self, BufRead, Read, Seek, SeekFrom};

const CUT_SHORT: &str = "it is cut short";

/// A member whose stated size has been charged to the budget. Any other length is an error.
struct SizedMember<R> {
    contents: R,
    left: u64,
}

/// A member that cannot be opened, and why.
struct Unreadable(String);

impl<R: Read> Read for SizedMember<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.contents.read(buffer)?;
        if len == 0 && !buffer.is_empty() && self.left > 0 {
            return Err(io::Error::other(CUT_SHORT));
        }
        let left = self.left.checked_sub(len as u64);
        self.left = left.ok_or_else(|| io::Error::other("it is longer than its archive states"))?;
        Ok(len)
    }
}

impl Read for Unreadable {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(self.0.clone()))
    }
}

/// Lets `read` move about, and then puts the position back, for the input's other reader.
pub(crate) fn keeping_position<S: Seek, T>(
    mut input: S,
    read: impl FnOnce(&mut S) -> io::Result<T>,
) -> io::Result<T> {
    let position = input.stream_position()?;
    let outcome = read(&mut input);
    input.seek(SeekFrom::Start(position)).and(outcome)
}

/// Steps over padding, and says whether anything follows it.
fn skip(input: &mut dyn BufRead, is_padding: fn(&u8) -> bool) -> io::Result<bool> {
    loop {
        let block = input.fill_buf()?;
        let len = block.len();
        let padding = block.iter().copied().take_while(is_padding).count();
        input.consume(padding);
        if len == 0 || padding < len {
            return Ok(len > 0);
        }
    }
}

fn damaged(format: &str, error: io::Error) -> io::Error {
    io::Error::other(format!("the {format} is cut short or damaged ({error})"))
}
