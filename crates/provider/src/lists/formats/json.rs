//! JSON, as one document or as one after another, read as it streams past.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::tree::TreeReader;
use crate::lists::error::Cause;
use crate::lists::format::FileRole;
use crate::lists::sink::Sink;

/// The parser holds each string, and MISP's events carry whole files in theirs.
const MAX_STRING_LEN: usize = 128 << 20;

pub(in crate::lists) fn read(input: impl Read, sink: &mut Sink<'_>) -> Result<FileRole, Cause> {
    let line = Cell::new(1);
    let meter = LineCounter {
        input: BufReader::new(input),
        line: &line,
        string: None,
        is_escaped: false,
        last: 0,
    };
    let mut parser = serde_json::Deserializer::from_reader(meter);
    let mut state = TreeVisitor { tree: TreeReader::new(sink), line: &line, stop: None };
    let error = loop {
        match parser.end() {
            Ok(()) => return Ok(state.tree.found()),
            Err(error) if error.is_io() => break error,
            Err(_more) => (),
        }
        if let Err(error) = (&mut state).deserialize(&mut parser) {
            break error;
        }
    };
    Err(match state.stop {
        Some(cause) => cause,
        None if error.is_io() => Cause::Io(error.into()),
        None => Cause::Syntax("JSON", error.to_string()),
    })
}

struct TreeVisitor<'a, 'b> {
    tree: TreeReader<'a, 'b>,
    line: &'a Cell<u64>,
    /// The cause behind an error that was handed to the parser.
    stop: Option<Cause>,
}

impl<'a, 'b> TreeVisitor<'a, 'b> {
    fn tell<E: de::Error>(
        &mut self,
        step: impl FnOnce(&mut TreeReader<'a, 'b>, u64) -> Result<(), Cause>,
    ) -> Result<(), E> {
        step(&mut self.tree, self.line.get()).map_err(|cause| {
            self.stop = Some(cause);
            E::custom("stopped")
        })
    }
}

impl<'de> DeserializeSeed<'de> for &mut TreeVisitor<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

// It takes every type, since serde's message for a wrong one would repeat the value.
impl<'de> Visitor<'de> for &mut TreeVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.tell(TreeReader::open_map)?;
        while map.next_key_seed(&mut *self)?.is_some() {
            map.next_value_seed(&mut *self)?;
        }
        self.tell(|tree, _| tree.close())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        self.tell(TreeReader::open_list)?;
        while elements.next_element_seed(&mut *self)?.is_some() {}
        self.tell(|tree, _| tree.close())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.tell(|tree, line| tree.text(line, text))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        if self.tree.awaits_payload() {
            return self.visit_str(&format!("{value:?}"));
        }
        // With its exponent, lest a rounded number have the digits of a hash.
        self.visit_str(&format!("{value:+e}"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.visit_str("")
    }
}

/// Counts lines as the parser reads, and keeps its strings within the limit.
struct LineCounter<'a, R> {
    input: R,
    line: &'a Cell<u64>,
    /// The length so far, within a string.
    string: Option<usize>,
    is_escaped: bool,
    last: u8,
}

impl<R> LineCounter<'_, R> {
    fn pass(&mut self, byte: u8) -> Result<u8, Cause> {
        if byte == b'\r' || byte == b'\n' && self.last != b'\r' {
            self.line.update(|line| line + 1);
        }
        self.last = byte;
        match (self.string, byte) {
            (Some(_), b'"') if !self.is_escaped => self.string = None,
            (Some(MAX_STRING_LEN..), _) => {
                return Err(Cause::LongString(self.line.get(), MAX_STRING_LEN >> 20));
            }
            (Some(len), _) => {
                self.is_escaped = byte == b'\\' && !self.is_escaped;
                self.string = Some(len + 1);
            }
            (None, b'"') => self.string = Some(0),
            // Each of several joined documents may start with a byte order mark.
            (None, 0xef | 0xbb | 0xbf) => return Ok(b' '),
            (None, _) => (),
        }
        Ok(byte)
    }
}

impl<R: BufRead> Read for LineCounter<'_, R> {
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
