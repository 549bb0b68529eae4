//! One call's deadline, and the pauses between its tries.

use std::time::Duration;

use ring::rand::{SystemRandom, generate};
use tokio::time::{Instant, sleep, timeout};

use super::ClientBuilder;
use crate::{Error, Unavailable, Untrusted};

/// The waits between tries. Each is up to twice the one before.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How long to look for a replica that has caught up with a version that the client has seen.
/// After that it is a rollback, and the caller should hear of it.
const LONGEST_LAG: Duration = Duration::from_secs(5);

pub(super) struct Retry<'a> {
    settings: &'a ClientBuilder,
    started: Instant,
    pause: Duration,
    lagging_since: Option<Instant>,
    /// What the caller hears at the deadline.
    last_error: Error,
}

impl<'a> Retry<'a> {
    pub(super) fn new(settings: &'a ClientBuilder) -> Self {
        let (started, last_error) = (Instant::now(), Unavailable::TimedOut.into());
        Self { settings, started, pause: FIRST_PAUSE, lagging_since: None, last_error }
    }

    /// Fails if the deadline comes first.
    pub(super) async fn run<T>(&self, future: impl Future<Output = T>) -> Result<T, Error> {
        let left = self.settings.timeout.saturating_sub(self.started.elapsed());
        timeout(left, future).await.map_err(|_| self.last_error.clone())
    }

    /// Waits until the next try, or fails if there is to be none.
    pub(super) async fn pause_after(&mut self, error: Error) -> Result<(), Error> {
        let is_worth_it = match error {
            Error::Untrusted(Untrusted::OldVersion { version, .. }) => {
                let lag = self.lagging_since.get_or_insert_with(Instant::now).elapsed();
                version >= self.settings.policy.floor.all && lag < LONGEST_LAG
            }
            _ => error.is_transient(),
        };
        if !is_worth_it {
            return Err(error);
        }
        self.last_error = error;
        let pause = jitter(self.pause);
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        self.run(sleep(pause)).await
    }

    /// A long request that a busy server takes piece by piece need not slow down.
    pub(super) fn note_progress(&mut self) {
        self.pause = FIRST_PAUSE;
    }
}

/// From half the pause to all of it, so that clients which failed together do not retry together.
fn jitter(pause: Duration) -> Duration {
    let random = generate::<[u8; 1]>(&SystemRandom::new());
    pause * (256 + random.map_or(0, |byte| u32::from(byte.expose()[0]))) / 512
}
