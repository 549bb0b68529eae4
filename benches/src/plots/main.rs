//! Draws a saved run as SVG.

mod chart;
mod figures;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use circlegame_benches::{Results, paper};

const USAGE: &str = "usage: plots RESULTS.json [FOLDER]";

fn main() -> Result<()> {
    let args: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs").join("plots");
    let (results, folder) = match &args[..] {
        [results] => (Results::open(results)?, &docs),
        [results, folder] => (Results::open(results)?, folder),
        _ => bail!(USAGE),
    };
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let machine = format!("one thread of {}", results.processor);
    let setting = format!("{}, {machine}.", results.setting());
    let beside_paper = |remark: &str| match results.entries {
        paper::ENTRIES => format!("{setting} {remark}"),
        _ => setting.clone(),
    };
    let theirs = beside_paper("The paper's points are from its own hardware.");
    let plots = [
        ("throughput", "Queries a second, by batch size", &theirs, figures::throughput(&results)),
        ("batch-time", "Time for a batch", &theirs, figures::batch_time(&results)),
        (
            "latency",
            "Latency and occupancy, by arrival rate",
            &beside_paper("The bottom row has the paper's breakdown rates."),
            figures::latency(&results),
        ),
        (
            "occupancy",
            "Occupancy just below and just above breakdown",
            &setting,
            figures::occupancy(&results),
        ),
        (
            "oram",
            "Path ORAM's cost, by bucket size and utilisation",
            &format!("Blocks of 64 bytes, with background eviction, {machine}."),
            figures::oram(&results),
        ),
        (
            "disk",
            "Queries a second from a disk",
            &format!(
                "{}, {}. The paper's scheduler shows which requests repeat.",
                results.setting(),
                results.processor
            ),
            figures::disk(&results),
        ),
    ];
    for (name, title, subtitle, panels) in plots {
        let path = folder.join(name).with_extension("svg");
        match chart::draw(&path, title, subtitle, &panels)? {
            true => println!("{}", path.display()),
            false => eprintln!("This run has nothing for {}.", path.display()),
        }
    }
    Ok(())
}
