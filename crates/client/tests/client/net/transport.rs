//! URLs, tokens and TLS.

use std::sync::Arc;

use circlegame_client::{Client, Error, Unavailable, Untrusted};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::mock::{Mock, OnConnect, OnFrame, ask};
use crate::fixtures::{items, policy, version};

const TOKEN: &str = "s3cret-token";

/// A server with a certificate for `name`, its URL, and the authority that issued that.
async fn secure(name: &str) -> (Mock, String, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let issued =
        CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    #[allow(deprecated, reason = "it is the client's provider")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![issued.into()], key).unwrap();
    let mock = Mock::start_with(version(1), Some(Arc::new(config).into())).await;
    let url = format!("wss://127.0.0.1:{}/lists/apps?a=b", mock.port);
    (mock, url, authority.pem())
}

#[tokio::test]
async fn the_path_and_the_token_go_with_every_upgrade_over_tls() {
    let (mock, url, authority) = secure("127.0.0.1").await;
    let builder = Client::builder(url, policy()).certificate_authority(authority).token(TOKEN);
    mock.state().on_frame = [OnFrame::Close].into();
    assert_eq!(ask(&builder.connect().await.unwrap()).await, [1]);
    let requests = &mock.state().requests;
    assert_eq!(requests.len(), 2);
    for request in requests {
        assert_eq!(request.uri(), "/lists/apps?a=b");
        assert_eq!(request.headers()["authorization"], format!("Bearer {TOKEN}"));
    }
}

#[tokio::test]
async fn a_certificate_for_another_name_or_from_another_authority_gets_no_token() {
    let (misnamed, named) = (secure("other.invalid").await, secure("127.0.0.1").await);
    for (mock, url, _) in [&misnamed, &named] {
        let builder = Client::builder(url, policy()).certificate_authority(&*misnamed.2);
        let error = builder.token(TOKEN).connect().await.unwrap_err();
        assert!(matches!(error, Error::Untrusted(Untrusted::Certificate(_))), "{error:?}");
        assert!(mock.state().requests.is_empty());
    }
    let builder = Client::builder(&named.1, policy()).certificate_authority("no PEM");
    assert!(matches!(builder.connect().await, Err(Error::Usage(why)) if why.contains("PEM")));
}

#[tokio::test]
async fn a_refused_token_is_neither_tried_again_nor_shown() {
    let mock = Mock::start(version(1)).await;
    let builder = mock.builder().token(TOKEN);
    let client = builder.clone().connect().await.unwrap();
    mock.state().on_connect = [401, 401].map(OnConnect::Status).into();
    mock.state().on_frame = [OnFrame::Close].into();
    let errors = [
        client.query(&items(0..1)[0]).await.unwrap_err(),
        builder.clone().connect().await.unwrap_err(),
    ];
    assert!(errors.iter().all(|e| matches!(e, Error::Unavailable(Unavailable::Unauthorized))));
    assert_eq!(mock.state().requests.len(), 3);

    let unsound = mock.builder().token(format!("{TOKEN}\r\nHost: a")).connect().await.unwrap_err();
    assert!(matches!(unsound, Error::Usage(_)));
    assert!(!format!("{builder:?} {client:?} {errors:?} {unsound:?}").contains(TOKEN));
}

#[tokio::test]
async fn a_redirect_or_a_wrong_path_is_reported_at_once() {
    let mock = Mock::start(version(1)).await;
    for status in [302, 403, 404] {
        mock.state().on_connect = [OnConnect::Status(status)].into();
        let error = mock.builder().connect().await.unwrap_err();
        assert!(matches!(error, Error::Unavailable(Unavailable::Http(found)) if found == status));
    }
    assert!(mock.state().requests.iter().all(|r| !r.headers().contains_key("authorization")));
}
