//! A taint analysis of the kernels' machine code, by an interpreter. It needs no processor that can
//! run them.
//!
//! The interpreter computes public numbers, and keeps of a secret only that it is one. It fails at
//! a branch, an address or a length that is not public, and it fails if any live instruction of the
//! kernels is left that it did not run. A number that it cannot compute counts as secret, so an
//! instruction that it lacks gives a false alarm.

mod arm;
mod arm_syntax;
mod machine;
mod program;
mod run;
mod x86;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use circlegame_oblivious::{Gather, Kernel, Line};
use rayon::prelude::*;

use super::listing::{Instruction, Listing};
use super::reach::{self, Reached};
use machine::{Halt, Processor};
use program::{Builtin, Entry, Program};
use run::{Finding, Run, Seen};

/// The subject's function that runs one case on one kernel.
const HARNESS: &str = "kernels::run_case";

/// It takes the kernel, the case, and this many secret bytes.
const SECRETS_LEN: usize = Gather::PIECE_LINES * size_of::<Line>();

/// A planted leak, and what must stop it.
const CANARIES: [(&str, Option<Halt>); 5] = [
    ("harmless", None),
    ("branch", Some(Halt::SecretBranch)),
    ("index", Some(Halt::SecretAddress)),
    ("division", Some(Halt::Division)),
    ("rare_branch", Some(Halt::SecretBranch)),
];

/// Checks each of the kernels, and returns the functions that ran.
pub(super) fn check(subject: &Path, listing: &Listing, kernels: &[&str]) -> Result<Reached> {
    let program = Program::load(subject, listing)?;
    let analysis = Analysis::new(&program, listing);
    analysis.check_canaries()?;

    let mut seen = Seen::nothing(&program);
    let steps = analysis.run_kernels(kernels, &mut seen, &[])?;
    let unforced = analysis.count(&seen);
    analysis.run_kernels(kernels, &mut seen, &analysis.is_judged)?;
    let missed = analysis.missed(&seen);
    ensure!(missed.is_empty(), "flow: these instructions never ran:\n{}", missed.join("\n"));

    let (all, kernels) = (analysis.count(&seen), kernels.join(", "));
    println!(
        "flow: {kernels}: no leak in {steps} steps, over {all} instructions, {} of them forced",
        all - unforced
    );
    let instructions = program.instructions().enumerate();
    let ran = instructions.filter(|(number, _)| seen.has_run(*number));
    Ok(Reached::at(listing, ran.map(|(_, instruction)| instruction.address)))
}

struct Analysis<'a> {
    program: &'a Program<'a>,
    processor: Box<dyn Processor>,
    /// For each instruction, whether it belongs to the [`judged`] functions.
    is_judged: Vec<bool>,
}

impl<'a> Analysis<'a> {
    fn new(program: &'a Program<'a>, listing: &Listing) -> Self {
        let judged = judged(listing);
        let is_judged = |number| judged.contains(&program.locate(number).0.instructions[0].address);
        Self {
            program,
            processor: match program.is_arm {
                true => Box::new(arm::Arm::new(program)),
                false => Box::new(x86::X86::new(program)),
            },
            is_judged: (0..program.instructions().len()).map(is_judged).collect(),
        }
    }

    fn check_canaries(&self) -> Result<()> {
        for (name, expected) in CANARIES {
            let function = self.program.function(&format!("canaries::{name}"))?;
            let mut seen = Seen::nothing(self.program);
            let mut run = Run::new(self.program, &*self.processor, &mut seen, &self.is_judged);
            let found = run.call(function, &[None]).err().map(|finding| finding.halt);
            ensure!(found == expected, "flow: the canary {name} gave {found:?}");
        }
        // With no branch forced, a part of this canary is left out.
        let mut seen = Seen::nothing(self.program);
        let function = self.program.function("canaries::rare_branch")?;
        let outcome =
            Run::new(self.program, &*self.processor, &mut seen, &[]).call(function, &[None]);
        let is_noticed = outcome.is_ok() && !self.missed(&seen).is_empty();
        ensure!(is_noticed, "flow: the instructions that a canary left out were not noticed");
        println!("flow: caught {} canaries", CANARIES.len());
        Ok(())
    }

    /// Runs every case on each kernel, and returns the number of steps.
    fn run_kernels(&self, kernels: &[&str], seen: &mut Seen, forcible: &[bool]) -> Result<u64> {
        let runs = kernels.par_iter().map(|kernel| {
            let mut seen = seen.clone();
            self.run_kernel(kernel, &mut seen, forcible).map(|steps| (steps, seen))
        });
        let runs: Vec<_> = runs.collect::<Result<_>>()?;
        runs.iter().for_each(|(_, own)| seen.merge(own));
        Ok(runs.iter().map(|(steps, _)| steps).sum())
    }

