//! Runs circlegame's trusted application in the host's own process.

use std::num::NonZeroUsize;
use std::sync::Arc;

use circlegame_host::{Attester, Backend, BackendError, Instance};
use circlegame_ta::{ChannelKey, Evidence, EvidenceType, Kernel, Parts, Ta, Tee, TeeError};
use ring::rand::{SecureRandom, SystemRandom};
use sysinfo::System;

/// The back end for development and benchmarks. **It protects nothing:** the host can read every
/// query. Its evidence says so, and clients refuse it unless they are told otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Sim {
    kernel: Kernel,
    /// The bytes for each instance, if they were set.
    memory_budget: Option<usize>,
    /// The instances that share the machine's memory, if they were not.
    instances: NonZeroUsize,
    free_memory: usize,
}

/// An instance gets at least this by default.
const LEAST_BUDGET: usize = 128 << 20;

impl Sim {
    /// With the fastest kernel. A server's workers share half of the memory that is free now, so
    /// each keeps the dictionary inside if the machine has room for that.
    pub fn new() -> Self {
        let instances = NonZeroUsize::MIN;
        Self { kernel: Kernel::best(), memory_budget: None, instances, free_memory: free_memory() }
    }

    /// Sets the vector instructions.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Sets the bytes that each instance may use, as a small enclave would.
    pub fn memory_budget(self, memory_budget: usize) -> Self {
        Self { memory_budget: Some(memory_budget), ..self }
    }

    /// For a process that a TEE protects as a whole. `report` gives what the attester completes.
    #[doc(hidden)]
    pub fn start_attested(
        &self,
        report: fn(&ChannelKey) -> Evidence,
        attester: Option<Arc<dyn Attester>>,
    ) -> Result<Box<dyn Instance>, BackendError> {
        Ok(Box::new(InProcess { ta: Ta::new(Process { settings: *self, report })?, attester }))
    }
}

/// The bytes that this process can still take, within its container's limit.
fn free_memory() -> usize {
    let mut system = System::new();
    system.refresh_memory();
    // A sandbox can hide the machine's memory, and `cgroup_limits` then panics.
    let limits = (system.total_memory() > 0).then(|| system.cgroup_limits()).flatten();
    let in_container = limits.map(|of| of.total_memory.saturating_sub(of.rss));
    let free = system.available_memory().min(in_container.unwrap_or(u64::MAX));
    usize::try_from(free).unwrap_or(usize::MAX)
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend for Sim {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        self.start_attested(|_| Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() }, None)
    }

    fn expect_instances(&mut self, instances: NonZeroUsize) {
        self.instances = instances;
    }
}

struct InProcess {
    ta: Ta<Process>,
    attester: Option<Arc<dyn Attester>>,
}

impl Instance for InProcess {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        Ok(self.ta.call(&mut Parts::new(parts)))
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        self.attester.clone()
    }
}

struct Process {
    settings: Sim,
    report: fn(&ChannelKey) -> Evidence,
}

impl Tee for Process {
    fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), TeeError> {
        SystemRandom::new().fill(bytes).map_err(|_| TeeError(1))
    }

    fn attest(&mut self, key: &ChannelKey, _: &[u8]) -> Result<Evidence, TeeError> {
        Ok((self.report)(key))
    }

    fn memory_budget(&self) -> usize {
        let Sim { memory_budget, instances, free_memory, .. } = self.settings;
        memory_budget.unwrap_or(LEAST_BUDGET.max(free_memory / 2 / instances))
    }

    fn kernel(&self) -> Kernel {
        self.settings.kernel
    }
}
