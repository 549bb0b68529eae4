//! The engines that ride the carousel, behind one face.

use circlegame_core::encoding::Encoding;
use circlegame_core::paged::Paged;
use circlegame_core::routed::Routed;
use circlegame_core::{Digest, Engine};
use circlegame_oblivious::{Kernel, Line, Verdict};

use crate::Fault;

#[expect(clippy::large_enum_variant, reason = "there is one, in a box")]
pub(crate) enum Rider {
    Routed(Routed),
    Paged(Paged),
}

macro_rules! either {
    ($rider:expr, $engine:ident => $body:expr) => {
        match $rider {
            Rider::Routed($engine) => $body,
            Rider::Paged($engine) => $body,
        }
    };
}

impl Rider {
    pub(crate) fn new(
        engine: Engine,
        encoding: Encoding,
        kernel: Kernel,
        budget: usize,
    ) -> Result<Self, Fault> {
        match (engine, encoding) {
            (Engine::ROUTED, Encoding::Probed(table)) => {
                Ok(Self::Routed(Routed::new(kernel, table, budget)?))
            }
            (Engine::PAGED, _) => Ok(Self::Paged(Paged::new(encoding, budget)?)),
            _ => Err(Fault::UnknownEngine(engine)),
        }
    }

    /// Whether no secret reaches an address.
    pub(crate) fn is_oblivious(&self) -> bool {
        matches!(self, Self::Routed(_))
    }

    /// Whether queries can join after the first chunk.
    pub(crate) fn joins_anywhere(&self) -> bool {
        matches!(self, Self::Paged(_))
    }

    pub(crate) fn capacity(&self) -> usize {
        either!(self, engine => engine.capacity())
    }

    pub(crate) fn admit(&mut self, digests: &[Digest]) {
        either!(self, engine => engine.admit(digests));
    }

    pub(crate) fn scan(&mut self, chunk: &[Line]) {
        either!(self, engine => engine.scan(chunk));
    }

    pub(crate) fn answer(&mut self, verdicts: &mut [Verdict]) {
        either!(self, engine => engine.answer(verdicts));
    }

    pub(crate) fn clear(&mut self) {
        either!(self, engine => engine.clear());
    }
}
