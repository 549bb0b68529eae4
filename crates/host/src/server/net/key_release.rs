//! Carries the key of a secret dictionary, sealed, from its provider to a worker that waits for it.

use circlegame_protocol::frame::KEY_FRAME_LEN;
use circlegame_protocol::message::{Greeting, Message, Version};

use super::socket::{ConnectionEnd, ServerSocket};
use crate::Pump;
use crate::server::metrics::Metrics;
use crate::server::worker::{KeyStep, WorkerPool};

/// The rest of a connection that began with a key hello.
pub(super) async fn serve(
    socket: &mut ServerSocket,
    pool: &WorkerPool,
    metrics: &Metrics,
    hello: &[u8],
    version: Version,
) -> Result<(), ConnectionEnd> {
    let (instance, attestation) = pool.pick_for_key()?;
    socket.send([Pump::offer(&attestation, version)]).await?;
    let greeting = socket.receive(Greeting::MAX_LEN).await?[..].into();
    let step = KeyStep::Open { hello: hello.into(), greeting };
    let (channel, welcome) = instance.release_key(step).await?;
    socket.send([welcome]).await?;

    let frame = socket.receive(KEY_FRAME_LEN).await?[..].into();
    let (_, receipt) = instance.release_key(KeyStep::Deliver { channel, frame }).await?;
    metrics.keys.inc();
    socket.send([receipt]).await
}
