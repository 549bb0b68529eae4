//! A listener on TCP or on a Unix socket, with a limit on its connections.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::Socket;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutWriter;

use super::IO_TIMEOUT;

/// For each listener. Further ones are closed at once.
pub(super) const MAX_CONNECTIONS: usize = 1024;

pub(super) enum Listener {
    Tcp(TcpListener, SocketAddr),
    #[cfg(unix)]
    Unix(UnixListener, std::path::PathBuf),
}

pub(super) enum Stream {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

pub(super) trait Transport: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Transport for T {}

impl Listener {
    /// An address with a slash is the path of a Unix socket.
    pub(super) async fn bind(address: &str) -> Result<Self> {
        let listener = match address {
            #[cfg(unix)]
            path if path.contains('/') => Self::bind_unix(path.as_ref()).await,
            _ => TcpListener::bind(address).await.and_then(Self::from_tcp),
        };
        listener.with_context(|| format!("cannot listen on {address}"))
    }

    pub(super) fn from_tcp(listener: TcpListener) -> io::Result<Self> {
        listener.local_addr().map(|address| Self::Tcp(listener, address))
    }

    /// Takes the place of a socket that a killed agent left, but of no other file.
    #[cfg(unix)]
    async fn bind_unix(path: &std::path::Path) -> io::Result<Self> {
        use std::os::unix::fs::FileTypeExt;

        let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        if path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket())
            && UnixStream::connect(path).await.is_err_and(is_refused)
        {
            std::fs::remove_file(path)?;
        }
        Ok(Self::Unix(UnixListener::bind(path)?, path.into()))
    }

    pub(super) fn announce(&self, protocol: &str) {
        match self {
            Self::Tcp(_, address) => {
                tracing::info!("answering {protocol} at {address}");
                if !address.ip().to_canonical().is_loopback() {
                    tracing::warn!(
                        "{address} is not loopback, so items cross the network in the clear"
                    );
                }
            }
            #[cfg(unix)]
            Self::Unix(_, path) => tracing::info!("answering {protocol} at {}", path.display()),
        }
    }

    /// The next connection, and its place among those that are open.
    async fn accept(&self, places: &Arc<Semaphore>) -> (Stream, OwnedSemaphorePermit) {
        loop {
            let accepted = match self {
                Self::Tcp(listener, _) => listener.accept().await.map(|(stream, _)| {
                    stream.set_nodelay(true).ok();
                    Stream::Tcp(stream)
                }),
                #[cfg(unix)]
                Self::Unix(listener, _) => listener.accept().await.map(|it| Stream::Unix(it.0)),
            };
            match (accepted, places.clone().try_acquire_owned()) {
                (Ok(stream), Ok(place)) => return (stream, place),
                (Ok(_), Err(_)) => {}
                // Most likely out of file descriptors, until a connection ends.
                (Err(_), _) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    /// Hands each connection to `serve`, which keeps its place for as long as it is open.
    pub(super) async fn run(self, serve: impl Fn(Stream, OwnedSemaphorePermit)) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let (stream, place) = self.accept(&places).await;
            serve(stream, place);
        }
    }
}

#[cfg(unix)]
impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            std::fs::remove_file(path).ok();
        }
    }
}

impl Stream {
    /// The connection, unless it is on a Unix socket.
    pub(super) fn tcp(&self) -> Option<&TcpStream> {
        match self {
            Self::Tcp(stream) => Some(stream),
            #[cfg(unix)]
            Self::Unix(_) => None,
        }
    }

    /// Its writes time out. Its reads are the caller's to limit.
    pub(super) fn into_async(self) -> Pin<Box<dyn Transport>> {
        let mut limited = TimeoutWriter::<Pin<Box<dyn Transport>>>::new(match self {
            Self::Tcp(stream) => Box::pin(stream),
            #[cfg(unix)]
            Self::Unix(stream) => Box::pin(stream),
        });
        limited.set_timeout(Some(IO_TIMEOUT));
        Box::pin(limited)
    }

    /// Its reads and writes time out.
    pub(super) fn into_blocking(self) -> io::Result<Socket> {
        let socket = match self {
            Self::Tcp(stream) => Socket::from(stream.into_std()?),
            #[cfg(unix)]
            Self::Unix(stream) => Socket::from(stream.into_std()?),
        };
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(IO_TIMEOUT))?;
        socket.set_write_timeout(Some(IO_TIMEOUT))?;
        Ok(socket)
    }
}
