//! The host's way into a trusted execution environment.

use std::num::NonZeroUsize;
use std::sync::Arc;

use circlegame_protocol::{ChannelKey, Evidence};

/// The longest call that the host makes, for sizing a shared buffer.
pub const MAX_CALL_LEN: usize = 1 << 20;

/// Why a back end failed.
pub type BackendError = Box<dyn std::error::Error + Send + Sync>;

/// A place where the trusted application can run.
pub trait Backend: Send + Sync {
    /// Starts a fresh instance. A server starts one for each worker, and again when one dies or
    /// hangs. One that hangs is dropped only if its call returns.
    fn start(&self) -> Result<Box<dyn Instance>, BackendError>;

    /// A server calls this before it starts, with the number of instances that it will run at once.
    fn expect_instances(&mut self, _instances: NonZeroUsize) {}

    /// The TrustOre device that its instances can use.
    #[doc(hidden)]
    fn storage_device(&self) -> Option<Arc<dyn StorageDevice>> {
        None
    }
}

impl<B: Backend + ?Sized> Backend for Box<B> {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        (**self).start()
    }

    fn expect_instances(&mut self, instances: NonZeroUsize) {
        (**self).expect_instances(instances);
    }

    fn storage_device(&self) -> Option<Arc<dyn StorageDevice>> {
        (**self).storage_device()
    }
}

/// A TrustOre device, which many engines share.
pub trait StorageDevice: Send + Sync {
    /// Its public key.
    fn key(&self) -> ChannelKey;

    /// The way to it for one engine.
    fn port(&self) -> Box<dyn DevicePort>;
}

/// Dropping it frees what its engine has put on the device.
pub trait DevicePort: Send {
    /// Sends a packet, and puts the reply in its place.
    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), BackendError>;
}

/// A running trusted application. Dropping it stops it.
pub trait Instance: Send {
    /// Passes the parts, as one run of bytes, to the application's `Ta::call`, and returns its
    /// reply. An error means that the instance is dead.
    fn call(&mut self, parts: &[&[u8]]) -> Result<&[u8], BackendError>;

    /// The helper for the slow parts of this instance's attestation, if it has any.
    fn attester(&self) -> Option<Arc<dyn Attester>> {
        None
    }

    /// The `request` for the application's `Tee::attest`. By default it is the attester's, or empty.
    ///
    /// Override this only if the work needs the instance, since its queries wait meanwhile. With an
    /// attester, a server calls it for the first evidence only.
    fn attestation_request(&mut self) -> Result<Vec<u8>, BackendError> {
        self.attester().map_or(Ok(Vec::new()), |attester| attester.request())
    }

    /// Turns what `Tee::attest` made into what a client can verify, such as a report into a quote.
    /// By default the attester does that, or nothing changes.
    ///
    /// The advice for [`Self::attestation_request`] holds here too.
    fn complete_evidence(&mut self, evidence: Evidence) -> Result<Evidence, BackendError> {
        match self.attester() {
            Some(attester) => attester.complete(evidence),
            None => Ok(evidence),
        }
    }
}

/// The parts of an attestation that happen outside the trusted application, such as getting a quote.
/// When a server renews evidence, it runs them on another thread while the instance answers queries.
pub trait Attester: Send + Sync {
    /// The `request` for the application's `Tee::attest`.
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        Ok(Vec::new())
    }

    /// Turns what `Tee::attest` made into what a client can verify.
    fn complete(&self, evidence: Evidence) -> Result<Evidence, BackendError>;
}
