//! `cargo xtask audit`: shows on the optimised machine code that no secret leaks.
//! `docs/security.md` says what each check can and cannot show.

mod disassembly;
mod enclave;
mod flow;
mod listing;
mod pages;
mod qemu;
mod reach;
mod stepper;
mod taint;
mod traces;
mod valgrind;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::{Engine, EngineInfo, Representation};
use circlegame_oblivious::Kernel;
use circlegame_subject::replay::Replay;
use circlegame_ta::boundary::Residence;
use clap::ValueEnum;
use xshell::cmd;

use crate::cargo::built;
use crate::shell::{require, root, shell};
use crate::trustzone::Application;
use crate::trustzone::cross::Cross;
use listing::Listing;
use qemu::{Qemu, Scope};
use reach::{Coverage, Reached};

const X86_KERNELS: &[&str] = &["portable", "avx2", "avx512"];
const ARM_KERNELS: &[&str] = &["portable", "neon"];

/// The functions that need not run on Arm, and why.
const ARM_EXCUSED: &[(&str, &str)] = &[
    ("circlegame_oram::driver::", "no engine uses this driver, and memcheck runs it on x86-64"),
    ("Machine::discard", "only that driver calls it"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The checks to run [default: the first five, and then the proof of their reach]
    checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Check {
    /// No instruction that leaks by itself
    Disassembly,
    /// Every live instruction of every kernel, in an interpreter
    Flow,
    /// The whole application under memcheck
    Taint,
    /// Equal instructions and addresses on the real processor
    Traces,
    /// The paged engine's traces, to the page
    Pages,
    /// All that can be checked for Arm. `cargo xtask trustzone test` runs this too
    Aarch64,
    /// Disassembly of the SGX enclave. `cargo xtask sgx test` runs this too
    Sgx,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let all = [Check::Disassembly, Check::Flow, Check::Taint, Check::Traces, Check::Pages];
    let checks = if args.checks.is_empty() { &all[..] } else { &args.checks };
    for check in checks {
        match check {
            Check::Taint | Check::Pages => require("valgrind", "apt-get install valgrind")?,
            Check::Aarch64 => require("qemu-aarch64", "apt-get install qemu-user")?,
            Check::Disassembly | Check::Flow | Check::Traces | Check::Sgx => {}
        }
    }
    let (subject, listing) = native()?;
    let mut coverage = Coverage::default();
    for check in checks {
        let start = Instant::now();
        match check {
            Check::Disassembly => {
                disassembly::check_canaries(&listing, disassembly::X86_CANARIES)?;
                disassembly::check("the subject", &listing, X86_KERNELS)?;
            }
            Check::Flow => coverage.flow = flow::check(&subject, &listing, X86_KERNELS)?,
            Check::Taint => coverage.others.push(("taint", taint::check(&subject, &listing)?)),
            Check::Pages => coverage.others.push(("pages", pages::check(&subject, &listing)?)),
            Check::Traces => {
                let kernels: Vec<_> = Kernel::available().map(Kernel::name).collect();
                if !kernels.contains(&"avx512") {
                    println!("traces: this processor cannot run avx512, so only flow covers it");
                }
                traces::check(&stepper::Stepper(&subject), &kernels)?;
            }
            Check::Aarch64 => {
                let cross = Cross::set_up()?;
                aarch64(&cross, &cross.subject()?)?;
            }
            Check::Sgx => {
                let built = crate::sgx::Enclave::default()
                    .build(root(), &root().join("target/sgx-audit"))?;
                enclave(&built.elf, Some(false))?;
            }
        }
        println!("audit: {check:?} took {} s", start.elapsed().as_secs());
    }
    if args.checks.is_empty() {
        reach::check("x86-64", &listing, &coverage)?;
    }
    println!("audit: passed");
    Ok(())
}

/// Builds the subject for this machine.
fn native() -> Result<(PathBuf, Listing)> {
    require("objdump", "apt-get install binutils")?;
    let sh = shell()?;
    let cargo = cmd!(sh, "cargo build --locked --release -p circlegame-subject");
    let [subject] = built(cargo, ["subject"])?;
    let listing = Listing::read("objdump", &subject)?;
    Ok((subject, listing))
}

/// `is_hardened` is `None` for Teaclave's target, which has no fences.
pub(crate) fn enclave(elf: &Path, is_hardened: Option<bool>) -> Result<()> {
    let (_, subject) = native()?;
    let listing = Listing::read("objdump", elf)?;
    disassembly::check_canaries(&subject, disassembly::X86_CANARIES)?;
    disassembly::check("the enclave", &listing, X86_KERNELS)?;
    enclave::check_legal(&listing, &subject)?;
    is_hardened.map_or(Ok(()), |is_hardened| enclave::check_hardening(&listing, is_hardened))
}

pub(crate) fn aarch64(cross: &Cross, subject: &Path) -> Result<()> {
    let objdump = cross.tool("objdump");
    let listing = Listing::read(&objdump, subject)?;
    disassembly::check_canaries(&listing, disassembly::ARM_CANARIES)?;
    let application =
        Application::default().build(cross, &root().join("target/trustzone-audit"))?;
    let application = Listing::read(&objdump, &application.elf)?;
    disassembly::check("the OP-TEE application", &application, ARM_KERNELS)?;
    let mut frees = application.functions.values().map(|function| function.name.as_str());
    let unwiped = application.callers_of("free").next();
    ensure!(
        frees.any(|name| name == "__wrap_free") && unwiped.is_none(),
        "{unwiped:?} frees without wiping"
    );

    let flow = flow::check(subject, &listing, ARM_KERNELS)?;
    traces::check(&Qemu::new(subject, &listing, Scope::Window)?, &["neon"])?;
    let traced = traces::check_engines(&Qemu::new(subject, &listing, Scope::Engines)?, "neon")?;
    let others = vec![("traces", Reached::at(&listing, traced))];
    reach::check("aarch64", &listing, &Coverage { flow, others, excused: ARM_EXCUSED })
}

/// Each engine in the table, with each representation that it serves, in memory that suits a small
/// dictionary. `routed` comes streamed and resident, and `auto` resident, since it is otherwise
/// `routed`.
fn pairs() -> impl Iterator<Item = (&'static EngineInfo, Setting, Representation)> {
    Engine::TABLE.iter().flat_map(|info| {
        let resident = Setting::resident(info.engine);
        let streamed = Setting { residence: Residence::Never, ..resident };
        let settings = match info.engine {
            Engine::ROUTED => vec![streamed, resident],
            Engine::AUTO => vec![resident],
            _ => vec![streamed],
        };
        let each = move |setting| info.representations.iter().map(move |&it| (info, setting, it));
        settings.into_iter().flat_map(each)
    })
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
