//! `cargo xtask fuzz`

use std::path::PathBuf;

use anyhow::Result;
use circlegame_audit::fuzz::TARGETS;
use clap::builder::PossibleValuesParser;
use xshell::{Shell, cmd};

use crate::setup::{cached, debian_packages};
use crate::shell::{has, shell};

const CARGO_FUZZ: &str = "0.13.2";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The targets [default: all]
    #[arg(value_parser = PossibleValuesParser::new(TARGETS.iter().map(|target| target.name)))]
    targets: Vec<String>,
    /// How long each one runs
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    fuzz(&shell()?, &args.targets, args.seconds)
}

/// Runs each of the named targets, or all if none is named.
pub(crate) fn fuzz(sh: &Shell, names: &[String], seconds: u32) -> Result<()> {
    let cargo_fuzz = cargo_fuzz()?;
    let is_chosen = |name| names.is_empty() || names.iter().any(|chosen| chosen == name);
    for target in TARGETS.iter().filter(|target| is_chosen(target.name)) {
        let name = target.name;
        sh.create_dir(format!("fuzz/corpus/{name}"))?;
        for (number, seed) in (target.seeds)().iter().enumerate() {
            sh.write_file(format!("fuzz/corpus/{name}/seed-{number}"), seed)?;
        }
        // Sanitizers need a nightly compiler. Overflow checks and debug assertions stay on.
        cmd!(sh, "{cargo_fuzz} run --sanitizer none --debug-assertions {name} --")
            .args(["-timeout=30", "-verbosity=0", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}"))
            .run()?;
        println!("fuzz: {name} ran for {seconds} s with no crash");
    }
    Ok(())
}

fn cargo_fuzz() -> Result<PathBuf> {
    // libFuzzer is written in C++.
    if !has("c++") {
        debian_packages("g++")?;
    }
    if has("cargo-fuzz") {
        return Ok("cargo-fuzz".into());
    }
    let sh = shell()?;
    let folder = cached(&format!("cargo-fuzz-{CARGO_FUZZ}"), |folder| {
        Ok(cmd!(sh, "cargo install --locked --debug cargo-fuzz@{CARGO_FUZZ} --root {folder}")
            .run()?)
    })?;
    Ok(folder.join("bin/cargo-fuzz"))
}
