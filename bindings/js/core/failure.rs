//! An error, on its way between the core and the sockets.

use std::io;
use std::sync::Arc;

use circlegame_bindings::FailureKind;
use circlegame_client::{Error, ProtocolError, Unavailable};
use wasm_bindgen::prelude::wasm_bindgen;

/// What every function here throws.
#[wasm_bindgen]
pub struct Failure {
    /// Unless it is a wrong option or argument.
    error: Option<Error>,
    shown: circlegame_bindings::Failure,
}

#[wasm_bindgen]
impl Failure {
    /// A socket did not open.
    pub fn unreachable(why: &str) -> Self {
        Error::from(Unavailable::Connect(Arc::new(io::Error::other(why)))).into()
    }

    /// A socket closed.
    pub fn disconnected() -> Self {
        Error::from(Unavailable::Disconnected).into()
    }

    /// A wait ran out.
    #[wasm_bindgen(js_name = timedOut)]
    pub fn timed_out() -> Self {
        Error::from(Unavailable::TimedOut).into()
    }

    /// A message is text, or is not the one that was due.
    pub fn malformed() -> Self {
        Error::from(ProtocolError::Malformed).into()
    }

    /// Whose fault it is.
    #[wasm_bindgen(
        getter,
        unchecked_return_type = "'unavailable' | 'untrusted' | 'item' | 'usage'"
    )]
    pub fn kind(&self) -> String {
        let kind = match self.shown.kind {
            FailureKind::Unavailable => "unavailable",
            FailureKind::Untrusted => "untrusted",
            FailureKind::Item => "item",
            FailureKind::Usage => "usage",
        };
        kind.into()
    }

    /// The error and its causes.
    #[wasm_bindgen(getter)]
    pub fn message(&self) -> String {
        self.shown.message.clone()
    }
}

impl Failure {
    pub(crate) fn error(&self) -> Error {
        self.error.clone().unwrap_or(Error::Usage("an option or an argument is wrong"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error: Some(error.clone()), shown: error.into() }
    }
}

impl From<circlegame_bindings::Failure> for Failure {
    fn from(shown: circlegame_bindings::Failure) -> Self {
        Self { error: None, shown }
    }
}
