//! Runs the trusted application under memcheck, with its queries marked as undefined. Memcheck
//! then reports each branch, address and system call that depends on one.

use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{item, represented};
use circlegame_audit::script::Script;
use circlegame_core::Representation::{Bloom, Cuckoo};
use circlegame_core::{DIGEST_LEN, Engine};
use rayon::prelude::*;

use super::check_replay;
use crate::shell::{Run, command};

/// Valgrind hides AVX-512, which the trace check covers.
const KERNELS: [&str; 2] = ["portable", "avx2"];

/// One batch for each depth of butterfly. The first is split between two clients.
const BATCHES: [u64; 10] = [8000, 1, 17, 33, 65, 129, 257, 513, 1025, 2049];

/// More than a chunk in each region, at every slot width.
const ENTRIES: u64 = 70_000;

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

    let batch = |len| (0..len).map(|i| item(i * 7919 % (2 * ENTRIES))).collect();
    let tables = [(Cuckoo, 10), (Cuckoo, 14), (Cuckoo, 30), (Bloom, 3)];
    let scripts = tables.map(|(representation, fpr_bits)| {
        let dictionary = represented(ENTRIES, representation, fpr_bits);
        Script::record(&dictionary, Engine::ROUTED, &BATCHES.map(batch))
    });
    for kernel in KERNELS {
        scripts.par_iter().try_for_each(|script| check_script(subject, kernel, script))?;
        let cycles = scripts.len() * BATCHES.len();
        println!("taint: {kernel}: {cycles} cycles with no report, and no secret left on the heap");
    }
    Ok(())
}

fn check_script(subject: &Path, kernel: &str, script: &Script) -> Result<()> {
    let output = memcheck(subject, &[kernel], &script.to_bytes())?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "taint: the {kernel} kernel failed:\n{report}");
    let tainted = check_replay(&output.stdout, kernel, script)?.tainted;
    let [admitted, answered] = tainted.context("taint: memcheck did not answer")?;
    // Without this, an application that marked nothing would pass.
    let queries = BATCHES[0] as usize / 2 * DIGEST_LEN;
    ensure!(admitted >= queries, "taint: only {admitted} bytes of {queries} were marked as secret");
    ensure!(answered == 0, "taint: {answered} bytes of secrets, or of padding, stay on the heap");
    Ok(())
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
