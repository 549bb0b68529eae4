//! The bounds on what clients and back ends can take. The builder's methods describe each.

use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ServerLimits {
    pub(super) workers: NonZeroUsize,
    pub(super) connections: usize,
    pub(super) queued: usize,
    pub(super) queued_per_client: usize,
    pub(super) handshake: Duration,
    pub(super) write: Duration,
    pub(super) idle: Duration,
    pub(super) drain: Duration,
    pub(super) call: Duration,
}

impl Default for ServerLimits {
    fn default() -> Self {
        Self {
            workers: NonZeroUsize::MIN,
            connections: 4096,
            queued: 1 << 20,
            queued_per_client: 1 << 18,
            handshake: Duration::from_secs(10),
            write: Duration::from_secs(10),
            idle: Duration::from_mins(10),
            drain: Duration::from_secs(20),
            call: Duration::from_mins(2),
        }
    }
}
