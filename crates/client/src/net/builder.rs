//! A client's settings, and its first connections.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep, timeout};
use zeroize::Zeroizing;

use super::Client;
use super::endpoint::Endpoint;
use super::tls::Authorities;
use super::upstream::Upstream;
use crate::session::{Retry, check_shards};
use crate::{Error, Policy};

/// A client's settings.
#[derive(Clone)]
pub struct ClientBuilder {
    urls: Vec<String>,
    pub(super) policy: Policy,
    pub(super) timeout: Duration,
    token: Option<Zeroizing<String>>,
    authorities: Authorities,
}

impl ClientBuilder {
    pub(super) fn new(url: String, policy: Policy) -> Self {
        Self {
            urls: vec![url],
            policy,
            timeout: Duration::from_secs(30),
            token: None,
            authorities: Authorities::default(),
        }
    }

    /// Adds the server of another shard of the list. Give one server for each shard, in any order.
    ///
    /// Every query goes to every shard, so no traffic shows where an item lives, and there is no
    /// answer unless all of them reply from one build. Replicas belong behind a load balancer.
    pub fn shard(mut self, url: impl Into<String>) -> Self {
        self.urls.push(url.into());
        self
    }

    /// Sets the deadline for connecting, and for each query with all its retries. The default is
    /// 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends `Authorization: Bearer` with this token to each server. Over `ws://` it travels in the
    /// clear.
    ///
    /// No error or `Debug` output has the token. But the `tungstenite` crate logs whole requests
    /// at the `trace` level, so keep that off.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(Zeroizing::new(token.into()));
        self
    }

    /// Trusts the certificate authorities in this PEM text for `wss://`, besides the platform's.
    ///
    /// TLS guards the token. Queries and answers do not rely on it.
    pub fn certificate_authority(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.authorities.add(pem.into());
        self
    }

    /// Connects, and checks each server against the policy. It waits for a server that is busy or
    /// not ready, but not for one that cannot be reached, so that a wrong address shows at once.
    pub async fn connect(self) -> Result<Client, Error> {
        let opening = self.endpoints()?.into_iter().map(|to| Upstream::open(to, &self));
        let upstreams = try_join_all(opening).await?;

        let dictionaries: Vec<_> = upstreams.iter().map(Upstream::dictionary).collect();
        match check_shards(&dictionaries) {
            Err(error) if !error.is_transient() => Err(error),
            // Queries wait for an update that is still rolling out.
            _ => Ok(Client { settings: Arc::new(self), upstreams: upstreams.into() }),
        }
    }

    pub(super) fn endpoints(&self) -> Result<Vec<Endpoint>, Error> {
        let token = self.token.as_ref().map(|token| token.as_str());
        self.urls.iter().map(|url| Endpoint::new(url, token, &self.authorities)).collect()
    }

    /// Repeats an attempt to reach a server for the first time, for as long as [`Retry`] allows.
    pub(super) async fn retry_connecting<T, F: Future<Output = Result<T, Error>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, Error> {
        let started = Instant::now();
        let mut retry = self.retry();
        loop {
            // After a time-out, it is `time_left` that fails.
            let left = retry.time_left(started.elapsed())?;
            let Ok(outcome) = timeout(left, attempt()).await else { continue };
            match outcome {
                Ok(value) => return Ok(value),
                Err(error) => sleep(retry.pause_after_connecting(error, started.elapsed())?).await,
            }
        }
    }

    pub(super) fn retry(&self) -> Retry {
        // This seed differs for each call, and costs no system call.
        Retry::new(&self.policy, self.timeout, RandomState::new().hash_one(()))
    }
}

/// It leaves out the URLs too, since a proxy may take a secret in one.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("servers", &self.urls.len())
            .field("policy", &self.policy)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
