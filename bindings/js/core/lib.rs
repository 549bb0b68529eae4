//! The client without I/O, for WebAssembly. `src` gives it sockets, timers and its public face.
//!
//! Spans are in milliseconds, and `now` in milliseconds since 1970, as JavaScript has them.

mod failure;
mod inquiry;
mod session;

use std::time::Duration;

use circlegame_bindings::Settings;
use circlegame_client::session::{self as core, subprotocols};
use circlegame_client::{Error, Policy, UnixTime};
pub use failure::Failure;
pub use inquiry::{FileHasher, Inquiry, SealedRequest};
use ring::rand::{SecureRandom, SystemRandom};
pub use session::{Dictionary, Greeting, Handshake, Reply, Session, ShardSet};
use wasm_bindgen::prelude::wasm_bindgen;

/// A client's checked options.
#[wasm_bindgen]
pub struct Options {
    policy: Policy,
    timeouts: (Duration, Option<Duration>),
    subprotocols: Vec<String>,
}

/// The tries of one first connection.
#[wasm_bindgen]
pub struct Retry(core::Retry);

#[wasm_bindgen]
impl Options {
    /// From JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(json: &str) -> Result<Options, Failure> {
        let settings = Settings::parse(json)?;
        settings.servers()?;
        let offered = settings.token.as_deref().map(subprotocols).transpose();
        let subprotocols = offered.map_err(Error::Usage)?.into_iter().flatten().collect();
        Ok(Self { policy: settings.policy()?, timeouts: settings.timeouts()?, subprotocols })
    }

    /// What each WebSocket offers, which is how a token travels.
    pub fn subprotocols(&self) -> Vec<String> {
        self.subprotocols.clone()
    }

    /// The most bytes in a message from a server.
    #[wasm_bindgen(js_name = longestMessage)]
    pub fn longest_message() -> usize {
        core::MAX_MESSAGE_LEN
    }

    /// The rules for one call's tries, by whether the client has ever reached all its servers.
    pub fn retry(&self, has_connected: bool) -> Result<Retry, Failure> {
        let mut seed = [0; 8];
        fill(&mut seed)?;
        let retry = core::Retry::new(&self.policy, self.timeouts.0, u64::from_le_bytes(seed));
        Ok(Retry(retry.connect_timeout(self.timeouts.1).has_connected(has_connected)))
    }
}

#[wasm_bindgen]
impl Retry {
    /// How long one try at connecting may take.
    #[wasm_bindgen(js_name = timeForConnection)]
    pub fn time_for_connection(&self) -> f64 {
        milliseconds(self.0.time_for_connection())
    }

    /// The time until the deadline. Once it has passed, this throws the last try's failure.
    #[wasm_bindgen(js_name = timeLeft)]
    pub fn time_left(&self, elapsed: f64) -> Result<f64, Failure> {
        Ok(milliseconds(self.0.time_left(span(elapsed))?))
    }

    /// How long to sleep before the next try. It throws if there is to be none.
    #[wasm_bindgen(js_name = pauseAfter)]
    pub fn pause_after(&mut self, failure: &Failure, elapsed: f64) -> Result<f64, Failure> {
        Ok(milliseconds(self.0.pause_after_connecting(failure.error(), span(elapsed))?))
    }
}

fn fill(bytes: &mut [u8]) -> Result<(), Error> {
    SystemRandom::new().fill(bytes).map_err(|_| Error::Usage("there is no crypto.getRandomValues"))
}

fn span(milliseconds: f64) -> Duration {
    Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default()
}

fn milliseconds(span: Duration) -> f64 {
    span.as_secs_f64() * 1e3
}

/// A clock before 1970 reads as the far future, as it does in `UnixTime::now`.
fn moment(now: f64) -> UnixTime {
    UnixTime(if now >= 0.0 { (now / 1e3) as u64 } else { u64::MAX })
}
