//! An enclave as a back end's instance, whichever loader started it.

use std::sync::Arc;

use circlegame_host::{Attester, BackendError, Instance};
use circlegame_ta::{Evidence, EvidenceType};
use sgx_types::sgx_target_info_t;

use crate::enclave::{Enclave, Thread};

/// Starts the application in a loaded enclave.
pub fn start<T: Thread + 'static>(
    thread: T,
    attester: impl Attester + 'static,
) -> Result<Box<dyn Instance>, BackendError> {
    Ok(Box::new(Running { enclave: Enclave::start(thread)?, attester: Arc::new(attester) }))
}

struct Running<T> {
    enclave: Enclave<T>,
    attester: Arc<dyn Attester>,
}

impl<T: Thread> Instance for Running<T> {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        Ok(self.enclave.call(parts)?)
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        Some(self.attester.clone())
    }
}

/// For an enclave without SGX, whose report nothing can vouch for.
pub struct NoQuote;

impl Attester for NoQuote {
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        Ok(vec![0; size_of::<sgx_target_info_t>()])
    }

    fn complete(&self, _: Evidence) -> Result<Evidence, BackendError> {
        Ok(Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() })
    }
}
