//! What can be wrong with a quote.

use base16ct::HexDisplay;

/// Why SGX or TDX evidence was rejected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuoteError {
    /// It is not a quote of the stated kind, with collateral.
    #[error("the quote or its collateral is malformed")]
    Malformed,
    /// The chain to Intel's root, or the collateral, is forged, revoked or out of date.
    #[error("the quote does not verify: {0:?}")]
    Chain(String),
    /// The host can read the memory of an enclave or a guest that it may debug.
    #[error("the enclave or guest runs in debug mode, so the host could read every query")]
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
    /// No identity in the policy matches this TDX guest.
    #[error("the policy does not list this guest: {measurements}")]
    #[non_exhaustive]
    UnknownGuest {
        /// Its MRTD and RTMRs, by their names in a policy file.
        measurements: String,
    },
    /// The policy lists platforms, and this is another.
    #[error("the policy does not list this platform: PPID {:x}", HexDisplay(.ppid))]
    #[non_exhaustive]
    UnknownPlatform {
        /// Its id, from the certificate that Intel gave it.
        ppid: [u8; 16],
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
    /// The collateral is still valid, but knows of no advisory since long ago.
    #[error(
        "the collateral is from Intel's TCB evaluation {evaluation}, which is {days} days old, and \
         max-tcb-age-days is {most}; the server must send collateral from Intel's early stream"
    )]
    #[non_exhaustive]
    OldEvaluation {
        /// Its `tcbEvaluationDataNumber`.
        evaluation: u32,
        /// The whole days since that evaluation.
        days: u64,
        /// The age at which it is refused.
        most: u32,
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
