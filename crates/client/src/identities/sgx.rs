//! Identities of SGX enclaves, and the verifier for their DCAP quotes.

use base16ct::HexDisplay;
use circlegame_protocol::quote;
use dcap_qvl::quote::EnclaveReport;
use dcap_qvl::verify::QuoteVerifier;
use serde::Deserialize;

use super::hex;
use crate::{Assurance, ChannelKey, EvidenceType, Rejection, UnixTime, Verifier};

/// The statuses that a policy may accept. `Revoked` is not among them.
const STATUSES: &[&str] = &[
    "UpToDate",
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
];

const DEBUG: u8 = 1 << 1;

/// Which enclaves are accepted, and on which platforms.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "SgxEntry")]
pub(super) struct SgxIdentity {
    enclave: AcceptedEnclave,
    statuses: Vec<String>,
    advisories: Vec<String>,
    least_evaluation: u32,
}

#[derive(Clone, Debug)]
enum AcceptedEnclave {
    Measured([u8; 32]),
    Signed { signer: [u8; 32], product: u16, least_svn: u16 },
}

/// An MRENCLAVE or an MRSIGNER.
#[derive(Deserialize)]
struct Measurement(#[serde(deserialize_with = "hex")] [u8; 32]);

/// An identity as the file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct SgxEntry {
    mrenclave: Option<Measurement>,
    mrsigner: Option<Measurement>,
    product_id: Option<u16>,
    min_svn: Option<u16>,
    tcb_statuses: Option<Vec<String>>,
    #[serde(default)]
    advisories: Vec<String>,
    #[serde(default)]
    min_tcb_evaluation: u32,
}

impl TryFrom<SgxEntry> for SgxIdentity {
    type Error = String;

    fn try_from(entry: SgxEntry) -> Result<Self, String> {
        let enclave = match (entry.mrenclave, entry.mrsigner, entry.product_id, entry.min_svn) {
            (Some(Measurement(measurement)), None, None, None) => {
                AcceptedEnclave::Measured(measurement)
            }
            (None, Some(Measurement(signer)), Some(product), Some(least_svn)) => {
                AcceptedEnclave::Signed { signer, product, least_svn }
            }
            _ => return Err("give either mrenclave, or mrsigner, product-id and min-svn".into()),
        };
        let statuses = entry.tcb_statuses.unwrap_or_else(|| vec![STATUSES[0].into()]);
        if statuses.is_empty() || !statuses.iter().all(|status| STATUSES.contains(&status.as_str()))
        {
            return Err(format!("tcb-statuses takes one or more of {}", STATUSES.join(", ")));
        }
        Ok(Self {
            enclave,
            statuses,
            advisories: entry.advisories,
            least_evaluation: entry.min_tcb_evaluation,
        })
    }
}

/// Why SGX evidence was rejected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuoteError {
    /// It is not an SGX quote with collateral.
    #[error("the quote or its collateral is malformed")]
    Malformed,
    /// The chain to Intel's root, or the collateral, is forged, revoked or out of date.
    #[error("the quote does not verify: {0:?}")]
    Chain(String),
    /// The host can read a debug enclave's memory.
    #[error("the enclave runs in debug mode, so the host could read every query")]
    Debug,
    /// No identity in the policy matches.
    #[error(
        "the policy does not list this enclave: MRENCLAVE {:x}, MRSIGNER {:x}, product {product}",
        HexDisplay(.mrenclave),
        HexDisplay(.mrsigner)
    )]
    #[non_exhaustive]
    UnknownEnclave {
        /// Its measurement.
        mrenclave: [u8; 32],
        /// The hash of its signer's key.
        mrsigner: [u8; 32],
        /// Its product id.
        product: u16,
    },
    /// The signer and the product match, but the enclave is an old one.
    #[error("the enclave's security version is {svn}, and the least is {least}")]
    #[non_exhaustive]
    OldEnclave {
        /// Its security version.
        svn: u16,
        /// The least that is accepted.
        least: u16,
    },
    /// The collateral is still valid, but Intel has judged platforms anew since.
    #[error("the collateral is from Intel's TCB evaluation {evaluation}, and the least is {least}")]
    #[non_exhaustive]
    OldCollateral {
        /// Its `tcbEvaluationDataNumber`.
        evaluation: u32,
        /// The least that is accepted.
        least: u32,
    },
    /// The platform's patch level is not one that the identity accepts.
    #[error(
        "the platform's TCB status is {status}; review Intel's advisories [{}] before you add them \
         and that status to the policy",
        .advisories.join(", ")
    )]
    #[non_exhaustive]
    TcbStatus {
        /// Intel's word for it.
        status: String,
        /// All that apply to the platform.
        advisories: Vec<String>,
    },
    /// The status is accepted, but these advisories apply and are not.
    #[error("review Intel's advisories [{}] before you add them to the policy", .0.join(", "))]
    Advisories(Vec<String>),
    /// The quote is real, but is for another channel.
    #[error("the quote does not bind the channel key")]
    ChannelKey,
}

