//! The table of engines. Whatever code outside an engine must know about it is in its row.

use core::fmt;

use serde::{Deserialize, Serialize};

use crate::Representation::{self, Bloom, Cuckoo, Differences, Paired};

/// The algorithm with which a trusted application looks queries up. Later releases add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Engine(u16);

/// One row of the table of engines.
#[doc(hidden)]
#[derive(Debug)]
pub struct EngineInfo {
    /// Its code.
    pub engine: Engine,
    /// Its name on the command line and in messages.
    pub name: &'static str,
    /// Its line in `--help`.
    pub summary: &'static str,
    /// The representations that it serves, the fastest first.
    pub representations: &'static [Representation],
    /// Whether it hides the queries and the dictionary from a host that sees every address.
    pub is_oblivious: bool,
    /// Whether it serves dictionaries with values.
    pub gives_values: bool,
    /// Whether it keeps its own copy of the dictionary in the host's storage.
    pub uses_storage: bool,
    /// Whether that storage is on disk, for a dictionary that is larger than memory.
    pub uses_disk: bool,
    /// Whether that storage is a TrustOre device. The engine then hides nothing unless the device does,
    /// so clients must judge that too.
    pub uses_device: bool,
    /// Its own limit on the queries in one frame, if it needs one.
    pub max_frame_queries: Option<u16>,
    /// With this many queries in flight, more would make it little faster and a newcomer wait
    /// longer. `None` if a larger batch is always better.
    pub enough_in_flight: Option<u32>,
}

