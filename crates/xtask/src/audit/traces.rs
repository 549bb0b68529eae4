//! Compares every instruction and address of the trusted application across batches of one size,
//! and across secret dictionaries of one size.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use circlegame_audit::fixtures::{
    Dictionary, dictionary, encoding, grid, item, listed, patched, secret, valued,
};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::{Engine, EngineInfo, Identifier, Representation};
use circlegame_oblivious::{LANES, SlotWidth};
use circlegame_ta::boundary::HEAD_LEN;
use rayon::prelude::*;

use super::{check_replay, pairs};

const ENTRIES: u64 = 4000;

/// Enough that a resident table is scanned part by part, for a batch of 200.
const RESIDENT_ENTRIES: u64 = 30_000;

/// An ORAM's leaves are public and differ from batch to batch. They steer nothing in trees too
/// small to be cached, once this many queries have written every bucket.
const WARM_UP: u64 = 300;

/// The same two, for runs that are traced from their start.
const FEW_ENTRIES: u64 = 200;
const FEW_WARM_UP: u64 = 30;

/// The size at which all batches are compared. Tracing is slow, most of all for the portable kernel.
/// The flow check covers the passes of larger ones.
fn batch_size(kernel: &str) -> usize {
    if kernel == "portable" { 20 } else { 130 }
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
        // QEMU would log the whole warm-up. There, `check_engines` covers ORAM.
        if *kernel != "neon" {
            let setting = Setting { warm_up: WARM_UP, ..Engine::ORAM.into() };
            let steps = compare(tracer, kernel, setting, ENTRIES, &batches(ENTRIES, 2)[..2])?;
            println!("traces: {kernel}: the ORAM engine is equal over {steps} instructions");
            let cases = batches(ENTRIES, 6);
            let steps = compare(tracer, kernel, Engine::TRUSTORE.into(), ENTRIES, &cases)?;
            println!("traces: {kernel}: trustore is equal over {steps} instructions");
            // The labels that it shows steer its addresses.
            let (horam, cases) =
                (Setting { warm_up: WARM_UP, ..Engine::HORAM.into() }, batches(FEW_ENTRIES, 2));
            let steps =
                compare(&InstructionsOnly(tracer), kernel, horam, FEW_ENTRIES, &cases[..2])?;
            println!("traces: {kernel}: horam runs the same {steps} instructions");
        }
        let (setting, cases) = (Setting::resident(Engine::ROUTED), batches(RESIDENT_ENTRIES, 200));
        let steps = compare(tracer, kernel, setting, RESIDENT_ENTRIES, &cases)?;
        println!("traces: {kernel}: a resident table is equal over {steps} instructions");

        // The leaves of `auto` steer its addresses. They are the same only for the same questions.
        let (auto, cases) = (Setting::resident(Engine::AUTO), &batches(ENTRIES, 8)[..2]);
        let steps = compare(&InstructionsOnly(tracer), kernel, auto, ENTRIES, cases)?;
        println!("traces: {kernel}: auto runs the same {steps} instructions");
        let steps = compare_changes(tracer, kernel)?;
        println!(
            "traces: {kernel}: values and hits in a patch are equal over {steps} instructions"
        );
        for (setting, asked) in [(Engine::ROUTED.into(), 20), (auto, 2)] {
            let steps = compare_lists(tracer, kernel, setting, asked)?;
            println!("traces: {kernel}: two secret lists are equal over {steps} instructions");
        }
    }
    for &kernel in kernels {
        let size = batch_size(kernel);
        let steps =
            compare(tracer, kernel, Engine::ROUTED.into(), ENTRIES, &batches(ENTRIES, size))?;
        println!("traces: {kernel}: equal over {steps} instructions, at batch size {size}");
    }
    Ok(())
}

/// Compares whole runs of each engine, from the load to the last answer, on two secret lists and
/// two batches. This stands in for memcheck where that cannot run. Returns the addresses of the
/// instructions that ran.
///
/// An engine that is not oblivious gets one public list, and only its instructions are compared.
pub(super) fn check_engines(tracer: &dyn Tracer, kernel: &str) -> Result<Vec<u64>> {
    let trace = |(info, setting, representation): (&EngineInfo, Setting, Representation)| {
        let engine = info.engine;
        let build = |entries| match info.gives_values && representation.holds_values() {
            true => valued(entries, 1, (representation, 10), 1),
            false => listed(entries, representation, 10),
        };
        let (lists, tracer): (_, &dyn Tracer) = match info.is_oblivious {
            true => (two_lists(build, FEW_ENTRIES)?.map(|list| patched(&list, 0..1, 1..2)), tracer),
            false => ([(); 2].map(|()| build(0..FEW_ENTRIES)), &InstructionsOnly(tracer)),
        };
        let hits = ("hits", (0..4).map(item).collect());
        let misses = ("one miss, repeated", vec![item(u64::MAX); 4]);
        // Only the same questions give these the same leaves and pages. The second list has none of them.
        let is_steered = [Engine::AUTO, Engine::HORAM].contains(&engine);
        let second = if is_steered { &hits } else { &misses };
        let warm_up = if info.uses_storage && !is_steered { FEW_WARM_UP } else { 0 };
        let cases = [(&lists[0], &hits), (&lists[1], second)];
        let trace = compare_cases(tracer, kernel, Setting { warm_up, ..setting }, &cases);
        trace.with_context(|| format!("{engine} on {representation}"))
    };
    let mut traces: Vec<_> =
        Vec::from_iter(pairs()).into_par_iter().map(trace).collect::<Result<_>>()?;
    let engines = traces.len();

    let [merge, other] = [[1], [2]].map(|seed| tracer.trace(&["shards"], &seed));
    traces.push(merge?.0);
    ensure!(other?.0 == traces[engines], "traces: the merge of shards depends on the items");

    let addresses: Vec<_> = traces.iter().flat_map(|trace| &trace.0).map(|step| step.0).collect();
    let steps = addresses.len();
    println!("traces: {engines} loads and the merge of shards are equal over {steps} instructions");
    Ok(addresses)
}

