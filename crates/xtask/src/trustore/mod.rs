//! `cargo xtask trustore`

mod firmware;
mod hardware;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use circlegame_client::{Board, TrustOrePin};
use circlegame_trustore::device::DEVELOPMENT_SECRET;
use xshell::{Shell, cmd};

use crate::shell::{root, shell};
use crate::signing;

#[derive(clap::Subcommand)]
pub(crate) enum Task {
    /// Build the ROM's image, with the firmware and a key, and the policy file for it
    Build {
        /// The device's secret key, from `openssl rand -hex 32` [default: the published development key]
        #[arg(long)]
        key: Option<PathBuf>,
    },
    /// Test the device under Verilator, and synthesise it with Yosys
    Test,
    /// Count the simulated device's cycles, and time Path ORAM beside it
    Bench,
}

pub(crate) fn run(task: Task) -> Result<()> {
    let sh = shell()?;
    match task {
        Task::Build { key } => {
            let secret = key.as_deref().map_or(Ok(DEVELOPMENT_SECRET), read_secret)?;
            let output = sh.create_dir("target/trustore")?;
            let pin = TrustOrePin::new(firmware::write_image(secret, &output)?, Board::Development);
            hardware::cores()?.iter().try_for_each(|core| sh.copy_file(core, &output))?;
            sh.write_file(output.join("device.toml"), format!("{pin}\n"))?;
            println!("built {} and device.toml in {}", firmware::IMAGE, output.display());
            Ok(())
        }
        Task::Test => test(&sh),
        Task::Bench => {
            simulate(&sh)?;
            Ok(cmd!(sh, "cargo run --locked --release -p circlegame-simulator").run()?)
        }
    }
}

fn test(sh: &Shell) -> Result<()> {
    firmware::lint()?;
    let folder = simulate(sh)?;
    let cargo = cmd!(sh, "cargo test --locked --workspace --test simulated --");
    let output = cargo.args(["--ignored", "--show-output"]).ignore_status().read()?;
    println!("{output}");
    ensure!(output.contains("test result: ok. 3 passed"), "the simulated device failed its tests");
    println!("trustore: {}", hardware::synthesise(&folder)?);
    println!("trustore: passed");
    Ok(())
}

/// Builds the simulator, and tells the programs that the shell starts where it is.
fn simulate(sh: &Shell) -> Result<PathBuf> {
    let folder = sh.create_dir(root().join("target/trustore-test"))?;
    firmware::write_image(DEVELOPMENT_SECRET, &folder)?;
    hardware::verilate(&folder)?;
    sh.set_var("CIRCLEGAME_SIMULATOR", &folder);
    Ok(folder)
}

fn read_secret(path: &Path) -> Result<[u8; 32]> {
    let text = fs::read_to_string(signing::key(path)?);
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    let secret = base16ct::mixed::decode_vec(text.trim()).ok().and_then(|it| it.try_into().ok());
    secret.ok_or_else(|| anyhow!("{} must hold 64 hex digits", path.display()))
}
