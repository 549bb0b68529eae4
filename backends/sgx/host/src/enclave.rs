//! Calls into a loaded enclave, on the caller's own thread and with no copy on this side.

#![allow(unsafe_code)]

use std::arch::asm;
use std::ffi::c_void;

use circlegame_ta::MAX_REPLY_LEN;
use circlegame_ta::enclave::{
    BAD_MEMORY, Descriptor, EXCHANGE, HAS_VAES, NOT_STARTED, PARTS, READY,
};
use sgx_isa::Enclu;

use crate::SgxError;

/// `rdi`, `rsi` and `rdx`, which carry the arguments in and out.
pub type Registers = [u64; 3];

/// The one thread of a loaded enclave.
pub trait Thread: Send {
    /// Whether the very first entry starts a program, with its arguments.
    const STARTS_A_PROGRAM: bool = true;

    /// Runs it until it leaves. `None` if it left by an exception.
    fn enter(&mut self, registers: Registers) -> Option<Registers>;
}

/// Linux's `struct sgx_enclave_run`, as words: the thread's control page, and then the leaf by
/// which the enclave was left.
type EnclaveRun = [u64; 32];

/// Enters an enclave through Linux's `__vdso_sgx_enter_enclave`, or a function that acts as it
/// does.
///
/// # Safety
/// `gate` is such a function, and `tcs` is an idle thread of a loaded enclave. The enclave can
/// reach all of this process's memory, and must be trusted not to harm it.
pub unsafe fn enter(
    gate: *const c_void,
    tcs: u64,
    [mut a, mut b, mut c]: Registers,
) -> Option<Registers> {
    let mut run: EnclaveRun = [0; 32];
    run[0] = tcs;
    // SAFETY: the caller's promise. The function takes its seventh argument on the stack, hands the
    // enclave's registers back as they are, and after an exception keeps only `rbx` and `rbp`.
    unsafe {
        asm!(
            "push r11", "push r11", "call rax", "add rsp, 16",
            inout("rax") gate => _, in("r11") &raw mut run, in("rcx") Enclu::EEnter as u64,
            inout("rdi") a, inout("rsi") b, inout("rdx") c, in("r8") 0u64, in("r9") 0u64, in("r10") 0u64,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("C"),
        );
    }
    (run[1] as u32 == Enclu::EExit as u32).then_some([a, b, c])
}

/// A running application in an enclave.
pub struct Enclave<T> {
    thread: T,
    is_dead: bool,
    /// Words, for their alignment.
    reply: Box<[u64]>,
}

impl<T: Thread> Enclave<T> {
    /// Runs the enclave up to its first call.
    pub fn start(thread: T) -> Result<Self, SgxError> {
        let mut enclave = Self { thread, is_dead: false, reply: vec![0; MAX_REPLY_LEN / 8].into() };
        if T::STARTS_A_PROGRAM {
            enclave.resume(0)?;
        }
        let has_vaes = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("vpclmulqdq");
        enclave.resume(if has_vaes { HAS_VAES } else { 0 })?;
        Ok(enclave)
    }

    /// As `Instance::call`.
    pub fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], SgxError> {
        if parts.len() > PARTS {
            return self.call(&[&parts.concat()]);
        }
        let mut descriptor = Descriptor::default();
        descriptor[0] = [self.reply.as_mut_ptr() as u64, MAX_REPLY_LEN as u64];
        for (range, part) in
            descriptor[1..].iter_mut().zip(parts).filter(|(_, part)| !part.is_empty())
        {
            *range = [part.as_ptr() as u64, part.len() as u64];
        }
        let len = self.resume(&raw const descriptor as u64)?;
        // SAFETY: the words are initialised, and the length stays inside them.
        Ok(unsafe {
            std::slice::from_raw_parts(self.reply.as_ptr().cast(), len.min(MAX_REPLY_LEN))
        })
    }

    /// Hands the enclave any address as its next descriptor, and returns the reply's length.
    ///
    /// # Safety
    /// The enclave writes wherever outside itself that descriptor says.
    pub unsafe fn call_at(&mut self, descriptor: u64) -> Result<usize, SgxError> {
        self.resume(descriptor)
    }

    /// The thread, for tests that look inside an emulated enclave.
    pub fn thread(&self) -> &T {
        &self.thread
    }

    fn resume(&mut self, returned: u64) -> Result<usize, SgxError> {
        let left = if self.is_dead { None } else { self.thread.enter([0, returned, 0]) };
        let error = match left {
            Some([EXCHANGE, READY, len]) => return Ok(len as usize),
            Some([EXCHANGE, BAD_MEMORY, _]) => return Err(SgxError::BadMemory),
            Some([EXCHANGE, NOT_STARTED, _]) => SgxError::NotStarted,
            // The only other usercall that it makes is the exit after a panic.
            _ => SgxError::Died,
        };
        self.is_dead = true;
        Err(error)
    }
}
