//! A program's functions, as `objdump` prints them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::shell::shell;

pub(crate) struct Listing {
    /// By address.
    pub(super) functions: BTreeMap<u64, Function>,
}

pub(super) struct Function {
    pub(super) name: String,
    pub(super) instructions: Vec<Instruction>,
}

impl Function {
    pub(super) fn references(&self) -> impl Iterator<Item = u64> {
        self.instructions.iter().filter_map(|instruction| instruction.target)
    }
}

pub(super) struct Instruction {
    pub(super) address: u64,
    /// Without prefixes.
    pub(super) mnemonic: String,
    pub(super) operands: String,
    /// The address that it names, directly or through the global offset table.
    pub(super) target: Option<u64>,
}

const PREFIXES: &[&str] =
    &["lock", "rep", "repz", "repnz", "notrack", "data16", "cs", "ds", "addr32"];

pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

impl Listing {
    pub(crate) fn read(objdump: &str, program: &Path) -> Result<Self> {
        let sh = shell()?;
        let code =
            cmd!(sh, "{objdump} --disassemble --demangle --no-show-raw-insn {program}").read()?;
        let relocations = cmd!(sh, "{objdump} --dynamic-reloc {program}").read()?;
        let mut listing = Self::parse(&code, &relocations);
        listing.drop_data(&cmd!(sh, "{objdump} --syms {program}").read()?);
        Ok(listing)
    }

    /// `ring`'s assembly has text between its functions, which `objdump` reads as code. It is cut
    /// off by each symbol's size, unless something names an address in it.
    fn drop_data(&mut self, symbols: &str) {
        let extent = |line: &str| {
            let (address, size) =
                (line.split_once(' ')?.0, line.split_once('\t')?.1.split_once(' ')?.0);
            hex(address).zip(hex(size)).filter(|(_, size)| *size > 0 && line.contains(" F "))
        };
        let mut tails = Vec::new();
        for (start, size) in symbols.lines().filter_map(extent) {
            if let Some(Function { instructions, .. }) = self.functions.get_mut(&start) {
                let len =
                    instructions.partition_point(|instruction| instruction.address < start + size);
                tails.push((start, instructions.split_off(len)));
            }
        }
        let named: BTreeSet<u64> = self.functions.values().flat_map(Function::references).collect();
        for (start, tail) in tails {
            if tail.iter().any(|instruction| named.contains(&instruction.address)) {
                self.functions
                    .entry(start)
                    .and_modify(|function| function.instructions.extend(tail));
            }
        }
    }

    pub(super) fn parse(code: &str, relocations: &str) -> Self {
        let slots: HashMap<u64, u64> = (relocations.lines())
            .filter_map(|line| hex(line.split_once(' ')?.0).zip(hex(line.split_once("*ABS*+")?.1)))
            .collect();
        let mut functions = Vec::new();
        for line in code.lines() {
            if let Some((address, name)) = line.strip_suffix(">:").and_then(|l| l.split_once(" <"))
            {
                let function = Function { name: name.into(), instructions: vec![] };
                functions.extend(hex(address).map(|address| (address, function)));
            } else if let Some((address, text)) = line.split_once(":\t")
                && let Some((address, (_, function))) = hex(address).zip(functions.last_mut())
            {
                // `objdump` writes an address that it has worked out just before its symbol.
                let (text, has_symbol) =
                    text.split_once(" <").map_or((text, false), |t| (t.0, true));
                let target = text.rsplit([' ', '\t']).next().and_then(hex);
                // Arm's `adrp` names a page, not a function.
                let target = target.filter(|_| has_symbol && !text.starts_with("adrp"));
                let target = target.map(|at| *slots.get(&at).unwrap_or(&at));
                let mut words = text
                    .split_whitespace()
                    .skip_while(|word| PREFIXES.contains(word) || word.starts_with("rex"));
                let mnemonic = words.next().unwrap_or_default().into();
                let operands = words.collect::<Vec<_>>().join(" ");
                function.instructions.push(Instruction { address, mnemonic, operands, target });
            }
        }
        Self { functions: functions.into_iter().collect() }
    }

    /// The names of the functions that refer to the one with this name.
    pub(super) fn callers_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let is_it =
            move |at: &u64| self.functions.get(at).is_some_and(|callee| callee.name == name);
        let callers = self.functions.values().filter(move |f| f.references().any(|at| is_it(&at)));
        callers.map(|caller| caller.name.as_str())
    }

    /// The address of the function that holds `address`.
    pub(super) fn owner(&self, address: u64) -> Option<u64> {
        let (start, function) = self.functions.range(..=address).next_back()?;
        (address <= function.instructions.last()?.address).then_some(*start)
    }
}
