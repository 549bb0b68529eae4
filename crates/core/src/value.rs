//! What a hit says beyond "listed": a count, a text or bytes, of one width in each dictionary.

use alloc::borrow::Cow;
use alloc::string::String;
use core::fmt;

use crate::header::{Extension, Header};
use crate::patch;

/// How to read a dictionary's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// Bytes that only their provider can read. A type from a later release reads as this.
    Bytes = 0,
    /// A little-endian number. One that is too large for the width is stored as the greatest.
    Count = 1,
    /// UTF-8, with zeros after it.
    Text = 2,
}

/// The values of a dictionary: their type, their width, and what they stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    value_type: ValueType,
    width: u8,
    name: String,
}

impl Values {
    /// The most bytes in a value.
    pub const MAX_WIDTH: u8 = 32;

    /// The most bytes in a count.
    pub const MAX_COUNT_WIDTH: u8 = 8;

    /// The most bytes in a [name](Self::named).
    pub const MAX_NAME_LEN: usize = 256;

    /// Its code among a header's extensions. It is not critical: hits are right without it.
    const EXTENSION: u16 = 5;

    /// Counts of this many bytes, from 1 to 8.
    pub fn count(width: u8) -> Self {
        Self { value_type: ValueType::Count, width, name: String::new() }
    }

    /// Texts of up to this many bytes, from 1 to 32.
    pub fn text(width: u8) -> Self {
        Self { value_type: ValueType::Text, width, name: String::new() }
    }

    /// This many bytes, from 1 to 32.
    pub fn bytes(width: u8) -> Self {
        Self { value_type: ValueType::Bytes, width, name: String::new() }
    }

    /// Says what they stand for, such as `family`. The name is public, even in a secret dictionary.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How to read them.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// The bytes in each.
    pub fn width(&self) -> u8 {
        self.width
    }

    /// What they stand for. It may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the width suits the type.
    #[doc(hidden)]
    pub fn has_valid_width(&self) -> bool {
        let is_count = self.value_type == ValueType::Count;
        (1..=if is_count { Self::MAX_COUNT_WIDTH } else { Self::MAX_WIDTH }).contains(&self.width)
    }

    /// The value that a record's bytes start with, in constant time.
    #[doc(hidden)]
    #[inline]
    pub fn read(&self, stored: &[u8]) -> Value {
        let (mut bytes, width) = ([0; _], usize::from(self.width));
        bytes[..width].copy_from_slice(&stored[..width]);
        Value { bytes, width: self.width, value_type: self.value_type }
    }

    #[doc(hidden)]
    pub fn to_extension(&self) -> Extension {
        let data = [&[self.value_type as u8], self.name.as_bytes()].concat();
        Extension { code: Self::EXTENSION, critical: false, data }
    }

    pub(crate) fn from_header(header: &Header) -> Option<Self> {
        let width = header.value_len.checked_sub(patch::order_len(header))?;
        let stated = header.extension(Self::EXTENSION).and_then(<[u8]>::split_first);
        let (code, name) = stated.unwrap_or((&0, &[]));
        let known = [Self::count(width), Self::text(width), Self::bytes(width)];
        let fits = |values: &Self| {
            [*code, ValueType::Bytes as u8].contains(&(values.value_type as u8))
                && values.has_valid_width()
        };
        Some(known.into_iter().find(fits)?.named(String::from_utf8_lossy(name)))
    }
}

/// The value that came with an answer. It is all zeros for a miss. Its `Debug` leaves it out, so
/// that logs stay clean.
#[derive(Clone, Copy)]
pub struct Value {
    /// Zeros follow the value.
    bytes: [u8; Values::MAX_WIDTH as usize],
    width: u8,
    value_type: ValueType,
}

impl Value {
    /// All of its bytes, as many as the dictionary's [width](Values::width).
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.width.into()]
    }

    /// How to read it.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// The number, if the dictionary holds counts.
    pub fn count(&self) -> Option<u64> {
        let low = bytemuck::pod_read_unaligned(&self.bytes[..size_of::<u64>()]);
        (self.value_type == ValueType::Count).then_some(low)
    }

    /// The text, if the dictionary holds texts. It is a stranger's, so escape it before you show it.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let is_text = self.value_type == ValueType::Text;
        is_text.then(|| String::from_utf8_lossy(Self::unpadded(&self.bytes)))
    }

    /// A text's bytes, without the zeros that fill its value.
    #[doc(hidden)]
    pub fn unpadded(bytes: &[u8]) -> &[u8] {
        &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
    }

    /// Takes the other's bytes where `mask` has ones, in constant time.
    #[doc(hidden)]
    #[inline]
    pub fn blend(&mut self, other: &Self, mask: u8) {
        self.bytes.iter_mut().zip(other.bytes).for_each(|(own, new)| *own ^= mask & (*own ^ new));
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").field("value_type", &self.value_type).finish_non_exhaustive()
    }
}
