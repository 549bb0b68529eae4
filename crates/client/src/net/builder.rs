//! A client's settings, and its first connections.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use zeroize::Zeroizing;

use super::endpoint::Endpoint;
use super::proxy::Proxy;
use super::tls::Authorities;
use super::upstream::Upstream;
use super::{Client, Lazy};
use crate::floor::SharedFloor;
use crate::session::Retry;
use crate::{Error, Policy};

/// Pings come no faster than a server allows.
const LEAST_KEEP_ALIVE: Duration = Duration::from_millis(200);

/// A client's settings.
#[derive(Clone)]
pub struct ClientBuilder {
    urls: Vec<String>,
    pub(super) policy: Policy,
    pub(super) timeout: Duration,
    connect_timeout: Option<Duration>,
    pub(super) keep_alive: Duration,
    token: Option<Zeroizing<String>>,
    proxy: Option<Zeroizing<String>>,
    authorities: Authorities,
}

impl ClientBuilder {
    pub(super) fn new(url: String, policy: Policy) -> Self {
        Self {
            urls: vec![url],
            policy,
            timeout: Retry::DEFAULT_TIMEOUT,
            connect_timeout: None,
            keep_alive: Duration::from_secs(20),
            token: None,
            proxy: None,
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

    /// Gives connecting a time limit of its own, over all the tries of one call. The
    /// [deadline](Self::timeout) then counts only the rest of the call.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = Some(timeout);
        self
    }

    /// Pings a server once the connection has been idle for this long, so that neither the server
    /// nor a gateway closes it. The default is 20 seconds. `None` spares a phone's battery, and the
    /// client then connects again when it must.
    pub fn keep_alive(mut self, idle: impl Into<Option<Duration>>) -> Self {
        self.keep_alive = idle.into().unwrap_or(Duration::MAX).max(LEAST_KEEP_ALIVE);
        self
    }

    /// Reaches each server through `socks5://HOST:PORT` or `http://HOST:PORT`, so that it does not
    /// see the client's address. `USER:PASSWORD@` can go before the host.
    ///
    /// The proxy resolves the server's name. The client never connects past it, and reads no
    /// setting from the environment. A [token](Self::token) still tells the server who asks.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.proxy = Some(Zeroizing::new(url.into()));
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
        let client = self.connect_lazy()?;
        client.ready().await?;
        Ok(Client::new(client.settings, client.upstreams))
    }

    /// Checks the settings, and leaves connecting to the first call. So a program can start while
    /// its server is down. Until the client has connected once, a call does not wait for a server
    /// that cannot be reached.
    pub fn connect_lazy(self) -> Result<Client<Lazy>, Error> {
        let upstream = |to| Upstream::new(to, SharedFloor::default());
        let upstreams = self.endpoints()?.into_iter().map(upstream).collect();
        Ok(Client::new(self.into(), upstreams))
    }

    pub(super) fn endpoints(&self) -> Result<Vec<Endpoint>, Error> {
        let token = self.token.as_ref().map(|token| token.as_str());
        let proxy = self.proxy.as_ref().map(|url| Proxy::new(url)).transpose()?;
        let endpoint = |url: &String| Endpoint::new(url, token, &self.authorities, proxy.clone());
        self.urls.iter().map(endpoint).collect()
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
            .connect_timeout(self.connect_timeout)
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
