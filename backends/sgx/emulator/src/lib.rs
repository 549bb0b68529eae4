//! Runs the very image that SGX would, in ordinary memory.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod loader;
mod processor;

use circlegame_host::{Backend, BackendError, Instance};
use circlegame_sgx::EnclaveImage;
use circlegame_sgx::instance::{self, NoQuote};
#[doc(hidden)]
pub use loader::Loaded;

/// The back end for testing an enclave on a machine without SGX. **It protects nothing**, and its
/// evidence counts as simulated.
///
/// The enclave's code runs natively, in this process, which gets handlers for the signals of a
/// crash. Faults outside an enclave go on to the handlers that were there before.
#[derive(Clone, Debug)]
pub struct SgxEmulator(EnclaveImage);

impl SgxEmulator {
    /// Runs this image.
    pub fn new(image: EnclaveImage) -> Self {
        Self(image)
    }
}

impl Backend for SgxEmulator {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        instance::start(Loaded::new(&self.0)?, NoQuote)
    }
}
