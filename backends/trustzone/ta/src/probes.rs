//! Hooks for `cargo xtask trustzone test`.

use alloc::vec::Vec;
use core::arch::asm;
use core::hint::black_box;

use circlegame_ta::boundary::{Call, HEAD_LEN, decode_head};
use optee_utee::prelude::*;
use optee_utee::{Result, Time};

/// The command for [`read_dit`].
pub(crate) const READ_DIT: u32 = 1;

/// The lengths of the calls that [`tamper`] reacts to.
const THIRTEEN_QUERIES: usize = HEAD_LEN + 69 + 13 * 16;
const SEVEN_BYTES: usize = HEAD_LEN + 7;

/// A call that starts so is held inside.
const STAY: &[u8] = b"stay";

unsafe extern "C" {
    /// Fills OP-TEE's `struct pta_stats_alloc`.
    fn malloc_get_stats(statistics: *mut [u32; 14]);
}

/// Dies, or stays a while, or adds the heap's high-water mark and size to the reply, or leaves the
/// reply as it is.
pub(crate) fn tamper(call: &ParameterMemrefInput<'_>, reply: &[u8]) -> Option<Vec<u8>> {
    let (call_len, mut head) = (call.buffer_len(), [0; HEAD_LEN]);
    // A header can have that length too.
    let is_frame =
        call.read_at(0, &mut head).is_ok() && matches!(decode_head(&head), Ok(Call::Admit(_)));
    assert!(!is_frame || call_len != THIRTEEN_QUERIES);
    if head.starts_with(STAY) {
        return stay().ok();
    }
    (call_len == SEVEN_BYTES).then(|| {
        let mut statistics = [0; 14];
        // SAFETY: the structure is a name of 32 bytes and six words.
        unsafe { malloc_get_stats(&mut statistics) };
        [reply, &statistics[9].to_le_bytes(), &statistics[10].to_le_bytes()].concat()
    })
}

/// Keeps its thread and its page tables for five seconds. Returns OP-TEE's seconds before and after.
fn stay() -> Result<Vec<u8>> {
    let now = || {
        let mut time = Time::new();
        time.system_time();
        time.seconds.to_le_bytes()
    };
    let before = now();
    Time::wait(5000)?;
    Ok([before, now()].concat())
}

/// The DIT bit, after the application has waited in the normal world, and has then run for long
/// enough to be interrupted.
pub(crate) fn read_dit() -> Result<u8> {
    Time::wait(10)?;
    (0..20_000_000).for_each(|turn| _ = black_box(turn));
    let register: u64;
    // SAFETY: it only reads the register. On a processor without it, OP-TEE ends the application.
    unsafe { asm!("mrs {}, S3_3_C4_C2_5", out(reg) register, options(nostack)) };
    Ok(u8::from(register & crate::dit::BIT != 0))
}
