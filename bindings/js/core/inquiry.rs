//! One call, which owns what it asks about.

use circlegame_bindings::Reading;
use circlegame_client::session::{self as core, Action};
use circlegame_client::{Answer, Error, Item, Term, Value};
use ouroboros::self_referencing;
use serde_json::json;
use wasm_bindgen::prelude::wasm_bindgen;
use zeroize::Zeroizing;

use crate::{Dictionary, Failure, Reply, Retry, Session, milliseconds, moment, span};

/// One call. Do each action that `next` gives, and then call `finish`.
#[wasm_bindgen]
pub struct Inquiry(Owned);

#[self_referencing]
struct Owned {
    texts: Zeroizing<Vec<String>>,
    items: Vec<Item>,
    #[borrows(texts)]
    #[covariant]
    terms: Vec<Term<'this>>,
    /// Taken only at the finish.
    #[borrows(terms, items)]
    #[covariant]
    inquiry: Option<core::Inquiry<'this>>,
}

/// Hashes a file.
#[wasm_bindgen]
#[derive(Default)]
pub struct FileHasher(circlegame_client::FileHasher);

/// A sealed request.
#[wasm_bindgen(getter_with_clone)]
pub struct SealedRequest {
    /// The id that its reply will have.
    pub request: u64,
    /// What to send.
    pub message: Vec<u8>,
}

#[wasm_bindgen]
impl Inquiry {
    /// Asks about items as people write them. `likely` is the dictionary that was last seen.
    #[wasm_bindgen(js_name = lookUp)]
    pub fn look_up(
        retry: Retry,
        texts: Vec<String>,
        kind: Option<String>,
        region: Option<String>,
        likely: Option<Dictionary>,
    ) -> Result<Inquiry, Failure> {
        let reading = Reading::new(kind.as_deref(), region.as_deref())?;
        Ok(Self(Owned::new(
            texts.into(),
            Vec::new(),
            |texts| texts.iter().map(|text| reading.term(text.as_bytes())).collect(),
            |terms, _| Some(core::Inquiry::look_up(terms, likely.map(|it| it.0), retry.0)),
        )))
    }

    /// Asks about a password.
    pub fn password(retry: Retry, password: String) -> Self {
        Self::check(retry, Item::password(&*Zeroizing::new(password)))
    }

    /// Asks about a file.
    pub fn file(retry: Retry, hasher: FileHasher) -> Self {
        Self::check(retry, hasher.0.finish())
    }

    /// The next action in JSON, until it is time to finish.
    pub fn next(&mut self, elapsed: f64) -> Option<String> {
        let action = match self.with(|inquiry| inquiry.next_action(span(elapsed)))? {
            Action::Connect => json!({ "do": "connect" }),
            Action::Send { shard, queries } => {
                json!({ "do": "send", "shard": shard, "queries": queries })
            }
            Action::Receive { shard } => json!({ "do": "receive", "shard": shard }),
            Action::Sleep(pause) => json!({ "do": "sleep", "pause": milliseconds(pause) }),
        };
        Some(action.to_string())
    }

    /// How long that action may take.
    #[wasm_bindgen(js_name = timeLeft)]
    pub fn time_left(&mut self, elapsed: f64) -> f64 {
        milliseconds(self.with(|inquiry| inquiry.time_left(span(elapsed))))
    }

    /// Takes each shard's session, in order.
    #[wasm_bindgen(js_name = addShard)]
    pub fn add_shard(&mut self, session: &Session) {
        self.with(|inquiry| inquiry.add_shard(&session.0));
    }

    /// Seals the next request.
    pub fn seal(&mut self, session: &mut Session, now: f64) -> Result<SealedRequest, Failure> {
        let (request, message) = self.with(|inquiry| inquiry.seal(&mut session.0, moment(now)))?;
        Ok(SealedRequest { request: request.0, message })
    }

    /// Takes a reply.
    pub fn receive(&mut self, reply: Reply) {
        self.with(|inquiry| inquiry.receive(reply.0));
    }

    /// Reports why the last action could not be done.
    pub fn fail(&mut self, failure: &Failure) {
        self.with(|inquiry| inquiry.fail(failure.error()));
    }

    /// A list in JSON, with an answer or an `error` for each item.
    pub fn finish(mut self) -> Result<String, Failure> {
        let outcomes = self.0.with_inquiry_mut(|it| it.take().expect(UNFINISHED).finish_each())?;
        let each: Vec<_> = outcomes.into_iter().map(|it| to_json(it).to_string()).collect();
        Ok(format!("[{}]", each.join(",")))
    }
}

const UNFINISHED: &str = "finishing consumes the inquiry";

impl Inquiry {
    fn check(retry: Retry, item: Item) -> Self {
        Self(Owned::new(
            Zeroizing::default(),
            vec![item],
            |_| Vec::new(),
            |_, items| Some(core::Inquiry::check(items, retry.0)),
        ))
    }

    fn with<T>(&mut self, act: impl FnOnce(&mut core::Inquiry<'_>) -> T) -> T {
        self.0.with_inquiry_mut(|inquiry| act(inquiry.as_mut().expect(UNFINISHED)))
    }
}

#[wasm_bindgen]
impl FileHasher {
    /// With nothing hashed yet.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

fn to_json(outcome: Result<Answer, Error>) -> serde_json::Value {
    let value = |value: Value| match (value.count(), value.text()) {
        (Some(count), _) => json!(count),
        (_, Some(text)) => json!(text),
        _ => json!(base16ct::lower::encode_string(value.as_bytes())),
    };
    match outcome {
        Ok(answer) => json!({
            "listed": answer.is_listed(),
            "value": answer.value().filter(|_| answer.is_listed()).map(value),
            "kind": answer.kind().map(|kind| kind.name()),
            "version": answer.dictionary_version(),
        }),
        Err(error) => json!({ "error": Failure::from(error).message() }),
    }
}
