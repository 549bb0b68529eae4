//! The paper's evaluation, with outside peers in the same run. `README.md` has the method.

mod arrivals;
mod batches;
mod disk;
mod floor;
mod harness;
mod oram;
mod peers;
mod rig;
mod settings;
mod urls;
mod workload;

use anyhow::Result;
use batches::BatchSizes;
use circlegame_benches::{Scheme, Size, whole};
use circlegame_core::{Engine, Representation};
use circlegame_oblivious::Kernel;
use circlegame_ta::boundary::Placement;
use harness::{Harness, prepare};
use rig::Rig;
use workload::OnDemand;

fn main() -> Result<()> {
    let mut harness = Harness::new()?;
    (harness.results.processor, harness.results.kernel) =
        (processor(), Kernel::best().name().into());
    // What was measured before a failure is kept.
    let outcome = run(&mut harness);
    if outcome.is_err() {
        harness.results.notes.push("**This run failed before its end.**".into());
    }
    if let Some(name) = harness.file_name() {
        let path = harness.results.save(&name)?;
        println!("{}\nSaved as {}, with this summary beside it.", harness.results, path.display());
    }
    outcome
}

fn run(harness: &mut Harness) -> Result<()> {
    for &representation in Representation::ALL {
        let workload = OnDemand::new(harness.settings, representation);
        if harness.wants(&format!("size/{representation}")) {
            let bytes = workload.get()?.dictionary.info().file_len();
            harness.results.sizes.push(Size { representation: representation.to_string(), bytes });
        }
        if representation == Representation::Cuckoo {
            floor::run(harness, &workload)?;
        }
        let is_in_memory = |engine: &&Engine| {
            engine.info().is_some_and(|info| !info.uses_disk && !info.uses_device)
        };
        for &engine in representation.engines().iter().filter(is_in_memory) {
            ours(harness, &workload, engine)?;
        }
        if matches!(representation, Representation::Cuckoo | Representation::Paired) {
            peers::rostl(harness, &workload)?;
        }
        if representation == Representation::Paired {
            disk::run(harness, &workload)?;
        }
    }
    peers::xorf(harness)?;
    urls::run(harness)?;
    oram::run(harness)
}

/// Both experiments on one scheme, which share a load.
fn ours(harness: &mut Harness, workload: &OnDemand, engine: Engine) -> Result<()> {
    let scheme = Scheme::new(workload.representation, engine);
    let plan = BatchSizes::new(harness, &scheme);
    // The paper's table under each kind of engine, and the default table under those that suit it.
    let has_arrivals = match workload.representation {
        Representation::Cuckoo => ![Engine::ORAM_PAPER, Engine::AUTO].contains(&engine),
        Representation::Paired => [Engine::ROUTED, Engine::AUTO].contains(&engine),
        _ => false,
    };
    let wants_arrivals = has_arrivals && harness.wants(&format!("arrivals/{scheme}"));
    if plan.is_none() && !wants_arrivals {
        return Ok(());
    }
    let workload = workload.get()?;
    let mut rig = prepare(&format!("Loading {scheme}"), || Rig::start(workload, engine))?;
    if let Placement { memory, oram_batch: Some(batch), .. } = rig.placement() {
        let times = memory as f64 / workload.dictionary.info().file_len() as f64;
        harness.results.notes.push(format!(
            "{scheme} takes {times:.1} times the dictionary's bytes, with room for the largest \
             batch. Its ORAM answers batches of up to {}.",
            whole(batch.into())
        ));
    }
    if let Some(plan) = plan {
        plan.run(harness, |batch, times| (0..times).map(|_| rig.batch(batch)).sum())?;
    }
    if wants_arrivals {
        arrivals::sweep(harness, &mut rig, scheme, engine)?;
    }
    Ok(())
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    name.map_or(std::env::consts::ARCH, |(_, name)| name).into()
}
