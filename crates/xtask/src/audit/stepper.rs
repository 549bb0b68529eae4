//! Traces an x86-64 program on the real processor, one instruction at a time.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, Register, UsedMemory};
use nix::libc::{SYS_getpid, user_regs_struct};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::personality::{self, Persona};
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::traces::{Trace, Tracer};
use crate::shell::spawn_piped;

/// The subject's path.
pub(super) struct Stepper<'a>(pub(super) &'a Path);

impl Tracer for Stepper<'_> {
    fn trace(&self, args: &[&str], input: &[u8]) -> Result<(Trace, Vec<u8>)> {
        let mut command = Command::new(self.0);
        // A `rep` instruction takes a step for each byte, so have the C library use loops.
        let no_rep = "glibc.cpu.x86_rep_movsb_threshold=0xfffffff:glibc.cpu.x86_rep_stosb_threshold=0xfffffff";
        command.args(args).env_clear().env("GLIBC_TUNABLES", no_rep);
        // SAFETY: between fork and exec, this makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                Ok(personality::set(Persona::ADDR_NO_RANDOMIZE).and_then(|_| ptrace::traceme())?)
            });
        }
        let mut child =
            spawn_piped(command).context("tracing needs ptrace, and to switch off ASLR")?;
        let (mut stdin, pid) =
            (child.stdin.take().context("no input")?, Pid::from_raw(child.id() as i32));
        let trace = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            on_one_core(pid, || follow(pid)).inspect_err(|_| drop(child.kill()))
        });
        let mut stdout = Vec::new();
        child.stdout.take().context("no output")?.read_to_end(&mut stdout)?;
        let output = child.wait_with_output()?;
        let trace = trace.with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        ensure!(output.status.success(), "the subject failed: {}", output.status);
        Ok((trace, stdout))
    }
}

/// Waking another core for each step would take several times as long.
fn on_one_core<T>(child: Pid, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (me, mut one) = (Pid::from_raw(0), CpuSet::new());
    let all = sched_getaffinity(me)?;
    let cores: Vec<_> = (0..CpuSet::count()).filter(|core| all.is_set(*core) == Ok(true)).collect();
    one.set(cores[rayon::current_thread_index().unwrap_or(0) % cores.len()])?;
    sched_setaffinity(me, &one).and_then(|()| sched_setaffinity(child, &one))?;
    let outcome = work();
    sched_setaffinity(me, &all)?;
    outcome
}

fn follow(pid: Pid) -> Result<Trace> {
    let mut registers = stopped(pid)?;
    // Up to the first mark, and then out of that system call.
    while registers.orig_rax != SYS_getpid as u64 {
        ptrace::syscall(pid, None)?;
        registers = stopped(pid)?;
    }
    ptrace::syscall(pid, None)?;

    let (mut trace, mut known) = (Trace::default(), HashMap::new());
    loop {
        let registers = stopped(pid)?;
        let (mnemonic, memory) = match known.entry(registers.rip) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(decode(pid, registers.rip)?),
        };
        if *mnemonic == Mnemonic::Syscall && registers.rax == SYS_getpid as u64 {
            ptrace::detach(pid, None)?;
            return Ok(trace);
        }
        let address = |used: &UsedMemory| used.virtual_address(0, |r, _, _| value(&registers, r));
        let addresses: Option<Vec<u64>> = memory.iter().map(address).collect();
        trace.push(
            registers.rip,
            addresses.context("an address is in a vector register")?.into_iter(),
        );
        ptrace::step(pid, None)?;
    }
}

fn stopped(pid: Pid) -> Result<user_regs_struct> {
    match waitpid(pid, None)? {
        WaitStatus::Stopped(_, Signal::SIGTRAP) => Ok(ptrace::getregs(pid)?),
        status => bail!("the subject stopped before its last mark: {status:?}"),
    }
}

fn decode(pid: Pid, at: u64) -> Result<(Mnemonic, Vec<UsedMemory>)> {
    let word = |at: u64| ptrace::read(pid, at as ptrace::AddressType).map(i64::to_le_bytes);
    let bytes = [word(at)?, word(at + 8).unwrap_or_default()].concat();
    let instruction = Decoder::with_ip(64, &bytes, at, DecoderOptions::NONE).decode();
    ensure!(!instruction.is_invalid(), "cannot decode the instruction at {at:x}");
    let mut memory = InstructionInfoFactory::new().info(&instruction).used_memory().to_vec();
    if format!("{:?}", instruction.mnemonic()).starts_with("Prefetch") {
        // It reads nothing, but the cache shows its address all the same.
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let (size, access) = (instruction.memory_size(), iced_x86::OpAccess::Read);
        memory.push(UsedMemory::new(Register::DS, base, index, 1, 0, size, access));
    }
    Ok((instruction.mnemonic(), memory))
}

fn value(r: &user_regs_struct, register: Register) -> Option<u64> {
    let general = [
        r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15,
    ];
    match register {
        Register::FS => Some(r.fs_base),
        _ if register.is_segment_register() => Some(0),
        _ => register.is_gpr().then(|| general[register.full_register().number()]),
    }
}
