//! `cargo xtask audit`: shows on the optimised machine code that no secret leaks.
//! `docs/security.md` says what each check can and cannot show.

mod disassembly;
mod enclave;
mod listing;
mod pages;
mod qemu;
mod stepper;
mod taint;
mod traces;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use circlegame_audit::script::{Replay, Script};
use circlegame_oblivious::Kernel;
use clap::ValueEnum;

use crate::shell::{built, command, require, root};
use crate::trustzone::Application;
use crate::trustzone::cross::{Cross, QEMU_USER};
use listing::Listing;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The checks to run [default: the first four]
    checks: Vec<Check>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    Disassembly,
    Taint,
    Traces,
    /// The paged engine's traces, to the page
    Pages,
    /// Disassembly and traces for Arm. `cargo xtask trustzone test` runs this too
    Aarch64,
    /// Disassembly of the SGX enclave. `cargo xtask sgx test` runs this too
    Sgx,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let all = [Check::Disassembly, Check::Taint, Check::Traces, Check::Pages];
    let checks = if args.checks.is_empty() { &all[..] } else { &args.checks };
    for check in checks {
        match check {
            Check::Disassembly | Check::Sgx => require("objdump", "apt-get install binutils")?,
            Check::Taint | Check::Pages => require("valgrind", "apt-get install valgrind")?,
            Check::Aarch64 => require(QEMU_USER[0], "apt-get install qemu-user")?,
            Check::Traces => {}
        }
    }
    for check in checks {
        match check {
            Check::Disassembly => {
                let [product, subject] =
                    native()?.map(|program| Listing::read("objdump", &program));
                disassembly::check_canaries(&subject?, disassembly::X86_CANARIES)?;
                disassembly::check("circlegame", &product?, &["portable", "avx2", "avx512"])?;
            }
            Check::Taint => taint::check(&native()?[1])?,
            Check::Pages => pages::check(&native()?[1])?,
            Check::Traces => {
                let kernels: Vec<_> = Kernel::available().map(Kernel::name).collect();
                if !kernels.contains(&"avx512") {
                    println!("traces: skipped avx512, which this processor cannot run");
                }
                traces::check(&stepper::Stepper(&native()?[1]), &kernels)?;
            }
            Check::Aarch64 => {
                let cross = Cross::set_up()?;
                aarch64(&cross, &cross.subject()?)?;
            }
            Check::Sgx => {
                let built = crate::sgx::Enclave::default()
                    .build(root(), &root().join("target/sgx-audit"))?;
                enclave(&built.elf, false)?;
            }
        }
    }
    println!("audit: passed");
    Ok(())
}

/// The product and the subject, from one build so that they link the very same libraries.
fn native() -> Result<[PathBuf; 2]> {
    let mut cargo = command("cargo", "build --locked --release --bin circlegame --bin subject");
    built(&mut cargo, ["circlegame", "subject"])
}

pub(crate) fn enclave(elf: &Path, is_hardened: bool) -> Result<()> {
    let (listing, subject) =
        (Listing::read("objdump", elf)?, Listing::read("objdump", &native()?[1])?);
    disassembly::check_canaries(&subject, disassembly::X86_CANARIES)?;
    disassembly::check("the enclave", &listing, &["portable", "avx2", "avx512"])?;
    enclave::check_legal(&listing, &subject)?;
    enclave::check_hardening(&listing, is_hardened)
}

pub(crate) fn aarch64(cross: &Cross, subject: &Path) -> Result<()> {
    let objdump = cross.tool("objdump");
    let listing = Listing::read(&objdump, subject)?;
    disassembly::check_canaries(&listing, disassembly::ARM_CANARIES)?;
    let application =
        Application::default().build(cross, &root().join("target/trustzone-audit"))?;
    let application = Listing::read(&objdump, &application.elf)?;
    disassembly::check("the OP-TEE application", &application, &["portable", "neon"])?;
    let mut frees = application.functions.values().map(|function| function.name.as_str());
    let unwiped = application.callers_of("free").next();
    ensure!(
        frees.any(|name| name == "__wrap_free") && unwiped.is_none(),
        "{unwiped:?} frees without wiping"
    );
    traces::check(&qemu::Qemu::new(subject, &listing)?, &["neon"])
}

/// Reads the subject's output, and checks it.
fn check_replay(stdout: &[u8], kernel: &str, script: &Script) -> Result<Replay> {
    let replay = postcard::from_bytes(stdout)?;
    check_replies(&replay, kernel, script).map(|()| replay)
}

/// Checks that the subject ran the right kernel, and gave the replies that were recorded.
fn check_replies(replay: &Replay, kernel: &str, script: &Script) -> Result<()> {
    ensure!(replay.kernel == kernel, "the {} kernel ran in place of {kernel}", replay.kernel);
    let recorded = script.window.iter().flat_map(|[_, reply]| reply);
    ensure!(replay.replies.iter().eq(recorded), "the {kernel} kernel gave other replies");
    Ok(())
}
