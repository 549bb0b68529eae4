//! circlegame's enclave on the Teaclave SGX SDK, as a library that is linked with Intel's runtime.

#![no_std]

mod runtime;

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering};

use circlegame_sgx_shell::Shell;
use circlegame_ta::enclave::{NOT_STARTED, READY, STATUS_SHIFT};
use runtime::Teaclave;

struct Application {
    is_busy: AtomicBool,
    shell: UnsafeCell<Option<Shell<Teaclave>>>,
}

// SAFETY: `is_busy` admits one thread at a time to `shell`.
unsafe impl Sync for Application {}

static APPLICATION: Application =
    Application { is_busy: AtomicBool::new(false), shell: UnsafeCell::new(None) };

/// The ECALL of `enclave.edl`.
#[unsafe(no_mangle)]
extern "C" fn ecall_exchange(word: u64) -> u64 {
    // The signed settings allow one thread, but safety should not rest on them.
    assert!(!APPLICATION.is_busy.swap(true, Ordering::Acquire));
    // SAFETY: this thread holds the flag.
    let (status, reply_len) = match unsafe { &mut *APPLICATION.shell.get() } {
        Some(shell) => shell.call(word),
        unstarted => {
            *unstarted = Shell::start(word);
            (if unstarted.is_some() { READY } else { NOT_STARTED }, 0)
        }
    };
    APPLICATION.is_busy.store(false, Ordering::Release);
    status << STATUS_SHIFT | reply_len as u64
}
