//! Does an inquiry's actions with Tokio's sockets and timers.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::ClientBuilder;
use super::connection::{Connection, PendingReply};
use super::upstream::Upstream;
use crate::session::{Action, Inquiry};
use crate::{Error, Unavailable};

pub(super) struct Driver<'a> {
    settings: &'a ClientBuilder,
    upstreams: &'a [Upstream],
    inquiry: Inquiry<'a>,
    /// Each shard's connection for this try, and the replies that it owes, oldest first.
    shards: Vec<(Arc<Connection>, VecDeque<PendingReply>)>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        settings: &'a ClientBuilder,
        upstreams: &'a [Upstream],
        inquiry: Inquiry<'a>,
    ) -> Self {
        Self { settings, upstreams, inquiry, shards: Vec::with_capacity(upstreams.len()) }
    }

    /// Returns the inquiry for its caller to finish.
    pub(super) async fn run(mut self) -> Inquiry<'a> {
        let started = Instant::now();
        while let Some(action) = self.inquiry.next_action(started.elapsed()) {
            match timeout(self.inquiry.time_left(started.elapsed()), self.act(action)).await {
                Ok(outcome) => outcome.unwrap_or_else(|error| self.inquiry.fail(error)),
                // At the deadline, the inquiry has the error to report.
                Err(_) => break,
            }
        }
        self.inquiry
    }

    async fn act(&mut self, action: Action) -> Result<(), Error> {
        match action {
            Action::Connect => self.connect().await,
            Action::Send { shard, queries } => {
                let (connection, owed) = &mut self.shards[shard];
                owed.push_back(connection.send(&mut self.inquiry, queries).await?);
            }
            Action::Receive { shard } => {
                let pending = self.shards[shard].1.pop_front().ok_or(Unavailable::Disconnected)?;
                self.inquiry.receive(pending.wait().await?);
            }
            Action::Sleep(pause) => {
                // A connection that has been replaced closes when its last caller lets go.
                self.shards.clear();
                sleep(pause).await;
            }
        }
        Ok(())
    }

    async fn connect(&mut self) {
        let Self { settings, upstreams, inquiry, shards } = self;
        let add = |connection: Result<Arc<Connection>, Error>| match connection {
            Ok(connection) => {
                connection.with_session(|session| inquiry.add_shard(session));
                shards.push((connection, VecDeque::new()));
            }
            Err(error) => inquiry.fail(error),
        };
        match upstreams.iter().map(Upstream::usable).collect::<Option<Vec<_>>>() {
            Some(connections) => connections.into_iter().map(Ok).for_each(add),
            None => {
                let attempts = upstreams.iter().map(|upstream| upstream.reconnect(settings));
                join_all(attempts).await.into_iter().for_each(add);
            }
        }
    }
}
