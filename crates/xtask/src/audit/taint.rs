//! Runs the trusted application under memcheck, with its queries, and the chunks of a secret
//! dictionary, marked as undefined. Memcheck then reports each branch, address and system call that
//! depends on one.

use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{item, represented, secret};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::Representation::{self, Bloom, Cuckoo, Paired};
use circlegame_core::{DIGEST_LEN, Engine, Identifier};
use rayon::prelude::*;

use super::check_replay;
use crate::shell::{Run, command};

/// Valgrind hides AVX-512, which the trace check covers.
const KERNELS: [&str; 2] = ["portable", "avx2"];

/// One batch for each depth of butterfly. The first is split between two clients.
const BATCHES: [u64; 10] = [8000, 1, 17, 33, 65, 129, 257, 513, 1025, 2049];

/// More than a chunk in each region, at every slot width.
const ENTRIES: u64 = 70_000;

/// An ORAM engine, its table, entries and promise, and the application's MiB of memory.
const TREES: [(Engine, Representation, u64, u8, usize); 3] = [
    (Engine::ORAM, Paired, 1000, 10, 2),
    (Engine::ORAM, Cuckoo, 500, 30, 2),
    (Engine::ORAM_PAPER, Paired, 1000, 14, 4),
];

const ORAM_BATCH: u64 = 2;

const CAUGHT: i32 = 99;

pub(super) fn check(subject: &Path) -> Result<()> {
    for (canary, code) in
        [("harmless", 0), ("branch", CAUGHT), ("index", CAUGHT), ("masked_load", CAUGHT)]
    {
        let output = memcheck(subject, &["canary", canary], &[1])?;
        let report = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.code() == Some(code), "taint: the canary {canary} gave:\n{report}");
    }
    println!("taint: caught 3 canaries");

    check_trees(subject)?;
    let tables = [(Paired, 10), (Paired, 14), (Paired, 30), (Cuckoo, 14), (Bloom, 3)];
    let plain = tables.map(|(representation, bits)| represented(ENTRIES, representation, bits));
    let hidden = [secret(&plain[0]), secret(&plain[4])];
    let record = |dictionary| Script::record(dictionary, Engine::ROUTED, &BATCHES.map(batch));
    let scripts: Vec<_> = plain.iter().chain(&hidden).map(record).collect();
    for kernel in KERNELS {
        scripts.par_iter().try_for_each(|script| {
            let left = check_script(subject, kernel, script, BATCHES[0])?;
            ensure!(left == 0, "taint: {left} bytes of secrets, or of padding, stay on the heap");
            Ok(())
        })?;
        let cycles = scripts.len() * BATCHES.len();
        println!("taint: {kernel}: {cycles} cycles with no report, and no secret left on the heap");
    }
    Ok(())
}

/// An ORAM's stash and positions are secrets that must stay, so the heap is not checked. The
/// dictionaries are secret, which adds to the code that a load runs and takes none away.
fn check_trees(subject: &Path) -> Result<()> {
    let scripts = TREES.map(|(engine, representation, entries, fpr_bits, mib)| {
        let setting = Setting { budget: mib << 20, ..engine.into() };
        Script::record(
            &secret(&represented(entries, representation, fpr_bits)),
            setting,
            &[ORAM_BATCH, 1].map(batch),
        )
    });
    for kernel in KERNELS {
        let check = |script| check_script(subject, kernel, script, ORAM_BATCH).map(drop);
        scripts.par_iter().try_for_each(check)?;
        let output = memcheck(subject, &["library", kernel], &[])?;
        let report = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "taint: the ORAM library failed on {kernel}:\n{report}");
        println!("taint: {kernel}: the ORAM library and {} loads with no report", scripts.len());
    }
    Ok(())
}

fn batch(len: u64) -> Vec<Identifier> {
    (0..len).map(|i| item(i * 7919 % (2 * ENTRIES))).collect()
}

/// Returns the bytes of secrets that are left on the heap.
fn check_script(subject: &Path, kernel: &str, script: &Script, first_batch: u64) -> Result<usize> {
    let output = memcheck(subject, &[kernel], &script.to_bytes())?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "taint: the {kernel} kernel failed:\n{report}");
    let tainted = check_replay(&output.stdout, kernel, script)?.tainted;
    let [admitted, answered] = tainted.context("taint: memcheck did not answer")?;
    // Without this, an application that marked nothing would pass.
    let queries = first_batch as usize / 2 * DIGEST_LEN;
    ensure!(admitted >= queries, "taint: only {admitted} bytes of {queries} were marked as secret");
    Ok(answered)
}

fn memcheck(subject: &Path, args: &[&str], input: &[u8]) -> Result<Output> {
    let flags = format!("--quiet --tool=memcheck --leak-check=no --error-exitcode={CAUGHT}");
    // No rc file or variable may suppress a report.
    command("valgrind", "--command-line-only=yes")
        .args(flags.split(' '))
        .arg(subject)
        .args(args)
        .pipe(input)
}
