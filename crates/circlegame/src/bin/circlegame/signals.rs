//! The signals that `serve` and `agent` act on.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Reload,
    Stop,
}

#[derive(Default)]
pub(crate) struct Signals {
    #[cfg(unix)]
    caught: Vec<(unix::Signal, Signal)>,
}

#[cfg(unix)]
impl Signals {
    /// Catches only SIGHUP. Until there are clients to drain, the others may end the process.
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { caught: vec![(unix::signal(SignalKind::hangup())?, Signal::Reload)] })
    }

    pub(crate) fn catch_stops(&mut self) -> io::Result<()> {
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            self.caught.push((unix::signal(kind)?, Signal::Stop));
        }
        Ok(())
    }

    pub(crate) async fn next(&mut self) -> Signal {
        use std::task::Poll;
        std::future::poll_fn(|context| {
            let arrived = self.caught.iter_mut().find_map(|(stream, signal)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            });
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self::default())
    }

    pub(crate) fn catch_stops(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::signal::ctrl_c().await.ok();
        Signal::Stop
    }
}
