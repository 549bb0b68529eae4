//! The two calls at which data becomes secret or public for the taint check.

#![allow(unsafe_code)]

/// Marks bytes as secret.
///
/// Under Valgrind's memcheck they become undefined, so it reports each branch and address that
/// depends on them. Elsewhere this costs a few idle instructions. It is always compiled in, so the
/// code that is checked is the code that is shipped.
#[inline]
pub fn classify(bytes: &mut [u8]) {
    memcheck(0x4d43_0001, bytes);
}

/// Marks bytes that were computed from secrets as public, for the reason given.
#[inline]
pub fn declassify(bytes: &mut [u8], _reason: &'static str) {
    memcheck(0x4d43_0002, bytes);
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn memcheck(request: usize, bytes: &mut [u8]) {
    let arguments = [request, bytes.as_mut_ptr() as usize, bytes.len(), 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns, so a processor changes only the flags.
    // Valgrind recognises the sequence, reads `arguments` and writes `rdx`.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0usize => _, options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn memcheck(_request: usize, bytes: &mut [u8]) {
    core::hint::black_box(bytes);
}
