//! Runs the trusted application under memcheck, with its queries, and the chunks of a secret
//! dictionary, marked as undefined. Memcheck then reports each branch, address and system call that
//! depends on one.

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{Dictionary, item, patched, represented, secret, valued};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::Representation::{Bloom, Cuckoo, Paired};
use circlegame_core::{DIGEST_LEN, Engine, Identifier};
use rayon::prelude::*;

use super::listing::Listing;
use super::reach::Reached;
use super::valgrind::{block_address, is_block, valgrind};
use super::{check_replay, pairs};
use crate::shell::shell;

/// Valgrind hides AVX-512, which the flow check covers.
const KERNELS: [&str; 2] = ["portable", "avx2"];

/// The first is split between two clients. The flow check covers the passes of every other size.
const BATCHES: [u64; 4] = [8000, 1, 17, 257];

/// More than a chunk in each region, at every slot width.
const ENTRIES: u64 = 70_000;

/// Every oblivious engine also runs on a table this small.
const FEW_ENTRIES: u64 = 600;
const SMALL_BATCH: u64 = 2;

/// Enough that the ORAM of `auto` keeps its positions in a second tree.
const RECURSIVE_ENTRIES: u64 = 33_000;

/// Enough that the shuffle of `horam` has several parts.
const SHUFFLED_ENTRIES: u64 = 34_000;

const CAUGHT: i32 = 99;

/// Returns the functions that ran.
pub(super) fn check(subject: &Path, listing: &Listing) -> Result<Reached> {
    let memcheck = Memcheck { subject, blocks: Mutex::default() };
    let canaries =
        [("harmless", 0), ("branch", CAUGHT), ("index", CAUGHT), ("masked_load", CAUGHT)];
    canaries.into_par_iter().try_for_each(|(canary, expected)| {
        let Finished { code, report, .. } = memcheck.run(&["canary", canary], &[1])?;
        ensure!(code == Some(expected), "taint: the canary {canary} gave:\n{report}");
        Ok(())
    })?;
    println!("taint: caught 3 canaries");

    memcheck.pass(&["shards"], &[1])?;
    println!("taint: the client's merge of shards and of rules, with no report");
    check_engines(&memcheck)?;
    check_routed(&memcheck)?;
    Ok(Reached::at(listing, memcheck.blocks.into_inner()?))
}

fn check_routed(memcheck: &Memcheck) -> Result<()> {
    let tables = [(Paired, 10), (Paired, 14), (Paired, 30), (Cuckoo, 14), (Bloom, 3)];
    let plain = tables.map(|(representation, bits)| represented(ENTRIES, representation, bits));
    let hidden = [secret(&plain[0]), secret(&plain[4])];
    let record = |dictionary| Script::record(dictionary, Engine::ROUTED, &BATCHES.map(batch));
    let mut scripts: Vec<_> = plain.iter().chain(&hidden).map(record).collect();
    scripts.extend([&plain[2], &plain[3], &hidden[1]].map(|dictionary| {
        Script::record(dictionary, Setting::resident(Engine::ROUTED), &BATCHES.map(batch))
    }));
    let changed = changed(&valued(0..ENTRIES / 8, 1, (Paired, 10), 4));
    let settings = [Engine::ROUTED.into(), Setting::resident(Engine::ROUTED)];
    // A patch's part of the memory must hold the largest batch.
    let settings = settings.map(|setting| Setting { budget: 16 << 20, ..setting });
    scripts.extend(settings.map(|setting| Script::record(&changed, setting, &BATCHES.map(batch))));
    for kernel in KERNELS {
        scripts.par_iter().try_for_each(|script| {
            let left = check_script(memcheck, kernel, script, BATCHES[0])?;
            ensure!(left == 0, "taint: {left} bytes of secrets, or of padding, stay on the heap");
            Ok(())
        })?;
        let cycles = scripts.len() * BATCHES.len();
        println!("taint: {kernel}: {cycles} cycles with no report, and no secret left on the heap");
    }
    Ok(())
}

