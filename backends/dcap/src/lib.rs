//! Intel's signed statements about a platform, which an SGX or TDX server hands to its clients.

mod service;
mod tls;

use std::error::Error;
use std::path::{Path, PathBuf};

use circlegame_core::UnixTime;
use circlegame_protocol::Evidence;
use dcap_qvl::QuoteCollateralV3;
use dcap_qvl::quote::Quote;
use dcap_qvl::verify::QuoteVerifier;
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
    /// For a look at the quote alone. No client accepts such evidence.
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
        self.checked(quote, now).map_err(|error| CollateralError(error.to_string()))
    }

    /// A quote with its collateral of this moment.
    #[doc(hidden)]
    pub fn complete(&self, quote: &[u8]) -> Result<Evidence, CollateralError> {
        Ok(circlegame_protocol::quote::join(quote, &self.for_quote(quote, UnixTime::now())?))
    }

    fn checked(&self, quote: &[u8], now: UnixTime) -> Attempt<Vec<u8>> {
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
            Self::Omitted => return Ok(Vec::new()),
        };
        // A verifier prefers this to the quote's own, which would tie a file to one machine.
        collateral.pck_certificate_chain = None;
        // Debug mode is no fault of the collateral. Clients refuse it.
        let verified =
            QuoteVerifier::new_prod().allow_debug(true).verify(quote, &collateral, now.0);
        verified
            .map_err(|error| format!("what {source} gave does not verify at {now}: {error:#}"))?;
        let json = serde_json::to_vec(&collateral)?;
        if json.len() <= MAX_LEN { Ok(json) } else { Err(format!("{source} gave too much").into()) }
    }
}

fn read(path: &Path) -> Attempt<QuoteCollateralV3> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}
