//! One run's measurements. Times are seconds of one thread's CPU time, or by the clock on a disk.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// Everything that one run measured.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// The entries in each dictionary.
    pub entries: u64,
    /// Their false-positive rate is at most two to the minus this.
    pub fpr_bits: u8,
    /// The processor's name.
    pub processor: String,
    /// The trusted application's vector instructions.
    pub kernel: String,
    /// What a reader must know about this run, such as a peer's settings.
    pub notes: Vec<String>,
    /// Figures 6 and 7.
    pub batches: Vec<Curve>,
    /// Figures 8 to 11.
    pub arrivals: Vec<Sweep>,
    /// Table I.
    pub floors: Vec<Floor>,
    /// Table II.
    pub sizes: Vec<Size>,
    /// The ORAM library by itself.
    pub oram: Vec<OramCost>,
    /// With the dictionary on disk.
    pub disk: Vec<DiskRun>,
}

impl Results {
    /// Where runs are saved.
    pub fn folder() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target").join("bench")
    }

    /// Reads a saved run.
    pub fn open(path: &Path) -> Result<Self> {
        let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_json::from_slice(&text)
            .with_context(|| format!("{} is not a run's results", path.display()))
    }

    /// Writes `NAME.json`, and the summary as `NAME.md`. Returns the first one's path.
    pub fn save(&self, name: &str) -> Result<PathBuf> {
        let path = Self::folder().join(name).with_extension("json");
        let json = serde_json::to_vec_pretty(self)?;
        fs::create_dir_all(Self::folder())
            .and_then(|()| fs::write(&path, json))
            .and_then(|()| fs::write(path.with_extension("md"), self.to_string()))
            .with_context(|| format!("cannot save {}", path.display()))?;
        Ok(path)
    }
}

/// A table, and what looks items up in it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheme {
    /// One of ours, or a peer's own.
    pub representation: String,
    /// One of ours, or a peer's name.
    pub engine: String,
}

impl Scheme {
    /// Takes anything that prints as the names.
    pub fn new(representation: impl ToString, engine: impl ToString) -> Self {
        Self { representation: representation.to_string(), engine: engine.to_string() }
    }

    /// Whether it reads the whole table for each batch, or for each large one.
    pub fn is_carousel(&self) -> bool {
        ["routed", "auto", "paged"].contains(&&*self.engine)
    }

    /// Whether it is an ORAM, ours or a peer's.
    pub fn is_oram(&self) -> bool {
        self.engine.starts_with("oram") || self.engine == "rostl"
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.engine, self.representation)
    }
}

/// Repeated measurements of one thing.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    /// The figure that the summary and the plots use.
    pub median: f64,
    /// The fastest sample.
    pub least: f64,
    /// The slowest.
    pub most: f64,
    /// How many there were. Each is the mean of one or more runs.
    pub samples: usize,
}

/// One scheme's time against the batch size.
#[derive(Serialize, Deserialize)]
pub struct Curve {
    /// What was measured.
    pub scheme: Scheme,
    /// In rising order of size. A size that is absent was not run.
    pub points: Vec<Point>,
}

impl Curve {
    /// The point for a batch size, if it was measured.
    pub fn at(&self, batch: usize) -> Option<&Point> {
        self.points.iter().find(|point| point.batch == batch)
    }
}

/// The time for a batch of one size.
#[derive(Serialize, Deserialize)]
pub struct Point {
    /// The queries in it.
    pub batch: usize,
    /// From the first query in to the last answer out.
    pub time: Timing,
}

impl Point {
    /// Queries a second.
    pub fn rate(&self) -> f64 {
        self.batch as f64 / self.time.median
    }
}

/// One scheme under evenly spaced arrivals, at rising rates.
#[derive(Serialize, Deserialize)]
pub struct Sweep {
    /// What was measured.
    pub scheme: Scheme,
    /// The most queries that the host lets in at once. The rest wait outside.
    pub max_in_flight: usize,
    /// They end with the first that was not sustained.
    pub loads: Vec<Load>,
}

impl Sweep {
    /// The highest rate that was sustained.
    pub fn below(&self) -> Option<&Load> {
        self.loads.iter().rfind(|load| load.is_sustained)
    }

    /// The lowest rate that was not.
    pub fn above(&self) -> Option<&Load> {
        self.loads.iter().find(|load| !load.is_sustained)
    }
}

/// A run at one arrival rate. All but `occupancy` describe its second half.
#[derive(Serialize, Deserialize)]
pub struct Load {
    /// Queries a second.
    pub rate: f64,
    /// Whether the occupancy had stopped growing.
    pub is_sustained: bool,
    /// From a query's arrival to its answer.
    pub mean_latency: f64,
    /// The 99th percentile of that.
    pub p99_latency: f64,
    /// The queries that have arrived and have no answer, whether seated or waiting.
    pub mean_occupancy: f64,
    /// Moments, and the occupancy at each.
    pub occupancy: Vec<(f64, u64)>,
}

/// The time to take the cuckoo table past an application that answers nothing.
#[derive(Serialize, Deserialize)]
pub struct Floor {
    /// What is done with each call's bytes.
    pub pattern: String,
    /// For a whole cycle.
    pub time: Timing,
}

/// A dictionary's size.
#[derive(Serialize, Deserialize)]
pub struct Size {
    /// Its representation.
    pub representation: String,
    /// Its file's length.
    pub bytes: u64,
}

/// One setting of the ORAM library.
#[derive(Serialize, Deserialize)]
pub struct OramCost {
    /// The blocks in a bucket.
    pub bucket_blocks: usize,
    /// The share of the data tree's slots that hold blocks.
    pub utilisation: f64,
    /// The bytes read from storage for an access, over the bytes in a block.
    pub overhead: f64,
    /// For one access, with its share of the background evictions.
    pub time: Timing,
}

/// One scheme that keeps the dictionary on disk.
#[derive(Serialize, Deserialize)]
pub struct DiskRun {
    /// Its name.
    pub scheme: String,
    /// The percentage of the requests that repeat an earlier one, if its speed depends on that.
    pub repeats: Option<u8>,
    /// The queries a second that it sustains, with its shuffles.
    pub rate: f64,
    /// The bytes that it writes for each.
    pub written: f64,
    /// The median and the 99th percentile at half that rate, if it is one of our engines.
    pub latency: Option<[f64; 2]>,
}
