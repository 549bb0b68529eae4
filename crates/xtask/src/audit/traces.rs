//! Compares every instruction and address of the trusted application across batches of one size,
//! and across secret dictionaries of one size.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, bail, ensure};
use circlegame_audit::fixtures::{Dictionary, dictionary, encoding, grid, item, secret};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::{Engine, Identifier};
use circlegame_oblivious::{LANES, SlotWidth};
use circlegame_ta::boundary::HEAD_LEN;
use rayon::prelude::*;

use super::check_replay;

const ENTRIES: u64 = 4000;

/// An ORAM's leaves are public and differ from batch to batch. They steer nothing in trees too
/// small to be cached, once this many queries have written every bucket.
const WARM_UP: u64 = 300;

/// The size at which all batches are compared, and further sizes for the two that differ most.
///
/// Each further size has passes of its own, in a kernel that memcheck cannot run. Tracing is slow,
/// most of all for the portable kernel and under QEMU.
fn sizes(kernel: &str) -> (usize, &'static [usize]) {
    match kernel {
        "portable" => (20, &[]),
        "avx2" => (130, &[]),
        "neon" => (130, &[1, 17, 33, 257]),
        _ => (130, &[1, 17, 33, 65, 257, 513, 1025]),
    }
}

/// Runs the subject, and watches it from one mark to the next.
pub(super) trait Tracer: Sync {
    /// Returns the trace and the subject's standard output.
    fn trace(&self, args: &[&str], input: &[u8]) -> Result<(Trace, Vec<u8>)>;
}

/// For each instruction that ran, its address and a hash of the addresses that it touched.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Trace(Vec<(u64, u64)>);

impl Trace {
    pub(super) fn push(&mut self, instruction: u64, addresses: impl Iterator<Item = u64>) {
        let mut hasher = DefaultHasher::new();
        addresses.for_each(|address| address.hash(&mut hasher));
        self.0.push((instruction, hasher.finish()));
    }
}

pub(super) fn check(tracer: &dyn Tracer, kernels: &[&str]) -> Result<()> {
    for (canary, leaks) in [("harmless", false), ("branch", true), ("index", true)] {
        let trace = |secret| Ok(tracer.trace(&["canary", canary], &[secret])?.0);
        let [even, odd]: [Result<Trace>; 2] = [trace(2), trace(3)];
        ensure!((even? != odd?) == leaks, "traces: the canary {canary} gave the wrong outcome");
    }
    println!("traces: caught 2 canaries");

    // Memcheck covers the slower kernels.
    if let Some(kernel) = kernels.last() {
        // QEMU would log the whole warm-up, which is tens of gigabytes.
        if *kernel != "neon" {
            let setting = Setting { warm_up: WARM_UP, ..Engine::ORAM.into() };
            let steps = compare(tracer, kernel, setting, &batches(2)[..2])?;
            println!("traces: {kernel}: the ORAM engine is equal over {steps} instructions");
        }
        let steps = compare_lists(tracer, kernel)?;
        println!("traces: {kernel}: two secret lists are equal over {steps} instructions");
    }
    for &kernel in kernels {
        let (size, more) = sizes(kernel);
        let mut steps = compare(tracer, kernel, Engine::ROUTED.into(), &batches(size))?;
        for &size in more {
            steps += compare(tracer, kernel, Engine::ROUTED.into(), &batches(size)[..2])?;
        }
        println!(
            "traces: {kernel}: equal over {steps} instructions, at batch size {size} and at {more:?}"
        );
    }
    Ok(())
}

type Batch = (&'static str, Vec<Identifier>);

fn batches(size: usize) -> Vec<Batch> {
    let from = |first| (first..).map(item);
    let take =
        |items: &mut dyn Iterator<Item = Identifier>, len| items.take(len).collect::<Vec<_>>();
    let grid = grid(&dictionary(0..ENTRIES, 1, 10));
    // The narrowest row is one lane of a group, and wider ones hold it.
    let in_one_row = |id: &Identifier| {
        let position = grid.position(grid.spreader().key(id.digest()), 0);
        position < SlotWidth::GROUP && position as usize % LANES == 5
    };
    // A script gives the first half to the victim, and the second to the attacker.
    let (victim, guesses) = (take(&mut from(0), size.div_ceil(2)), size / 2);
    vec![
        ("distinct hits, spread out", take(&mut from(0), size)),
        ("one miss, repeated", vec![item(ENTRIES); size]),
        ("distinct misses", take(&mut from(ENTRIES), size)),
        ("one row", take(&mut from(0).filter(in_one_row), size)),
        ("an attacker who guesses right", [&victim[..], &victim[..guesses]].concat()),
        ("an attacker who guesses wrong", [victim, take(&mut from(ENTRIES), guesses)].concat()),
    ]
}

/// Returns the length of the one trace that all the batches must have.
fn compare(
    tracer: &dyn Tracer,
    kernel: &str,
    setting: Setting,
    batches: &[Batch],
) -> Result<usize> {
    let dictionary = dictionary(0..ENTRIES, 1, 10);
    let cases: Vec<_> = batches.iter().map(|batch| (&dictionary, batch)).collect();
    compare_cases(tracer, kernel, setting, &cases)
}

/// One batch, against two secret dictionaries that have one size and no entry in common.
fn compare_lists(tracer: &dyn Tracer, kernel: &str) -> Result<usize> {
    let mut lists = (0..100).map(|n| dictionary(n * ENTRIES..(n + 1) * ENTRIES, 1, 10));
    let first = lists.next().context("there is no list")?;
    // A table that does not fit is built again, a little larger.
    let second = lists.find(|other| encoding(other).layout() == encoding(&first).layout());
    let [first, second] =
        [first, second.context("no two lists have one size")?].map(|list| secret(&list));
    let asked: Vec<_> = (0..20).map(item).collect();
    let (hits, misses) = (("a list that has them", asked.clone()), ("one that does not", asked));
    compare_cases(tracer, kernel, Engine::ROUTED.into(), &[(&first, &hits), (&second, &misses)])
}

fn compare_cases(
    tracer: &dyn Tracer,
    kernel: &str,
    setting: Setting,
    cases: &[(&Dictionary, &Batch)],
) -> Result<usize> {
    let run = |(dictionary, (_, batch)): &(&Dictionary, &Batch)| {
        let script = Script::record(dictionary, setting, std::slice::from_ref(batch));
        let (trace, stdout) = tracer.trace(&[kernel], &script.to_bytes())?;
        check_replay(&stdout, kernel, &script)?;
        // A reply's head is its request to the host, and the rest is a length.
        let seen = script.window.iter().map(|[_, reply]| (reply[..HEAD_LEN].to_vec(), reply.len()));
        Ok((trace, seen.collect::<Vec<_>>()))
    };
    let runs: Vec<_> = cases.par_iter().map(run).collect::<Result<_>>()?;

    let (Trace(expected), replies) = &runs[0];
    ensure!(expected.len() > 1000, "traces: {kernel} ran only {} instructions", expected.len());
    for ((Trace(trace), seen), (_, (name, _))) in runs.iter().zip(cases) {
        let pair = format!("traces: {kernel}: \"{}\" and \"{name}\"", cases[0].1.0);
        ensure!(seen == replies, "{pair} get replies that the host can tell apart");
        if trace != expected {
            let step = trace.iter().zip(expected).take_while(|(a, b)| a == b).count();
            let at = |trace: &[(u64, u64)]| trace.get(step).map_or(0, |step| step.0);
            bail!("{pair} part at step {step}, at {:x} and {:x}", at(expected), at(trace));
        }
    }
    Ok(expected.len())
}
