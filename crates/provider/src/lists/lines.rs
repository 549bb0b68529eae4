//! Splits a stream into lines, which end in LF, CRLF or CR.

use std::borrow::Cow;
use std::io::Read;

use rayon::prelude::*;

use super::error::Cause;
use super::words::{bare, has_odd_quote, is_comment};

/// The longest line. Anything longer is not a list, and must not fill the memory.
pub(super) const MAX_LINE_LEN: usize = 1 << 20;

/// The longest file in a format that is held in memory.
const MAX_WHOLE_LEN: usize = 64 << 20;

/// How much is read to guess the format, and how much at once after that.
const START_LEN: usize = 1 << 18;
const BLOCK_LEN: usize = 1 << 20;

/// The most lines that a guess looks at, beside comments.
const HEAD_LINES: usize = 200;

/// The most lines that are held, those that are prepared at once, and the fewest that are worth
/// waking a core for.
const GROUP_LINES: usize = 1 << 14;
const PART_LINES: usize = 1 << 11;
const TASK_LINES: usize = 256;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) number: u64,
    pub(super) bytes: &'a [u8],
    pub(super) follows_blank: bool,
}

impl<'a> Line<'a> {
    /// It differs from the bytes only in a list of passwords, which is not decoded.
    pub(super) fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes)
    }
}

/// A last line that has no line end, and the one before it.
pub(super) struct LastLine {
    pub(super) number: u64,
    pub(super) text: String,
    pub(super) previous: String,
}

pub(super) struct LineReader<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<u8>,
    has_ended: bool,
    cursor: Cursor,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    at: usize,
    number: u64,
    was_blank: bool,
    /// Whether a CR that no LF follows is part of its line.
    keeps_cr: bool,
}

impl<'a> LineReader<'a> {
    pub(super) fn new(input: &'a mut dyn Read) -> Result<Self, Cause> {
        let buffer = Vec::with_capacity(START_LEN);
        let mut lines = Self { input, buffer, has_ended: false, cursor: Cursor::default() };
        lines.refill(START_LEN)?;
        Ok(lines)
    }

    /// Lets a lone CR end a line only if that is how most lines end. Elsewhere it is a character.
    pub(super) fn keep_stray_cr(&mut self) {
        let number = |end| memchr::memchr_iter(end, &self.buffer).count();
        self.cursor.keeps_cr = 2 * number(b'\n') >= number(b'\r');
    }

    /// The first bytes. Call it, and [`Self::head`], before [`Self::for_each`].
    pub(super) fn start(&self) -> &[u8] {
        &self.buffer
    }