    fn run_kernel(&self, kernel: &str, seen: &mut Seen, forcible: &[bool]) -> Result<u64> {
        let harness = self.program.function(HARNESS)?;
        let number = Kernel::NAMES.iter().position(|name| *name == kernel).map(|at| at as u64);
        let (before, mut steps) = (seen.clone(), 0);
        for case in 0.. {
            // Each case forces anew, since a forced way can end early in a panic at some sizes.
            let mut own = before.clone();
            let mut run = Run::new(self.program, &*self.processor, &mut own, forcible);
            let arguments = [number, Some(case), run.secrets(SECRETS_LEN)];
            let was_a_case = run.call(harness, &arguments).map_err(|finding| {
                anyhow!("flow: {kernel}, case {case}: {}", self.explain(finding))
            })?;
            steps += run.steps;
            seen.merge(&own);
            match was_a_case {
                Some(1) => {}
                Some(0) if case > 0 => break,
                _ => bail!("flow: the subject has no {kernel} kernel"),
            }
        }
        Ok(steps)
    }

    fn explain(&self, Finding { instruction, halt, was_forced }: Finding) -> String {
        let forced = if was_forced { ", after a forced branch," } else { "" };
        let advice = match halt {
            Halt::SecretBranch | Halt::SecretAddress | Halt::SecretLength => {
                "\nIf the value is public, teach the interpreter the instruction that made it."
            }
            _ => "",
        };
        format!("{halt:?}{forced} at {}{advice}", self.show(instruction))
    }

    fn show(&self, number: usize) -> String {
        let (function, Instruction { address, mnemonic, operands, .. }) =
            self.program.locate(number);
        format!("{address:x} in {}: {mnemonic} {operands}", function.name)
    }

    fn count(&self, seen: &Seen) -> usize {
        (0..self.is_judged.len()).filter(|&at| self.is_judged[at] && seen.has_run(at)).count()
    }

    /// In the functions that ran, the last instruction of each stretch of live code that did not.
    ///
    /// Code is live if it leads back to code that ran, or out of the function. Padding does not,
    /// and nor does unwinding, which follows only a panic.
    fn missed(&self, seen: &Seen) -> Vec<String> {
        let start = |number: usize| self.program.locate(number).0.instructions[0].address;
        let judged = (0..self.is_judged.len()).filter(|&number| self.is_judged[number]);
        let entered: BTreeSet<_> =
            judged.clone().filter(|&at| seen.has_run(at)).map(start).collect();
        let is_live = |&number: &usize| {
            let instruction = self.program.locate(number).1;
            let target = instruction.target.and_then(|target| self.program.entry(target));
            let is_call = matches!(&*instruction.mnemonic, "call" | "bl" | "blr");
            match (&*instruction.mnemonic, target) {
                ("ret" | "br", _) | ("jmp", None) => true,
                (mnemonic, _) if is_padding(instruction) || matches!(mnemonic, "ud2" | "brk") => {
                    false
                }
                (_, Some(Entry::Builtin(Builtin::Panic))) => false,
                ("jmp" | "b", Some(Entry::Builtin(_))) => true,
                ("jmp" | "b", Some(Entry::Instruction(to))) => {
                    seen.has_run(to) || start(to) != start(number)
                }
                (_, Some(Entry::Instruction(to)))
                    if !is_call && seen.has_run(to) && start(to) == start(number) =>
                {
                    true
                }
                _ => start(number + 1) == start(number) && seen.has_run(number + 1),
            }
        };
        let unrun = judged.filter(|&at| !seen.has_run(at) && entered.contains(&start(at)));
        unrun.filter(is_live).map(|number| format!("  {}", self.show(number))).collect()
    }
}

/// The kernels' functions, the parts of `core` that they call, such as `array::map` with a closure
/// of theirs, and the canary that needs forcing.
fn judged(listing: &Listing) -> BTreeSet<u64> {
    let is_root = |name: &str| reach::is_kernel(name) || name.ends_with("canaries::rare_branch");
    let is_helper = |name: &str| {
        let is_plumbing = name.contains("::fmt::") || name.contains("::drop_in_place");
        name.trim_start_matches('<').starts_with("core::") && !is_plumbing
    };
    let roots = listing.functions.iter().filter(|(_, function)| is_root(&function.name));
    let mut open: Vec<_> = roots.map(|(address, _)| *address).collect();
    let mut judged = BTreeSet::new();
    while let Some(address) = open.pop() {
        if judged.insert(address) {
            let callees =
                listing.functions[&address].references().filter_map(|to| listing.owner(to));
            open.extend(callees.filter(|callee| is_helper(&listing.functions[callee].name)));
        }
    }
    judged
}

fn is_padding(Instruction { mnemonic, operands, .. }: &Instruction) -> bool {
    mnemonic.starts_with("nop") || mnemonic == "int3" || mnemonic == "xchg" && operands == "%ax,%ax"
}
