//! Runs circlegame's trusted application in a TDX guest, which is trusted as a whole.

mod tsm;

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use circlegame_dcap::Collateral;
use circlegame_host::{Attester, Backend, BackendError, Instance};
use circlegame_protocol::quote::report_data;
use circlegame_protocol::{Evidence, EvidenceType};
use circlegame_sim::Sim;
use tsm::Reports;

/// The back end for a guest of Intel's TDX. It has never run in one.
///
/// The application runs in this process, so **whoever can run code in the guest can read every
/// query**. Wrap the program's allocator in `circlegame_ta::WipeOnFree`, or freed keys stay in memory.
#[derive(Clone, Debug)]
pub struct Tdx {
    process: Sim,
    reports: Reports,
    collateral: Collateral,
}

/// The kernel gives no TDX quote.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TdxError {
    /// This is no confidential guest, or its kernel is too old.
    #[error(
        "this machine has no {}: it needs a TDX guest with Linux 6.7 or later, the module tdx_guest, \
         and configfs mounted",
        .0.display()
    )]
    Missing(PathBuf),
    /// This process may not ask for quotes.
    #[error("only root can ask for a quote, and only where /sys is not mounted read-only")]
    Denied,
    /// One of the kernel's files failed.
    #[error("cannot use {}", .path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The guest is one of AMD's.
    #[error("this is an SEV-SNP guest, whose host could learn queries from its ciphertext")]
    SevSnp,
    /// The kernel's reports come from this other provider.
    #[error("the kernel's reports come from {0:?}, and not from TDX")]
    Provider(String),
    /// The host's quote generation service gave something else, or nothing.
    #[error("the host's quote generation service gave no quote of this guest's report")]
    NoQuote,
}

impl Tdx {
    /// Sends clients `collateral` with each quote. A server's workers share half of the memory that
    /// is free now.
    pub fn new(collateral: Collateral) -> Self {
        Self { process: Sim::new(), reports: Reports::default(), collateral }
    }

    /// Sets the bytes that each instance may use.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { process: self.process.memory_budget(bytes), ..self }
    }

    /// Checks that this is a TDX guest, and that this user may ask for quotes.
    pub fn check_machine() -> Result<(), TdxError> {
        Reports::default().check()
    }
}

impl Backend for Tdx {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        self.reports.check()?;
        self.process.start_attested(
            |key| Evidence { kind: EvidenceType::TDX, data: report_data(key).into() },
            Some(Arc::new(self.clone())),
        )
    }

    fn expect_instances(&mut self, instances: NonZeroUsize) {
        self.process.expect_instances(instances);
    }
}

impl Attester for Tdx {
    fn complete(&self, report: Evidence) -> Result<Evidence, BackendError> {
        Ok(self.collateral.complete(&self.reports.quote(report.data[..].try_into()?)?)?)
    }
}

#[cfg(test)]
mod tests;