    /// The first lines that are not blank.
    pub(super) fn head(&self) -> Vec<Line<'_>> {
        let mut cursor = self.cursor;
        let mut rows = 0;
        std::iter::from_fn(|| cursor.next(&self.buffer, self.has_ended))
            // A lone quote may close a field of a table.
            .filter(|line| !is_blank(line.bytes) || has_odd_quote(&line.text()))
            .take_while(|line| {
                rows += usize::from(!is_comment(&line.text()));
                rows <= HEAD_LINES
            })
            .collect()
    }

    pub(super) fn for_each(
        &mut self,
        mut each: impl FnMut(Line<'_>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.for_each_group(|lines| lines.iter().try_for_each(|line| each(*line)))
    }

    /// Hands over each line in order, with what `prepare` made of its bytes on any core. Hashing
    /// belongs there, since it is most of the work on a long list.
    pub(super) fn for_each_prepared<T: Send>(
        &mut self,
        prepare: impl Fn(&[u8]) -> T + Sync,
        mut each: impl FnMut(Line<'_>, T) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut ready = Vec::new();
        let mut next = Vec::new();
        let prepare = |part: &[Line<'_>], made: &mut Vec<T>| {
            let shared = part.par_iter().with_min_len(TASK_LINES);
            shared.map(|line| prepare(line.bytes)).collect_into_vec(made);
        };
        self.for_each_group(|lines| {
            let mut parts = lines.chunks(PART_LINES).peekable();
            prepare(parts.peek().unwrap_or(&lines), &mut ready);
            while let Some(part) = parts.next() {
                // The next part is prepared while this one is handed over.
                rayon::in_place_scope(|scope| {
                    if let Some(&part) = parts.peek() {
                        let prepare = &prepare;
                        let next = &mut next;
                        scope.spawn(move |_| prepare(part, next));
                    }
                    part.iter().zip(ready.drain(..)).try_for_each(|(line, made)| each(*line, made))
                })?;
                std::mem::swap(&mut ready, &mut next);
            }
            Ok(())
        })
    }

    fn for_each_group(
        &mut self,
        mut each: impl FnMut(&[Line<'_>]) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        loop {
            let lines = std::iter::from_fn(|| self.cursor.next(&self.buffer, self.has_ended));
            let group: Vec<_> = lines.take(GROUP_LINES).collect();
            if let Some(long) = group.iter().position(|line| line.bytes.len() > MAX_LINE_LEN) {
                return each(&group[..long]).and(Err(Cause::LongLine(group[long].number)));
            }
            each(&group)?;
            if group.len() == GROUP_LINES {
                continue;
            } else if self.has_ended {
                return Ok(());
            } else if self.buffer.len() - self.cursor.at > MAX_LINE_LEN + 1 {
                return Err(Cause::LongLine(self.cursor.number + 1));
            }
            self.refill(BLOCK_LEN)?;
        }
    }

    /// The whole stream, for a format that has no lines.
    pub(super) fn into_stream(self) -> impl Read {
        std::io::Cursor::new(self.buffer).chain(self.input)
    }

    /// The whole text with LF for each line end, for a parser that needs it in memory.
    pub(super) fn whole(&mut self, format: &'static str) -> Result<String, Cause> {
        let room = MAX_WHOLE_LEN + 1 - self.buffer.len();
        (&mut self.input).take(room as u64).read_to_end(&mut self.buffer)?;
        if self.buffer.len() > MAX_WHOLE_LEN {
            return Err(Cause::TooLong(format, MAX_WHOLE_LEN >> 20));
        }
        self.has_ended = true;
        let mut text = String::with_capacity(self.buffer.len());
        let mut cursor = self.cursor;
        while let Some(line) = cursor.next(&self.buffer, true) {
            if line.bytes.contains(&0) {
                return Err(Cause::ZeroByte(line.number));
            }
            text.extend([&*line.text(), "\n"]);
        }
        Ok(text)
    }

    /// The last line, if it has no line end. Call it once all has been read.
    pub(super) fn ending(mut self) -> Option<LastLine> {
        while self.cursor.next(&self.buffer, true).is_some() {}
        let mut lines =
            self.buffer.rsplit(|byte| b"\r\n".contains(byte)).map(String::from_utf8_lossy);
        let text = lines.next().filter(|last| !last.is_empty())?.into();
        let previous = lines.find(|line| !line.is_empty()).unwrap_or_default().into();
        Some(LastLine { number: self.cursor.number, text, previous })
    }

    fn refill(&mut self, wanted: usize) -> Result<(), Cause> {
        self.buffer.drain(..std::mem::take(&mut self.cursor.at));
        let len = (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer)?;
        self.has_ended = len < wanted;
        Ok(())
    }
}

impl Cursor {
    #[inline]
    fn next<'a>(&mut self, buffer: &'a [u8], has_ended: bool) -> Option<Line<'a>> {
        let rest = &buffer[self.at..];
        let other_end = if self.keeps_cr { b'\n' } else { b'\r' };
        let len = memchr::memchr2(b'\n', other_end, rest).unwrap_or(rest.len());
        self.at += len
            + match rest[len..] {
                [b'\r', b'\n', ..] => 2,
                // The rest of the line, or of its end, is still to come.
                [] | [b'\r'] if !has_ended => return None,
                [] if len == 0 => return None,
                [] => 0,
                _ => 1,
            };
        self.number += 1;
        // Joining files leaves byte order marks in the middle.
        let bytes = rest[..len].strip_prefix(BOM).unwrap_or(&rest[..len]);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let follows_blank = std::mem::replace(&mut self.was_blank, is_blank(bytes));
        Some(Line { number: self.number, bytes, follows_blank })
    }
}

#[inline]
fn is_blank(line: &[u8]) -> bool {
    !line.first().is_some_and(u8::is_ascii_alphanumeric)
        && bare(&String::from_utf8_lossy(line)).is_empty()
}
