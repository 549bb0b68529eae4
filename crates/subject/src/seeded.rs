//! A platform on which every run of the trusted application is the same.

use circlegame_core::header::{Hash, sha256};
use circlegame_ta::{ChannelKey, Evidence, EvidenceType, Kernel, Tee, TeeError};

/// A platform whose randomness is known.
#[derive(Clone, Copy)]
pub struct SeededTee {
    kernel: Kernel,
    budget: usize,
    blocks: u64,
}

impl SeededTee {
    /// The usual memory budget.
    pub const BUDGET: usize = 2 << 20;

    /// With the given kernel and memory budget.
    pub fn new(kernel: Kernel, budget: usize) -> Self {
        Self { kernel, budget, blocks: 0 }
    }

    /// Block `n` of the randomness. Each draw starts on a new block.
    pub fn block(n: u64) -> Hash {
        sha256(&n.to_le_bytes())
    }
}

impl Tee for SeededTee {
    fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), TeeError> {
        for block in bytes.chunks_mut(size_of::<Hash>()) {
            block.copy_from_slice(&Self::block(self.blocks)[..block.len()]);
            self.blocks += 1;
        }
        Ok(())
    }

    fn attest(&mut self, _: &ChannelKey, _: &[u8]) -> Result<Evidence, TeeError> {
        Ok(Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() })
    }

    fn memory_budget(&self) -> usize {
        self.budget
    }

    fn kernel(&self) -> Kernel {
        self.kernel
    }
}
