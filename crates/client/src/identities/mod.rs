//! The policy file: the trusted applications that a client accepts.

#[cfg(feature = "sgx")]
mod sgx;
mod trustzone;

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};

use crate::{Policy, Verifier};
#[cfg(feature = "sgx")]
pub use sgx::QuoteError;
pub use trustzone::{Board, PinError, TrustZonePin};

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
/// ```
///
/// A file can list several, so that old and new ones can serve side by side. An `sgx` entry is
/// an error in a build without the SGX verifier.
#[derive(Clone, Debug)]
pub struct Identities {
    #[cfg(feature = "sgx")]
    sgx: Vec<sgx::SgxIdentity>,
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
    sgx: Vec<sgx::SgxIdentity>,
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
            sgx: file.sgx,
            trustzone: file.trustzone,
        };
        if identities.clone().verifiers().is_empty() {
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
            sgx: Vec::new(),
            trustzone: vec![pin],
        }
    }
}

impl Identities {
    /// One for each platform that has an entry.
    fn verifiers(self) -> Vec<Arc<dyn Verifier>> {
        let mut verifiers: Vec<Arc<dyn Verifier>> = Vec::new();
        #[cfg(feature = "sgx")]
        if !self.sgx.is_empty() {
            verifiers.push(Arc::new(sgx::SgxVerifier(self.sgx)));
        }
        if !self.trustzone.is_empty() {
            verifiers.push(Arc::new(trustzone::TrustZoneVerifier(self.trustzone)));
        }
        verifiers
    }
}

impl Policy {
    /// Accepts the evidence of these trusted applications.
    pub fn identities(mut self, identities: Identities) -> Self {
        self.verifiers.extend(identities.verifiers());
        self
    }
}

fn hex<'de, D: Deserializer<'de>, const N: usize>(deserializer: D) -> Result<[u8; N], D::Error> {
    let bytes = base16ct::mixed::decode_vec(String::deserialize(deserializer)?);
    let bytes = bytes.ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| de::Error::custom(format_args!("expected {} hex digits", 2 * N)))
}
