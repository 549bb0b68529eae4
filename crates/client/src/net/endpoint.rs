//! From a URL to an open WebSocket.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use circlegame_protocol::token;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::{TlsConnector, rustls};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::{Error as WsError, ProtocolError};
use tokio_tungstenite::tungstenite::http::header::{AUTHORIZATION, HeaderValue};
use tokio_tungstenite::tungstenite::http::{StatusCode, Uri};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use zeroize::Zeroizing;

use super::proxy::Proxy;
use super::tcp::SignalFree;
use super::tls::Authorities;
use crate::session::MAX_MESSAGE_LEN;
use crate::{Error, Unavailable, Untrusted};

const BAD_URL: Error =
    Error::Usage("a server's URL looks like ws://HOST:PORT or wss://HOST:PORT/PATH");

pub(super) type WebSocket = WebSocketStream<Box<dyn Transport>>;

/// TCP, with or without TLS.
pub(super) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

#[derive(Clone)]
pub(super) struct Endpoint {
    uri: Uri,
    host: String,
    port: u16,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    authorization: Option<HeaderValue>,
    proxy: Option<Proxy>,
}

impl Endpoint {
    pub(super) fn new(
        url: &str,
        token: Option<&str>,
        authorities: &Authorities,
        proxy: Option<Proxy>,
    ) -> Result<Self, Error> {
        let uri: Uri = url.parse().map_err(|_| BAD_URL)?;
        let (is_secure, default_port) = match uri.scheme_str() {
            Some("ws") => (false, 80),
            Some("wss") => (true, 443),
            _ => return Err(BAD_URL),
        };
        let authority = uri.authority().filter(|found| !found.host().is_empty()).ok_or(BAD_URL)?;
        if authority.as_str().contains('@') {
            return Err(Error::Usage("a server's URL takes no user or password; use a token"));
        }
        // `Uri` reads a bad port as none, which would send the token to another service.
        let has_port = authority.as_str() != authority.host();
        let port = if has_port { authority.port_u16().ok_or(BAD_URL)? } else { default_port };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let secure = || {
            let name = ServerName::try_from(host.clone()).map_err(|_| BAD_URL)?;
            Ok::<_, Error>((authorities.connector()?, name))
        };
        let tls = is_secure.then(secure).transpose()?;
        Ok(Self { uri, host, port, tls, authorization: token.map(bearer).transpose()?, proxy })
    }

    pub(super) async fn dial(&self) -> Result<WebSocket, Error> {
        let mut request = (&self.uri).into_client_request().map_err(|_| BAD_URL)?;
        request.headers_mut().extend(self.authorization.clone().map(|to| (AUTHORIZATION, to)));
        let transport = self.transport().await.map_err(|error| self.explain(error))?;
        let config = WebSocketConfig::default()
            .read_buffer_size(16 << 10)
            .max_write_buffer_size(1 << 20)
            .max_frame_size(Some(MAX_MESSAGE_LEN))
            .max_message_size(Some(MAX_MESSAGE_LEN));
        let upgraded = client_async_with_config(request, transport, Some(config)).await;
        upgraded.map(|(socket, _)| socket).map_err(|error| match error {
            WsError::Http(response) => match response.status() {
                StatusCode::UNAUTHORIZED => Unavailable::Unauthorized.into(),
                status => Unavailable::Http(status.as_u16()).into(),
            },
            WsError::Protocol(ProtocolError::HandshakeIncomplete) => {
                Unavailable::Disconnected.into()
            }
            WsError::Io(error) => self.explain(error),
            error => self.explain(io::Error::other(error)),
        })
    }

    async fn transport(&self) -> io::Result<Box<dyn Transport>> {
        let stream = match &self.proxy {
            Some(proxy) => proxy.connect(self.uri.host().unwrap_or_default(), self.port).await?,
            None => TcpStream::connect((&*self.host, self.port)).await?,
        };
        stream.set_nodelay(true).ok();
        let stream = SignalFree(stream);
        Ok(match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), stream).await?),
            None => Box::new(stream),
        })
    }

    fn explain(&self, error: io::Error) -> Error {
        let kind = error.kind();
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
        // With several shards, the caller needs to know which.
        let placed = format!("{} port {}: {error}", self.host, self.port);
        let placed = Arc::new(io::Error::new(kind, placed));
        match (cause, kind) {
            (Some(rustls::Error::InvalidCertificate(_)), _) => {
                Untrusted::Certificate(placed).into()
            }
            (_, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof) => {
                Unavailable::Disconnected.into()
            }
            _ => Unavailable::Connect(placed).into(),
        }
    }
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    let value = HeaderValue::from_str(&Zeroizing::new(["Bearer ", token].concat())).ok();
    let mut value = value.filter(|_| token::is_sound(token)).ok_or(Error::Usage(token::RULE))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(url: &str) -> Option<(String, u16)> {
        Endpoint::new(url, None, &Authorities::default(), None).ok().map(|to| (to.host, to.port))
    }

    #[test]
    fn a_url_gives_its_host_and_port() {
        assert_eq!(place("ws://a.example/b?c=d"), Some(("a.example".into(), 80)));
        assert_eq!(place("ws://[::1]:7878"), Some(("::1".into(), 7878)));
        for bad in ["", "a:1", "http://a:1", "ws://", "ws://:1", "ws://a:78780", "ws://u:p@a:1"] {
            assert_eq!(place(bad), None, "{bad}");
        }
    }
}
