//! `cargo xtask sgx test`

use std::path::Path;

use anyhow::{Result, ensure};
use circlegame_core::Engine;
use xshell::{Cmd, Shell, cmd};

use super::enclave::{Enclave, Settings, SignedEnclave};
use super::serving::Server;
use super::toolchain;
use crate::audit;
use crate::cargo::built;
use crate::setup::empty_folder;
use crate::shell::{root, shell};

/// Those of the host, for one build that all checks of SGX share.
pub(super) const FEATURES: &str =
    "circlegame/sgx,circlegame/sgx-emulated,circlegame/tdx,circlegame-sgx/sign";

/// More bytes than 32 bits can count.
const LARGE_HEAP_MIB: u32 = 5 << 10;

pub(super) fn run() -> Result<()> {
    let folder = root().join("target/sgx-test");
    empty_folder(&folder)?;
    toolchain::build_tools()?;
    let sh = shell()?;
    let cargo = host(&sh, "build --bin circlegame --bin sgx-sign --test enclave");
    let [server, sign] = built(cargo, ["circlegame", "sgx-sign"])?;
    let server = Server::new(&server, &folder, None)?;
    let plain = Enclave::default().build_with(&sign, root(), &folder.join("plain"))?;
    let hardened = Enclave { lvi_hardening: true, trustore: true, ..Enclave::default() };
    let hardened = hardened.build_with(&sign, root(), &folder.join("hardened"))?;
    Enclave::default()
        .cargo(&sh, root(), "clippy")?
        .args(["--workspace", "--exclude=circlegame-teaclave-enclave", "--", "-Dwarnings"])
        .run()?;

    let quoting = host(&sh, "test --lib").args(["--", "hardware::quoting"]).read()?;
    ensure!(quoting.contains("ok. 2 passed"), "the tests of quoting did not run:\n{quoting}");

    for (enclave, not_for_it) in
        [(&plain, "--skip=with_trustore"), (&hardened, "--skip=without_trustore")]
    {
        let tests = host(&sh, "test --test enclave").args(["--", "--ignored", not_for_it]);
        tests.env("CIRCLEGAME_ENCLAVE", &enclave.image).run()?;
        server.serve_and_query("sgx-emulated", enclave, Engine::ROUTED)?;
    }
    let large = Enclave {
        settings: Settings { heap_mib: LARGE_HEAP_MIB, ..Settings::default() },
        ..Enclave::default()
    };
    let large = large.build_with(&sign, root(), &folder.join("large"))?;
    server.serve_and_query("sgx-emulated", &large, Engine::AUTO)?;
    server.refuse_without("sgx", "/dev/sgx_enclave")?;
    server.refuse_without("tdx", "/sys/kernel/config/tsm/report")?;
    audit::enclave(&plain.elf, Some(false))?;
    audit::enclave(&hardened.elf, Some(true))?;
    build_elsewhere(&sign, &plain)?;
    println!("sgx: passed");
    Ok(())
}

/// Cargo on the whole workspace, with one set of features so that all of these share a build.
fn host<'a>(sh: &'a Shell, words: &str) -> Cmd<'a> {
    let words = words.split_whitespace();
    cmd!(sh, "cargo {words...} --locked --workspace --features {FEATURES}")
}

/// A clean build of a copy, in a folder with a path of another length.
fn build_elsewhere(sign: &Path, first: &SignedEnclave) -> Result<()> {
    let copy = tempfile::Builder::new().prefix("circlegame-elsewhere").tempdir()?;
    let sh = shell()?;
    let archive =
        cmd!(sh, "tar -c --exclude=target Cargo.toml backends crates examples").output()?;
    cmd!(sh, "tar -x -C").arg(copy.path()).stdin(archive.stdout).run()?;
    let second =
        Enclave::default().build_with(sign, copy.path(), &copy.path().join("target/sgx"))?;
    ensure!(
        first.mrenclave == second.mrenclave,
        "two builds gave {} and {}",
        first.mrenclave,
        second.mrenclave
    );
    println!("sgx: two builds in different folders gave MRENCLAVE {}", first.mrenclave);
    Ok(())
}
