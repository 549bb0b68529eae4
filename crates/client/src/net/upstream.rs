//! One server as the client sees it: its connection, and a new one when that is of no more use.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::{ClientBuilder, lock};
use crate::session::{Connecting, Session};
use crate::{DictionaryInfo, Error, Unavailable};

/// How long one failure to connect is given to every caller, so that a thousand waiting queries do
/// not make a thousand connections.
const HOLD_OFF: Duration = Duration::from_millis(50);

pub(super) struct Upstream {
    endpoint: Endpoint,
    connection: Mutex<Arc<Connection>>,
    /// Held while connecting. It has the last failure, for callers who came before the given time.
    failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Upstream {
    pub(super) async fn open(endpoint: Endpoint, settings: &ClientBuilder) -> Result<Self, Error> {
        let attempt = || connect(&endpoint, settings, Connecting::new(settings.policy.clone()));
        let connection = Mutex::new(settings.retry_connecting(attempt).await?);
        Ok(Self { endpoint, connection, failure: None.into() })
    }

    /// The dictionary that this server's sessions last accepted.
    pub(super) fn dictionary(&self) -> DictionaryInfo {
        self.latest().with_session(|session| session.dictionary().clone())
    }

    pub(super) fn usable(&self) -> Option<Arc<Connection>> {
        Some(self.latest()).filter(|connection| connection.is_usable())
    }

    /// A usable connection, from one try at a new one if need be. The old one closes when its last
    /// caller has a reply.
    pub(super) async fn reconnect(
        &self,
        settings: &ClientBuilder,
    ) -> Result<Arc<Connection>, Error> {
        let came = Instant::now();
        let mut failure = self.failure.lock().await;
        if let Some(connection) = self.usable() {
            return Ok(connection);
        } else if let Some((_, error)) = failure.as_ref().filter(|(until, _)| came < *until) {
            return Err(error.clone());
        }
        let start = self.latest().with_session(Session::reconnect);
        // Boxed, or each query's future would be as large as a handshake's.
        let outcome = Box::pin(connect(&self.endpoint, settings, start)).await;
        match &outcome {
            Ok(connection) => {
                *lock(&self.connection) = connection.clone();
                *failure = None;
            }
            Err(error) => {
                let hold = if error.is_transient() { HOLD_OFF } else { Duration::ZERO };
                *failure = Some((Instant::now() + hold, error.clone()));
            }
        }
        outcome
    }

    /// The last connection that was made, whatever has become of it.
    fn latest(&self) -> Arc<Connection> {
        lock(&self.connection).clone()
    }
}

/// One try gets half the deadline, so that a replica that hangs leaves time for another.
async fn connect(
    endpoint: &Endpoint,
    settings: &ClientBuilder,
    start: (Connecting, Vec<u8>),
) -> Result<Arc<Connection>, Error> {
    let opening = Connection::open(endpoint, start, settings.timeout);
    timeout(settings.timeout / 2, opening).await.map_err(|_| Unavailable::TimedOut)?.map(Arc::new)
}
