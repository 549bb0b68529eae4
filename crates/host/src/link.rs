//! Typed calls across the trusted application's boundary.

use std::sync::Arc;

use circlegame_ta::boundary::{Attestation, Call, Outcome, Status, decode_head, encode_head};

use crate::{Attester, Backend, HostError, Instance};

/// One instance of the trusted application. It makes any call, in any order.
pub struct Link {
    instance: Box<dyn Instance>,
    status: Status,
}

impl Link {
    /// Starts an instance.
    pub fn start(backend: &dyn Backend) -> Result<Self, HostError> {
        let instance = backend.start().map_err(HostError::Backend)?;
        Ok(Self { instance, status: Status::EMPTY })
    }

    /// Makes a call whose payload is the two parts in order, and returns the reply's payload.
    pub fn call(&mut self, call: Call, payload: [&[u8]; 2]) -> Result<&[u8], HostError> {
        let parts = [&encode_head(&call), payload[0], payload[1]];
        let reply = self.instance.call(&parts).map_err(HostError::Backend)?;
        let (head, payload) = reply.split_first_chunk().ok_or(HostError::BadReply)?;
        self.status = decode_head::<Outcome>(head)??;
        Ok(payload)
    }

    /// Where the application stood after the last call that succeeded.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Gets evidence that a client can verify.
    pub fn attest(&mut self) -> Result<Attestation, HostError> {
        let request = self.instance.attestation_request().map_err(HostError::Backend)?;
        let made = self.report(&request)?;
        let evidence =
            self.instance.complete_evidence(made.evidence).map_err(HostError::Backend)?;
        Ok(Attestation { evidence, ..made })
    }

    /// The application's own part of [`Self::attest`]. Its evidence is still to be completed.
    pub fn report(&mut self, request: &[u8]) -> Result<Attestation, HostError> {
        let reply = self.call(Call::Attest, [request, &[]])?;
        postcard::from_bytes(reply).map_err(|_| HostError::BadReply)
    }

    /// What does the other parts, if the back end can do them without the instance.
    pub fn attester(&self) -> Option<Arc<dyn Attester>> {
        self.instance.attester()
    }
}
