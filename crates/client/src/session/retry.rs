//! Which errors are tried again, after what pause, and until when.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{Error, Policy, Unavailable, Untrusted};

/// Jitter adds up to as much again, so the pauses grow from 5–10 ms to 0.5–1 s, and clients that
/// failed together do not retry together.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

/// How long to look for a replica that has caught up with a version that the client has seen.
/// After that it is a rollback, and the caller should hear of it.
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// One call's deadline, and the pauses between its tries.
///
/// It reads no clock. Each `elapsed` is the time since the call began, by a monotonic clock.
#[derive(Debug)]
pub struct Retry {
    timeout: Duration,
    /// If there is one, connecting does not count against `timeout`.
    connect_timeout: Option<Duration>,
    /// When the present spell of connecting began, and how long the earlier ones took.
    connecting_since: Option<Duration>,
    spent_connecting: Duration,
    /// Whether a server that cannot be reached is waited for.
    has_connected: bool,
    /// No replica below the policy's own least version is waited for.
    min_version: u64,
    backoff: ExponentialBuilder,
    pauses: ExponentialBackoff,
    /// When the first replica with too old a version was met.
    lagging_since: Option<Duration>,
    /// What the caller hears at the deadline.
    last_error: Error,
}

impl Retry {
    /// The deadline of a client that sets none.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

    /// Tries again until `timeout` has passed. `policy` is the one that the first session started
    /// with. `seed` picks the jitter: it need not be secret, but should differ between calls.
    pub fn new(policy: &Policy, timeout: Duration, seed: u64) -> Self {
        Self::with(BACKOFF.with_jitter_seed(seed), timeout, policy.floor.all)
    }

    /// Gives connecting a limit of its own, over all tries. The other then counts only the rest.
    #[must_use]
    pub fn connect_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { connect_timeout: timeout.into(), ..self }
    }

    /// Says whether the client has ever reached all its servers. If not, a server that cannot be
    /// reached ends the call, so that a wrong address shows at once.
    #[must_use]
    pub fn has_connected(self, has_connected: bool) -> Self {
        Self { has_connected, ..self }
    }

    /// How long one try at connecting may take. It is half the limit, so that a replica that hangs
    /// leaves time for another.
    pub fn time_for_connection(&self) -> Duration {
        self.connect_timeout.unwrap_or(self.timeout) / 2
    }

    /// Allows one try, with no deadline.
    pub fn never() -> Self {
        Self::with(BACKOFF.with_jitter_seed(0).with_max_times(0), Duration::MAX, 0)
    }

    fn with(backoff: ExponentialBuilder, timeout: Duration, min_version: u64) -> Self {
        Self {
            timeout,
            connect_timeout: None,
            connecting_since: Some(Duration::ZERO),
            spent_connecting: Duration::ZERO,
            has_connected: true,
            min_version,
            backoff,
            pauses: backoff.build(),
            lagging_since: None,
            last_error: Unavailable::TimedOut.into(),
        }
    }

    /// The time until the deadline. Once it has passed, this fails with the last try's error.
    pub fn time_left(&self, elapsed: Duration) -> Result<Duration, Error> {
        let connecting = self.connecting_time(elapsed);
        let left = match (self.connect_timeout, self.connecting_since) {
            (None, _) => self.timeout.saturating_sub(elapsed),
            (Some(limit), Some(_)) => limit.saturating_sub(connecting),
            (Some(_), None) => self.timeout.saturating_sub(elapsed.saturating_sub(connecting)),
        };
        if left.is_zero() { Err(self.last_error()) } else { Ok(left) }
    }

    /// How long to sleep after a first connection to a server has failed, or the error to report.
    ///
    /// A server that is busy or not ready is waited for. One that cannot be reached is not, so that
    /// a wrong address shows at once.
    pub fn pause_after_connecting(
        &mut self,
        error: Error,
        elapsed: Duration,
    ) -> Result<Duration, Error> {
        self.has_connected = false;
        self.pause_after(error, elapsed)
    }

    /// How long to sleep before the next try, or the error if there is to be none.
    pub(super) fn pause_after(
        &mut self,
        error: Error,
        elapsed: Duration,
    ) -> Result<Duration, Error> {
        let may_pass = match error {
            Error::Untrusted(Untrusted::OldVersion { version, .. }) => {
                let lag = elapsed.saturating_sub(*self.lagging_since.get_or_insert(elapsed));
                version >= self.min_version && lag < LONGEST_LAG
            }
            Error::Unavailable(Unavailable::Connect(_)) => self.has_connected,
            _ => error.is_transient(),
        };
        let Some(pause) = self.pauses.next().filter(|_| may_pass) else { return Err(error) };
        self.last_error = error;
        Ok(pause.min(self.time_left(elapsed)?))
    }

    pub(super) fn note_connecting(&mut self, elapsed: Duration) {
        self.connecting_since.get_or_insert(elapsed);
    }

    pub(super) fn note_asking(&mut self, elapsed: Duration) {
        self.spent_connecting = self.connecting_time(elapsed);
        self.connecting_since = None;
    }

    fn connecting_time(&self, elapsed: Duration) -> Duration {
        self.spent_connecting + elapsed.saturating_sub(self.connecting_since.unwrap_or(elapsed))
    }

    /// Goes back to the shortest pause. A long call that a busy server takes piece by piece need
    /// not slow down.
    pub(super) fn note_progress(&mut self) {
        self.pauses = self.backoff.build();
    }

    pub(super) fn last_error(&self) -> Error {
        self.last_error.clone()
    }
}
