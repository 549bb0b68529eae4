//! One server as the client sees it: its connection, and a new one when that is of no more use.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::{ClientBuilder, lock};
use crate::floor::SharedFloor;
use crate::session::Connecting;
use crate::{DictionaryInfo, Error, Unavailable};

/// How long one failure to connect is given to every caller, so that a thousand waiting queries do
/// not make a thousand connections.
const HOLD_OFF: Duration = Duration::from_millis(50);

pub(super) struct Upstream {
    endpoint: Endpoint,
    floor: SharedFloor,
    /// The last connection that was made, whatever has become of it.
    connection: Mutex<Option<Arc<Connection>>>,
    /// Held while connecting. It has the last failure, for callers who came before the given time.
    failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Upstream {
    pub(super) fn new(endpoint: Endpoint, floor: SharedFloor) -> Self {
        Self { endpoint, floor, connection: None.into(), failure: None.into() }
    }

    /// The same server and floor, with no connection. It takes no lock.
    pub(super) fn detached(&self) -> Self {
        Self::new(self.endpoint.clone(), self.floor.clone())
    }

    /// The dictionary that this server's sessions last accepted.
    pub(super) fn dictionary(&self) -> Option<DictionaryInfo> {
        Some(self.latest()?.with_session(|session| session.dictionary().clone()))
    }

    pub(super) fn has_connected(&self) -> bool {
        lock(&self.connection).is_some()
    }

    pub(super) fn usable(&self) -> Option<Arc<Connection>> {
        self.latest().filter(|connection| connection.is_usable())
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
        // Boxed, or each query's future would be as large as a handshake's.
        let outcome = Box::pin(self.connect(settings)).await;
        match &outcome {
            Ok(connection) => {
                *lock(&self.connection) = Some(connection.clone());
                *failure = None;
            }
            Err(error) => {
                let hold = if error.is_transient() { HOLD_OFF } else { Duration::ZERO };
                *failure = Some((Instant::now() + hold, error.clone()));
            }
        }
        outcome
    }

    async fn connect(&self, settings: &ClientBuilder) -> Result<Arc<Connection>, Error> {
        let start = Connecting::above(settings.policy.clone(), self.floor.clone());
        let opening = Connection::open(&self.endpoint, start, settings);
        let opened = timeout(settings.retry().time_for_connection(), opening).await;
        opened.map_err(|_| Unavailable::TimedOut)?.map(Arc::new)
    }

    fn latest(&self) -> Option<Arc<Connection>> {
        lock(&self.connection).clone()
    }
}
