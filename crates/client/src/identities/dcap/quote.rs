//! What a quote says, once it has been traced to Intel's root.

use base16ct::HexDisplay;
use dcap_qvl::quote::Report;
use dcap_qvl::verify::QuoteVerifier;
use serde::Deserialize;

use super::entry::{DEFAULT_MOST_DAYS, UP_TO_DATE};
use super::{DAY, GuestMeasurements, QuoteError};
use crate::identities::FORMAT;
use crate::{EvidenceType, UnixTime};

/// The bit of an enclave's attributes that lets the host debug it.
const ENCLAVE_DEBUG: u8 = 1 << 1;

/// Collateral can be seconds old, and a client's clock can be this many seconds slow.
const SLACK: u64 = 3600;

/// A genuine quote with current collateral, which no policy has judged yet.
#[derive(Clone, Debug)]
pub struct VerifiedQuote {
    pub(super) subject: Subject,
    pub(super) is_debug: bool,
    /// The bytes that its maker chose.
    pub report_data: [u8; 64],
    /// The platform's id.
    pub ppid: [u8; 16],
    /// Intel's word for the platform's patch level.
    pub status: String,
    /// Those that apply to the platform.
    pub advisories: Vec<String>,
    /// The number of the TCB evaluation that gave the status.
    pub evaluation: u32,
    /// The collateral knows of no advisory after this.
    pub evaluated_at: UnixTime,
}

/// The code that made a quote.
#[derive(Clone, Debug)]
pub(super) enum Subject {
    Enclave { mrenclave: [u8; 32], mrsigner: [u8; 32], product: u16, svn: u16 },
    Guest(Box<GuestMeasurements>),
}

impl VerifiedQuote {
    /// Checks the data of SGX or TDX evidence, which is untrusted.
    pub fn new(evidence: &[u8], now: UnixTime) -> Result<Self, QuoteError> {
        let parts = circlegame_protocol::quote::split(evidence);
        let (quote, collateral) = parts.ok_or(QuoteError::Malformed)?;
        let collateral = serde_json::from_slice(collateral).map_err(|_| QuoteError::Malformed)?;
        // `judge` refuses debug mode, with an error of its own.
        let verifier = QuoteVerifier::new_prod().allow_debug(true);
        let at = |moment: u64| verifier.verify(quote, &collateral, moment);
        let verified = at(now.0).or_else(|error| at(now.0.saturating_add(SLACK)).or(Err(error)));
        let verified = verified.map_err(|error| QuoteError::Chain(format!("{error:#}")))?;

        let (subject, is_debug, report_data) =
            read(&verified.report).ok_or(QuoteError::Malformed)?;
        // The host picks the two documents apart, so the older one counts.
        let both = evaluation(&collateral.tcb_info).zip(evaluation(&collateral.qe_identity));
        let (platform, quoter) = both.ok_or(QuoteError::Malformed)?;
        Ok(Self {
            subject,
            is_debug,
            report_data,
            ppid: verified.ppid.try_into().map_err(|_| QuoteError::Malformed)?,
            status: verified.status,
            advisories: verified.advisory_ids,
            evaluation: platform.0.min(quoter.0),
            evaluated_at: platform.1.min(quoter.1),
        })
    }

    /// SGX or TDX.
    pub fn kind(&self) -> EvidenceType {
        match self.subject {
            Subject::Enclave { .. } => EvidenceType::SGX,
            Subject::Guest(_) => EvidenceType::TDX,
        }
    }

    /// An enclave's product id.
    pub fn product(&self) -> Option<u16> {
        match self.subject {
            Subject::Enclave { product, .. } => Some(product),
            Subject::Guest(_) => None,
        }
    }

    /// The whole days since its evaluation.
    pub(super) fn days(&self, now: UnixTime) -> u64 {
        now.0.saturating_sub(self.evaluated_at.0) / DAY
    }

    /// For an operator, from a month before clients refuse its evaluation by default.
    pub fn age_warning(&self, now: UnixTime) -> Option<String> {
        let (days, evaluation) = (self.days(now), self.evaluation);
        (days + 30 >= DEFAULT_MOST_DAYS.into()).then(|| {
            format!(
                "Intel's TCB evaluation {evaluation} is {days} days old, and from {DEFAULT_MOST_DAYS} \
                 clients refuse it by default: check that the collateral is of the early stream"
            )
        })
    }

    /// The policy file for just this code on just this platform, with its status and advisories.
    pub fn policy(&self) -> String {
        let mut lines = vec![format!("format = {FORMAT}\n")];
        lines.extend(match &self.subject {
            Subject::Enclave { mrenclave, .. } => {
                ["[[sgx]]".into(), format!("mrenclave = \"{:x}\"", HexDisplay(mrenclave))]
            }
            Subject::Guest(measurements) => ["[[tdx]]".into(), fields(measurements).join("\n")],
        });
        lines.push(format!("platforms = [\"{:x}\"]", HexDisplay(&self.ppid)));
        lines.push(format!("min-tcb-evaluation = {}", self.evaluation));
        if self.status != UP_TO_DATE {
            lines.push(format!("tcb-statuses = {:?}", [UP_TO_DATE, &self.status]));
        }
        if !self.advisories.is_empty() {
            lines.push(format!("advisories = {:?}", self.advisories));
        }
        lines.join("\n")
    }
}

impl Subject {
    /// The error for code that no identity lists.
    pub(super) fn unknown(&self) -> QuoteError {
        match *self {
            Self::Enclave { mrenclave, mrsigner, product, .. } => {
                QuoteError::UnknownEnclave { mrenclave, mrsigner, product }
            }
            Self::Guest(ref measurements) => {
                QuoteError::UnknownGuest { measurements: fields(measurements).join(", ") }
            }
        }
    }
}

/// As a policy file has them.
fn fields(measurements: &GuestMeasurements) -> Vec<String> {
    let named = ["mrtd", "rtmr0", "rtmr1", "rtmr2", "rtmr3"].iter().zip(measurements);
    named.map(|(name, value)| format!("{name} = \"{:x}\"", HexDisplay(value))).collect()
}

/// A report's subject, whether the host can debug that, and its data.
pub(super) fn read(report: &Report) -> Option<(Subject, bool, [u8; 64])> {
    if let Some(it) = report.as_sgx() {
        let subject = Subject::Enclave {
            mrenclave: it.mr_enclave,
            mrsigner: it.mr_signer,
            product: it.isv_prod_id,
            svn: it.isv_svn,
        };
        return Some((subject, it.attributes[0] & ENCLAVE_DEBUG != 0, it.report_data));
    }
    let it = report.as_td10()?;
    let subject = Subject::Guest([it.mr_td, it.rt_mr0, it.rt_mr1, it.rt_mr2, it.rt_mr3].into());
    // Each bit of the first byte lets the host debug or profile the guest.
    Some((subject, it.td_attributes[0] != 0, it.report_data))
}

/// What Intel's TCB info and QE identity have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SignedLevels {
    tcb_evaluation_data_number: u32,
    tcb_levels: Vec<Level>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Level {
    tcb_date: String,
}

/// The number and the date of the evaluation behind such a document. Intel signs old evaluations
/// afresh each day, so only the date of the best level shows their age.
fn evaluation(document: &str) -> Option<(u32, UnixTime)> {
    let signed: SignedLevels = serde_json::from_str(document).ok()?;
    let dates = signed.tcb_levels.iter().filter_map(|level| level.tcb_date.parse().ok());
    let newest: jiff::Timestamp = dates.max()?;
    Some((signed.tcb_evaluation_data_number, UnixTime(newest.as_second().try_into().ok()?)))
}
