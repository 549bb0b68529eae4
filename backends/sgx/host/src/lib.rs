//! Runs circlegame's trusted application in an SGX enclave.
//!
//! The way in and out of the enclave is shared with the emulator, and tested there. The loader and
//! the quoting, behind the `hardware` feature, have never run on a real processor.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[doc(hidden)]
pub mod enclave;
#[cfg(feature = "hardware")]
mod hardware;
mod image;
#[doc(hidden)]
pub mod instance;
#[cfg(feature = "teaclave")]
mod teaclave;

use std::io;
use std::path::PathBuf;

#[cfg(feature = "hardware")]
pub use hardware::Sgx;
pub use image::EnclaveImage;
#[cfg(feature = "teaclave")]
pub use teaclave::Teaclave;

/// An enclave cannot be started, called or quoted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SgxError {
    /// A file cannot be read.
    #[error("cannot read {}", .path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The machine lacks something, which the text names.
    #[error("this machine has no {0}")]
    Missing(&'static str),
    /// The driver's device cannot be used.
    #[error(transparent)]
    Device(#[from] circlegame_host::DeviceError),
    /// The image or its signature is damaged, or the platform refuses them.
    #[error("cannot load the enclave: {0}")]
    Load(String),
    /// The application inside has too little memory, or its kernel failed.
    #[error("the trusted application did not start")]
    NotStarted,
    /// The enclave crashed or exited.
    #[error("the trusted application died")]
    Died,
    /// The enclave refused a pointer or a length.
    #[error("the enclave refused the call's memory")]
    BadMemory,
    /// Intel's AESM service gave no usable quote.
    #[error("cannot get a quote from AESM: {0}")]
    Quote(String),
}
