//! `cargo xtask ci`: the slow checks of `.ci/run`. `CONTRIBUTING.md` says when each one runs.

mod checks;
mod inputs;
mod record;
mod selection;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use checks::{CHECKS, SlowCheck};
use clap::builder::PossibleValuesParser;
use record::{LastRun, Record};
use selection::{Candidate, Decision};

use crate::shell::{root, shell};

/// Each check spends much of its time on one core, in an emulator, a fuzzer or the compiler.
const AT_ONCE: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run this check alone, whether or not its inputs changed
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.name)))]
    #[arg(conflicts_with_all = ["all", "budget"])]
    check: Option<String>,
    /// Run every check, whatever changed and however long it takes
    #[arg(long)]
    all: bool,
    /// Leave out the checks that are not expected to fit in this time [default: no limit]
    #[arg(long, value_name = "SECONDS")]
    budget: Option<u64>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if let Some(check) = CHECKS.iter().find(|check| Some(check.name) == args.check.as_deref()) {
        return run_and_record(check);
    }

    let mut candidates = Vec::new();
    for check in CHECKS {
        candidates.push(Candidate {
            record: Record::read(check.name)?,
            inputs: inputs::hash(check)?,
            seconds: record::last_duration(check.name).unwrap_or(check.first_seconds),
        });
    }
    let decisions = match args.all {
        true => vec![Decision::Requested; CHECKS.len()],
        false => selection::decide(&candidates, args.budget.unwrap_or(u64::MAX)),
    };

    let mut chosen = Vec::new();
    let mut left_out = Vec::new();
    for ((check, candidate), decision) in CHECKS.iter().zip(candidates).zip(decisions) {
        if decision.runs() {
            println!("{}: will run, since {decision}", check.name);
            chosen.push((check, candidate.seconds));
        } else {
            left_out.push(format!("{}: left out, since {decision}", check.name));
        }
        if let Decision::OverBudget { times_left_out, .. } = decision {
            Record { times_left_out, ..candidate.record }.write(check.name)?;
        }
    }
    // The longest start first, so that none runs alone at the end.
    chosen.sort_by_key(|(_, seconds)| std::cmp::Reverse(*seconds));
    let failed = run_in_parallel(chosen.into_iter().map(|(check, _)| check))?;
    left_out.iter().for_each(|line| println!("{line}"));
    ensure!(failed.is_empty(), "these checks failed: {failed:?}. `.ci/run NAME` runs one alone");
    Ok(())
}

/// Prints each check's output when it ends. Returns the names of those that failed.
fn run_in_parallel(
    checks: impl Iterator<Item = &'static SlowCheck> + Send,
) -> Result<Vec<&'static str>> {
    let xtask = env::current_exe()?;
    let queue = Mutex::new(checks);
    let next = || queue.lock().expect("no thread panics while it holds the lock").next();
    let failed = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(check) = next() {
                    if let Err(error) = run_in_child(&xtask, check.name) {
                        println!("{}: FAILED: {error:#}", check.name);
                        failed.lock().expect("as above").push(check.name);
                    }
                }
            });
        }
    });
    Ok(failed.into_inner()?)
}

/// A process of its own keeps a check's output apart from the other's.
fn run_in_child(xtask: &Path, name: &str) -> Result<()> {
    let path = shell()?.create_dir(root().join("target/ci"))?.join(format!("{name}.log"));
    println!("{name}: started, with its output in {}", path.display());
    let log = File::create(&path)?;
    let mut child = Command::new(xtask);
    child.args(["ci", name]).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    let status = child.status().context("cannot start it")?;
    print!("\n== {name}\n{}", String::from_utf8_lossy(&fs::read(path)?));
    ensure!(status.success(), "{status}");
    Ok(())
}

fn run_and_record(check: &SlowCheck) -> Result<()> {
    let inputs = inputs::hash(check)?;
    // Written first, so that a check that panics or is killed counts as failed too.
    Record::after(LastRun::Failed).write(check.name)?;
    let start = Instant::now();
    (check.run)()?;
    let seconds = start.elapsed().as_secs();
    record::write_duration(check.name, seconds)?;
    // If a file was edited meanwhile, nobody knows which version of it passed.
    let last_run = match inputs::hash(check)? == inputs {
        true => LastRun::Passed { inputs },
        false => LastRun::Unknown,
    };
    Record::after(last_run).write(check.name)?;
    println!("{}: passed in {seconds} s", check.name);
    Ok(())
}
