//! Arm's data-independent timing (DIT). While the bit is set, the processor promises that the time
//! of its arithmetic, loads and stores does not depend on their data.
//!
//! The application cannot ask the processor whether it has the bit. To read an ID register, or to
//! touch the bit where there is none, raises an exception, and OP-TEE then ends the application.
//! The host is not asked either, since it would gain by saying no.

use core::arch::asm;
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering};

use optee_utee_sys::{TEE_GetPropertyAsBool, TEE_PROPSET_TEE_IMPLEMENTATION, TEE_SUCCESS};

/// The bit's place in its register.
pub(crate) const BIT: u64 = 1 << 24;

/// OP-TEE has no property for DIT. It has these two if it was built to use the features, and no
/// processor has either without Armv8.4, which requires DIT.
const LATER_FEATURES: [&CStr; 2] = [
    c"org.trustedfirmware.optee.cpu.feat_bti_implemented",
    c"org.trustedfirmware.optee.cpu.feat_memtag_implemented",
];

static IS_PRESENT: AtomicBool = AtomicBool::new(false);

/// Decides, once for each instance, whether the processor has the bit.
pub(crate) fn detect() {
    let is_present = cfg!(feature = "dit") || LATER_FEATURES.into_iter().any(is_reported);
    IS_PRESENT.store(is_present, Ordering::Relaxed);
}

fn is_reported(property: &CStr) -> bool {
    let mut value = false;
    // SAFETY: the name ends in a zero, and the value is writable.
    let result = unsafe {
        TEE_GetPropertyAsBool(TEE_PROPSET_TEE_IMPLEMENTATION, property.as_ptr(), &mut value)
    };
    result == TEE_SUCCESS && value
}

/// Every entry point must call this, since OP-TEE clears the bit when it enters the application.
/// It keeps the bit across system calls and interrupts.
pub(crate) fn set() {
    if IS_PRESENT.load(Ordering::Relaxed) {
        // SAFETY: this changes only timing. The register is DIT, by a name that assembles for any
        // processor. The barriers keep later instructions from starting before it is written.
        unsafe { asm!("msr S3_3_C4_C2_5, {}", "dsb nsh", "isb", in(reg) BIT, options(nostack)) };
    }
}
