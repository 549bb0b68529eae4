//! A trusted application whose every run is the same.

use std::sync::{Arc, Mutex};

use circlegame_core::header::{Hash, sha256};
use circlegame_host::{Backend, BackendError, Instance};
use circlegame_ta::{ChannelKey, Evidence, EvidenceType, Kernel, Parts, Ta, Tee, TeeError};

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

/// A call, and its reply.
pub type RecordedCall = [Vec<u8>; 2];

/// Runs the application on a [`SeededTee`], and keeps all that crosses its boundary.
#[derive(Clone)]
pub struct Recorder {
    budget: usize,
    recorded: Arc<Mutex<Vec<RecordedCall>>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new(SeededTee::BUDGET)
    }
}

impl Recorder {
    /// With the given memory budget.
    pub fn new(budget: usize) -> Self {
        Self { budget, recorded: Arc::default() }
    }

    /// What has crossed since the last time.
    pub fn take(&self) -> Vec<RecordedCall> {
        std::mem::take(&mut self.recorded.lock().unwrap())
    }
}

impl Backend for Recorder {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        Ok(Box::new(Recording(Ta::new(SeededTee::new(Kernel::best(), self.budget))?, self.clone())))
    }
}

struct Recording(Ta<SeededTee>, Recorder);

impl Instance for Recording {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        let reply = self.0.call(&mut Parts::new(parts));
        self.1.recorded.lock().unwrap().push([parts.concat(), reply.to_vec()]);
        Ok(reply)
    }
}
