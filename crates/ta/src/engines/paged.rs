//! The `paged` engine: the paper's algorithm, which leaks within a page of memory.

use alloc::boxed::Box;

use circlegame_core::Digest;
use circlegame_core::paged::Paged;
use circlegame_oblivious::{Line, Verdict};

use super::carousel::{self, Scanner};
use super::{EngineSetup, Loader};
use crate::Fault;

pub(super) fn start(setup: &EngineSetup) -> Box<dyn Loader> {
    carousel::start::<Paged>(setup)
}

impl Scanner for Paged {
    const JOINS_ANYWHERE: bool = true;

    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault> {
        Ok(Paged::new(setup.encoding, memory)?)
    }

    fn capacity(&self) -> usize {
        Paged::capacity(self)
    }

    fn admit(&mut self, digests: &[Digest]) {
        Paged::admit(self, digests);
    }

    fn scan(&mut self, chunk: &[Line]) {
        Paged::scan(self, chunk);
    }

    fn answer(&mut self, verdicts: &mut [Verdict]) {
        Paged::answer(self, verdicts);
    }

    fn clear(&mut self) {
        Paged::clear(self);
    }
}
