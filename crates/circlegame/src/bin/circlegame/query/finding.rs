//! What was learnt of one input, from its answer until it is printed.

use circlegame::{Answer, Kind, Value, ValueType, Values};
use circlegame_oblivious::wipe;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::output::{Details, Status};
use crate::terminal::escaped;

/// It is made and spooled between requests, so a hit and a miss take the same steps and the same
/// room. Only printing looks at what it holds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) status: Status,
    /// The place among [`Kind::OF_FILES`] of the hash that hit, from 1, or else 0.
    hash: u8,
    pub(crate) value: Option<StoredValue>,
}

/// A [`Value`], as a record holds it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredValue {
    form: Form,
    width: u8,
    /// Zeros follow the value.
    bytes: [u8; Values::MAX_WIDTH as usize],
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Form {
    Count,
    Text,
    Bytes,
}

impl Finding {
    pub(crate) const ERROR: Self = Self { status: Status::Error, hash: 0, value: None };

    pub(crate) fn new(answer: &Answer) -> Self {
        let places = (1..).zip(Kind::OF_FILES.iter());
        Self {
            status: [Status::Clear, Status::Listed][usize::from(answer.is_listed())],
            hash: places.map(|(place, kind)| place * u8::from(answer.kind() == Some(*kind))).sum(),
            value: answer.value().as_ref().map(StoredValue::new),
        }
    }

    /// The hash by which a file is listed, from all of its hashes in the order of [`Kind::OF_FILES`].
    pub(crate) fn hash<'a>(&self, hashes: &'a [Vec<u8>]) -> Option<(Kind, &'a [u8])> {
        let place = usize::from(self.hash).checked_sub(1)?;
        Some((*Kind::OF_FILES.get(place)?, hashes.get(place)?))
    }

    /// What there is to show of an item that is no file.
    pub(crate) fn details(&self) -> Details<'_> {
        Details { hash: None, value: self.value_of_hit() }
    }

    /// The zeros that come with a miss are no value.
    pub(crate) fn value_of_hit(&self) -> Option<&StoredValue> {
        self.value.as_ref().filter(|_| self.status == Status::Listed)
    }
}

impl StoredValue {
    fn new(value: &Value) -> Self {
        let (mut bytes, width) = ([0; _], value.as_bytes().len());
        bytes[..width].copy_from_slice(value.as_bytes());
        let form = match value.value_type() {
            ValueType::Count => Form::Count,
            ValueType::Text => Form::Text,
            _ => Form::Bytes,
        };
        Self { form, width: width as u8, bytes }
    }

    pub(crate) fn count(&self) -> Option<u64> {
        let low = self.bytes.first_chunk().filter(|_| self.form == Form::Count)?;
        Some(u64::from_le_bytes(*low))
    }

    /// The greatest count of this width, which also stands for any greater one.
    pub(crate) fn max_count(&self) -> u64 {
        u64::MAX >> 64_u32.saturating_sub(8 * u32::from(self.width))
    }

    pub(super) fn json(&self) -> serde_json::Value {
        match self.form {
            Form::Count => json!(self.count()),
            Form::Text => json!(String::from_utf8_lossy(self.text())),
            Form::Bytes => json!(self.hex()),
        }
    }

    /// A text is in quotes, so that it cannot pass for the end of another result.
    pub(super) fn plain(&self) -> String {
        match (self.count(), self.form) {
            (Some(count), _) if count == self.max_count() => format!("count {count} or more"),
            (Some(count), _) => format!("count {count}"),
            (_, Form::Text) => format!("\"{}\"", escaped(self.text()).replace('"', "\\\"")),
            _ => format!("bytes {}", self.hex()),
        }
    }

    /// The value alone, with nothing escaped.
    pub(crate) fn bare(&self) -> String {
        match self.json() {
            serde_json::Value::String(text) => text,
            count => count.to_string(),
        }
    }

    fn text(&self) -> &[u8] {
        circlegame::Value::unpadded(&self.bytes)
    }

    fn hex(&self) -> String {
        base16ct::lower::encode_string(&self.bytes[..self.width.into()])
    }
}

impl Drop for StoredValue {
    fn drop(&mut self) {
        wipe(&mut self.bytes);
    }
}
