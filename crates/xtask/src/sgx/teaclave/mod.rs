//! `cargo xtask teaclave`

mod sdk;
mod stand_in;

use std::path::PathBuf;

use anyhow::Result;
use circlegame_core::Engine;
use sdk::{PRODUCT, Sdk};
use xshell::cmd;

use super::enclave::Settings;
use super::serving::Server;
use super::test::FEATURES;
use super::toolchain;
use crate::audit;
use crate::cargo::built;
use crate::setup::empty_folder;
use crate::shell::{root, shell};

#[derive(clap::Subcommand)]
pub(crate) enum Task {
    /// Build and sign the enclave with Intel's SDK, and build a server that can load it
    Build {
        /// Intel's SGX SDK
        #[arg(long, env = "SGX_SDK", default_value = "/opt/intel/sgxsdk")]
        sdk: PathBuf,
        #[command(flatten)]
        settings: Settings,
    },
    /// Test the enclave on a stand-in for Intel's SDK
    Test,
}

pub(crate) fn run(task: Task) -> Result<()> {
    match task {
        Task::Build { sdk, settings } => build(&Sdk::open(&sdk)?, &settings),
        Task::Test => test(),
    }
}

fn build(sdk: &Sdk, settings: &Settings) -> Result<()> {
    let (sh, folder) = (shell()?, root().join("target/teaclave"));
    let enclave = sdk.build(settings, &folder)?;
    toolchain::build_tools()?;
    let cargo = cmd!(sh, "cargo build --locked --release -p circlegame --features teaclave");
    let [server] = built(cargo.env("LIBRARY_PATH", sdk.libraries()), ["circlegame"])?;
    sh.copy_file(server, &folder)?;
    println!("built {}", folder.join("circlegame").display());
    enclave.print(settings, PRODUCT);
    Ok(())
}

fn test() -> Result<()> {
    let (sh, folder) = (shell()?, root().join("target/teaclave-test"));
    empty_folder(&folder)?;
    toolchain::build_tools()?;
    let sdk = stand_in::install(&folder.join("sdk"))?;
    let enclave = sdk.build(&Settings::default(), &folder.join("enclave"))?;
    sdk::cargo(&sh, "clippy")?.args(["--", "-Dwarnings"]).run()?;

    let host = |words: &str| {
        let words = words.split_whitespace();
        cmd!(sh, "cargo {words...} --locked --workspace --features {FEATURES},circlegame/teaclave")
            .envs(["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| (name, sdk.libraries())))
    };
    let [server] = built(host("build --bin circlegame --test teaclave"), ["circlegame"])?;
    let server = Server::new(&server, &folder, Some(sdk.libraries()))?;
    host("test --test teaclave").env("CIRCLEGAME_ENCLAVE", &enclave.image).run()?;
    server.serve_and_query("teaclave-simulated", &enclave, Engine::ROUTED)?;
    server.refuse_without("teaclave", "/dev/sgx_enclave")?;
    audit::enclave(&enclave.elf, None)?;
    println!("teaclave: passed, on the stand-in for Intel's SDK");
    Ok(())
}
