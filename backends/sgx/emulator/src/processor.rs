//! Stands in for the processor's ENCLU instruction. Entering is a jump. Inside, ENCLU raises a
//! signal, whose handler does what the instruction would.

#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::{self, offset_of};
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;

use circlegame_sgx::SgxError;
use circlegame_sgx::enclave::{Registers, enter};
use libc::{
    REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDX, REG_RIP, sigaction, siginfo_t, ucontext_t,
};
use sgx_isa::Enclu;
use sgx_types::{sgx_report_body_t, sgx_report_t};

const ENCLU: [u8; 3] = [0x0f, 0x01, 0xd7];
const SIGNALS: [c_int; 4] = [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];

static EARLIER_HANDLERS: OnceLock<[sigaction; 4]> = OnceLock::new();

thread_local! {
    /// The enclave that this thread is in.
    static INSIDE: Cell<*const Control> = const { Cell::new(ptr::null()) };
}

/// What the processor keeps about an enclave and its one thread.
pub(crate) struct Control {
    pub(crate) span: Range<usize>,
    identity: sgx_report_body_t,
    entry: usize,
    gs_base: usize,
    /// The gate's frame, and the place in it where the enclave comes back.
    frame: usize,
    exit: usize,
}

impl Control {
    pub(crate) fn new(span: Range<usize>, identity: sgx_report_body_t) -> Self {
        Self { span, identity, entry: 0, gs_base: 0, frame: 0, exit: 0 }
    }

    /// Takes a thread's offsets from its control page.
    pub(crate) fn set_thread(&mut self, entry: u64, gs_base: u64) {
        let inside = |offset: u64| self.span.start + offset as usize % self.span.len();
        (self.entry, self.gs_base) = (inside(entry), inside(gs_base));
    }

    /// # Safety
    /// The enclave is mapped, and [`install`] has succeeded.
    pub(crate) unsafe fn enter(&mut self, registers: Registers) -> Option<Registers> {
        let this = ptr::from_mut(self);
        INSIDE.set(this);
        // SAFETY: `gate` acts as the kernel's does, with a control block for a control page.
        let left = unsafe { enter(gate as *const c_void, this as u64, registers) };
        INSIDE.set(ptr::null());
        left
    }
}

/// The same interface as Linux's `__vdso_sgx_enter_enclave`. Ordinary code never uses GS.
#[unsafe(naked)]
unsafe extern "C" fn gate() {
    naked_asm!(
        "push rbp", "mov rbp, rsp", "push rbx",
        "mov rbx, [rbp + 16]", "mov rbx, [rbx]",
        "mov rax, [rbx + {gs_base}]", "wrgsbase rax",
        "lea rcx, [rip + 2f]", "mov [rbx + {exit}], rcx", "mov [rbx + {frame}], rbp",
        "xor eax, eax", "jmp [rbx + {entry}]",
        // Back, with the leaf by which the enclave was left in `eax`.
        "2:", "mov rbx, [rbp + 16]", "mov [rbx + 8], eax",
        "xor eax, eax", "mov rbx, [rbp - 8]", "leave", "ret",
        gs_base = const offset_of!(Control, gs_base), entry = const offset_of!(Control, entry),
        exit = const offset_of!(Control, exit), frame = const offset_of!(Control, frame),
    );
}

/// Installs the signal handler, once.
pub(crate) fn install() -> Result<(), SgxError> {
    const HAS_FSGSBASE: u64 = 1 << 1;
    // SAFETY: it only reads the process's own table.
    if unsafe { libc::getauxval(libc::AT_HWCAP2) } & HAS_FSGSBASE == 0 {
        return Err(SgxError::Missing(
            "FSGSBASE for programs, which the emulator needs (Linux 5.9)",
        ));
    }
    EARLIER_HANDLERS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for SA_SIGINFO.
        SIGNALS.map(|signal| unsafe {
            let [mut ours, mut earlier]: [sigaction; 2] = mem::zeroed();
            ours.sa_sigaction = on_signal as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            sigaction(signal, &ours, &mut earlier);
            earlier
        })
    });
    Ok(())
}

unsafe extern "C" fn on_signal(signal: c_int, _: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the kernel passes the interrupted context, and `INSIDE` is set only while it is
    // valid.
    let (registers, control) =
        unsafe { (&mut (*context).uc_mcontext.gregs, INSIDE.get().as_ref()) };
    let Some(control) = control else {
        // Not ours. The instruction runs again, and faults into the earlier handler.
        let place = SIGNALS.iter().position(|known| *known == signal).unwrap_or(0);
        // SAFETY: that handler was installed before, and zeros are the default one.
        unsafe {
            sigaction(
                signal,
                &EARLIER_HANDLERS.get().map_or(mem::zeroed(), |all| all[place]),
                ptr::null_mut(),
            )
        };
        return;
    };
    let [rip, rax, rbx, rcx, rdx] =
        [REG_RIP, REG_RAX, REG_RBX, REG_RCX, REG_RDX].map(|r| registers[r as usize] as usize);
    // SAFETY: the enclave's code was running there, unless it jumped astray, which ends the
    // process.
    let is_enclu =
        control.span.contains(&rip) && unsafe { ptr::read(rip as *const [u8; 3]) } == ENCLU;
    let mut set = |register: c_int, value: usize| registers[register as usize] = value as i64;
    match Enclu::try_from(rax as u32) {
        Ok(Enclu::EExit) if is_enclu => set(REG_RIP, rbx),
        Ok(Enclu::EReport) if is_enclu && rbx % 512 == 0 && rcx % 128 == 0 && rdx % 512 == 0 => {
            // Its MAC stays zero, since there is no key.
            let mut report = sgx_report_t { body: control.identity, ..Default::default() };
            // SAFETY: the enclave passes its data and room for a report in these registers.
            unsafe {
                report.body.report_data.d = ptr::read(rcx as *const _);
                ptr::write(rdx as *mut sgx_report_t, report);
            }
            set(REG_RIP, rip + ENCLU.len());
        }
        // An exception, reported as the kernel would report it.
        _ => {
            set(REG_RAX, Enclu::EResume as usize);
            set(REG_RBP, control.frame);
            set(REG_RIP, control.exit);
        }
    }
}
