//! How the memory budget is divided.

use crate::Fault;
use crate::pending::PendingFrames;
use crate::sessions::Sessions;

/// The buffers for a call and its reply, two headers, and what a handshake needs for a moment.
const FIXED: usize = 192 << 10;

/// The sessions take no more than this, and nor do the frames in flight.
const LARGEST_SHARE: usize = 16 << 20;

/// The largest patch, and the answers that it keeps for the largest batch, need no more than this.
const PATCH_MEMORY: usize = 32 << 20;

/// The largest batch needs no more than this.
const BATCH_MEMORY: usize = 128 << 20;

/// A table stays resident only if that leaves the batch this much, which holds a full frame.
const LEAST_RESIDENT_BATCH: usize = 512 << 10;

#[derive(Clone, Copy)]
pub(crate) struct MemoryBudget {
    pub(crate) sessions: usize,
    /// The frames in one batch.
    pub(crate) frames: usize,
    /// The bytes for the patch in service, and again for its successor.
    pub(crate) patch: usize,
    /// The engine's bytes.
    pub(crate) engine: usize,
}

impl MemoryBudget {
    pub(crate) fn divide(bytes: usize) -> Result<Self, Fault> {
        let free = bytes.checked_sub(FIXED).ok_or(Fault::OutOfMemory)?;
        let share = (free / 16).min(LARGEST_SHARE);
        if share < Sessions::COST {
            return Err(Fault::OutOfMemory);
        }
        let patch = (free / 32).min(PATCH_MEMORY);
        Ok(Self {
            sessions: share / Sessions::COST,
            frames: (share / PendingFrames::COST).min(circlegame_oblivious::Gather::MAX_BATCH),
            patch,
            engine: free - 2 * share - 2 * patch,
        })
    }
}

/// How the engine's bytes are divided when its dictionary is resident. The shares do not depend on
/// the dictionary, so that a larger one finds room beside it too.
#[derive(Clone, Copy)]
pub(crate) struct ResidentBudget {
    pub(crate) batch: usize,
    /// The most for the dictionary in service, and again for its successor.
    pub(crate) dictionary: usize,
}

impl ResidentBudget {
    /// `None` if there are too few.
    pub(crate) fn divide(engine: usize) -> Option<Self> {
        let batch = BATCH_MEMORY.min(engine / 2);
        (batch >= LEAST_RESIDENT_BATCH).then_some(Self { batch, dictionary: (engine - batch) / 2 })
    }
}

/// Has `make` allocate a batch, in as much of `memory` as is of use.
pub(crate) fn within_batch_memory<T>(
    memory: usize,
    make: impl Fn(usize) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let memory = memory.min(BATCH_MEMORY);
    // Earlier loads can leave a small heap in pieces. A smaller batch is better than none.
    make(memory).or_else(|_| make(memory / 4))
}
