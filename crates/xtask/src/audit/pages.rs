//! Compares the pages of memory that the paged engine touches, across batches of one size.
//!
//! Valgrind's lackey lists every address. It is far faster than single steps, which matters since
//! only a batch of hundreds fills more than one oblivious page.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{item, represented};
use circlegame_audit::script::Script;
use circlegame_core::{Engine, Identifier, Representation};
use rayon::prelude::*;

use super::check_replies;
use super::listing::Listing;
use super::reach::Reached;
use super::valgrind::{block_address, valgrind};
use crate::shell::shell;

const ENTRIES: u64 = 2000;

/// A representation, its promise, and a batch size.
type Case = (Representation, u8, u64);

/// The first needs two pages, and takes the longest.
const CASES: [Case; 4] = [
    (Representation::Differences, 10, 520),
    (Representation::Paired, 10, 60),
    (Representation::Cuckoo, 10, 60),
    (Representation::Bloom, 3, 60),
];

/// Hashes of every access in order, to the page and to the byte.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Trace {
    accesses: u64,
    pages: u64,
    bytes: u64,
}

/// Returns the functions that ran of the paged engine, and of its copy of the carousel. Equal pages
/// prove too little of any other.
pub(super) fn check(subject: &Path, listing: &Listing) -> Result<Reached> {
    for (canary, leaks) in [("harmless", false), ("far_index", true)] {
        let trace = |secret| lackey::<1>(subject, &["canary", canary], &[secret]);
        let differs = trace(2)?.traces[0].pages != trace(3)?.traces[0].pages;
        ensure!(differs == leaks, "pages: the canary {canary} gave the wrong outcome");
    }
    println!("pages: caught 1 canary");
    let blocks: Vec<_> =
        CASES.into_par_iter().map(|case| compare(subject, case)).collect::<Result<_>>()?;
    let mut reached = Reached::at(listing, blocks.concat());
    reached.retain(listing, |name| name.contains("::paged::") || name.contains("::carousel::"));
    Ok(reached)
}

/// Returns the blocks of code that ran.
fn compare(subject: &Path, (representation, fpr_bits, size): Case) -> Result<Vec<u64>> {
    let dictionary = represented(ENTRIES, representation, fpr_bits);
    let batches: [Vec<Identifier>; 4] = [
        (0..size).map(item).collect(),
        (0..size).map(|_| item(ENTRIES)).collect(),
        (0..size).map(|i| item(ENTRIES + i)).collect(),
        (0..size).map(|i| item(i % (size / 2))).collect(),
    ];
    let scripts = batches.map(|batch| Script::record(&dictionary, Engine::PAGED, &[batch]));
    let Logged { traces, blocks, stdout } =
        lackey::<4>(subject, &["fork", "portable"], &Script::forked(&scripts))?;
    let mut unread = &stdout[..];
    for script in &scripts {
        let (replay, rest) = postcard::take_from_bytes(unread)?;
        check_replies(&replay, "portable", script)?;
        unread = rest;
    }

    let Trace { accesses, pages, .. } = traces[0];
    let is_alike = |trace: &Trace| (trace.accesses, trace.pages) == (accesses, pages);
    ensure!(traces.iter().all(is_alike), "pages: {representation}: the pages show the queries");
    // The engine does leak within a page, so a check that cannot see that is blind.
    let sees_leak = HashSet::from(traces.map(|trace| trace.bytes)).len() == traces.len();
    ensure!(sees_leak, "pages: {representation}: the trace missed the engine");
    println!("pages: {representation}: equal over {accesses} accesses, at batch size {size}");
    Ok(blocks)
}

struct Logged<const N: usize> {
    /// Those of the `N` processes that make marks, in any order.
    traces: [Trace; N],
    blocks: Vec<u64>,
    stdout: Vec<u8>,
}

fn lackey<const N: usize>(subject: &Path, args: &[&str], input: &[u8]) -> Result<Logged<N>> {
    // Lackey writes each line by itself, and into a pipe each would wake the reader.
    let logs = tempfile::tempdir()?;
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    let tool = "--tool=lackey --trace-mem=yes --trace-syscalls=yes --log-file=%p";
    let mut valgrind = Command::from(valgrind(&shell()?, tool));
    let output = valgrind.arg(subject).args(args).current_dir(&logs).stdin(stdin).output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the subject failed under lackey: {report}");

    let (mut traces, mut blocks) = (Vec::new(), Vec::new());
    for log in fs::read_dir(&logs)? {
        traces.extend(read_log(&log?.path(), &mut blocks)?);
    }
    let traces = traces.try_into().ok().with_context(|| format!("lackey left no {N} traces"))?;
    Ok(Logged { traces, blocks, stdout: output.stdout })
}

/// One process's trace from one mark to the next, if it made any.
fn read_log(path: &Path, blocks: &mut Vec<u64>) -> Result<Option<Trace>> {
    let (mut pages, mut bytes) = (DefaultHasher::new(), DefaultHasher::new());
    let (mut marks, mut accesses) = (0, 0);
    for line in BufReader::new(File::open(path)?).lines() {
        let line = line?;
        blocks.extend(block_address(&line));
        marks += u32::from(line.contains("sys_getpid"));
        if let (1, Some((kind, first, last))) = (marks, parse(&line)) {
            (kind, first >> 12, last >> 12).hash(&mut pages);
            (kind, first).hash(&mut bytes);
            accesses += 1;
        }
    }
    ensure!(matches!(marks, 0 | 2), "the log has {marks} marks, not two");
    Ok((marks == 2).then(|| Trace { accesses, pages: pages.finish(), bytes: bytes.finish() }))
}

/// An access's kind, and its first and last byte, from a line such as ` L 04a1c040,8`.
fn parse(line: &str) -> Option<(&str, u64, u64)> {
    let (kind, access) = line.split_at_checked(3)?;
    let (address, len) = access.split_once(',')?;
    let first = u64::from_str_radix(address, 16).ok()?;
    Some((kind, first, first + len.parse::<u64>().ok()? - 1))
}
