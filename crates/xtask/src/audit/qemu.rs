//! Traces an Arm program by reading QEMU's log of the registers before each instruction.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::listing::{Listing, hex};
use super::reach;
use super::traces::{Trace, Tracer};
use crate::shell::{shell, spawn_piped};
use crate::trustzone::cross::qemu_user;

/// The log takes a kilobyte for each instruction, so it leaves out the long work before the first
/// mark. A call to any of this between the marks fails the trace.
const UNLOGGED: &[&str] = &[
    "25519",
    "fe_loose",
    "ge_double",
    "ge_madd",
    "ge_p2",
    "table_select",
    "ml_kem",
    "module_lattice",
    "keccak",
    "sha2",
    "sha512",
    "shake",
    "snow::",
    "hybrid_array",
    "resolver::",
    "::portable::",
    "self_test",
    "SeqAccess::next_element",
];

const GETPID: u64 = 172;

/// Which instructions go into a trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// All from one mark to the next.
    Window,
    /// Those of the engines' own functions, from start to end.
    Engines,
}

pub(super) struct Qemu<'a> {
    subject: &'a Path,
    scope: Scope,
    /// Where QEMU loads the subject.
    base: u64,
    flags: String,
}

impl<'a> Qemu<'a> {
    pub(super) fn new(subject: &'a Path, listing: &Listing, scope: Scope) -> Result<Self> {
        let sh = shell()?;
        let help = qemu_user(&sh).arg("-h").read()?;
        let one_by_one =
            if help.contains("-one-insn-per-tb") { "-one-insn-per-tb" } else { "-singlestep" };
        let layout = qemu_user(&sh).args(["-d", "page"]).arg(subject).ignore_status().output()?;
        let layout = String::from_utf8(layout.stderr)?;
        let base = layout.lines().find_map(|line| hex(line.strip_prefix("start_code")?));
        let base = base.context("QEMU does not say where it loads the subject")?;

        let (mut ranges, mut from) = (Vec::new(), (scope == Scope::Window).then_some(0));
        for (address, function) in &listing.functions {
            let is_logged = match scope {
                Scope::Window => !UNLOGGED.iter().any(|part| function.name.contains(part)),
                Scope::Engines => reach::is_engine(&function.name),
            };
            match (from, is_logged) {
                (Some(start), false) => ranges.push(start..base + address),
                (None, true) => {}
                _ => continue,
            }
            from = is_logged.then_some(base + address);
        }
        if scope == Scope::Window {
            let mut from = from.context("the last function is left out")?;
            if let Some(loader) = loader(&layout).filter(|loader| loader.start > from) {
                ranges.push(from..loader.start);
                from = loader.end;
            }
            ranges.push(from..u64::MAX);
        }
        let ranges = ranges.iter().map(|range| format!("{:#x}..{:#x}", range.start, range.end - 1));
        let flags = format!(
            "{one_by_one} -D /dev/stderr -d in_asm,cpu,nochain -dfilter {}",
            ranges.collect::<Vec<_>>().join(",")
        );
        Ok(Self { subject, scope, base, flags })
    }
}

/// The dynamic loader's code, which holds the entry point. It is left out like [`UNLOGGED`].
fn loader(layout: &str) -> Option<Range<u64>> {
    let entry = layout.lines().find_map(|line| hex(line.strip_prefix("entry")?))?;
    let mapping = |line: &str| {
        let (start, end) = line.strip_suffix(" r-x")?.split_once(' ')?.0.split_once('-')?;
        Some(hex(start)?..hex(end)?)
    };
    layout.lines().filter_map(mapping).rfind(|mapping| mapping.contains(&entry))
}

impl Tracer for Qemu<'_> {
    fn trace(&self, args: &[&str], input: &[u8]) -> Result<(Trace, Vec<u8>)> {
        let sh = shell()?;
        let qemu = qemu_user(&sh).args(self.flags.split_whitespace()).arg(self.subject).args(args);
        let mut child = spawn_piped(qemu.into())?;
        let (mut stdin, log) = child.stdin.take().zip(child.stderr.take()).context("no pipes")?;
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            let trace = scope.spawn(|| self.read_log(BufReader::with_capacity(1 << 16, log)));
            let output = child.wait_with_output()?;
            let trace = trace.join().ok().context("the log's reader panicked")??;
            ensure!(output.status.success(), "the subject failed: {}", output.status);
            Ok((trace, output.stdout))
        })
    }
}

/// What an instruction's text says about it.
struct Decoded {
    /// Where it jumps to, if it always does.
    jump: Option<Jump>,
    is_system_call: bool,
    /// The registers in its address. 31 is the stack pointer.
    address: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Jump {
    To(u64),
    Through(usize),
}

fn decode(text: &str) -> Decoded {
    let (mnemonic, operands) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    // A lane's number is in brackets too, but holds no register.
    let inside = operands.split('[').skip(1).filter_map(|part| Some(part.split_once(']')?.0));
    let words =
        inside.chain((mnemonic == "dc").then_some(operands)).flat_map(|part| part.split(','));
    let register = |word: &str| match word.trim() {
        "sp" => Some(31),
        word => word.strip_prefix(['x', 'w'])?.parse().ok(),
    };
    Decoded {
        jump: match mnemonic {
            "b" | "bl" => Some(Jump::To(hex(operands.trim().trim_start_matches('#')).unwrap_or(0))),
            "br" | "blr" => register(operands).map(Jump::Through),
            _ => None,
        },
        is_system_call: mnemonic == "svc",
        address: words.filter_map(register).collect(),
    }
}

impl Qemu<'_> {
    fn read_log(&self, mut log: impl BufRead) -> Result<Trace> {
        let is_window = self.scope == Scope::Window;
        let (mut code, mut trace, mut marks) = (HashMap::new(), Trace::default(), 0);
        let (mut line, mut dump, mut due) = (String::new(), String::new(), None);
        while log.read_line(&mut line)? > 0 {
            if let Some((address, rest)) = line.split_once(":  ").filter(|_| line.starts_with("0x"))
            {
                // The instruction's word comes before its text.
                code.extend(hex(address).zip(rest.split_once(' ').map(|(_, text)| decode(text))));
            } else if line.starts_with(" PC=") || line.starts_with('X') {
                dump.push_str(&line);
            } else if line.starts_with("PSTATE") {
                // The program counter, x0 to x30, and the stack pointer, each in a cell of one width.
                let cell =
                    |n: usize| dump.get(21 * n + 4..21 * n + 20).and_then(hex).context("bad log");
                let (pc, register) = (cell(0)?, |n: usize| cell(n + 1));
                let decoded = code.get(&pc).context("QEMU did not disassemble an instruction")?;
                if decoded.is_system_call && register(8)? == GETPID {
                    marks += 1;
                } else if marks == 1 || !is_window {
                    ensure!(
                        !is_window || due.is_none_or(|due| due == pc),
                        "a jump to {due:x?} was not logged"
                    );
                    let address: Result<Vec<_>> =
                        decoded.address.iter().map(|n| register(*n)).collect();
                    trace.push(pc.wrapping_sub(self.base), address?.into_iter());
                    due = match decoded.jump {
                        Some(Jump::To(address)) => Some(address),
                        Some(Jump::Through(n)) => Some(register(n)?),
                        None => None,
                    };
                }
                dump.clear();
            }
            line.clear();
        }
        ensure!(marks == 2 || !is_window, "the log has {marks} marks, not two");
        Ok(trace)
    }
}
