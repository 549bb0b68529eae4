//! Identities of SGX enclaves and TDX guests, and the verifier for their DCAP quotes.

mod entry;
mod error;
mod quote;

use circlegame_protocol::quote::report_data;
pub(super) use entry::{SgxEntry, TdxEntry};
pub use error::QuoteError;
use quote::Subject;
pub use quote::VerifiedQuote;

use crate::{Assurance, ChannelKey, EvidenceType, Rejection, UnixTime, Verifier};

const DAY: u64 = 86_400;

/// A TDX guest's MRTD and its four RTMRs.
type GuestMeasurements = [[u8; 48]; 5];

/// Which code is accepted, and on which platforms.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    code: AcceptedCode,
    /// By PPID, or `None` for any.
    platforms: Option<Vec<[u8; 16]>>,
    statuses: Vec<String>,
    advisories: Vec<String>,
    least_evaluation: u32,
    most_days: u32,
}

#[derive(Clone, Debug)]
enum AcceptedCode {
    Measured([u8; 32]),
    Signed { signer: [u8; 32], product: u16, least_svn: u16 },
    Guest(Box<GuestMeasurements>),
}

pub(super) struct DcapVerifier {
    pub(super) kind: EvidenceType,
    pub(super) identities: Vec<Identity>,
}

impl Verifier for DcapVerifier {
    fn evidence_type(&self) -> EvidenceType {
        self.kind
    }

    fn verify(
        &self,
        evidence: &[u8],
        key: &ChannelKey,
        now: UnixTime,
    ) -> Result<Assurance, Rejection> {
        let quote = VerifiedQuote::new(evidence, now)?;
        if quote.kind() != self.kind {
            return Err(QuoteError::Malformed.into());
        }
        judge(&self.identities, &quote, &report_data(key), now)?;
        Ok(Assurance::Hardware)
    }
}

/// One of the identities must accept the quote, which must hold this report data.
pub(super) fn judge(
    identities: &[Identity],
    quote: &VerifiedQuote,
    report_data: &[u8; 64],
    now: UnixTime,
) -> Result<(), QuoteError> {
    if quote.is_debug {
        return Err(QuoteError::Debug);
    }
    let verdicts = identities.iter().filter_map(|identity| {
        Some(
            identity.judge_code(&quote.subject)?.and_then(|()| identity.judge_platform(quote, now)),
        )
    });
    verdicts.reduce(Result::or).unwrap_or_else(|| Err(quote.subject.unknown()))?;
    if quote.report_data == *report_data { Ok(()) } else { Err(QuoteError::ChannelKey) }
}

impl Identity {
    pub(super) fn kind(&self) -> EvidenceType {
        match self.code {
            AcceptedCode::Guest(_) => EvidenceType::TDX,
            _ => EvidenceType::SGX,
        }
    }

    /// `None` if this identity is about other code.
    fn judge_code(&self, subject: &Subject) -> Option<Result<(), QuoteError>> {
        match (&self.code, subject) {
            (AcceptedCode::Measured(accepted), Subject::Enclave { mrenclave, .. }) => {
                (accepted == mrenclave).then_some(Ok(()))
            }
            (
                &AcceptedCode::Signed { signer, product: accepted, least_svn: least },
                &Subject::Enclave { mrsigner, product, svn, .. },
            ) if (signer, accepted) == (mrsigner, product) => {
                Some(if svn < least { Err(QuoteError::OldEnclave { svn, least }) } else { Ok(()) })
            }
            (AcceptedCode::Guest(accepted), Subject::Guest(measurements)) => {
                (accepted == measurements).then_some(Ok(()))
            }
            _ => None,
        }
    }

    fn judge_platform(&self, quote: &VerifiedQuote, now: UnixTime) -> Result<(), QuoteError> {
        let &VerifiedQuote { ppid, evaluation, ref status, ref advisories, .. } = quote;
        let new: Vec<_> =
            advisories.iter().filter(|id| !self.advisories.contains(id)).cloned().collect();
        let days = quote.days(now);
        if self.platforms.as_ref().is_some_and(|listed| !listed.contains(&ppid)) {
            Err(QuoteError::UnknownPlatform { ppid })
        } else if evaluation < self.least_evaluation {
            Err(QuoteError::OldCollateral { evaluation, least: self.least_evaluation })
        } else if !self.statuses.contains(status) {
            Err(QuoteError::TcbStatus { status: status.clone(), advisories: advisories.clone() })
        } else if !new.is_empty() {
            Err(QuoteError::Advisories(new))
        } else if days >= self.most_days.into() {
            Err(QuoteError::OldEvaluation { evaluation, days, most: self.most_days })
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests;
