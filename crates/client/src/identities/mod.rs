//! The policy file: the trusted applications that a client accepts.

#[cfg(feature = "sgx")]
mod dcap;
mod trustore;
mod trustzone;

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};

use crate::{Policy, TrustOrePin, Verifier};
#[cfg(feature = "sgx")]
pub use dcap::{QuoteError, VerifiedQuote};
pub use trustzone::{PinError, TrustZonePin};

/// The version of the file that this release reads and writes.
const FORMAT: u32 = 1;

/// The trusted applications that a client accepts, parsed from a policy file.
///
/// ```toml
/// format = 1
///
/// [[sgx]]
/// mrenclave = "…64 hex digits…"
///
/// [[trustzone]]
/// uuid = "908fd841-99f2-4be6-a49d-cbb92acbaad6"
/// device-key = "…64 hex digits…"
/// board = "real"
///
/// # Only for a server that keeps its dictionary on such a device.
/// [[trustore]]
/// device-key = "…64 hex digits…"
/// board = "real"
/// ```
///
/// A file can list several, so that old and new ones can serve side by side. An `sgx` or `tdx` entry
/// is an error in a build without the verifier for Intel's quotes.
#[derive(Clone, Debug)]
pub struct Identities {
    #[cfg(feature = "sgx")]
    dcap: Vec<dcap::Identity>,
    trustore: Vec<TrustOrePin>,
    trustzone: Vec<TrustZonePin>,
}

/// An unknown field is an error, since a misspelt one could loosen the policy.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    #[serde(rename = "format")]
    _format: u32,
    #[cfg(feature = "sgx")]
    #[serde(default)]
    sgx: Vec<dcap::SgxEntry>,
    #[cfg(feature = "sgx")]
    #[serde(default)]
    tdx: Vec<dcap::TdxEntry>,
    #[serde(default)]
    trustore: Vec<TrustOrePin>,
    #[serde(default)]
    trustzone: Vec<TrustZonePin>,
}

#[derive(Deserialize)]
struct FileFormat {
    format: u32,
}

/// A policy file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IdentitiesError {
    /// It is not TOML, or a field is missing, unknown or wrong. The text says where.
    #[error("{0}")]
    Invalid(String),
    /// It is from a later release.
    #[error("the policy has format {0}, and this release reads only format {FORMAT}")]
    UnknownFormat(u32),
    /// It would accept nothing.
    #[error("the policy lists no identity")]
    Empty,
}

impl FromStr for Identities {
    type Err = IdentitiesError;

    fn from_str(text: &str) -> Result<Self, IdentitiesError> {
        let invalid = |error: toml::de::Error| IdentitiesError::Invalid(error.to_string());
        let FileFormat { format } = toml::from_str(text).map_err(invalid)?;
        if format != FORMAT {
            return Err(IdentitiesError::UnknownFormat(format));
        }
        let file: PolicyFile = toml::from_str(text).map_err(invalid)?;
        let identities = Self {
            #[cfg(feature = "sgx")]
            dcap: (file.sgx.into_iter().map(|entry| entry.0))
                .chain(file.tdx.into_iter().map(|entry| entry.0))
                .collect(),
            trustore: file.trustore,
            trustzone: file.trustzone,
        };
        if identities.trustore.is_empty() && identities.clone().verifiers().is_empty() {
            Err(IdentitiesError::Empty)
        } else {
            Ok(identities)
        }
    }
}

impl From<TrustZonePin> for Identities {
    fn from(pin: TrustZonePin) -> Self {
        Self {
            #[cfg(feature = "sgx")]
            dcap: Vec::new(),
            trustore: Vec::new(),
            trustzone: vec![pin],
        }
    }
}

impl Identities {
    /// Judges a quote as a session does, which derives `report_data` from its channel key.
    #[cfg(feature = "sgx")]
    #[doc(hidden)]
    pub fn judge(
        &self,
        quote: &VerifiedQuote,
        report_data: &[u8; 64],
        now: crate::UnixTime,
    ) -> Result<(), QuoteError> {
        dcap::judge(&self.dcap, quote, report_data, now)
    }

    /// One for each platform that has an entry.
    fn verifiers(self) -> Vec<Arc<dyn Verifier>> {
        let mut verifiers: Vec<Arc<dyn Verifier>> = Vec::new();
        #[cfg(feature = "sgx")]
        for kind in [crate::EvidenceType::SGX, crate::EvidenceType::TDX] {
            let identities: Vec<_> =
                self.dcap.iter().filter(|identity| identity.kind() == kind).cloned().collect();
            if !identities.is_empty() {
                verifiers.push(Arc::new(dcap::DcapVerifier { kind, identities }));
            }
        }
        if !self.trustzone.is_empty() {
            verifiers.push(Arc::new(trustzone::TrustZoneVerifier(self.trustzone)));
        }
        verifiers
    }
}

impl Policy {
    /// Accepts the evidence of these trusted applications, and these devices.
    pub fn identities(mut self, identities: Identities) -> Self {
        self.devices.extend(&identities.trustore);
        self.verifiers.extend(identities.verifiers());
        self
    }
}

fn hex<'de, D: Deserializer<'de>, const N: usize>(deserializer: D) -> Result<[u8; N], D::Error> {
    let bytes = base16ct::mixed::decode_vec(String::deserialize(deserializer)?);
    let bytes = bytes.ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| de::Error::custom(format_args!("expected {} hex digits", 2 * N)))
}
