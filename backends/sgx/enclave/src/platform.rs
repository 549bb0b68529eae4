//! What Rust's own SGX target gives the shell.

use std::arch::asm;
use std::ops::Range;

use circlegame_sgx_shell::Runtime;
use circlegame_ta::TeeError;
use sgx_types::{sgx_report_t, sgx_target_info_t};

unsafe extern "C" {
    static IMAGE_BASE: u8;
    /// These two are filled in when the image is made, and measured.
    safe static ENCLAVE_SIZE: usize;
    safe static HEAP_SIZE: usize;
}

pub(crate) struct Fortanix;

impl Runtime for Fortanix {
    fn is_outside(range: &Range<usize>) -> bool {
        let base: usize;
        // SAFETY: this only computes an address. The symbol is absolute, so Rust would get it
        // wrong.
        unsafe {
            asm!("lea {}, [rip + {}]", out(reg) base, sym IMAGE_BASE, options(pure, nomem, nostack))
        };
        range.end <= base || base + ENCLAVE_SIZE <= range.start
    }

    fn report(target: &sgx_target_info_t, data: [u8; 64]) -> Result<sgx_report_t, TeeError> {
        const EREPORT: u32 = 0;
        #[repr(C, align(512))]
        struct Aligned<T>(T);
        let (target, data) = (Aligned(*target), Aligned(data));
        let mut report = Aligned(sgx_report_t::default());
        // SAFETY: the three operands are in the enclave, with the sizes and alignment that EREPORT
        // needs. LLVM reserves `rbx`, so it is swapped in and out.
        unsafe {
            asm!(
                "xchg rbx, {target}", "enclu", "xchg rbx, {target}",
                target = inout(reg) &raw const target => _,
                in("eax") EREPORT, in("rcx") &raw const data, in("rdx") &raw mut report,
                options(nostack),
            );
        }
        Ok(report.0)
    }

    fn fill_random(bytes: &mut [u8]) -> Result<(), TeeError> {
        getrandom::getrandom(bytes).map_err(|error| TeeError(error.code().get()))
    }

    fn heap_size() -> usize {
        HEAP_SIZE
    }
}
