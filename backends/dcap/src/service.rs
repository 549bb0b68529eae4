//! Intel's API for collateral. `dcap-qvl` can fetch too, but only with a second TLS stack and a DNS
//! resolver of its own.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use base16ct::mixed::decode_vec;
use dcap_qvl::quote::Quote;
use dcap_qvl::{QuoteCollateralV3, intel};
use percent_encoding::percent_decode;
use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Proxy};

use crate::tls::{self, Tls};
use crate::{Attempt, MAX_LEN};

const INTEL: &str = "https://api.trustedservices.intel.com";

/// The distribution point in Intel's root certificate, which is the only root that verifies.
const ROOT_CRL: &str = "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der";

const TIMEOUT: Duration = Duration::from_secs(10);

/// A service with Intel's API, and how to ask it.
#[derive(Clone, Debug)]
pub struct CollateralService {
    pub(crate) url: String,
    certificate: Option<PathBuf>,
    proxy: Option<String>,
    pub(crate) is_standard: bool,
}

/// Intel signs the body's exact text, so it must not be parsed and written again.
#[derive(Deserialize)]
struct Signed {
    #[serde(alias = "tcbInfo", alias = "enclaveIdentity")]
    body: Box<RawValue>,
    signature: String,
}

struct Reply {
    body: Vec<u8>,
    /// The certificates of whoever signed the body, if a header has them.
    issuers: String,
}

impl CollateralService {
    /// A caching service, such as `https://localhost:8081`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), certificate: None, proxy: None, is_standard: false }
    }

    /// Intel's own, which needs no account for collateral.
    pub fn intel() -> Self {
        Self::new(INTEL)
    }

    /// Trusts only the certificates in this PEM file, in place of the platform's authorities. The
    /// service's own certificate is accepted whatever names it holds.
    pub fn certificate(self, path: impl Into<PathBuf>) -> Self {
        Self { certificate: Some(path.into()), ..self }
    }

    /// Goes through this HTTP proxy, in place of the one in `HTTPS_PROXY`. A service on this machine
    /// is always asked directly.
    pub fn proxy(self, url: impl Into<String>) -> Self {
        Self { proxy: Some(url.into()), ..self }
    }

    /// Asks for Intel's standard stream, which lags the early one by a year. Clients refuse it unless
    /// their policy raises `max-tcb-age-days`.
    pub fn standard_stream(self) -> Self {
        Self { is_standard: true, ..self }
    }

    pub(crate) fn fetch(&self, quote: &Quote) -> Attempt<QuoteCollateralV3> {
        let own = self.certificate.as_deref().map(tls::read).transpose()?;
        let tls = Tls::trusting(own.clone().unwrap_or_else(tls::platform_authorities))?;
        let base = self.url.trim_end_matches('/');
        let base = base.trim_end_matches("/sgx/certification/v4");
        let base = base.trim_end_matches("/tdx/certification/v4");
        let url = |tee: &str, path: &str| format!("{base}/{tee}/certification/v4/{path}");
        let get = |url: &str| self.get(&tls, url).map_err(|error| format!("{url}: {error}"));
        let get_signed = |path: &str| -> Attempt<(String, Vec<u8>, String)> {
            let tee = if quote.header.is_sgx() { "sgx" } else { "tdx" };
            let stream = if self.is_standard { "standard" } else { "early" };
            let url = url(tee, &format!("{path}update={stream}"));
            let Reply { body, issuers } = get(&url)?;
            let Signed { body, signature } =
                serde_json::from_slice(&body).map_err(|error| format!("{url}: {error}"))?;
            let signature = decode_vec(signature).map_err(|_| format!("{url}: a bad signature"))?;
            Ok((body.get().into(), signature, issuers))
        };
        // Services differ in whether they send a revocation list raw or in hex.
        let raw = |list: Vec<u8>| decode_vec(list.trim_ascii()).unwrap_or(list);

        let ca = intel::quote_ca(quote)?.as_id_str();
        let fmspc = base16ct::upper::encode_string(&intel::quote_fmspc(quote)?);
        let pck_crl = get(&url("sgx", &format!("pckcrl?ca={ca}&encoding=der")))?;
        let (tcb_info, tcb_info_signature, tcb_info_issuer_chain) =
            get_signed(&format!("tcb?fmspc={fmspc}&"))?;
        let (qe_identity, qe_identity_signature, qe_identity_issuer_chain) =
            get_signed("qe/identity?")?;
        // Only a PCCS has this route.
        let root_crl = get(&url("sgx", "rootcacrl")).or_else(|first| -> Attempt<Reply> {
            let tls =
                Tls::trusting([own.unwrap_or_default(), tls::platform_authorities()].concat())?;
            Ok(self
                .get(&tls, ROOT_CRL)
                .map_err(|error| format!("{first}; and {ROOT_CRL}: {error}"))?)
        })?;
        Ok(QuoteCollateralV3 {
            pck_crl_issuer_chain: pck_crl.issuers,
            root_ca_crl: raw(root_crl.body),
            pck_crl: raw(pck_crl.body),
            tcb_info_issuer_chain,
            tcb_info,
            tcb_info_signature,
            qe_identity_issuer_chain,
            qe_identity,
            qe_identity_signature,
            pck_certificate_chain: None,
        })
    }

    fn get(&self, tls: &Tls, url: &str) -> Attempt<Reply> {
        let proxy = match &self.proxy {
            _ if is_on_this_machine(&url.parse()?) => None,
            Some(proxy) => Some(Proxy::new(proxy)?),
            None => Proxy::try_from_env(),
        };
        let config = Agent::config_builder().proxy(proxy).timeout_global(Some(TIMEOUT)).build();
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(tls.clone());
        let agent = Agent::with_parts(config, connector, DefaultResolver::default());

        let mut response = agent.get(url).call()?;
        let issuers =
            response.headers().iter().find(|(name, _)| name.as_str().ends_with("issuer-chain"));
        let issuers = percent_decode(issuers.map_or(&[], |(_, value)| value.as_bytes()));
        let issuers = issuers.decode_utf8()?.into();
        let body = response.body_mut().with_config().limit(MAX_LEN as u64).read_to_vec()?;
        Ok(Reply { body, issuers })
    }
}

fn is_on_this_machine(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
