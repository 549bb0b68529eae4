//! The bodies of requests, read in bounded memory.

use std::fmt;
use std::sync::Arc;

use axum::body::{Bytes, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use zeroize::Zeroizing;

use super::Refusal;
use crate::agent::IO_TIMEOUT;

const MAX_LEN: usize = 16 << 20;
const MAX_ITEMS: usize = 1 << 16;

/// A body of this length has room for [`MAX_ITEMS`] items, so a longer one costs little more.
const FULL_CHARGE: usize = 256 << 10;

/// The requests at work are charged their lengths, and together may come to four full ones.
const BUDGET: usize = 4 * FULL_CHARGE;

/// A login form never waits behind batches. The limit on connections bounds such requests.
const FREE_LEN: usize = 1 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct QueryRequest<'a> {
    #[serde(borrow)]
    pub(super) items: Items<'a>,
    pub(super) kind: Option<String>,
    pub(super) region: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PasswordRequest {
    pub(super) password: String,
}

/// `None` if there are too many.
pub(super) struct Items<'a>(Option<Vec<&'a RawValue>>);

pub(super) enum ItemText<'a> {
    String(Zeroizing<String>),
    /// Any other JSON, as it was written.
    Other(&'a str),
}

pub(super) struct Budget(Arc<Semaphore>);

/// A request's share of the [`Budget`].
pub(super) struct Charge(OwnedSemaphorePermit);

struct ChargedReply {
    text: Zeroizing<String>,
    _permit: OwnedSemaphorePermit,
}

impl QueryRequest<'_> {
    pub(super) const SHAPE: &'static str = r#"{"items": ["…"]}"#;
}

impl PasswordRequest {
    pub(super) const SHAPE: &'static str = r#"{"password": "…"}"#;
}

/// The parser's own message is left out, since it can quote a password.
pub(super) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8], shape: &str) -> Result<T, Refusal> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).map_err(
        |error| {
            let (line, column) = (error.line(), error.column());
            Refusal::bad(format_args!(
                "the body is not JSON like {shape}, at line {line}, column {column}"
            ))
        },
    )
}

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET).into())
    }
}

impl Budget {
    /// Waits for room, and then reads the body.
    pub(super) async fn read(&self, request: Request) -> Result<(Bytes, Charge), Refusal> {
        let too_large = || {
            let why = format!("the body is cut short, or larger than {} MiB", MAX_LEN >> 20);
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
        };
        let body = request.into_body();
        let len = body.size_hint().upper().unwrap_or(MAX_LEN as u64);
        let len = usize::try_from(len).ok().filter(|len| *len <= MAX_LEN).ok_or_else(too_large)?;
        let charge = if len <= FREE_LEN { 0 } else { len.min(FULL_CHARGE) };
        let permit = timeout(IO_TIMEOUT, self.0.clone().acquire_many_owned(charge as u32)).await;
        let Ok(Ok(permit)) = permit else {
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the agent is busy"));
        };
        let bytes = timeout(IO_TIMEOUT, to_bytes(body, len)).await;
        let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        Ok((bytes.map_err(too_slow)?.map_err(|_| too_large())?, Charge(permit)))
    }
}

impl Charge {
    /// A reply that holds the charge for as long as its client leaves it unread.
    pub(super) fn until_sent(self, text: String) -> Bytes {
        Bytes::from_owner(ChargedReply { text: text.into(), _permit: self.0 })
    }
}

impl AsRef<[u8]> for ChargedReply {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

impl<'a> Items<'a> {
    pub(super) fn into_texts(self) -> Result<Vec<ItemText<'a>>, Refusal> {
        let why = format!("a request has at most {MAX_ITEMS} items");
        let items = self.0.ok_or_else(|| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why))?;
        let text = |item: &'a RawValue| match serde_json::from_str::<String>(item.get()) {
            Ok(text) => ItemText::String(text.into()),
            Err(_) => ItemText::Other(item.get()),
        };
        Ok(items.into_iter().map(text).collect())
    }
}

impl ItemText<'_> {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::String(text) => text,
            Self::Other(json) => json,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        matches!(self, Self::String(_)).then_some(()).ok_or_else(|| "not a valid string".into())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Items<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(None))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Items<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() == MAX_ITEMS {
                while list.next_element::<IgnoredAny>()?.is_some() {}
                return Ok(Self(None));
            }
            items.push(item);
        }
        Ok(Self(Some(items)))
    }
}
