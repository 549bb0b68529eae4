//! The frames in flight, oldest first. All of it is public.

use alloc::collections::VecDeque;

use circlegame_protocol::frame::RequestId;

use crate::Fault;
use crate::boundary::SessionId;

/// A frame of queries that waits for its reply.
#[derive(Clone, Copy)]
pub(crate) struct PendingFrame {
    pub(crate) session: SessionId,
    pub(crate) request: RequestId,
    /// Wide, to leave no padding: the taint check cannot tell padding from a leftover secret.
    pub(crate) count: usize,
}

/// Frames, each with the engine's progress at which its answers are ready.
pub(crate) struct PendingFrames {
    queue: VecDeque<(PendingFrame, u64)>,
    limit: usize,
}

impl PendingFrames {
    /// The bytes that each frame takes.
    pub(crate) const COST: usize = size_of::<(PendingFrame, u64)>();

    pub(crate) fn new(limit: usize) -> Result<Self, Fault> {
        let mut queue = VecDeque::new();
        queue.try_reserve_exact(limit).map_err(|_| Fault::OutOfMemory)?;
        Ok(Self { queue, limit })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.queue.len() == self.limit
    }

    /// Adds a frame, for which there is room. It is ready no sooner than those before it.
    pub(crate) fn push(&mut self, frame: PendingFrame, ready_at: u64) {
        self.queue.push_back((frame, ready_at));
    }

    /// The oldest frame, if the engine has come far enough to answer it.
    pub(crate) fn ready(&self, progress: u64) -> Option<PendingFrame> {
        self.queue.front().filter(|(_, ready_at)| *ready_at <= progress).map(|(frame, _)| *frame)
    }

    /// Drops the oldest frame.
    pub(crate) fn pop(&mut self) {
        self.queue.pop_front();
        if self.is_empty() {
            // Back to the start of the ring, so that a quiet server touches little of it.
            self.clear();
        }
    }

    pub(crate) fn clear(&mut self) {
        self.queue.clear();
    }
}
