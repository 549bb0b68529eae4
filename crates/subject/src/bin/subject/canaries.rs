//! Planted leaks. A check that does not catch them proves nothing.

#![allow(unsafe_code)]

use std::hint::black_box;

static TABLE: [u32; 256] = [1; 256];

pub(crate) fn named(name: &str) -> Option<fn(u8)> {
    Some(match name {
        "harmless" => harmless,
        "branch" => branch,
        "rare_branch" => rare_branch,
        "index" => index,
        "far_index" => far_index,
        "division" => division,
        #[cfg(target_arch = "x86_64")]
        "illegal_in_enclave" => x86::illegal_in_enclave,
        #[cfg(target_arch = "x86_64")]
        "masked_load" if is_x86_feature_detected!("avx2") => |secret| {
            // SAFETY: the guard above found AVX2.
            unsafe { x86::masked_load(secret) }
        },
        #[cfg(target_arch = "x86_64")]
        "vector" if is_x86_feature_detected!("avx512f") => |secret| {
            // SAFETY: the guard above found AVX-512F, which implies AVX2.
            unsafe { (x86::folded_blend(secret), x86::gather(secret), x86::vector_branch(secret)) };
        },
        #[cfg(target_arch = "aarch64")]
        "vector" if std::arch::is_aarch64_feature_detected!("sve") => |secret| {
            // SAFETY: the guard above found SVE.
            unsafe { (arm::masked_load(secret), arm::gather(secret), arm::vector_branch(secret)) };
        },
        _ => return None,
    })
}

/// No leak at all, which no check may report.
#[inline(never)]
fn harmless(secret: u8) {
    black_box(secret.wrapping_mul(3));
}

/// Both ways take the same time, and touch the same memory.
#[inline(never)]
fn branch(secret: u8) {
    if secret & 1 == 0 {
        black_box(1u32);
    } else {
        black_box(2.0f32);
    }
}

/// It leaks only at a size that no run has.
#[inline(never)]
fn rare_branch(secret: u8) {
    if black_box(1usize) >= 1 << 40 && black_box(secret) == 0 {
        black_box(1u32);
    }
}

#[inline(never)]
fn index(secret: u8) {
    black_box(black_box(&TABLE)[usize::from(secret)]);
}

/// Each secret has a page of its own.
#[inline(never)]
fn far_index(secret: u8) {
    static PAGES: [[u8; 4096]; 4] = [[1; 4096]; 4];
    black_box(black_box(&PAGES)[usize::from(secret % 4)][0]);
}

#[inline(never)]
fn division(secret: u8) {
    black_box(1000 / (u32::from(secret) | 1));
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::hint::black_box;

    use super::TABLE;

    #[inline(never)]
    pub(super) fn illegal_in_enclave(_: u8) {
        black_box(__cpuid(0));
    }

    /// Constant-time as written. LLVM folds the load into the blend.
    #[target_feature(enable = "avx512f")]
    #[inline(never)]
    pub(super) fn folded_blend(secret: u8) {
        let (mut chosen, wanted) = (_mm512_setzero_si512(), _mm512_set1_epi32(secret.into()));
        for (number, row) in (0..).zip(black_box(&TABLE[..]).as_chunks::<16>().0) {
            // SAFETY: the row has sixteen words.
            let row = unsafe { _mm512_loadu_si512(row.as_ptr().cast()) };
            let is_wanted = _mm512_cmpeq_epi32_mask(wanted, _mm512_set1_epi32(number));
            chosen = _mm512_mask_blend_epi32(is_wanted, chosen, row);
        }
        black_box(chosen);
    }

    /// What such a blend becomes with AVX2, which Valgrind can run.
    #[target_feature(enable = "avx2")]
    #[inline(never)]
    pub(super) fn masked_load(secret: u8) {
        let mask = _mm256_set1_epi32(i32::from(secret) << 31);
        // SAFETY: the table has more than eight words.
        black_box(unsafe { _mm256_maskload_epi32(black_box(&TABLE).as_ptr().cast(), mask) });
    }

    #[target_feature(enable = "avx2")]
    #[inline(never)]
    pub(super) fn gather(secret: u8) {
        let places = _mm256_set1_epi32(secret.into());
        // SAFETY: the table has a word for every byte.
        black_box(unsafe {
            _mm256_i32gather_epi32::<4>(black_box(&TABLE).as_ptr().cast(), places)
        });
    }

    /// Skips work when no lane needs it.
    #[target_feature(enable = "avx512f")]
    #[inline(never)]
    pub(super) fn vector_branch(secret: u8) {
        let lanes = black_box(_mm512_set1_epi32(secret.into()));
        if _mm512_test_epi32_mask(lanes, lanes) != 0 {
            black_box(lanes);
        }
    }
}

/// NEON has no masked load, but a build for a processor with SVE could get one.
#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;
    use std::arch::asm;
    use std::hint::black_box;

    use super::TABLE;

    #[target_feature(enable = "sve")]
    #[inline(never)]
    pub(super) fn masked_load(secret: u8) {
        // SAFETY: it reads fewer words than the table has.
        unsafe {
            asm!(
                "whilelo p0.s, wzr, {0:w}", "ld1w {{z0.s}}, p0/z, [{1}]",
                in(reg) u32::from(secret), in(reg) TABLE.as_ptr(), out("v0") _, out("p0") _,
            );
        }
    }

    #[target_feature(enable = "sve")]
    #[inline(never)]
    pub(super) fn gather(secret: u8) {
        // SAFETY: the table has a word for every byte.
        unsafe {
            asm!(
                "ptrue p0.s", "dup z0.s, {0:w}", "ld1w {{z0.s}}, p0/z, [{1}, z0.s, uxtw #2]",
                in(reg) u32::from(secret), in(reg) TABLE.as_ptr(), out("v0") _, out("p0") _,
            );
        }
    }

    /// Skips work when no lane needs it.
    #[target_feature(enable = "neon")]
    #[inline(never)]
    pub(super) fn vector_branch(secret: u8) {
        let lanes = black_box(vdupq_n_u32(secret.into()));
        if vmaxvq_u32(lanes) > 7 {
            black_box(lanes);
        }
    }
}