struct InstructionsOnly<'a>(&'a dyn Tracer);

impl Tracer for InstructionsOnly<'_> {
    fn trace(&self, args: &[&str], input: &[u8]) -> Result<(Trace, Vec<u8>)> {
        let (mut trace, stdout) = self.0.trace(args, input)?;
        trace.0.iter_mut().for_each(|(_, addresses)| *addresses = 0);
        Ok((trace, stdout))
    }
}

type Batch = (&'static str, Vec<Identifier>);

fn batches(entries: u64, size: usize) -> Vec<Batch> {
    let from = |first| (first..).map(item);
    let take =
        |items: &mut dyn Iterator<Item = Identifier>, len| items.take(len).collect::<Vec<_>>();
    let grid = grid(&dictionary(0..entries, 1, 10));
    // The narrowest row is one lane of a group, and wider ones hold it.
    let in_one_row = |id: &Identifier| {
        let position = grid.position(grid.spreader().key(id.digest()), 0);
        position < SlotWidth::GROUP && position as usize % LANES == 5
    };
    // A script gives the first half to the victim, and the second to the attacker.
    let (victim, guesses) = (take(&mut from(0), size.div_ceil(2)), size / 2);
    vec![
        ("distinct hits, spread out", take(&mut from(0), size)),
        ("one miss, repeated", vec![item(entries); size]),
        ("distinct misses", take(&mut from(entries), size)),
        ("one row", take(&mut from(0).filter(in_one_row), size)),
        ("an attacker who guesses right", [&victim[..], &victim[..guesses]].concat()),
        ("an attacker who guesses wrong", [victim, take(&mut from(entries), guesses)].concat()),
    ]
}

/// Returns the length of the one trace that all the batches must have.
fn compare(
    tracer: &dyn Tracer,
    kernel: &str,
    setting: Setting,
    entries: u64,
    batches: &[Batch],
) -> Result<usize> {
    let dictionary = dictionary(0..entries, 1, 10);
    let cases: Vec<_> = batches.iter().map(|batch| (&dictionary, batch)).collect();
    Ok(compare_cases(tracer, kernel, setting, &cases)?.0.len())
}

/// One batch, against two secret lists.
fn compare_lists(tracer: &dyn Tracer, kernel: &str, setting: Setting, asked: u64) -> Result<usize> {
    let [first, second] = two_lists(|entries| dictionary(entries, 1, 10), ENTRIES)?;
    let asked: Vec<_> = (0..asked).map(item).collect();
    let (hits, misses) = (("a list that has them", asked.clone()), ("one that does not", asked));
    let cases = [(&first, &hits), (&second, &misses)];
    Ok(compare_cases(tracer, kernel, setting, &cases)?.0.len())
}

/// Queries that the base answers, that a patch adds, that it removes, and that are in neither, on
/// secret lists whose values and patches differ.
fn compare_changes(tracer: &dyn Tracer, kernel: &str) -> Result<usize> {
    let build = |entries| valued(entries, 1, (Representation::Paired, 10), 4);
    let [one, other] = two_lists(build, FEW_ENTRIES)?;
    let (one, other) = (patched(&one, 1000..1010, 10..20), patched(&other, 10..20, 1000..1010));
    let batches = [("in the base", 0), ("removed", 10), ("added", 1000), ("in neither", 1 << 20)]
        .map(|(name, first)| (name, (first..first + 10).map(item).collect()));
    let cases: Vec<_> =
        batches.iter().map(|batch| (&one, batch)).chain([(&other, &batches[1])]).collect();
    Ok(compare_cases(tracer, kernel, Setting::resident(Engine::ROUTED), &cases)?.0.len())
}

/// Secret dictionaries that have one size and no entry in common. The first starts at item 0.
fn two_lists(build: impl Fn(Range<u64>) -> Dictionary, entries: u64) -> Result<[Dictionary; 2]> {
    let mut lists = (0..100).map(|n| build(n * entries..(n + 1) * entries));
    let first = lists.next().context("there is no list")?;
    // A table that does not fit is built again, a little larger.
    let second = lists.find(|other| encoding(other).layout() == encoding(&first).layout());
    Ok([first, second.context("no two lists have one size")?].map(|list| secret(&list)))
}

/// Returns the one trace that all the cases must have.
fn compare_cases(
    tracer: &dyn Tracer,
    kernel: &str,
    setting: Setting,
    cases: &[(&Dictionary, &Batch)],
) -> Result<Trace> {
    let run = |(dictionary, (_, batch)): &(&Dictionary, &Batch)| {
        let script = Script::record(dictionary, setting, std::slice::from_ref(batch));
        let (trace, stdout) = tracer.trace(&[kernel], &script.to_bytes())?;
        check_replay(&stdout, kernel, &script)?;
        // A reply's head is its request to the host, and the rest is a length.
        let seen = script.window.iter().map(|[_, reply]| (reply[..HEAD_LEN].to_vec(), reply.len()));
        Ok((trace, seen.collect::<Vec<_>>()))
    };
    let mut runs: Vec<_> = cases.par_iter().map(run).collect::<Result<_>>()?;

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
    Ok(runs.swap_remove(0).0)
}
