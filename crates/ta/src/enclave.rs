//! How calls cross into an SGX enclave. The host hands over one word at a time, and gets back a
//! status and a reply's length. The first word is [`HAS_VAES`] or zero, and each later one is the
//! address of a [`Descriptor`].

/// On Fortanix's runtime, the enclave's one thread stays in a loop, and leaves through the usercall
/// with this number. It is from the range that the ABI leaves to applications.
pub const EXCHANGE: u64 = 0x8000_0001;

/// On Intel's runtime, an ECALL returns the reply's length, and the status in the bits from this one.
pub const STATUS_SHIFT: u32 = 32;

/// Status: there is a reply, or the application has started.
pub const READY: u64 = 0;
/// Status: a pointer or length was refused, and the application saw nothing of the call.
pub const BAD_MEMORY: u64 = 1;
/// Status: the application could not start.
pub const NOT_STARTED: u64 = 2;

/// The host's word that the processor has vector AES. A lie only crashes or slows the enclave.
pub const HAS_VAES: u64 = 1;

/// The parts that a call may lie in.
pub const PARTS: usize = 3;

/// An address and a length for the reply, and then for each part. The reply's address is a multiple
/// of eight, and so is the descriptor's own.
pub type Descriptor = [[u64; 2]; 1 + PARTS];
