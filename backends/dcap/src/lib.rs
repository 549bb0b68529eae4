//! Intel's signed statements about a platform, which an SGX or TDX server hands to its clients.

mod service;
mod tls;

use std::error::Error;
use std::path::{Path, PathBuf};

use circlegame_client::{UnixTime, VerifiedQuote};
use circlegame_protocol::Evidence;
use circlegame_protocol::quote::join;
use dcap_qvl::QuoteCollateralV3;
use dcap_qvl::quote::Quote;
pub use service::CollateralService;

/// Leaves room for the quote in the protocol's largest offer.
const MAX_LEN: usize = 192 << 10;

/// The kind of a quote's certification data that holds the platform's certificate.
const PCK_CHAIN: u16 = 5;

/// Where a server gets its collateral. It looks again each time that it renews its quote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Collateral {
    /// A JSON file from `circlegame collateral`, in the form of `dcap-qvl`'s `QuoteCollateralV3`.
    File(PathBuf),
    /// A caching service with Intel's API, such as `https://localhost:8081`.
    Pccs(String),
    /// Intel's own service, or one with settings of its own.
    Service(CollateralService),
    /// For a server that is only to show its quote. No client accepts such evidence.
    #[doc(hidden)]
    Omitted,
}

/// The collateral cannot be had, or clients would reject it.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the collateral: {0}")]
pub struct CollateralError(String);

type Attempt<T> = Result<T, Box<dyn Error>>;

impl Collateral {
    /// The collateral for a quote, as JSON. It is traced to Intel's root as a client will trace it,
    /// so that the operator hears of a fault first.
    pub fn for_quote(&self, quote: &[u8], now: UnixTime) -> Result<Vec<u8>, CollateralError> {
        self.verified(quote, now).map(|(json, _)| json)
    }

    /// The same, and what a client will make of the two.
    #[doc(hidden)]
    pub fn verified(
        &self,
        quote: &[u8],
        now: UnixTime,
    ) -> Result<(Vec<u8>, VerifiedQuote), CollateralError> {
        self.checked(quote, now).map_err(|error| CollateralError(error.to_string()))
    }

    /// A quote with its collateral of this moment.
    #[doc(hidden)]
    pub fn complete(&self, quote: &[u8]) -> Result<Evidence, CollateralError> {
        if matches!(self, Self::Omitted) {
            return Ok(join(quote, &[]));
        }
        let now = UnixTime::now();
        let (json, verified) = self.verified(quote, now)?;
        if let Some(warning) = self.age_warning(&verified, now) {
            tracing::warn!("{warning}");
        }
        Ok(join(quote, &json))
    }

    /// For an operator whose evaluation is growing old, unless an old one was asked for.
    #[doc(hidden)]
    pub fn age_warning(&self, quote: &VerifiedQuote, now: UnixTime) -> Option<String> {
        quote.age_warning(now).filter(|_| !self.is_standard_stream())
    }

    /// Whether an old evaluation was asked for.
    #[doc(hidden)]
    pub fn is_standard_stream(&self) -> bool {
        matches!(self, Self::Service(service) if service.is_standard)
    }

    fn checked(&self, quote: &[u8], now: UnixTime) -> Attempt<(Vec<u8>, VerifiedQuote)> {
        let parsed = Quote::parse(quote).map_err(|error| format!("that is no quote: {error:#}"))?;
        if parsed.inner_cert_type() != PCK_CHAIN {
            return Err(
                "the quote lacks the platform's certificate; install Intel's quote provider, \
                        and point /etc/sgx_default_qcnl.conf at a PCCS that knows the platform"
                    .into(),
            );
        }
        let (source, mut collateral) = match self {
            Self::File(path) => {
                let name = path.display().to_string();
                let collateral = read(path).map_err(|error| format!("{name}: {error}"))?;
                (name, collateral)
            }
            Self::Pccs(url) => (url.clone(), CollateralService::new(url).fetch(&parsed)?),
            Self::Service(service) => (service.url.clone(), service.fetch(&parsed)?),
            Self::Omitted => return Err("it has no source".into()),
        };
        // A verifier prefers this to the quote's own, which would tie a file to one machine.
        collateral.pck_certificate_chain = None;
        let json = serde_json::to_vec(&collateral)?;
        if json.len() > MAX_LEN {
            return Err(format!("{source} gave too much").into());
        }
        let verified = VerifiedQuote::new(&join(quote, &json).data, now);
        Ok((json, verified.map_err(|error| format!("with what {source} gave at {now}, {error}"))?))
    }
}

fn read(path: &Path) -> Attempt<QuoteCollateralV3> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}
