//! The calls that load a patch.

use circlegame_core::Patch;
use circlegame_host::Dictionary;
use circlegame_ta::Fault;
use circlegame_ta::boundary::Call;

use super::ManualHost;

impl ManualHost {
    /// Starts on a patch, for the dictionary that is being loaded or else the one in service.
    pub fn begin_patch(&mut self, patch: &Patch) -> Result<(), Fault> {
        self.call(Call::Patch, [patch.info().header().bytes(), &[]]).map(drop)
    }

    /// Brings `body` as a patch's chunks, one in each call, as far as it goes.
    pub fn append(&mut self, patch: &Patch, body: &[u8]) -> Result<(), Fault> {
        let layout = patch.info().header().fields().layout;
        let places = (0..layout.chunks()).map(|index| layout.chunk(index));
        let mut chunks = places.map_while(|at| body.get(at.start as usize..at.end as usize));
        chunks.try_for_each(|chunk| self.call(Call::Append(1), [chunk, &[]]).map(drop))
    }

    /// Puts a dictionary's patch on the one in service, and serves both.
    pub fn serve_patch(&mut self, dictionary: &Dictionary) -> Result<(), Fault> {
        let patch = dictionary.patch().expect("it has no patch");
        self.know(dictionary);
        self.begin_patch(patch)?;
        self.append(patch, patch.body())?;
        self.switch()
    }
}
