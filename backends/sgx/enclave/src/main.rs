//! circlegame's enclave on Rust's own SGX target.

mod platform;

use std::alloc::System;

use circlegame_sgx_shell::Shell;
use circlegame_ta::WipeOnFree;
use circlegame_ta::enclave::{EXCHANGE, NOT_STARTED, READY};
use platform::Fortanix;

#[global_allocator]
static HEAP: WipeOnFree<System> = WipeOnFree(System);

#[repr(C)]
struct Returned(u64, u64);

unsafe extern "C" {
    /// The standard library's way out of the enclave, which clears every other register. Its Rust
    /// wrapper is not stable.
    fn usercall(number: u64, first: u64, second: u64, abort: u64, _: u64, _: u64) -> Returned;
}

fn exchange(status: u64, reply_len: usize) -> u64 {
    // SAFETY: all six arguments are given, and the result is treated as untrusted.
    unsafe { usercall(EXCHANGE, status, reply_len as u64, 0, 0, 0) }.0
}

fn main() {
    let Some(mut shell) = Shell::<Fortanix>::start(exchange(READY, 0)) else {
        exchange(NOT_STARTED, 0);
        return;
    };
    let (mut status, mut reply_len) = (READY, 0);
    loop {
        (status, reply_len) = shell.call(exchange(status, reply_len));
    }
}
