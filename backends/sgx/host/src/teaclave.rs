//! An enclave on the Teaclave SGX SDK, which Intel's runtime loads and enters.

#![allow(unsafe_code)]

use std::path::{Path, PathBuf};

use circlegame_dcap::Collateral;
use circlegame_host::{Backend, BackendError, Device, Instance};
use circlegame_ta::enclave::{EXCHANGE, STATUS_SHIFT};
use sgx_types::{sgx_attributes_t, sgx_enclave_id_t, sgx_misc_attribute_t, sgx_status_t};
use sgx_urts::SgxEnclave;

use crate::SgxError;
use crate::enclave::{Registers, Thread};
use crate::hardware::quoting::Quoter;
use crate::instance::{self, NoQuote};

/// The back end for an enclave from `cargo xtask teaclave build`. It has run only on our stand-in for
/// Intel's runtime, and never on a real processor.
#[derive(Clone, Debug)]
pub struct Teaclave {
    enclave: PathBuf,
    /// `None` if there are no quotes.
    collateral: Option<Collateral>,
}

impl Teaclave {
    /// Runs the signed enclave at a path, and sends clients `collateral` with each quote.
    pub fn new(enclave: impl Into<PathBuf>, collateral: Collateral) -> Self {
        Self { enclave: enclave.into(), collateral: Some(collateral) }
    }

    /// For a `libsgx_urts` that needs no SGX. **It protects nothing**, and its evidence counts as
    /// simulated.
    pub fn simulated(enclave: impl Into<PathBuf>) -> Self {
        Self { enclave: enclave.into(), collateral: None }
    }

    /// Loads an enclave, and does not start its application.
    #[doc(hidden)]
    pub fn load(path: &Path) -> Result<LoadedEnclave, SgxError> {
        path.metadata().map_err(|source| SgxError::Read { path: path.into(), source })?;
        let secs_attr = sgx_attributes_t { flags: 0, xfrm: 0 };
        let (debug, mut attributes) = (0, sgx_misc_attribute_t { secs_attr, misc_select: 0 });
        let enclave = SgxEnclave::create(path, debug, &mut [0; _], &mut 0, &mut attributes);
        enclave.map(LoadedEnclave).map_err(|status| SgxError::Load(describe(status as u32)))
    }
}

/// By number, since Intel's runtime has gained codes that `sgx_status_t` lacks.
fn describe(status: u32) -> String {
    const MAP_FAILURE: u32 = 0xa;
    match sgx_status_t::from_repr(status) {
        Some(known) => format!("{}: {}", known.as_str(), known.__description()),
        None if status == MAP_FAILURE => "its memory cannot be mapped as code".into(),
        None => format!("Intel's runtime gave the status {status:#x}"),
    }
}

impl Backend for Teaclave {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        let Some(collateral) = &self.collateral else {
            return instance::start(Self::load(&self.enclave)?, NoQuote);
        };
        Device::SGX.check().map_err(SgxError::Device)?;
        instance::start(Self::load(&self.enclave)?, Quoter::connect(collateral)?)
    }
}

#[doc(hidden)]
pub struct LoadedEnclave(pub SgxEnclave);

/// What `sgx_edger8r` makes of the ECALL in `enclave.edl`.
#[repr(C)]
struct Arguments {
    result: u64,
    word: u64,
}

/// The number of OCALLs, and room for one.
static NO_OCALLS: [usize; 2] = [0; 2];

#[link(name = "sgx_urts")]
unsafe extern "C" {
    /// The status is a number here, since later runtimes have more than `sgx_status_t` knows.
    fn sgx_ecall(id: sgx_enclave_id_t, index: i32, ocalls: &[usize; 2], ms: *mut Arguments) -> u32;
}

impl Thread for LoadedEnclave {
    const STARTS_A_PROGRAM: bool = false;

    fn enter(&mut self, [_, word, _]: Registers) -> Option<Registers> {
        let mut arguments = Arguments { result: 0, word };
        // SAFETY: the enclave is alive, and its first ECALL takes these arguments.
        let status = unsafe { sgx_ecall(self.0.geteid(), 0, &NO_OCALLS, &raw mut arguments) };
        let Arguments { result, .. } = arguments;
        (status == 0).then_some([EXCHANGE, result >> STATUS_SHIFT, result % (1 << STATUS_SHIFT)])
    }
}
