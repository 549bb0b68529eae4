//! An answer, as C holds it.

use circlegame_client::Value;

use crate::Status;

/// What a hit's value is.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub enum ValueType {
    /// It is no hit, or the dictionary has no values.
    CIRCLEGAME_VALUE_NONE = 0,
    /// A number, in `count`.
    CIRCLEGAME_VALUE_COUNT = 1,
    /// A stranger's text, in `value`. Escape it before you show it.
    CIRCLEGAME_VALUE_TEXT = 2,
    /// Bytes, in `value`.
    CIRCLEGAME_VALUE_BYTES = 3,
}

/// The outcome for one item.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Answer {
    /// Clear, listed or an error.
    pub status: Status,
    /// Which of the next fields holds a value.
    pub value_type: ValueType,
    /// A count.
    pub count: u64,
    /// The version of the dictionary that answered, or 0 after an error.
    pub version: u64,
    /// The length of a text or of bytes.
    pub value_length: usize,
    /// A text or bytes, and then a zero byte.
    pub value: [u8; 33],
}

impl Answer {
    pub(crate) fn new(answer: &circlegame_client::Answer) -> Self {
        let status = match answer.is_listed() {
            true => Status::CIRCLEGAME_LISTED,
            false => Status::CIRCLEGAME_CLEAR,
        };
        let bare = Self { version: answer.dictionary_version(), ..Self::failed(status) };
        answer.value().filter(|_| answer.is_listed()).map_or(bare, |value| bare.with(&value))
    }

    pub(crate) fn failed(status: Status) -> Self {
        let value_type = ValueType::CIRCLEGAME_VALUE_NONE;
        Self { status, value_type, count: 0, version: 0, value_length: 0, value: [0; _] }
    }

    fn with(mut self, value: &Value) -> Self {
        if let Some(count) = value.count() {
            return Self { value_type: ValueType::CIRCLEGAME_VALUE_COUNT, count, ..self };
        }
        let bytes = value.as_bytes();
        self.value[..bytes.len()].copy_from_slice(bytes);
        (self.value_type, self.value_length) = match value.text() {
            Some(_) => (ValueType::CIRCLEGAME_VALUE_TEXT, Value::unpadded(bytes).len()),
            None => (ValueType::CIRCLEGAME_VALUE_BYTES, bytes.len()),
        };
        self
    }
}
