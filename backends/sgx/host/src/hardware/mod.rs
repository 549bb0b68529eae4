//! Real SGX, through Linux's driver.

#![allow(unsafe_code)]

mod collateral;
mod quoting;

use std::ffi::c_void;
use std::io::ErrorKind;
use std::sync::Arc;

use circlegame_host::{Attester, Backend, BackendError, Instance};
use circlegame_protocol::{Evidence, quote};
pub use collateral::Collateral;
use quoting::Quoter;
use sgxs::loader::{Load, Mapping, Tcs};
use sgxs_loaders::isgx::{Device, DriverFamily};

use crate::enclave::{Enclave, Registers, Thread, enter};
use crate::{EnclaveImage, SgxError};

/// The back end for SGX hardware, with DCAP quotes from Intel's AESM service. It has never run on a
/// real processor.
#[derive(Clone, Debug)]
pub struct Sgx {
    image: EnclaveImage,
    collateral: Collateral,
}

impl Sgx {
    /// Runs `image`, and sends clients `collateral` with each quote.
    pub fn new(image: EnclaveImage, collateral: Collateral) -> Self {
        Self { image, collateral }
    }

    /// Checks that this machine has SGX, and that this user may use it.
    pub fn check_machine() -> Result<(), SgxError> {
        device().and(gate()).map(drop)
    }
}

fn device() -> Result<Device, SgxError> {
    match Device::open("/dev/sgx_enclave", DriverFamily::Augusta) {
        Ok(builder) => Ok(builder.build()),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(SgxError::Missing(
            "/dev/sgx_enclave: it needs a processor with SGX, enabled in its firmware, and Linux 5.11 or later",
        )),
        Err(source) => Err(SgxError::Read { path: "/dev/sgx_enclave".into(), source }),
    }
}

/// The kernel's way in, which reports an exception in the enclave in place of a signal.
fn gate() -> Result<*const c_void, SgxError> {
    // SAFETY: both names end in a zero, and the vDSO is never unloaded.
    let gate = unsafe {
        let vdso = libc::dlopen(c"linux-vdso.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if vdso.is_null() { vdso } else { libc::dlsym(vdso, c"__vdso_sgx_enter_enclave".as_ptr()) }
    };
    if gate.is_null() { Err(SgxError::Missing("SGX entry in its kernel's vDSO")) } else { Ok(gate) }
}

impl Backend for Sgx {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        let (mut device, gate, image) = (device()?, gate()?, &self.image);
        let (signature, attributes) = (image.signature(), image.attributes()?);
        let mapping = device.load(&mut image.pages(), signature, attributes, signature.miscselect);
        let mapping = mapping.map_err(|error| SgxError::Load(format!("{error:#}")))?;
        let enclave = Enclave::start(MappedEnclave { mapping, gate })?;
        let attester = Dcap { quoter: Quoter::connect()?, collateral: self.collateral.clone() };
        Ok(Box::new(SgxInstance { enclave, attester: Arc::new(attester) }))
    }
}

struct MappedEnclave {
    mapping: Mapping<Device>,
    gate: *const c_void,
}

// SAFETY: the pointers name mappings of the whole process, and any thread may enter an enclave.
unsafe impl Send for MappedEnclave {}

impl Thread for MappedEnclave {
    fn enter(&mut self, registers: Registers) -> Option<Registers> {
        // SAFETY: the gate is the kernel's, the mapping is alive, and `&mut self` keeps it idle.
        unsafe { enter(self.gate, self.mapping.tcss.first()?.address() as u64, registers) }
    }
}

struct SgxInstance {
    enclave: Enclave<MappedEnclave>,
    attester: Arc<Dcap>,
}

impl Instance for SgxInstance {
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError> {
        Ok(self.enclave.call(parts)?)
    }

    fn attester(&self) -> Option<Arc<dyn Attester>> {
        Some(self.attester.clone())
    }
}

/// Gets quotes from AESM, and their collateral from a file or the network.
struct Dcap {
    quoter: Quoter,
    collateral: Collateral,
}

impl Attester for Dcap {
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        Ok(self.quoter.target_info()?)
    }

    fn complete(&self, report: Evidence) -> Result<Evidence, BackendError> {
        let quote = self.quoter.quote(&report.data)?;
        let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
        Ok(quote::join(&quote, &self.collateral.for_quote(&quote, now)?))
    }
}
