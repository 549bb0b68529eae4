//! Rejects instructions that can leak even when the instruction and address traces are equal.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};

use super::listing::{Function, Instruction, Listing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hazard {
    /// Lanes that are masked off touch no memory, so page faults show the mask.
    MaskedMemory,
    /// Each lane has an address of its own.
    GatherOrScatter,
    /// Its time depends on its operands.
    Division,
    /// Reduces a vector to a truth value, which only a branch has use for.
    VectorTest,
}

/// Code that handles secrets: functions whose names have one of these, and all that they call.
const SECRET_CODE: &[&str] = &[
    "circlegame_oblivious::",
    "circlegame_client::session::merge::",
    "circlegame_core::matching::plan::Plan::fold",
    "circlegame_noise::",
    "circlegame_oram::",
    "circlegame_ta::",
    "circlegame_trustore::",
    "circlegame_protocol::",
    "snow::",
];

/// Calls into these are not followed. They get no secret, since no secret type can be printed and
/// lengths are public.
const PUBLIC_CODE: &[&str] = &["core::fmt::", "alloc::fmt::", "core::panicking::", "std::"];

/// Hazards on public data: a part of the function's name, the hazard, and why its data is public.
const ALLOWED: &[(&str, Hazard, &str)] = &[
    (
        "circlegame_core::layout::Layout::chunk",
        Hazard::Division,
        "it divides the chunk cursor and the header's lengths",
    ),
    (
        "paged::Paged as circlegame_ta::engines::carousel::Scanner>::new",
        Hazard::Division,
        "it divides the memory budget",
    ),
    (
        "circlegame_ta::engines::oram::preset::Packing::new",
        Hazard::Division,
        "it divides the table's size",
    ),
    ("horam::plan::Plan::new", Hazard::Division, "it divides the table's size"),
    (
        "core::num::int_sqrt",
        Hazard::Division,
        "only the plan of a shuffle takes roots, of its sizes",
    ),
    ("auto::trial::Trial::finish_round", Hazard::Division, "it divides the host's timings"),
    ("routed::batch::Batch::on", Hazard::Division, "it divides the memory budget"),
    ("packet::Span::per_packet", Hazard::Division, "it divides a packet's length by a row's"),
    ("bget", Hazard::Division, "OP-TEE's allocator divides sizes, which are public"),
    ("kprintf", Hazard::Division, "OP-TEE formats its own messages, which get no secret"),
];

pub(super) const X86_CANARIES: &[(&str, Option<Hazard>)] = &[
    ("harmless", None),
    ("division", Some(Hazard::Division)),
    ("x86::folded_blend", Some(Hazard::MaskedMemory)),
    ("x86::masked_load", Some(Hazard::MaskedMemory)),
    ("x86::gather", Some(Hazard::GatherOrScatter)),
    ("x86::vector_branch", Some(Hazard::VectorTest)),
];

pub(super) const ARM_CANARIES: &[(&str, Option<Hazard>)] = &[
    ("harmless", None),
    ("division", Some(Hazard::Division)),
    ("arm::masked_load", Some(Hazard::MaskedMemory)),
    ("arm::gather", Some(Hazard::GatherOrScatter)),
    ("arm::vector_branch", Some(Hazard::VectorTest)),
];

/// Checks a program that must hold these kernels.
pub(crate) fn check(program: &str, listing: &Listing, kernels: &[&str]) -> Result<()> {
    let code = secret_code(listing);
    let parts = kernels.iter().map(|kernel| format!("circlegame_oblivious::kernel::{kernel}::"));
    let others = [
        "circlegame_ta::engines::routed::",
        "circlegame_ta::engines::auto::",
        "circlegame_ta::engines::oram::",
        "circlegame_ta::engines::horam::",
        "circlegame_oram::",
        "blocks::evict::assign",
        "Channel::open",
        "ring_core_",
        "ml_kem::",
    ];
    for part in parts.chain(others.map(String::from)) {
        let is_there = code.iter().any(|function| function.name.contains(&part));
        ensure!(is_there, "found no code to check for {part} in {program}; is it stripped?");
    }

    let (mut findings, mut allowed) = (String::new(), BTreeSet::new());
    for function in &code {
        for (instruction, hazard) in hazards(function) {
            let Instruction { address, mnemonic, operands, .. } = instruction;
            match ALLOWED.iter().find(|rule| function.name.contains(rule.0) && hazard == rule.1) {
                Some((name, _, reason)) => drop(allowed.insert(format!("{name}: {reason}"))),
                None => {
                    let name = &function.name;
                    writeln!(
                        findings,
                        "  {hazard:?} at {address:x} in {name}: {mnemonic} {operands}"
                    )?;
                }
            }
        }
    }
    ensure!(findings.is_empty(), "{program} has hazards in code that handles secrets:\n{findings}");
    let instructions: usize = code.iter().map(|function| function.instructions.len()).sum();
    let (functions, kernels) = (code.len(), kernels.join(", "));
    println!(
        "disassembly: {program} ({kernels}): {instructions} instructions in {functions} functions"
    );
    allowed.iter().for_each(|rule| println!("disassembly:   allowed in {rule}"));
    Ok(())
}

pub(super) fn check_canaries(subject: &Listing, canaries: &[(&str, Option<Hazard>)]) -> Result<()> {
    for (name, expected) in canaries {
        let is_it = |function: &&Function| function.name.ends_with(&format!("canaries::{name}"));
        let found = subject.functions.values().find(is_it).map(|f| hazards(f).next().map(|h| h.1));
        ensure!(found == Some(*expected), "disassembly: the canary {name} gave {found:?}");
    }
    println!("disassembly: caught {} canaries", canaries.iter().filter(|c| c.1.is_some()).count());
    Ok(())
}

fn secret_code(listing: &Listing) -> Vec<&Function> {
    let is_root = |name: &str| SECRET_CODE.iter().any(|part| name.contains(part));
    let is_public = |name: &str| {
        PUBLIC_CODE.iter().any(|part| name.starts_with(part)) || name.contains(" as core::fmt::")
    };
    let roots = listing.functions.iter().filter(|(_, function)| is_root(&function.name));
    let (mut open, mut seen): (Vec<u64>, _) =
        (roots.map(|root| *root.0).collect(), BTreeSet::new());
    while let Some(address) = open.pop() {
        let function = &listing.functions[&address];
        if !is_public(&function.name) && seen.insert(address) {
            open.extend(function.references().filter_map(|target| listing.owner(target)));
        }
    }
    seen.iter().map(|address| &listing.functions[address]).collect()
}

fn hazards(function: &Function) -> impl Iterator<Item = (&Instruction, Hazard)> {
    // Elsewhere a vector test is how the compiler compares public byte strings.
    let is_kernel =
        ["circlegame_oblivious::", "canaries::"].iter().any(|p| function.name.contains(p));
    let found = function.instructions.iter().filter_map(|i| Some((i, hazard(i)?)));
    found.filter(move |(_, hazard)| is_kernel || *hazard != Hazard::VectorTest)
}

fn hazard(Instruction { mnemonic, operands, .. }: &Instruction) -> Option<Hazard> {
    let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
    // On Arm, only SVE's loads and stores have a predicate, or a vector in their address.
    let (before, address) = operands.split_once('[').unwrap_or_default();
    let is_predicated =
        (mnemonic.starts_with("ld") || mnemonic.starts_with("st")) && before.contains("}, p");
    if has(&["gather", "scatter"])
        || is_predicated && (address.starts_with('z') || address.contains(" z"))
    {
        Some(Hazard::GatherOrScatter)
    } else if has(&["maskmov"])
        || operands.contains("{%k") && operands.contains('(')
        || is_predicated
    {
        Some(Hazard::MaskedMemory)
    } else if has(&["div", "sqrt"]) {
        Some(Hazard::Division)
    } else {
        has(&["ptest", "vtestp", "kortest", "ktest", "maxv", "minv"])
            .then_some(Hazard::VectorTest)
            .filter(|_| !has(&["vptestm", "vptestnm"]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "\
0000000000001000 <circlegame_ta::a>:
    1000:\tcall   *0x10(%rip)        # 9000 <_DYNAMIC+0x8>
    1006:\tjmp    3000 <core::fmt::write>
0000000000002000 <helper>:
    2000:\tvpblendmd %zmm1,%zmm2,%zmm3{%k1}
    2006:\tvpblendmd (%rax),%zmm2,%zmm3{%k1}
0000000000003000 <core::fmt::write>:
    3000:\tdiv    %rcx
0000000000004000 <unrelated>:
    4000:\tdiv    %rcx
";

    #[test]
    fn calls_are_followed_through_the_offset_table() {
        let listing =
            Listing::parse(CODE, "0000000000009000 R_X86_64_RELATIVE  *ABS*+0x0000000000002000");
        let found = secret_code(&listing).into_iter().flat_map(hazards);
        let found: Vec<_> =
            found.map(|(instruction, hazard)| (instruction.address, hazard)).collect();
        assert_eq!(found, [(0x2006, Hazard::MaskedMemory)]);
    }

    #[test]
    fn a_program_without_the_code_fails() {
        let error = check("stripped", &Listing::parse("", ""), &["portable"]).unwrap_err();
        assert!(error.to_string().contains("found no code to check"));
    }
}
