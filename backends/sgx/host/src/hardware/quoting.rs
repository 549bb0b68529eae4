//! Has Intel's quoting enclave turn a report into a quote, through the AESM service.

use std::mem::offset_of;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use aesm_client::AesmClient;
use circlegame_dcap::Collateral;
use circlegame_host::{Attester, BackendError};
use circlegame_ta::Evidence;
use sgx_types::{sgx_ql_att_key_id_t, sgx_quote3_t, sgx_report_body_t, sgx_report_t};

use crate::SgxError;

const ECDSA_P256: u32 = 2;

/// Gets quotes from AESM, and their collateral from a file or the network.
pub(crate) struct Quoter {
    aesm: AesmClient,
    key_id: Vec<u8>,
    collateral: Collateral,
}

/// Runs a request with a deadline, since `aesm-client` can wait for ever.
fn ask<T: Send + 'static>(
    aesm: &AesmClient,
    request: impl FnOnce(AesmClient) -> aesm_client::Result<T> + Send + 'static,
) -> Result<T, SgxError> {
    let ((reply, outcome), aesm) = (mpsc::channel(), aesm.clone());
    thread::spawn(move || reply.send(request(aesm).map_err(describe)));
    let late = |_| Err("it did not answer within a minute".into());
    outcome.recv_timeout(Duration::from_mins(1)).unwrap_or_else(late).map_err(SgxError::Quote)
}

/// With its causes, and the likely remedy.
fn describe(error: aesm_client::Error) -> String {
    let remedy = match error {
        aesm_client::Error::AesmCommunication(_) => "is sgx-aesm-service running?",
        _ => "its log says more, and it needs a PCCS in /etc/sgx_default_qcnl.conf",
    };
    format!("{:#} ({remedy})", anyhow::Error::new(error))
}

impl Attester for Quoter {
    /// The quoting enclave's identity, at which the report must be aimed.
    fn request(&self) -> Result<Vec<u8>, BackendError> {
        let key_id = self.key_id.clone();
        Ok(ask(&self.aesm, |aesm| aesm.init_quote_ex(key_id))?.target_info().into())
    }

    fn complete(&self, report: Evidence) -> Result<Evidence, BackendError> {
        Ok(self.collateral.complete(&self.quote(&report.data)?)?)
    }
}

impl Quoter {
    pub(crate) fn connect(collateral: &Collateral) -> Result<Self, SgxError> {
        Self::through(AesmClient::new(), collateral.clone())
    }

    fn through(aesm: AesmClient, collateral: Collateral) -> Result<Self, SgxError> {
        let algorithm = offset_of!(sgx_ql_att_key_id_t, algorithm_id);
        let is_dcap =
            |id: &Vec<u8>| id.get(algorithm..algorithm + 4) == Some(&ECDSA_P256.to_le_bytes());
        let key_id = ask(&aesm, |aesm| aesm.get_supported_att_key_ids())?.into_iter().find(is_dcap);
        let key_id =
            key_id.ok_or(SgxError::Missing("ECDSA plugin for AESM (libsgx-aesm-ecdsa-plugin)"))?;
        Ok(Self { aesm, key_id, collateral })
    }

    fn quote(&self, report: &[u8]) -> Result<Vec<u8>, SgxError> {
        if report.len() != size_of::<sgx_report_t>() {
            return Err(SgxError::Quote("the enclave's report has the wrong length".into()));
        }
        // The nonce is for a reply to the enclave, which does not check its own quote.
        let (key_id, sent) = (self.key_id.clone(), report.to_vec());
        let quote = ask(&self.aesm, |aesm| aesm.get_quote_ex(key_id, sent, None, vec![0; 16]))?
            .quote()
            .to_vec();
        let (at, len) = (offset_of!(sgx_quote3_t, report_body), size_of::<sgx_report_body_t>());
        match quote.get(at..at + len) == Some(&report[..len]) {
            true => Ok(quote),
            false => {
                Err(SgxError::Quote("it is not a version 3 quote of this enclave's report".into()))
            }
        }
    }
}

#[cfg(test)]
mod tests;
