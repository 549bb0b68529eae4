//! Splits a stream into lines, which end in LF, CRLF or CR.

use std::io::Read;

use rayon::prelude::*;

use super::error::Cause;
use super::words::{BOM, bare, has_odd_quote};

/// The longest line. Anything longer is not a list, and must not fill the memory.
pub(super) const MAX_LINE_LEN: usize = 1 << 20;

/// How much is read at once. The format is guessed from the first such block.
const BLOCK_LEN: usize = 1 << 18;

/// The most lines that a guess looks at, beside comments.
const HEAD_LINES: usize = 200;

/// The most lines that are prepared at once, and the fewest that are worth waking a core for.
const GROUP_LINES: usize = 1 << 13;
const TASK_LINES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) number: u64,
    pub(super) text: &'a [u8],
    pub(super) follows_blank: bool,
}

pub(super) struct Lines<'a> {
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
}

impl<'a> Lines<'a> {
    pub(super) fn new(input: &'a mut dyn Read) -> Result<Self, Cause> {
        let buffer = Vec::with_capacity(BLOCK_LEN);
        let mut lines = Self { input, buffer, has_ended: false, cursor: Cursor::default() };
        lines.refill()?;
        Ok(lines)
    }

    /// The first bytes. Call it, and [`Self::head`], before [`Self::for_each`].
    pub(super) fn start(&self) -> &[u8] {
        &self.buffer
    }

    /// The first lines that are not blank.
    pub(super) fn head(&self) -> Vec<Line<'_>> {
        let (mut cursor, mut rows) = (self.cursor, 0);
        std::iter::from_fn(|| cursor.next(&self.buffer, self.has_ended))
            // A lone quote may close a field of a table.
            .filter(|line| !bare(line.text).is_empty() || has_odd_quote(line.text))
            .take_while(|line| {
                rows += usize::from(!line.text.starts_with(b"#"));
                rows <= HEAD_LINES
            })
            .collect()
    }

    pub(super) fn for_each(
        self,
        mut each: impl FnMut(Line<'_>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.for_each_group(|lines| lines.iter().try_for_each(|line| each(*line)))
    }

    /// Hands over each line in order, with what `prepare` made of its text on any core. Hashing
    /// belongs there, since it is most of the work on a long list.
    pub(super) fn for_each_prepared<T: Send>(
        self,
        prepare: impl Fn(&[u8]) -> T + Sync,
        mut each: impl FnMut(Line<'_>, T) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut prepared = Vec::new();
        self.for_each_group(|lines| {
            let shared = lines.par_iter().with_min_len(TASK_LINES);
            shared.map(|line| prepare(line.text)).collect_into_vec(&mut prepared);
            lines.iter().zip(prepared.drain(..)).try_for_each(|(line, made)| each(*line, made))
        })
    }

    fn for_each_group(
        mut self,
        mut each: impl FnMut(&[Line<'_>]) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        loop {
            let lines = std::iter::from_fn(|| self.cursor.next(&self.buffer, self.has_ended));
            let group: Vec<_> = lines.take(GROUP_LINES).collect();
            if let Some(long) = group.iter().position(|line| line.text.len() > MAX_LINE_LEN) {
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
            self.refill()?;
        }
    }

    /// The whole stream, for a format that has no lines.
    pub(super) fn into_stream(self) -> impl Read {
        std::io::Cursor::new(self.buffer).chain(self.input)
    }

    fn refill(&mut self) -> Result<(), Cause> {
        self.buffer.drain(..std::mem::take(&mut self.cursor.at));
        let len = (&mut self.input).take(BLOCK_LEN as u64).read_to_end(&mut self.buffer)?;
        self.has_ended = len < BLOCK_LEN;
        Ok(())
    }
}

impl Cursor {
    #[inline]
    fn next<'a>(&mut self, buffer: &'a [u8], has_ended: bool) -> Option<Line<'a>> {
        let rest = &buffer[self.at..];
        let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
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
        // On any line, since joining files leaves byte order marks in the middle.
        let text = rest[..len].strip_prefix(BOM).unwrap_or(&rest[..len]);
        let follows_blank = std::mem::replace(&mut self.was_blank, bare(text).is_empty());
        Some(Line { number: self.number, text, follows_blank })
    }
}
