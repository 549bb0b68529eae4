//! Two fixes that `ring` needs in an enclave, without a fork. Its `cpuid`, which is illegal there, is
//! replaced by a fixed answer. On `x86_64-fortanix-unknown-sgx`, its assembly is linked.
//!
//! Depend on this crate, build with `RING_SOURCE` set to `ring`'s folder, and call [`set_up`]
//! before any use of `ring`. The enclave's XFRM must include AVX.

#![no_std]

use core::sync::atomic::{AtomicBool, Ordering};

// Named, so that the linker meets this crate's symbol before `ring`'s own.
extern crate ring;

static HAS_VAES: AtomicBool = AtomicBool::new(false);

/// Says whether the processor has VAES and VPCLMULQDQ. The host's word will do: both of `ring`'s
/// paths run in constant time, and a missing instruction only crashes the enclave.
pub fn set_up(has_vaes: bool) {
    HAS_VAES.store(has_vaes, Ordering::Relaxed);
}

/// What every processor with both SGX and AVX has, in the words of `cpuid` that `ring` reads.
#[unsafe(export_name = "ring_core_0_17_14__OPENSSL_cpuid_setup")]
extern "C" fn features(words: &mut [u32; 4]) {
    let [sse, sse2, intel] = [25, 26, 30];
    let [clmul, ssse3, sse41, movbe, aes, avx] = [1, 9, 19, 22, 25, 28];
    let [bmi1, avx2, bmi2, adx] = [3, 5, 8, 19];
    let vector_aes: &[u32] = if HAS_VAES.load(Ordering::Relaxed) { &[9, 10] } else { &[] };
    let bits: [&[u32]; 4] = [
        &[sse, sse2, intel],
        &[clmul, ssse3, sse41, movbe, aes, avx],
        &[bmi1, avx2, bmi2, adx],
        vector_aes,
    ];
    *words = bits.map(|bits| bits.iter().map(|bit| 1 << bit).sum());
}
