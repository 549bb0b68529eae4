//! The bodies of requests, read in bounded memory.

use std::fmt;
use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};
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
pub(super) struct Charge {
    _permit: Option<OwnedSemaphorePermit>,
}

struct ChargedReply {
    text: Zeroizing<String>,
    _charge: Charge,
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
    /// Reads the body. Once that has more than the free length, it waits for room.
    pub(super) async fn read(
        &self,
        request: Request,
    ) -> Result<(Zeroizing<Vec<u8>>, Charge), Refusal> {
        let too_large = || {
            let why = format!("the body is larger than {} MiB", MAX_LEN >> 20);
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
        };
        let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        let body = request.into_body();
        let most = body.size_hint().upper().unwrap_or(MAX_LEN as u64);
        let most =
            usize::try_from(most).ok().filter(|len| *len <= MAX_LEN).ok_or_else(too_large)?;
        let (mut frames, mut deadline) = (body.into_data_stream(), Instant::now() + IO_TIMEOUT);
        let (mut bytes, mut permit) = (Zeroizing::new(Vec::new()), None);
        while let Some(frame) = timeout_at(deadline, frames.next()).await.map_err(too_slow)? {
            let frame = frame.map_err(|_| Refusal::bad("the body is cut short"))?;
            if bytes.len() + frame.len() > most {
                return Err(too_large());
            } else if bytes.len() + frame.len() > FREE_LEN && permit.is_none() {
                permit = Some(self.charge(most).await?);
                deadline = Instant::now() + IO_TIMEOUT;
            }
            bytes.extend_from_slice(&frame);
        }
        Ok((bytes, Charge { _permit: permit }))
    }

    async fn charge(&self, len: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let permit = self.0.clone().acquire_many_owned(len.min(FULL_CHARGE) as u32);
        let permit = timeout(IO_TIMEOUT, permit).await.ok().and_then(Result::ok);
        permit.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the agent is busy"))
    }
}

impl Charge {
    /// A reply that holds the charge for as long as its client leaves it unread.
    pub(super) fn until_sent(self, text: String) -> Bytes {
        Bytes::from_owner(ChargedReply { text: text.into(), _charge: self })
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
