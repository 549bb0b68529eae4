//! Joins circlegame's trusted application to SGX, on Fortanix's runtime or on Intel's.

#![no_std]

mod host_memory;

use core::marker::PhantomData;
use core::ops::Range;
use core::{mem, ptr};

use circlegame_protocol::quote::report_data;
use circlegame_ta::enclave::{BAD_MEMORY, HAS_VAES, READY};
use circlegame_ta::{ChannelKey, Evidence, EvidenceType, Kernel, Ta, Tee, TeeError};
use host_memory::Call;
use sgx_types::{SGX_XFRM_AVX, SGX_XFRM_AVX512, sgx_report_t, sgx_target_info_t};

/// For the runtime and the allocator's own records.
const SPARE_HEAP: usize = 512 << 10;

/// What an enclave's runtime gives the shell.
pub trait Runtime {
    /// Whether no byte of the range lies in the enclave.
    fn is_outside(range: &Range<usize>) -> bool;
    /// EREPORT.
    fn report(target: &sgx_target_info_t, data: [u8; 64]) -> Result<sgx_report_t, TeeError>;
    /// From RDRAND, with no part for the host.
    fn fill_random(bytes: &mut [u8]) -> Result<(), TeeError>;
    /// The bytes of heap that were measured.
    fn heap_size() -> usize;
}

/// A running application.
pub struct Shell<R: Runtime>(Ta<Sgx<R>>);

impl<R: Runtime> Shell<R> {
    /// `features` is the host's word on the processor.
    pub fn start(features: u64) -> Option<Self> {
        circlegame_sgx_ring::set_up(features == HAS_VAES);
        Ta::new(Sgx::new()?).ok().map(Self)
    }

    /// Answers the call that the host describes at an address. Returns a status, and the reply's
    /// length.
    pub fn call(&mut self, descriptor: u64) -> (u64, usize) {
        let Some(mut call) = Call::at::<R>(descriptor) else { return (BAD_MEMORY, 0) };
        let reply = self.0.call(&mut call);
        call.answer(reply);
        (READY, reply.len())
    }
}

struct Sgx<R> {
    kernel: Kernel,
    runtime: PhantomData<R>,
}

impl<R: Runtime> Sgx<R> {
    /// The kernel follows the XFRM, which the processor enforces. Only the registers that it names
    /// can be used, and are hidden from the host on an interrupt.
    fn new() -> Option<Self> {
        let own = R::report(&sgx_target_info_t::default(), [0; 64]).ok()?;
        let has = |state: u64| own.body.attributes.xfrm & state == state;
        let name =
            if has(SGX_XFRM_AVX512) { "avx512" } else { has(SGX_XFRM_AVX).then_some("avx2")? };
        // SAFETY: an enclave starts only if the processor has that state, and every processor with
        // SGX and AVX has AVX2.
        Some(Self { kernel: unsafe { Kernel::assume(name) }?, runtime: PhantomData })
    }
}

impl<R: Runtime> Tee for Sgx<R> {
    fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), TeeError> {
        R::fill_random(bytes)
    }

    /// The request names the quoting enclave, which turns the report into a quote.
    fn attest(&mut self, key: &ChannelKey, request: &[u8]) -> Result<Evidence, TeeError> {
        if request.len() != size_of::<sgx_target_info_t>() {
            return Err(TeeError(1));
        }
        // SAFETY: the length is right, and any bytes are a target.
        let target = unsafe { ptr::read_unaligned(request.as_ptr().cast()) };
        // SAFETY: a report is plain data, with no padding.
        let report: [u8; size_of::<sgx_report_t>()] =
            unsafe { mem::transmute(R::report(&target, report_data(key))?) };
        Ok(Evidence { kind: EvidenceType::SGX, data: report.into() })
    }

    fn memory_budget(&self) -> usize {
        R::heap_size().saturating_sub(SPARE_HEAP)
    }

    fn kernel(&self) -> Kernel {
        self.kernel
    }
}
