//! Counts lines as the JSON parser reads, and keeps it within the limits.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use crate::lists::error::Cause;
use crate::lists::lines::MAX_LINE_LEN;
use crate::lists::words::BOM;

const MAX_DEPTH: usize = 64;

/// What the meter and the parser's visitor tell each other.
#[derive(Default)]
pub(super) struct Gauge {
    line_ends: Cell<u64>,
    /// Set while strings are not kept. Events carry whole files in those.
    pub(super) is_skipping: Cell<bool>,
}

impl Gauge {
    pub(super) fn line(&self) -> u64 {
        self.line_ends.get() + 1
    }
}

pub(super) struct Meter<'a, R> {
    input: R,
    gauge: &'a Gauge,
    depth: usize,
    /// The length so far, within a string.
    string: Option<usize>,
    is_escaped: bool,
    last: u8,
}

impl<'a, R> Meter<'a, R> {
    pub(super) fn new(input: R, gauge: &'a Gauge) -> Self {
        Self { input, gauge, depth: 0, string: None, is_escaped: false, last: 0 }
    }

    fn pass(&mut self, byte: u8) -> Result<u8, Cause> {
        if byte == b'\r' || byte == b'\n' && self.last != b'\r' {
            self.gauge.line_ends.update(|ends| ends + 1);
        }
        self.last = byte;
        match (self.string, byte) {
            (Some(_), b'"') if !self.is_escaped => self.string = None,
            (Some(MAX_LINE_LEN..), _) => return Err(Cause::LongString(self.gauge.line())),
            (Some(len), _) => {
                self.is_escaped = byte == b'\\' && !self.is_escaped;
                self.string = Some(len + usize::from(!self.gauge.is_skipping.get()));
            }
            (None, b'"') => self.string = Some(0),
            (None, b'[' | b'{') if self.depth == MAX_DEPTH => {
                return Err(Cause::DeepJson(self.gauge.line(), MAX_DEPTH));
            }
            (None, b'[' | b'{') => self.depth += 1,
            (None, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            // Each of several joined documents may start with a byte order mark.
            (None, _) if self.depth == 0 && BOM.contains(&byte) => return Ok(b' '),
            (None, _) => (),
        }
        Ok(byte)
    }
}

impl<R: BufRead> Read for Meter<'_, R> {
    /// One byte at a time, so that the count is never ahead of the parser.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(place), Some(&byte)) = (buffer.first_mut(), self.input.fill_buf()?.first())
        else {
            return Ok(0);
        };
        self.input.consume(1);
        *place = self.pass(byte).map_err(io::Error::other)?;
        Ok(1)
    }
}
