//! The way to one server: its connection, and a new one whenever that is of no more use.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::retry::Retry;
use super::{ClientBuilder, lock};
use crate::floor::Floor;
use crate::{Error, Unavailable};

/// How long one failure to connect stands for every caller, so that a thousand waiting queries do
/// not make a thousand connections.
const HOLD_OFF: Duration = Duration::from_millis(50);

pub(super) struct Link {
    endpoint: Endpoint,
    /// The newest versions that this server's sessions have accepted. Each shard has its own, since
    /// an update reaches them one by one.
    newest: Arc<Mutex<Floor>>,
    connection: Mutex<Arc<Connection>>,
    /// Held while connecting. It has the last failure, for callers who came before the given time.
    failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Link {
    pub(super) async fn open(endpoint: Endpoint, settings: &ClientBuilder) -> Result<Self, Error> {
        let newest = Arc::new(Mutex::new(settings.policy.floor));
        let mut retry = Retry::new(settings);
        let connection = loop {
            match retry.run(connect(&endpoint, settings, &newest)).await? {
                Ok(connection) => break Mutex::new(connection),
                Err(error @ Error::Unavailable(Unavailable::Connect(_))) => return Err(error),
                Err(error) => retry.pause_after(error).await?,
            }
        };
        Ok(Self { endpoint, newest, connection, failure: None.into() })
    }

    /// The last connection that was made, whatever has become of it.
    pub(super) fn latest(&self) -> Arc<Connection> {
        lock(&self.connection).clone()
    }

    pub(super) fn usable(&self) -> Option<Arc<Connection>> {
        Some(self.latest()).filter(|connection| connection.is_usable())
    }

    /// A usable connection, from one try at a new one if need be. The old one closes when its last
    /// caller has a reply.
    pub(super) async fn mend(&self, settings: &ClientBuilder) -> Result<Arc<Connection>, Error> {
        let came = Instant::now();
        let mut failure = self.failure.lock().await;
        if let Some(connection) = self.usable() {
            return Ok(connection);
        } else if let Some((_, error)) = failure.as_ref().filter(|(until, _)| came < *until) {
            return Err(error.clone());
        }
        // Boxed, or each query's future would be as large as a handshake's.
        let outcome = Box::pin(connect(&self.endpoint, settings, &self.newest)).await;
        match &outcome {
            Ok(connection) => (*lock(&self.connection), *failure) = (connection.clone(), None),
            Err(error) => {
                let hold = if error.is_transient() { HOLD_OFF } else { Duration::ZERO };
                *failure = Some((Instant::now() + hold, error.clone()));
            }
        }
        outcome
    }
}

/// One try gets half the deadline, so that a replica that hangs leaves time for another.
async fn connect(
    endpoint: &Endpoint,
    settings: &ClientBuilder,
    newest: &Arc<Mutex<Floor>>,
) -> Result<Arc<Connection>, Error> {
    let opening = Connection::open(endpoint, settings, newest.clone());
    timeout(settings.timeout / 2, opening).await.map_err(|_| Unavailable::TimedOut)?.map(Arc::new)
}
