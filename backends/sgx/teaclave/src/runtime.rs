//! What Intel's runtime gives the shell, through those of Teaclave's crates that build on stable Rust.

use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;

use circlegame_sgx_shell::Runtime;
use circlegame_ta::{TeeError, WipeOnFree};
use sgx_types::{
    sgx_is_outside_enclave, sgx_read_rand, sgx_report_data_t, sgx_report_t, sgx_status_t,
    sgx_target_info_t,
};

unsafe extern "C" {
    /// As Teaclave's `sgx_trts` declares it.
    safe fn get_heap_size() -> usize;
}

pub(crate) struct Teaclave;

impl Runtime for Teaclave {
    fn is_outside(range: &Range<usize>) -> bool {
        // SAFETY: it only compares addresses.
        unsafe { sgx_is_outside_enclave(range.start as *const _, range.len()) == 1 }
    }

    fn report(target: &sgx_target_info_t, data: [u8; 64]) -> Result<sgx_report_t, TeeError> {
        sgx_tse::rsgx_create_report(target, &sgx_report_data_t { d: data })
            .map_err(|status| TeeError(status as u32))
    }

    fn fill_random(bytes: &mut [u8]) -> Result<(), TeeError> {
        // Intel's runtime refuses a length of zero, which no chunk has.
        bytes.chunks_mut(1 << 20).try_for_each(|chunk| {
            // SAFETY: the pointer and the length are those of a slice.
            match unsafe { sgx_read_rand(chunk.as_mut_ptr(), chunk.len()) } {
                sgx_status_t::SGX_SUCCESS => Ok(()),
                status => Err(TeeError(status as u32)),
            }
        })
    }

    fn heap_size() -> usize {
        get_heap_size()
    }
}

// SAFETY: `memalign` returns a block of that size and alignment, or null, and `free` takes it back.
unsafe impl GlobalAlloc for Teaclave {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: an alignment is a power of two.
        unsafe { sgx_libc::memalign(layout.align(), layout.size()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { sgx_libc::free(block.cast()) }
    }
}

#[global_allocator]
static HEAP: WipeOnFree<Teaclave> = WipeOnFree(Teaclave);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crash()
}

/// The prebuilt `alloc` names these two, though nothing unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() -> ! {
    crash()
}

#[unsafe(export_name = "_Unwind_Resume")]
extern "C" fn resume_unwinding() -> ! {
    crash()
}

/// Intel's runtime then refuses every further call.
fn crash() -> ! {
    // SAFETY: it has no conditions.
    unsafe { sgx_libc::abort() }
}
