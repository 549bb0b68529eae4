//! The workers. Each keeps one instance of the trusted application running.
//!
//! Everything that belongs to an instance (its thread, its queue, its sessions) is made for it, and
//! is not passed on to the next. So an instance that hangs can be left behind as it is.

mod batcher;
mod command;
mod handle;
mod pool;
mod queue;
mod renewal;
mod supervisor;
mod threads;
mod update;
mod watchdog;

pub(super) use command::{FrameOutcome, KeyStep, UpdateGoal};
pub(super) use handle::WorkerSession;
pub(super) use pool::WorkerPool;
pub(super) use supervisor::WorkerConfig;
pub(super) use update::is_same_build;
