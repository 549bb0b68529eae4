//! Schemes that keep the dictionary on disk: the comparison of the H-ORAM paper. Times are by the clock.

mod engines;
mod paper;
mod path_oram;

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use anyhow::Result;
use circlegame_benches::{DiskRun, Results, count, whole};
use circlegame_core::Engine;
use circlegame_host::{DiskStore, scratch_bytes_written};

use crate::harness::Harness;
use crate::workload::OnDemand;

/// A query reads a block in each of the paired table's regions.
const REGIONS: usize = 2;

const BLOCK_LEN: usize = 64;

/// What every scheme gets.
struct Setting {
    folder: PathBuf,
    /// The blocks of [`BLOCK_LEN`] bytes in a region.
    blocks: u32,
    /// The blocks of a region that `horam` caches, which is as many as an epoch has queries.
    epoch: u32,
}

pub(crate) fn run(harness: &mut Harness, workload: &OnDemand) -> Result<()> {
    let names = ["horam", "routed", "path-oram", "path-oram-packed", "paper"];
    let wanted: Vec<_> =
        names.into_iter().filter(|name| harness.wants(&format!("disk/{name}"))).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let (workload, span) = (workload.get()?, 8 * harness.settings.span);
    let folder = env::var_os("CIRCLEGAME_SCRATCH").map_or_else(Results::folder, Into::into);
    fs::create_dir_all(&folder)?;
    let blocks = (workload.dictionary.body_bytes().len() / REGIONS / BLOCK_LEN) as u32;
    let setting = Setting { folder, blocks, epoch: 1 << (blocks / 56).max(32).ilog2() };
    let io = match DiskStore::new(&setting.folder, 1)?.is_direct() {
        true => "direct I/O",
        false => "**the system's cache, since it has no direct I/O**",
    };
    let epoch = whole(setting.epoch.into());
    harness
        .results
        .notes
        .push(format!("The disk is used through {io}. An epoch has {epoch} queries."));

    for name in wanted {
        let runs = match name {
            "horam" => vec![engines::run(workload, Engine::HORAM, &setting)?],
            "routed" => vec![engines::run(workload, Engine::ROUTED, &setting)?],
            "paper" => paper::run(&setting)?,
            _ => vec![path_oram::run(name, &setting, span)?],
        };
        runs.iter().for_each(|run| println!("disk/{name}: {} a second\n", count(run.rate)));
        harness.results.disk.extend(runs);
    }
    Ok(())
}

/// Times some work, which returns the number of queries that it answered.
fn measure(scheme: &str, work: impl FnOnce() -> Result<u64>) -> Result<DiskRun> {
    let (start, before) = (Instant::now(), scratch_bytes_written());
    let queries = work()? as f64;
    let (rate, written) =
        (queries / start.elapsed().as_secs_f64(), (scratch_bytes_written() - before) as f64);
    Ok(DiskRun {
        scheme: scheme.into(),
        repeats: None,
        rate,
        written: written / queries,
        latency: None,
    })
}
