//! From the value that a list gives an entry to the bytes that are stored.

use circlegame_core::{ValueType, Values};

use crate::BuildError;

/// An entry's value, before it is fitted to the dictionary's [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawValue<'a> {
    /// An empty value, or a count of 1.
    None,
    /// One that is too large for the width is stored as the greatest.
    Count(u64),
    /// One that is too long is cut at a character's edge.
    Text(&'a str),
    /// They must fit the width. Zeros follow them.
    Bytes(&'a [u8]),
}

impl From<u64> for RawValue<'_> {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl<'a> From<&'a str> for RawValue<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a [u8]> for RawValue<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a, T: Into<Self>> From<Option<T>> for RawValue<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

/// A value with zeros after it.
pub(crate) type StoredValue = [u8; Values::MAX_WIDTH as usize];

/// Fits values to one dictionary.
#[derive(Clone, Default)]
pub(crate) struct ValueFitter {
    pub(crate) values: Option<Values>,
    /// The texts that were too long.
    pub(crate) cut: u64,
}

impl ValueFitter {
    pub(crate) fn width(&self) -> u8 {
        self.values.as_ref().map_or(0, Values::width)
    }

    pub(crate) fn check(&self) -> Result<(), BuildError> {
        match &self.values {
            Some(values) if !values.has_valid_width() => {
                Err(BuildError::ValueWidth(values.width()))
            }
            Some(values) if values.name().len() > Values::MAX_NAME_LEN => {
                Err(BuildError::ValueName)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn fit(&mut self, value: RawValue<'_>) -> Result<StoredValue, BuildError> {
        self.check()?;
        let (mut stored, width) = (StoredValue::default(), usize::from(self.width()));
        let count = |count: u64| count.min(u64::MAX >> (64 - 8 * width)).to_le_bytes();
        let bytes: &[u8] = match (self.values.as_ref().map(Values::value_type), value) {
            (_, RawValue::None) => return Ok(self.empty()),
            (Some(ValueType::Count), RawValue::Count(number)) => &count(number),
            (Some(ValueType::Text), RawValue::Text(text)) => {
                self.cut += u64::from(text.len() > width);
                &text.as_bytes()[..text.floor_char_boundary(width)]
            }
            (Some(ValueType::Bytes), RawValue::Bytes(bytes)) if bytes.len() <= width => bytes,
            _ => return Err(BuildError::ValueMismatch),
        };
        stored[..bytes.len()].copy_from_slice(bytes);
        Ok(stored)
    }

    /// What stands for no value.
    pub(crate) fn empty(&self) -> StoredValue {
        std::array::from_fn(|index| u8::from(index == 0 && self.is_count()))
    }

    /// Which of an entry's values it keeps.
    pub(crate) fn choice(&self) -> ValueChoice {
        ValueChoice { width: self.width().into(), keeps_greatest: self.is_count() }
    }

    fn is_count(&self) -> bool {
        self.values.as_ref().is_some_and(|values| values.value_type() == ValueType::Count)
    }
}

/// An entry that was added twice keeps its greatest count, and of any other values the first.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueChoice {
    pub(crate) width: usize,
    keeps_greatest: bool,
}

impl ValueChoice {
    pub(crate) fn update(self, kept: &mut [u8], later: &[u8]) {
        if self.keeps_greatest && later.iter().rev().gt(kept.iter().rev()) {
            kept.copy_from_slice(later);
        }
    }
}
