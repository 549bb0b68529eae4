//! Accepts connections, and owns their tasks.
//!
//! It stands in for `axum::serve`, which cannot limit a request's size or time, close the oldest
//! silent connection, or end its tasks when the server is dropped.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::state::ServerState;
use super::{connection, http};
use crate::server::metrics::ServerMetrics;

/// Room for a crowd that connects at once, as it does after a restart.
const BACKLOG: i32 = 4096;

/// The kernel's buffer in each direction. Left alone, it grows to megabytes for a client that
/// never reads.
const SOCKET_BUFFER_LEN: usize = 256 << 10;

/// Azure's balancer forgets a flow after four silent minutes, and a browser cannot ping.
const KEEP_ALIVE: Duration = Duration::from_secs(180);

/// As many connections can wait for their HTTP request as there can be WebSockets, and at least
/// this many.
const LEAST_PENDING: usize = 1024;

/// The longest head of an HTTP request.
const MAX_HEAD_LEN: usize = 16 << 10;

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
}

impl Listener {
    pub(crate) async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = TcpListener::bind(address).await?;
        let options = SockRef::from(&socket);
        options.set_recv_buffer_size(SOCKET_BUFFER_LEN)?;
        options.set_send_buffer_size(SOCKET_BUFFER_LEN)?;
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE))?;
        options.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Serves until a drain is over.
    pub(crate) async fn run(self, state: Arc<ServerState>) {
        tokio::select! {
            () = self.accept(&state) => {}
            () = drained(&state) => {}
        }
    }

    async fn accept(self, state: &Arc<ServerState>) {
        // Bounded in effect, since each upgrade holds a connection's slot.
        let (upgrades, mut upgraded) = unbounded_channel();
        let router = http::router(state.clone(), upgrades);
        let mut requests = JoinSet::new();
        let mut websockets = JoinSet::new();
        let mut pending = PendingRequests::default();
        let mut is_failing = false;
        loop {
            tokio::select! {
                // Finished tasks first, or a flood of connections would pile them up.
                biased;
                Some(_) = websockets.join_next() => {}
                Some(_) = requests.join_next() => {}
                Some(upgrade) = upgraded.recv() => {
                    websockets.spawn(connection::serve(upgrade, state.clone()));
                }
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => {
                        is_failing = false;
                        let most = state.limits.connections.max(LEAST_PENDING);
                        pending.shrink_to(most - 1, &state.metrics);
                        let request = serve_request(stream, router.clone(), state.clone());
                        pending.0.push_back(requests.spawn(request));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        if !std::mem::replace(&mut is_failing, true) {
                            tracing::warn!(%error, "cannot accept connections");
                        }
                        // Most likely out of file descriptors, so free those that have only waited.
                        sleep(Duration::from_millis(100)).await;
                        pending.shrink_to(requests.len() / 2, &state.metrics);
                    }
                },
            }
        }
    }
}

async fn serve_request(stream: TcpStream, router: Router, state: Arc<ServerState>) {
    stream.set_nodelay(true).ok();
    let exchange = http1::Builder::new()
        .max_buf_size(MAX_HEAD_LEN)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .with_upgrades();
    if timeout(state.limits.handshake, exchange).await.is_err() {
        state.metrics.timeouts.count("request");
    }
}

async fn drained(state: &ServerState) {
    state.drain_begun().await;
    tracing::info!(connections = state.connections(), "draining");
    let emptied = async {
        while state.connections() > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    match timeout(state.limits.drain, emptied).await {
        Ok(()) => tracing::info!("drained"),
        Err(_) => tracing::warn!(connections = state.connections(), "the drain ran out of time"),
    }
}

/// The connections that have not finished their HTTP request, oldest first. A newcomer pushes out
/// the oldest, so that silent ones can keep out neither clients nor health checks.
#[derive(Default)]
struct PendingRequests(VecDeque<AbortHandle>);

impl PendingRequests {
    fn shrink_to(&mut self, len: usize, metrics: &ServerMetrics) {
        if self.0.len() > len {
            self.0.retain(|task| !task.is_finished());
        }
        for oldest in self.0.drain(..self.0.len().saturating_sub(len)) {
            oldest.abort();
            metrics.timeouts.count("request");
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_accepted_connection_is_kept_alive() {
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let _client = TcpStream::connect(listener.address).await.unwrap();
        let (accepted, _) = listener.socket.accept().await.unwrap();
        let options = SockRef::from(&accepted);
        assert!(options.keepalive().unwrap());
        assert!(options.tcp_keepalive_time().unwrap() < Duration::from_mins(4));
    }
}