/// Makes a constant and an [`EngineInfo`] of each row.
macro_rules! engines {
    ($($(#[$doc:meta])* $constant:ident = $code:literal { $($fields:tt)* })*) => {
        impl Engine {
            $($(#[$doc])* pub const $constant: Self = Self($code);)*

            /// Every engine in this release.
            #[doc(hidden)]
            pub const TABLE: &[EngineInfo] =
                &[$(EngineInfo { engine: Self::$constant, $($fields)* }),*];
        }
    };
}

engines! {
    /// Routes the wanted rows to the queries through a butterfly network. It leaks nothing.
    ROUTED = 1 {
        name: "routed",
        summary: "Leaks nothing",
        representations: &[Paired, Cuckoo, Bloom],
        is_oblivious: true,
        gives_values: true,
        uses_storage: false,
        uses_disk: false,
        uses_device: false,
        max_frame_queries: None,
        enough_in_flight: None,
    }

    /// The paper's algorithm. It hides queries only from a host that sees no finer than 4 KiB
    /// pages, so clients refuse it unless their policy allows it.
    PAGED = 2 {
        name: "paged",
        summary: "The paper's algorithm, which leaks queries to a host that sees within a page",
        // It scans each region of a paired table twice.
        representations: &[Cuckoo, Paired, Bloom, Differences],
        is_oblivious: false,
        gives_values: false,
        uses_storage: false,
        uses_disk: false,
        uses_device: false,
        max_frame_queries: None,
        // Its cycle grows in step with the batch.
        enough_in_flight: Some(4000),
    }

    /// Reads each query's slots through Path ORAM, from trees that the host holds encrypted. It
    /// leaks nothing.
    ORAM = 3 {
        name: "oram",
        summary: "Path ORAM, with our best settings. Leaks nothing",
        representations: &[Paired, Cuckoo],
        is_oblivious: true,
        gives_values: true,
        uses_storage: true,
        uses_disk: false,
        uses_device: false,
        max_frame_queries: None,
        // It looks queries up one after another.
        enough_in_flight: Some(64),
    }

    /// [`Self::ORAM`] with the paper's 4 KiB blocks, which is slower. It leaks nothing.
    ORAM_PAPER = 4 {
        name: "oram-paper",
        summary: "Path ORAM, with the paper's 4 KiB blocks. Leaks nothing",
        representations: &[Paired, Cuckoo],
        is_oblivious: true,
        gives_values: true,
        uses_storage: true,
        uses_disk: false,
        uses_device: false,
        // Other clients wait for a whole frame, and a full one would take seconds.
        max_frame_queries: Some(256),
        enough_in_flight: Some(64),
    }

    /// [`Self::ROUTED`] for large batches, and an ORAM in private memory for small ones, if there is
    /// room for both. It leaks nothing, but the ORAM keeps which rows were read lately.
    AUTO = 5 {
        name: "auto",
        summary: "An ORAM for small batches, and routed for large ones. Leaks nothing",
        representations: &[Paired, Cuckoo, Bloom],
        is_oblivious: true,
        gives_values: true,
        uses_storage: false,
        uses_disk: false,
        uses_device: false,
        max_frame_queries: None,
        enough_in_flight: None,
    }

    /// Reads one page for each region from a shuffled copy on disk, and keeps what it has read in an
    /// ORAM until the next copy is ready. It leaks nothing.
    HORAM = 6 {
        name: "horam",
        summary: "A shuffled copy on disk, for a dictionary larger than memory. Leaks nothing",
        representations: &[Paired, Cuckoo],
        is_oblivious: true,
        gives_values: true,
        uses_storage: true,
        uses_disk: true,
        uses_device: false,
        // Other clients wait for a whole frame. The costliest item must still fit in one.
        max_frame_queries: Some(1024),
        enough_in_flight: Some(64),
    }

    /// Reads one row for each region from a TrustOre device, whose addresses the host cannot see.
    /// Clients refuse it unless their policy lists that device.
    TRUSTORE = 7 {
        name: "trustore",
        summary: "On an FPGA, which clients must list. Leaks nothing if the device does not",
        representations: &[Paired, Cuckoo],
        is_oblivious: true,
        gives_values: true,
        uses_storage: true,
        uses_disk: false,
        uses_device: true,
        max_frame_queries: None,
        // One packet holds fewer.
        enough_in_flight: Some(64),
    }
}

impl Engine {
    /// The engine with this number on the wire, known to this release or not.
    pub const fn from_code(code: u16) -> Self {
        Self(code)
    }

    /// The engine's number on the wire.
    pub const fn code(self) -> u16 {
        self.0
    }

    /// Its row, unless only a later release knows it.
    #[doc(hidden)]
    pub fn info(self) -> Option<&'static EngineInfo> {
        Self::TABLE.iter().find(|info| info.engine == self)
    }

    /// Whether its row says that it needs a TrustOre device.
    #[doc(hidden)]
    pub fn uses_device(self) -> bool {
        self.info().is_some_and(|info| info.uses_device)
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::ROUTED
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info() {
            Some(info) => f.write_str(info.name),
            None => write!(f, "engine {}", self.0),
        }
    }
}

impl Representation {
    /// The engines that can serve it.
    pub const fn engines(self) -> &'static [Engine] {
        let (engines, count) = &BY_REPRESENTATION[self as usize];
        engines.split_at(*count).0
    }
}

/// The table by columns: for each representation, its engines and their number.
static BY_REPRESENTATION: [([Engine; Engine::TABLE.len()], usize); Representation::ALL.len()] = {
    let mut columns = [([Engine(0); _], 0); _];
    let mut rows = Engine::TABLE;
    while let [info, later_rows @ ..] = rows {
        let mut served = info.representations;
        while let [representation, others @ ..] = served {
            let (engines, count) = &mut columns[*representation as usize];
            engines[*count] = info.engine;
            *count += 1;
            served = others;
        }
        rows = later_rows;
    }
    columns
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_engines_share_a_code_or_a_name() {
        for info in Engine::TABLE {
            let clashes =
                |other: &&EngineInfo| other.engine == info.engine || other.name == info.name;
            assert_eq!(Engine::TABLE.iter().filter(clashes).count(), 1, "{}", info.name);
        }
    }

    #[test]
    fn every_representation_has_the_engines_whose_rows_name_it() {
        for representation in Representation::ALL {
            let rows =
                Engine::TABLE.iter().filter(|row| row.representations.contains(representation));
            assert!(rows.map(|row| &row.engine).eq(representation.engines()));
            assert!(!representation.engines().is_empty(), "{representation}");
        }
    }
}
