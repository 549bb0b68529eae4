//! Our own engines, through the real host, boundary and channel.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use circlegame_benches::DiskRun;
use circlegame_core::Engine;
use hdrhistogram::Histogram;

use super::{Setting, measure};
use crate::harness::prepare;
use crate::rig::Rig;
use crate::workload::Workload;

const MEMORY: usize = 64 << 20;

/// A run has this many epochs, or full cycles.
const ROUNDS: u64 = 3;

pub(super) fn run(workload: &Workload, engine: Engine, setting: &Setting) -> Result<DiskRun> {
    // A small dictionary must not fit twice, or `routed` would keep it inside.
    let most = (2 * workload.dictionary.body_bytes().len()).max(1 << 20);
    let memory = if engine == Engine::ROUTED { MEMORY.min(most) } else { MEMORY };
    let start = || Rig::on_disk(workload, engine, &setting.folder, memory);
    let mut rig = prepare(&format!("Loading {engine} from the disk"), start)?;
    let epoch = rig.placement().epoch;
    ensure!(!rig.placement().is_resident, "the dictionary is not on the disk");
    ensure!(epoch.is_none_or(|epoch| epoch == setting.epoch), "the baselines get another epoch");
    let round = epoch.map_or(rig.room(), u64::from);
    // The client's time is left out, as for a batch in memory.
    let mut time = Duration::ZERO;
    let run = measure(&engine.to_string(), || {
        time = (0..ROUNDS).map(|_| rig.batch(round as usize)).sum::<Result<_>>()?;
        Ok(ROUNDS * round)
    })?;
    let rate = (ROUNDS * round) as f64 / time.as_secs_f64();
    Ok(DiskRun { rate, latency: Some(latency(&mut rig, rate / 2.0, ROUNDS * round)?), ..run })
}

/// The median and the 99th percentile, for queries that arrive evenly in real time.
fn latency(rig: &mut Rig, rate: f64, queries: u64) -> Result<[f64; 2]> {
    let (first, start) = (rig.asked(), Instant::now());
    let arrival = |query: u64| Duration::from_secs_f64((query - first) as f64 / rate);
    let mut nanoseconds = Histogram::<u64>::new(3)?;
    while rig.answered() < first + queries {
        let (asked, answered) = (rig.asked(), rig.answered());
        let arrived = first + ((start.elapsed().as_secs_f64() * rate) as u64 + 1).min(queries);
        if arrived == asked && rig.is_idle() && !rig.has_upkeep() {
            sleep(arrival(asked).saturating_sub(start.elapsed()));
            continue;
        }
        rig.ask((arrived - asked).min(rig.room()))?;
        rig.step()?;
        let now = start.elapsed();
        for query in answered..rig.answered() {
            nanoseconds.record(now.saturating_sub(arrival(query)).as_nanos() as u64)?;
        }
    }
    Ok([0.5, 0.99].map(|quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1e9))
}
