//! Runs the very image that SGX would, in ordinary memory.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod loader;
mod processor;

use std::sync::Arc;

use circlegame_host::{Attester, Backend, BackendError, Instance};
use circlegame_sgx::EnclaveImage;
use circlegame_sgx::enclave::Enclave;
use circlegame_ta::{Evidence, EvidenceType};
#[doc(hidden)]
pub use loader::Loaded;
use sgx_types::sgx_target_info_t;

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
        Ok(Box::new(EmulatedInstance(Enclave::start(Loaded::new(&self.0)?)?)))
    }
}

struct EmulatedInstance(Enclave<Loaded>);

impl Instance for EmulatedInstance {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        Ok(self.0.call(parts)?)
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        Some(Arc::new(NoQuote))
    }
}

struct NoQuote;

impl Attester for NoQuote {
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        Ok(vec![0; size_of::<sgx_target_info_t>()])
    }

    /// Nothing can vouch for the report.
    fn complete(&self, _: Evidence) -> Result<Evidence, BackendError> {
        Ok(Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() })
    }
}
