//! A tunnel through a SOCKS5 or an HTTP proxy.

use std::io;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::http::Uri;
use tower_service::Service;

use crate::Error;

const BAD_URL: Error = Error::Usage(
    "a proxy's URL looks like socks5://HOST:PORT or http://HOST:PORT, with any USER:PASSWORD@ \
     before the host",
);

#[derive(Clone)]
pub(super) struct Proxy(Intercept);

impl Proxy {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        let is_known = ["socks5://", "socks5h://", "http://"].iter().any(|it| url.starts_with(it));
        let for_all = Matcher::builder().all(url).build_strict().map_err(|_| BAD_URL)?;
        let proxy = for_all.intercept(&Uri::from_static("http://server"));
        proxy.filter(|it| is_known && it.uri().port().is_some()).map(Self).ok_or(BAD_URL)
    }

    /// The proxy resolves the server's name, or a resolver would see who asks.
    pub(super) async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let server: Uri = format!("tcp://{host}:{port}").parse().map_err(io::Error::other)?;
        let proxy = self.0.uri();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        let opened = if proxy.scheme_str() == Some("http") {
            let mut tunnel = Tunnel::new(proxy.clone(), tcp);
            if let Some(credentials) = self.0.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.call(server).await.map_err(|error| error.to_string())
        } else {
            let mut socks = SocksV5::new(proxy.clone(), tcp);
            if let Some((user, password)) = self.0.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.call(server).await.map_err(|error| error.to_string())
        };
        let failed = |why| io::Error::other(format!("through the proxy {proxy}: {why}"));
        opened.map(|stream| stream.into_inner()).map_err(failed)
    }
}
