//! The engines, and the two traits behind which the rest of the application sees them.
//!
//! An engine holds no key of the dictionary and no session. It reaches the host only through an
//! [`Exchange`], and gives its answers only to [`Records`].

mod auto;
mod carousel;
mod horam;
mod oram;
mod paged;
mod routed;
mod tally;
#[cfg(feature = "trustore")]
mod trustore;

use alloc::boxed::Box;

use circlegame_core::encoding::{Encoding, Probed};
use circlegame_core::layout::Layout;
use circlegame_core::{Digest, Engine, EngineInfo};
use circlegame_oblivious::blocks::Mask;
use circlegame_oblivious::{Kernel, Secret};

use crate::boundary::{Need, Placement};
use crate::exchange::Exchange;
use crate::records::Records;
use crate::{ChannelKey, Fault, Tee};

/// Starts an engine on a dictionary that has been verified, and that its row in the table allows.
pub(crate) fn start(setup: &EngineSetup, tee: &mut dyn Tee) -> Result<Box<dyn Loader>, Fault> {
    match setup.engine {
        Engine::ROUTED => routed::start(setup, tee),
        Engine::AUTO => auto::start(setup, tee),
        Engine::PAGED => Ok(paged::start(setup)),
        Engine::ORAM => oram::start(setup, oram::Preset::Tuned, tee),
        Engine::ORAM_PAPER => oram::start(setup, oram::Preset::Paper, tee),
        Engine::HORAM => horam::start(setup, tee),
        #[cfg(feature = "trustore")]
        Engine::TRUSTORE => trustore::start(setup, tee),
        unknown => Err(Fault::UnknownEngine(unknown)),
    }
}

/// An engine, as clients are told of it.
#[derive(Clone, Copy)]
pub(crate) struct EngineChoice {
    pub(crate) info: &'static EngineInfo,
    /// The key of its device, if it uses one.
    pub(crate) device: Option<ChannelKey>,
}

/// What an engine starts from. All of it is public.
#[derive(Clone, Copy)]
pub(crate) struct EngineSetup {
    pub(crate) engine: Engine,
    pub(crate) encoding: Encoding,
    pub(crate) layout: Layout,
    pub(crate) kernel: Kernel,
    /// The bytes that the engine may use once it is in service.
    pub(crate) memory: usize,
    /// The bytes that it may use while it loads, beside the engine that is in service now.
    pub(crate) free: usize,
    /// Whether the host lets it keep the table in private memory.
    pub(crate) may_reside: bool,
    /// The key of its device, if it uses one.
    #[cfg_attr(not(feature = "trustore"), expect(dead_code))]
    pub(crate) device: Option<ChannelKey>,
}

impl EngineSetup {
    /// The table, for an engine that reads a few slots for each query.
    fn probed(&self) -> Result<Probed, Fault> {
        match self.encoding {
            Encoding::Probed(table) => Ok(table),
            Encoding::Differences(_) => {
                Err(Fault::Mismatch(self.engine, self.encoding.representation()))
            }
        }
    }

    /// The table, for an engine that reads one block of each region for each query.
    #[inline(always)]
    fn blocked(&self) -> Result<Probed, Fault> {
        match self.encoding {
            Encoding::Probed(table @ (Probed::Cuckoo(_) | Probed::Paired(_))) => Ok(table),
            _ => Err(Fault::Mismatch(self.engine, self.encoding.representation())),
        }
    }

    /// Fails unless an engine can have this many bytes while it loads.
    #[inline(always)]
    fn check_room(&self, needed: usize) -> Result<(), Fault> {
        let [needed_kib, free] = [needed, self.free].map(|bytes| bytes.div_ceil(1 << 10) as u32);
        let lack = Fault::NoRoom { engine: self.engine, needed: needed_kib, free };
        if needed <= self.free { Ok(()) } else { Err(lack) }
    }
}

/// Fails if a stash or a part of a table has overflowed.
fn check_overflow(overflow: Mask) -> Result<(), Fault> {
    match overflow.word().expose_publicly("its odds are below 2^-64, whatever is asked") {
        0 => Ok(()),
        _ => Err(Fault::Overflow),
    }
}

/// An engine that is getting ready, while another may be in service.
pub(crate) trait Loader: Send + Sync {
    /// What its next step needs from the host. `None` once it is ready.
    fn need(&self) -> Option<Need>;

    /// Takes what it needed. After an error it is dropped.
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault>;

    /// Puts a ready engine into service. The last one has been dropped, so its memory is free.
    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault>;
}

/// An engine in service. It answers queries in the order in which they were admitted.
///
/// The digests and the answers are secret. Nothing that these methods return may depend on them.
pub(crate) trait Lookup: Send + Sync {
    /// What it holds of [`EngineSetup::memory`].
    fn placement(&self) -> Placement;

    /// The most queries in flight at once.
    fn capacity(&self) -> usize;

    /// The queries that can join now.
    fn room(&self) -> usize;

    /// Takes queries for which it has room. Their answers are ready once [`Self::progress`] reaches
    /// the number that it returns.
    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64;

    /// How far it has come, in units of its own. It never falls while a query is in flight.
    fn progress(&self) -> u64;

    /// What its next step needs from the host, while the oldest query has no answer.
    fn need(&self) -> Need;

    /// What a step needs that it can make while no query is in flight, if it has any.
    fn upkeep(&self) -> Option<Need> {
        None
    }

    /// Takes what it needed, and moves the queries along. If it fails with [`Fault::BadChunk`], it has
    /// erased every query and serves on. After any other error it is dropped.
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault>;

    /// Moves the oldest answers, which are ready, into all of `out`. It erases their queries.
    fn take(&mut self, out: &mut Records);
}
