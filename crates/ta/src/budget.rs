//! How the memory budget is divided.

use crate::Fault;
use crate::pending::PendingFrames;
use crate::sessions::Sessions;

/// The buffers for a call and its reply, two headers, and what a handshake needs for a moment.
const FIXED: usize = 192 << 10;

#[derive(Clone, Copy)]
pub(crate) struct MemoryBudget {
    pub(crate) sessions: usize,
    /// The frames in one batch.
    pub(crate) frames: usize,
    /// The engine's bytes.
    pub(crate) engine: usize,
}

impl MemoryBudget {
    pub(crate) fn divide(bytes: usize) -> Result<Self, Fault> {
        let free = bytes.checked_sub(FIXED).ok_or(Fault::OutOfMemory)?;
        let share = free / 16;
        if share < Sessions::COST {
            return Err(Fault::OutOfMemory);
        }
        Ok(Self {
            sessions: share / Sessions::COST,
            frames: (share / PendingFrames::COST).min(circlegame_oblivious::Gather::MAX_BATCH),
            engine: free - 2 * share,
        })
    }
}
