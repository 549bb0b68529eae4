//! Real SGX, through Linux's driver.

#![allow(unsafe_code)]

pub(crate) mod quoting;

use std::ffi::c_void;

use circlegame_dcap::Collateral;
use circlegame_host::{Backend, BackendError, Instance};
use quoting::Quoter;
use sgxs::loader::{Load, Mapping, Tcs};
use sgxs_loaders::isgx::{Device, DriverFamily};

use crate::enclave::{Registers, Thread, enter};
use crate::{EnclaveImage, SgxError, instance};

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
    let node = circlegame_host::Device::SGX;
    node.check()?;
    let builder = Device::open(node.path, DriverFamily::Augusta);
    Ok(builder.map_err(|source| SgxError::Read { path: node.path.into(), source })?.build())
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
        instance::start(MappedEnclave { mapping, gate }, Quoter::connect(&self.collateral)?)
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
