//! Records what crosses the boundary of a trusted application whose every run is the same.

use std::sync::{Arc, Mutex};

use circlegame_host::{Backend, BackendError, Instance};
use circlegame_subject::seeded::SeededTee;
use circlegame_ta::{Kernel, Parts, Ta};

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
