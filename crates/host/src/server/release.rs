//! Carries the key of a secret dictionary, sealed, from its provider to a worker that waits for it.

use std::sync::atomic::Ordering::Relaxed;

use circlegame_protocol::ChannelKey;
use circlegame_protocol::frame::KEY_FRAME_LEN;
use circlegame_protocol::message::{Greeting, Message, Reason, Version};
use circlegame_ta::Fault;
use circlegame_ta::boundary::SessionId;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::Shared;
use super::socket::{End, Socket};
use crate::{HostError, Pump};

/// One of the two calls of a release.
pub(super) enum Step {
    Open { hello: Box<[u8]>, greeting: Box<[u8]> },
    Key { channel: SessionId, frame: Box<[u8]> },
}

/// The channel, and the message for the provider.
pub(super) type Outcome = Result<(SessionId, Vec<u8>), Reason>;

/// A step that waits for its worker.
pub(super) struct Errand {
    /// The key that the provider was offered.
    pub(super) key: ChannelKey,
    pub(super) step: Step,
    pub(super) reply: oneshot::Sender<Outcome>,
    pub(super) _permit: OwnedSemaphorePermit,
}

/// The rest of a connection that began with a key hello.
pub(super) async fn converse(
    socket: &mut Socket,
    shared: &Shared,
    hello: &[u8],
    version: Version,
) -> Result<(), End> {
    let waiting = shared.workers.iter().filter_map(|worker| Some((worker, worker.awaiting_key()?)));
    let waiting: Vec<_> = waiting.collect();
    // In turns, so that one whose key nobody has does not hide the others.
    let turn = shared.releases.fetch_add(1, Relaxed).checked_rem(waiting.len());
    let (worker, attestation) = &waiting[turn.ok_or(Reason::NO_KEY_WANTED)?];

    socket.send([Pump::offer(attestation, version)]).await?;
    let greeting = socket.receive(Greeting::MAX_LEN).await?[..].into();
    let step = Step::Open { hello: hello.into(), greeting };
    let (channel, welcome) = worker.release(attestation.channel_key, step).await?;
    socket.send([welcome]).await?;

    let step = Step::Key { channel, frame: socket.receive(KEY_FRAME_LEN).await?[..].into() };
    let (_, receipt) = worker.release(attestation.channel_key, step).await?;
    shared.metrics.keys.inc();
    socket.send([receipt]).await
}

impl Step {
    /// An error is the instance's own. Whatever a stranger sends, the load goes on waiting.
    pub(super) fn run(&self, pump: &mut Pump) -> Result<Outcome, HostError> {
        let outcome = match self {
            Self::Open { hello, greeting } => pump.open_release(hello, greeting),
            Self::Key { channel, frame } => pump.release(*channel, frame).map(|to| (*channel, to)),
        };
        match outcome {
            Ok((channel, message)) => Ok(Ok((channel, message.to_vec()))),
            Err(HostError::Refused(Fault::UnknownSession)) => Ok(Err(Reason::BUSY)),
            Err(HostError::Refused(Fault::WrongKey)) => Ok(Err(Reason::WRONG_KEY)),
            Err(HostError::Refused(Fault::Protocol(_))) => Ok(Err(Reason::BAD_MESSAGE)),
            Err(error) => Err(error),
        }
    }
}
