//! Accepts connections, and owns their tasks.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::{Shared, connection, http, validity};

/// Room for a crowd that connects at once, as it does after a restart.
const BACKLOG: i32 = 4096;

/// The kernel's buffer in each direction. Left alone, it grows to megabytes for a client that
/// never reads.
const SOCKET_BUFFER_LEN: usize = 256 << 10;

/// As many connections can wait for their HTTP request as there can be WebSockets, or this many.
const LEAST_LOBBY: usize = 1024;

pub(super) async fn bind(address: impl ToSocketAddrs) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await?;
    let socket = SockRef::from(&listener);
    socket.set_recv_buffer_size(SOCKET_BUFFER_LEN)?;
    socket.set_send_buffer_size(SOCKET_BUFFER_LEN)?;
    socket.listen(BACKLOG)?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

/// Serves until a drain is over, and then drops `running`.
pub(super) async fn run(listener: TcpListener, shared: Arc<Shared>, running: oneshot::Sender<()>) {
    tokio::select! {
        () = accept(listener, &shared) => {}
        () = drained(&shared) => {}
        () = validity::monitor(&shared) => {}
    }
    drop(running);
}

async fn drained(shared: &Shared) {
    shared.drain_begun().await;
    tracing::info!(connections = shared.connections(), "draining");
    let emptied = async {
        while shared.connections() > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    match timeout(shared.limits.drain, emptied).await {
        Ok(()) => tracing::info!("drained"),
        Err(_) => tracing::warn!(connections = shared.connections(), "the drain ran out of time"),
    }
}

async fn accept(listener: TcpListener, shared: &Arc<Shared>) {
    let (mut requests, mut sessions) = (JoinSet::new(), JoinSet::new());
    let mut lobby = Lobby::default();
    let mut is_failing = false;
    loop {
        tokio::select! {
            // Finished tasks first, or a flood of connections would pile them up.
            biased;
            Some(_) = sessions.join_next() => {}
            Some(outcome) = requests.join_next() => {
                if let Ok(Some(admitted)) = outcome {
                    sessions.spawn(connection::serve(admitted, shared.clone()));
                }
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    is_failing = false;
                    lobby.shrink_to(shared.limits.connections.max(LEAST_LOBBY) - 1, shared);
                    lobby.0.push_back(requests.spawn(http::serve(stream, shared.clone())));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot accept connections");
                    }
                    // Most likely out of file descriptors, so free those that have only waited.
                    sleep(Duration::from_millis(100)).await;
                    lobby.shrink_to(requests.len() / 2, shared);
                }
            },
        }
    }
}

/// The connections that have not finished their HTTP request, oldest first. A newcomer pushes out
/// the oldest, so that silent ones can keep out neither clients nor health checks.
#[derive(Default)]
struct Lobby(VecDeque<AbortHandle>);

impl Lobby {
    fn shrink_to(&mut self, len: usize, shared: &Shared) {
        if self.0.len() > len {
            self.0.retain(|task| !task.is_finished());
        }
        for oldest in self.0.drain(..self.0.len().saturating_sub(len)) {
            oldest.abort();
            shared.metrics.timeouts.count("request");
        }
    }
}
