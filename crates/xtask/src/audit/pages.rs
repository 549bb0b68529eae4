//! Compares the pages of memory that the paged engine touches, across batches of one size.
//!
//! Valgrind's lackey lists every address. It is far faster than single steps, which matters since
//! only a batch of hundreds fills more than one oblivious page.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{item, represented};
use circlegame_audit::script::Script;
use circlegame_core::{Engine, Identifier, Representation};
use rayon::prelude::*;

use super::check_replay;
use crate::shell::command;

const ENTRIES: u64 = 2000;

/// A representation, its promise, and a batch size. The last needs two pages.
const CASES: [(Representation, u8, u64); 4] = [
    (Representation::Paired, 10, 60),
    (Representation::Cuckoo, 10, 60),
    (Representation::Bloom, 3, 60),
    (Representation::Differences, 10, 520),
];

/// Hashes of every access in order, to the page and to the byte.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Trace {
    accesses: u64,
    pages: u64,
    bytes: u64,
}

pub(super) fn check(subject: &Path) -> Result<()> {
    for (canary, leaks) in [("harmless", false), ("far_index", true)] {
        let pages = |secret| Ok(lackey(subject, &["canary", canary], &[secret])?.0.pages);
        let [even, odd]: [Result<u64>; 2] = [pages(2), pages(3)];
        ensure!((even? != odd?) == leaks, "pages: the canary {canary} gave the wrong outcome");
    }
    println!("pages: caught 1 canary");

    for (representation, fpr_bits, size) in CASES {
        let dictionary = represented(ENTRIES, representation, fpr_bits);
        let batches: [Vec<Identifier>; 4] = [
            (0..size).map(item).collect(),
            (0..size).map(|_| item(ENTRIES)).collect(),
            (0..size).map(|i| item(ENTRIES + i)).collect(),
            (0..size).map(|i| item(i % (size / 2))).collect(),
        ];
        let run = |batch| {
            let script = Script::record(&dictionary, Engine::PAGED, std::slice::from_ref(batch));
            let (trace, stdout) = lackey(subject, &["portable"], &script.to_bytes())?;
            check_replay(&stdout, "portable", &script).map(|_| trace)
        };
        let traces: Vec<_> = batches.par_iter().map(run).collect::<Result<_>>()?;
        let Trace { accesses, pages, bytes } = traces[0];
        let is_alike = |trace: &Trace| (trace.accesses, trace.pages) == (accesses, pages);
        ensure!(traces.iter().all(is_alike), "pages: {representation}: the pages show the queries");
        // The engine does leak within a page, so a check that cannot see that is blind.
        ensure!(traces[1].bytes != bytes, "pages: {representation}: the trace missed the engine");
        println!("pages: {representation}: equal over {accesses} accesses, at batch size {size}");
    }
    Ok(())
}

/// Returns the trace from one mark to the next, and the subject's standard output.
fn lackey(subject: &Path, args: &[&str], input: &[u8]) -> Result<(Trace, Vec<u8>)> {
    let (mut stdin, mut stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    let flags =
        "--command-line-only=yes --quiet --tool=lackey --trace-mem=yes --trace-syscalls=yes";
    let mut valgrind = command("valgrind", flags);
    valgrind.arg(subject).args(args).stdin(stdin).stdout(stdout.try_clone()?);
    let mut child = valgrind.stderr(Stdio::piped()).spawn()?;

    let (mut pages, mut bytes) = (DefaultHasher::new(), DefaultHasher::new());
    let (mut marks, mut accesses) = (0, 0);
    for line in BufReader::new(child.stderr.take().context("no log")?).lines() {
        let line = line?;
        marks += u32::from(line.contains("sys_getpid"));
        if let (1, Some((kind, first, last))) = (marks, parse(&line)) {
            (kind, first >> 12, last >> 12).hash(&mut pages);
            (kind, first).hash(&mut bytes);
            accesses += 1;
        }
    }
    ensure!(child.wait()?.success() && marks == 2, "the subject failed under lackey");
    let mut output = Vec::new();
    stdout.rewind().and_then(|()| std::io::copy(&mut stdout, &mut output))?;
    Ok((Trace { accesses, pages: pages.finish(), bytes: bytes.finish() }, output))
}

/// An access's kind, and its first and last byte, from a line such as ` L 04a1c040,8`.
fn parse(line: &str) -> Option<(&str, u64, u64)> {
    let (kind, access) = line.split_at_checked(3)?;
    let (address, len) = access.split_once(',')?;
    let first = u64::from_str_radix(address, 16).ok()?;
    Some((kind, first, first + len.parse::<u64>().ok()? - 1))
}
