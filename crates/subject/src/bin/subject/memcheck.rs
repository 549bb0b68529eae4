//! Asks Valgrind's memcheck which memory is undefined, which here means secret.

#![allow(unsafe_code)]

const MAKE_DEFINED: usize = 0x4d43_0002;
const GET_VALIDITY: usize = 0x4d43_0008;

pub(crate) fn define(span: *mut [u8]) {
    request([MAKE_DEFINED, span.addr(), span.len(), 0, 0, 0]);
}

/// `None` without memcheck.
pub(crate) fn undefined_bytes(span: *mut [u8]) -> Option<usize> {
    let (mut validity, mut count) = ([0u8; 256], 0);
    for start in (0..span.len()).step_by(validity.len()) {
        let (len, out) = (validity.len().min(span.len() - start), validity.as_mut_ptr() as usize);
        if request([GET_VALIDITY, span.addr() + start, out, len, 0, 0]) != 1 {
            return None;
        }
        count += validity[..len].iter().filter(|bits| **bits != 0).count();
    }
    Some(count)
}

#[cfg(target_arch = "x86_64")]
fn request(arguments: [usize; 6]) -> usize {
    let result;
    // SAFETY: on a processor this changes only the flags. Valgrind writes `rdx`, and at most the
    // buffer that the arguments name.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0usize => result, options(nostack),
        );
    }
    result
}

#[cfg(not(target_arch = "x86_64"))]
fn request(_: [usize; 6]) -> usize {
    0
}