/// An ORAM's stash and positions are secrets that must stay, so the heap is not checked. The
/// dictionaries are secret, with a patch and with values where they can be, which adds to the code
/// that runs and takes none away.
fn check_engines(memcheck: &Memcheck) -> Result<()> {
    let oblivious = pairs().filter(|(engine, ..)| engine.is_oblivious);
    let record = |setting: Setting, plain: Dictionary| {
        Script::record(&changed(&secret(&plain)), setting, &[SMALL_BATCH, 1].map(batch))
    };
    // Each false-positive rate has a slot width of its own.
    let mut scripts: Vec<_> = (oblivious.zip([10, 30, 14].into_iter().cycle()))
        .map(|((_, setting, table), bits)| match table.holds_values() {
            true => record(setting, valued(0..FEW_ENTRIES, 1, (table, bits), 7)),
            false => record(setting, represented(FEW_ENTRIES, table, bits)),
        })
        .collect();
    scripts
        .push(record(Setting::resident(Engine::AUTO), represented(RECURSIVE_ENTRIES, Paired, 10)));
    // An epoch ends in this batch, after a whole shuffle of several parts.
    let epochs = [batch(SMALL_BATCH), batch(32)];
    scripts.push(Script::record(
        &secret(&represented(SHUFFLED_ENTRIES, Paired, 30)),
        Engine::HORAM,
        &epochs,
    ));
    KERNELS.into_par_iter().try_for_each(|kernel| {
        let check = |script| check_script(memcheck, kernel, script, SMALL_BATCH).map(drop);
        scripts.par_iter().try_for_each(check)?;
        memcheck.pass(&["library", kernel], &[])?;
        println!(
            "taint: {kernel}: the ORAM library, and {} pairs of engine and table, with no report",
            scripts.len()
        );
        Ok(())
    })
}

/// Under a patch that removes the first query of each batch, and adds the second.
fn changed(base: &Dictionary) -> Dictionary {
    patched(base, 7900..8000, 0..50)
}

fn batch(len: u64) -> Vec<Identifier> {
    (0..len).map(|i| item(i * 7919 % (2 * ENTRIES))).collect()
}

/// Returns the bytes of secrets that are left on the heap.
fn check_script(
    memcheck: &Memcheck,
    kernel: &str,
    script: &Script,
    first_batch: u64,
) -> Result<usize> {
    let stdout = memcheck.pass(&[kernel], &script.to_bytes())?;
    let tainted = check_replay(&stdout, kernel, script)?.tainted;
    let [admitted, answered] = tainted.context("taint: memcheck did not answer")?;
    // Without this, an application that marked nothing would pass.
    let queries = first_batch as usize / 2 * DIGEST_LEN;
    ensure!(admitted >= queries, "taint: only {admitted} bytes of {queries} were marked as secret");
    Ok(answered)
}

struct Memcheck<'a> {
    subject: &'a Path,
    /// The subject's blocks of code that ran in the runs that passed.
    blocks: Mutex<Vec<u64>>,
}

struct Finished {
    code: Option<i32>,
    stdout: Vec<u8>,
    report: String,
    blocks: Vec<u64>,
}

impl Memcheck<'_> {
    /// Fails on any report, and otherwise returns the standard output.
    fn pass(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let Finished { code, stdout, report, blocks } = self.run(args, input)?;
        ensure!(code == Some(0), "taint: `subject {}` failed:\n{report}", args.join(" "));
        self.blocks.lock().expect("nothing panics while it holds the lock").extend(blocks);
        Ok(stdout)
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<Finished> {
        let tool = format!("--tool=memcheck --leak-check=no --error-exitcode={CAUGHT}");
        let sh = shell()?;
        let memcheck = valgrind(&sh, &tool).arg(self.subject).args(args);
        let output = memcheck.stdin(input).ignore_status().output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        Ok(Finished {
            code: output.status.code(),
            report: log.lines().filter(|line| !is_block(line)).collect::<Vec<_>>().join("\n"),
            blocks: log.lines().filter_map(block_address).collect(),
            stdout: output.stdout,
        })
    }
}
