//! What this machine remembers of each slow check.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::setup::cache;
use crate::shell::{root, shell};

/// It is kept in the cache folder, since CI starts from a fresh clone.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Record {
    pub(super) last_run: LastRun,
    /// How often the check was left out for lack of time, since it last ran.
    pub(super) times_left_out: u32,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) enum LastRun {
    #[default]
    Unknown,
    Failed,
    Passed {
        /// The hash of the inputs that it passed with.
        inputs: String,
    },
}

impl Record {
    pub(super) fn after(last_run: LastRun) -> Self {
        Self { last_run, times_left_out: 0 }
    }

    /// A missing or damaged record reads as that of a check that never ran.
    pub(super) fn read(name: &str) -> Result<Self> {
        let bytes = fs::read(record_path(name)?).unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub(super) fn write(&self, name: &str) -> Result<()> {
        Ok(shell()?.write_file(record_path(name)?, serde_json::to_vec(self)?)?)
    }
}

fn record_path(name: &str) -> Result<PathBuf> {
    Ok(cache()?.join(format!("ci-records/{name}.json")))
}

/// The seconds that a check took when it last passed.
pub(super) fn last_duration(name: &str) -> Option<u64> {
    fs::read_to_string(duration_path(name)).ok()?.parse().ok()
}

pub(super) fn write_duration(name: &str, seconds: u64) -> Result<()> {
    Ok(shell()?.write_file(duration_path(name), seconds.to_string())?)
}

/// In the target folder, since a check takes much longer once that is emptied.
fn duration_path(name: &str) -> PathBuf {
    root().join(format!("target/ci/{name}.seconds"))
}