/// What a verified quote says.
struct Claims {
    report: EnclaveReport,
    status: String,
    advisories: Vec<String>,
    evaluation: u32,
}

/// The field of Intel's TCB info and QE identity that says which TCB evaluation they come from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TcbEvaluation {
    tcb_evaluation_data_number: u32,
}

pub(super) struct SgxVerifier(pub(super) Vec<SgxIdentity>);

impl Verifier for SgxVerifier {
    fn evidence_type(&self) -> EvidenceType {
        EvidenceType::SGX
    }

    fn verify(
        &self,
        evidence: &[u8],
        key: &ChannelKey,
        now: UnixTime,
    ) -> Result<Assurance, Rejection> {
        self.judge(&claims(evidence, now)?, key)?;
        Ok(Assurance::Hardware)
    }
}

fn claims(evidence: &[u8], now: UnixTime) -> Result<Claims, QuoteError> {
    let (quote, collateral) = quote::split(evidence).ok_or(QuoteError::Malformed)?;
    let collateral = serde_json::from_slice(collateral).map_err(|_| QuoteError::Malformed)?;
    // `judge` refuses debug enclaves, with an error of its own.
    let verified = QuoteVerifier::new_prod().allow_debug(true).verify(quote, &collateral, now.0);
    let verified = verified.map_err(|error| QuoteError::Chain(format!("{error:#}")))?;
    let report = *verified.report.as_sgx().ok_or(QuoteError::Malformed)?;
    let number = |signed: &str| match serde_json::from_str(signed) {
        Ok(TcbEvaluation { tcb_evaluation_data_number }) => Ok(tcb_evaluation_data_number),
        Err(_) => Err(QuoteError::Malformed),
    };
    let evaluation = number(&collateral.tcb_info)?.min(number(&collateral.qe_identity)?);
    Ok(Claims { report, status: verified.status, advisories: verified.advisory_ids, evaluation })
}

impl SgxVerifier {
    fn judge(&self, claims: &Claims, key: &ChannelKey) -> Result<(), QuoteError> {
        let EnclaveReport {
            mr_enclave: mrenclave, mr_signer: mrsigner, isv_prod_id: product, ..
        } = claims.report;
        if claims.report.attributes[0] & DEBUG != 0 {
            return Err(QuoteError::Debug);
        }
        let verdicts = self.0.iter().filter_map(|identity| identity.judge(claims));
        verdicts.reduce(Result::or).unwrap_or(Err(QuoteError::UnknownEnclave {
            mrenclave,
            mrsigner,
            product,
        }))?;
        if claims.report.report_data == quote::report_data(key) {
            Ok(())
        } else {
            Err(QuoteError::ChannelKey)
        }
    }
}

impl SgxIdentity {
    /// `None` if this identity is about another enclave.
    fn judge(
        &self,
        Claims { report, status, advisories, evaluation }: &Claims,
    ) -> Option<Result<(), QuoteError>> {
        let least = match self.enclave {
            AcceptedEnclave::Measured(measurement) => {
                (measurement == report.mr_enclave).then_some(0)?
            }
            AcceptedEnclave::Signed { signer, product, least_svn } => (signer == report.mr_signer
                && product == report.isv_prod_id)
                .then_some(least_svn)?,
        };
        let new: Vec<_> =
            advisories.iter().filter(|id| !self.advisories.contains(id)).cloned().collect();
        Some(if report.isv_svn < least {
            Err(QuoteError::OldEnclave { svn: report.isv_svn, least })
        } else if *evaluation < self.least_evaluation {
            Err(QuoteError::OldCollateral { evaluation: *evaluation, least: self.least_evaluation })
        } else if !self.statuses.contains(status) {
            Err(QuoteError::TcbStatus { status: status.clone(), advisories: advisories.clone() })
        } else if !new.is_empty() {
            Err(QuoteError::Advisories(new))
        } else {
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests;
