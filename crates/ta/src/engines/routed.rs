//! The `routed` engine: one oblivious gather for each region, for a whole batch at once.

use alloc::boxed::Box;

use circlegame_core::Digest;
use circlegame_core::encoding::Encoding;
use circlegame_core::routed::Routed;
use circlegame_oblivious::{Line, Verdict};

use super::carousel::{self, Scanner};
use super::{EngineSetup, Loader};
use crate::Fault;

pub(super) fn start(setup: &EngineSetup) -> Box<dyn Loader> {
    carousel::start::<Routed>(setup)
}

impl Scanner for Routed {
    const JOINS_ANYWHERE: bool = false;

    fn new(setup: &EngineSetup, memory: usize) -> Result<Self, Fault> {
        let Encoding::Probed(table) = setup.encoding else {
            return Err(Fault::Mismatch(setup.engine, setup.encoding.representation()));
        };
        Ok(Routed::new(setup.kernel, table, memory)?)
    }

    fn capacity(&self) -> usize {
        Routed::capacity(self)
    }

    fn admit(&mut self, digests: &[Digest]) {
        Routed::admit(self, digests);
    }

    fn scan(&mut self, chunk: &[Line]) {
        Routed::scan(self, chunk);
    }

    fn answer(&mut self, verdicts: &mut [Verdict]) {
        Routed::answer(self, verdicts);
    }

    fn clear(&mut self) {
        Routed::clear(self);
    }
}
