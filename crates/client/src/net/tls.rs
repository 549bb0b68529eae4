//! Whom a client trusts for `wss://`.

use std::sync::{Arc, OnceLock};

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::Error;

/// The platform's certificate authorities, and the caller's own.
#[derive(Clone, Default)]
pub(super) struct Authorities {
    pems: Vec<Vec<u8>>,
    /// Clones share it, since the platform's are slow to read and large to hold.
    config: Arc<OnceLock<Arc<ClientConfig>>>,
}

impl Authorities {
    pub(super) fn add(&mut self, pem: Vec<u8>) {
        self.pems.push(pem);
        self.config = Arc::default();
    }

    pub(super) fn connector(&self) -> Result<TlsConnector, Error> {
        if let Some(config) = self.config.get() {
            return Ok(config.clone().into());
        }
        // The provider is named, so that the rest of the program may install any other.
        #[allow(deprecated, reason = "the channel inside has its own post-quantum key exchange")]
        let provider = crypto::ring::default_provider();
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring's provider has the default versions")
            .with_root_certificates(self.roots()?)
            .with_no_client_auth();
        // A resumed session would link two connections that a proxy keeps apart.
        config.resumption = Resumption::disabled();
        Ok(self.config.get_or_init(|| Arc::new(config)).clone().into())
    }

    fn roots(&self) -> Result<RootCertStore, Error> {
        const BAD_PEM: Error = Error::Usage("a certificate authority is no certificate in PEM");
        let mut roots = RootCertStore::empty();
        for pem in &self.pems {
            let before = roots.len();
            for certificate in CertificateDer::pem_slice_iter(pem) {
                roots.add(certificate.map_err(|_| BAD_PEM)?).map_err(|_| BAD_PEM)?;
            }
            if roots.len() == before {
                return Err(BAD_PEM);
            }
        }
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            return Err(Error::Usage("the platform has no certificate authority; add one"));
        }
        Ok(roots)
    }
}
