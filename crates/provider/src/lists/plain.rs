//! Reads a list that has one hash on each line.

use std::io::{self, BufRead, Read};

use circlegame_core::{Identifier, IdentifierError, Kind};

/// The longest line. Anything longer is not a list, and must not fill the memory.
const MAX_LINE_LEN: usize = 1 << 20;

/// The rows of a list with one MD5, SHA-1 or SHA-256 hash on each line, in hex of either case.
///
/// It skips blank lines and `#` comments, whole or after a hash. Lines end in LF or CRLF.
pub struct HashList<R> {
    reader: R,
    kind: Option<Kind>,
    line: u64,
    buffer: Vec<u8>,
}

/// A line that is neither blank nor a comment.
#[non_exhaustive]
pub struct Row<'a> {
    /// The line's number, from 1.
    pub line: u64,
    /// What stands there, without a comment or surrounding space.
    pub text: &'a [u8],
    /// The identifier, or why the text is none.
    pub identifier: Result<Identifier, IdentifierError>,
}

/// A list cannot be read to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The line with this number is too long.
    #[error("line {0} is longer than 1 MiB, so this is not a list of hashes")]
    LongLine(u64),
    /// The line with this number has a lone carriage return, which may hide further rows.
    #[error(
        "line {0} has a carriage return in the middle; save the list with LF or CRLF line ends"
    )]
    LineEnds(u64),
    /// The line with this number has a zero byte.
    #[error(
        "line {0} has a zero byte, so the list is compressed or UTF-16; give it as plain UTF-8"
    )]
    NotText(u64),
}

impl<R: BufRead> HashList<R> {
    /// Reads hashes of the given kind, or with `None` tells the kinds apart by their length.
    pub fn new(reader: R, kind: Option<Kind>) -> Self {
        Self { reader, kind, line: 0, buffer: Vec::new() }
    }

    /// The next row, or `None` at the end.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, ListError> {
        loop {
            self.buffer.clear();
            self.line += 1;
            let mut reader = (&mut self.reader).take(MAX_LINE_LEN as u64 + 1);
            if reader.read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            } else if self.buffer.contains(&0) {
                return Err(ListError::NotText(self.line));
            } else if self.buffer.trim_ascii().contains(&b'\r') {
                return Err(ListError::LineEnds(self.line));
            } else if self.buffer.len() > MAX_LINE_LEN {
                return Err(ListError::LongLine(self.line));
            } else if !content(&self.buffer).is_empty() {
                break;
            }
        }
        let text = content(&self.buffer);
        let hex = str::from_utf8(text).map_err(|_| IdentifierError::NotHex);
        let identifier = hex.and_then(|hex| match self.kind {
            Some(kind) => Identifier::parse(kind, hex),
            None => Identifier::from_hex(hex),
        });
        Ok(Some(Row { line: self.line, text, identifier }))
    }
}

fn content(line: &[u8]) -> &[u8] {
    // On any line, since joining files leaves byte order marks in the middle.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.split(|byte| *byte == b'#').next().unwrap_or(line).trim_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Rows = Vec<(u64, Result<Kind, IdentifierError>)>;

    fn read(text: impl AsRef<[u8]>, kind: Option<Kind>) -> Result<Rows, ListError> {
        let (mut list, mut rows) = (HashList::new(text.as_ref(), kind), Vec::new());
        while let Some(row) = list.next_row()? {
            rows.push((row.line, row.identifier.map(|identifier| identifier.kind())));
        }
        Ok(rows)
    }

    #[test]
    fn comments_blanks_marks_and_line_ends_are_no_rows() {
        let (md5, sha1, sha256) = ("a".repeat(32), "B".repeat(40), "c".repeat(64));
        let text = format!("\u{feff}# {md5}\r\n\r\n {md5} # note\n\u{feff}{sha1}\r\n\t\n{sha256}");
        let expected = [(3, Ok(Kind::MD5)), (4, Ok(Kind::SHA1)), (6, Ok(Kind::SHA256))];
        assert_eq!(read(text, None).unwrap(), expected);
    }

    #[test]
    fn a_bad_row_keeps_its_line_number() {
        let text = format!("{}\n{}\n{}", "a".repeat(31), "g".repeat(32), "a".repeat(40));
        let wrong = Err(IdentifierError::WrongLength(Kind::MD5));
        let expected = [(1, wrong), (2, Err(IdentifierError::NotHex)), (3, wrong)];
        assert_eq!(read(text, Some(Kind::MD5)).unwrap(), expected);
    }

    #[test]
    fn what_is_no_list_is_refused() {
        assert!(matches!(read("a".repeat(MAX_LINE_LEN + 1), None), Err(ListError::LongLine(1))));
        assert!(matches!(read(b"\n\xff\xfea\0", None), Err(ListError::NotText(2))));
        // Otherwise the comment would swallow every row after it.
        assert!(matches!(read("# title\raaaa\r", None), Err(ListError::LineEnds(1))));
    }
}
