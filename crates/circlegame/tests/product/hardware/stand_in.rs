//! Intel's service or a PCCS on loopback, over TLS. It is also a proxy that leads only to itself.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

pub(super) const INTEL: &str = "api.trustedservices.intel.com";

/// The distribution point that Intel's root certificate names.
const ROOT_CRL: &str = "certificates.trustedservices.intel.com/IntelSGXRootCA.der";

/// A server's certificate and key, in PEM.
pub(super) struct Credentials(pub(super) String, pub(super) String);

impl Credentials {
    /// With no name, as Intel's installer makes them.
    pub(super) fn self_signed() -> Self {
        let key = KeyPair::generate().unwrap();
        Self(CertificateParams::default().self_signed(&key).unwrap().pem(), key.serialize_pem())
    }

    /// For Intel's two hosts, and the certificate of the authority that issued them.
    pub(super) fn issued() -> (Self, String) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let names = [INTEL, ROOT_CRL.split_once('/').unwrap().0].map(String::from);
        let key = KeyPair::generate().unwrap();
        let own = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
        (Self(own.pem(), key.serialize_pem()), authority.pem())
    }
}

pub(super) struct StandIn {
    pub(super) port: u16,
    /// The host and the path of each request.
    pub(super) asked: Arc<Mutex<Vec<String>>>,
}

/// By the end of a request's host and path: a header, and a body.
type Routes = HashMap<String, (String, Vec<u8>)>;

/// `platform` is the API's name for the TEE, the certificate authority, and the FMSPC.
pub(super) fn routes(collateral: &[u8], platform: [&str; 3], is_pccs: bool) -> Routes {
    let [tee, ca, fmspc] = platform;
    let collateral: Value = serde_json::from_slice(collateral).unwrap();
    let text = |name: &str| collateral[name].as_str().unwrap().to_owned();
    let der = |name| base16ct::mixed::decode_vec(text(name)).unwrap();
    let issuers = |header: &str, name: &str| {
        let chain = text(&format!("{name}_issuer_chain"));
        format!("{header}-Issuer-Chain: {}\r\n", utf8_percent_encode(&chain, NON_ALPHANUMERIC))
    };
    let signed = |key: &str, header, name: &str| {
        let signature = text(&format!("{name}_signature"));
        let body = format!(r#"{{"{key}":{},"signature":"{signature}"}}"#, text(name));
        (issuers(header, name), body.into_bytes())
    };
    let mut routes = Routes::from([
        (
            format!("/sgx/certification/v4/pckcrl?ca={ca}&encoding=der"),
            (issuers("SGX-PCK-CRL", "pck_crl"), der("pck_crl")),
        ),
        match is_pccs {
            true => (
                "/sgx/certification/v4/rootcacrl".into(),
                (String::new(), text("root_ca_crl").into()),
            ),
            false => (ROOT_CRL.into(), (String::new(), der("root_ca_crl"))),
        },
    ]);
    for stream in ["early", "standard"] {
        let tcb = format!("/{tee}/certification/v4/tcb?fmspc={fmspc}&update={stream}");
        routes.insert(tcb, signed("tcbInfo", "TCB-Info", "tcb_info"));
        let quoter = format!("/{tee}/certification/v4/qe/identity?update={stream}");
        routes.insert(quoter, signed("enclaveIdentity", "SGX-Enclave-Identity", "qe_identity"));
    }
    routes
}

impl StandIn {
    pub(super) fn start(routes: Routes, Credentials(certificate, key): &Credentials) -> Self {
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
        let certified = CertifiedKey::new(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
            provider.key_provider.load_private_key(key).unwrap(),
        );
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let this = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (config, asked) = (Arc::new(config), this.asked.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                answer(stream.unwrap(), &config, &routes, &asked).ok();
            }
        });
        this
    }
}

fn head(stream: impl Read) -> io::Result<Vec<String>> {
    let lines = BufReader::new(stream).lines();
    lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect()
}

fn answer(
    mut stream: TcpStream,
    config: &Arc<ServerConfig>,
    routes: &Routes,
    asked: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first)?;
    if first == *b"C" {
        head(&stream)?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
    let head = head(&mut stream)?;
    let host = head.iter().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let target = format!("{host}{}", head[0].split(' ').nth(1).unwrap());
    let route = routes.iter().find(|(end, _)| target.ends_with(*end));
    asked.lock().unwrap().push(target);
    let (status, (header, body)) = match route {
        Some((_, reply)) => ("200 OK", reply.clone()),
        None => ("404 Not Found", Default::default()),
    };
    write!(stream, "HTTP/1.1 {status}\r\n{header}Content-Length: {}\r\n\r\n", body.len())?;
    stream.write_all(&body)?;
    stream.flush()
}
