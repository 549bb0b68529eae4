//! The `routed` engine: one oblivious gather for each region, for a whole batch at once. It keeps
//! the table in private memory if that fits, and otherwise streams it as a carousel.

mod batch;
mod resident;

use alloc::boxed::Box;

pub(super) use batch::Batch;
pub(super) use resident::{ResidentLoader, ResidentLookup};

use super::{EngineSetup, Loader, carousel};
use crate::{Fault, Tee};

pub(super) fn start(setup: &EngineSetup, tee: &mut dyn Tee) -> Result<Box<dyn Loader>, Fault> {
    match ResidentLoader::new(setup, 0, tee) {
        Ok(loader) => Ok(Box::new(loader)),
        Err(Fault::OutOfMemory) => {
            // If only the last engine's batch was in the way, this one leaves room for the next table.
            let memory =
                resident::budget(setup, 0).map_or(setup.memory, |(_, budget)| budget.batch);
            Ok(carousel::start::<Batch>(&EngineSetup { memory, ..*setup }))
        }
        Err(fault) => Err(fault),
    }
}
