//! The one HTTP request on each connection: an operator's route, or an upgrade to WebSocket.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{
    AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::validity::Validity;
use super::{Shared, metrics};

/// The longest request head.
const MAX_HEAD_LEN: usize = 16 << 10;

type Response = hyper::Response<Full<Bytes>>;

/// A connection that has become a WebSocket, with its place among them.
pub(super) type Admitted = (Upgraded, OwnedSemaphorePermit);

/// Why a client is turned away.
#[derive(Clone, Copy)]
enum Denial {
    Unauthorized,
    Draining,
    NotReady,
    Full,
}

pub(super) async fn serve(stream: TcpStream, shared: Arc<Shared>) -> Option<Admitted> {
    stream.set_nodelay(true).ok();
    let upgrade = OnceLock::new();
    let service = service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(respond(request, &shared, &upgrade)))
    });
    let mut http = http1::Builder::new();
    let exchange = http.max_buf_size(MAX_HEAD_LEN).serve_connection(TokioIo::new(stream), service);
    let outcome = timeout(shared.limits.handshake, exchange.with_upgrades()).await;
    outcome.inspect_err(|_| shared.metrics.timeouts.count("request")).ok()?.ok()?;
    let (upgrade, place) = upgrade.into_inner()?;
    Some((upgrade.await.ok()?, place))
}

fn respond(
    mut request: Request<Incoming>,
    shared: &Shared,
    upgrade: &OnceLock<(OnUpgrade, OwnedSemaphorePermit)>,
) -> Response {
    match request.uri().path() {
        "/healthz" => text(StatusCode::OK, "ok\n"),
        "/readyz" => readiness(shared),
        "/metrics" => {
            let response = text(StatusCode::OK, metrics::render(shared));
            with_header(response, CONTENT_TYPE, metrics::CONTENT_TYPE)
        }
        // At any other path, so that a proxy need not rewrite it.
        _ => {
            let Ok(response) = create_response_with_body(&request, Full::default) else {
                return text(
                    StatusCode::NOT_FOUND,
                    "this is a circlegame server; use a WebSocket\n",
                );
            };
            match admit(&request, shared) {
                Ok(place) => {
                    upgrade.get_or_init(|| (hyper::upgrade::on(&mut request), place));
                    response
                }
                Err(denial) => {
                    shared.metrics.denials.count(denial.label());
                    tracing::debug!(reason = denial.label(), "turned a connection away");
                    denial.response()
                }
            }
        }
    }
}

fn admit(request: &Request<Incoming>, shared: &Shared) -> Result<OwnedSemaphorePermit, Denial> {
    if !shared.tokens.admit(request.headers().get(AUTHORIZATION)) {
        return Err(Denial::Unauthorized);
    }
    // A server that is not ready may be waiting for the key that this connection brings. And a
    // client should see for itself that the dictionary is out of date, rather than retry.
    availability(shared, shared.living_workers())?;
    shared.places.clone().try_acquire_owned().map_err(|_| Denial::Full)
}

/// A full server is ready, or an overload would take every replica out of its balancer at once.
fn readiness(shared: &Shared) -> Response {
    if let Err(denial) = availability(shared, shared.ready_workers()) {
        return denial.response();
    }
    match Validity::of(shared.dictionary().info()) {
        Validity::Valid | Validity::ExpiresSoon(_) => text(StatusCode::OK, "ready\n"),
        Validity::Expired(_) => unavailable("the dictionary has expired\n"),
        Validity::FutureDated(_) => unavailable("the dictionary is dated in the future\n"),
    }
}

fn availability(shared: &Shared, workers: usize) -> Result<(), Denial> {
    if shared.is_draining() {
        return Err(Denial::Draining);
    }
    if workers > 0 { Ok(()) } else { Err(Denial::NotReady) }
}

impl Denial {
    fn label(self) -> &'static str {
        match self {
            Self::Unauthorized => "unauthorized",
            Self::Draining => "draining",
            Self::NotReady => "not_ready",
            Self::Full => "full",
        }
    }

    fn response(self) -> Response {
        match self {
            Self::Unauthorized => {
                let response = text(StatusCode::UNAUTHORIZED, "a valid bearer token is needed\n");
                with_header(response, WWW_AUTHENTICATE, "Bearer")
            }
            Self::Draining => unavailable("shutting down\n"),
            Self::NotReady => unavailable("no trusted application is ready\n"),
            Self::Full => unavailable("busy: too many connections\n"),
        }
    }
}

fn unavailable(why: &'static str) -> Response {
    with_header(text(StatusCode::SERVICE_UNAVAILABLE, why), RETRY_AFTER, "1")
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let response = with_header(response, CONTENT_TYPE, "text/plain; charset=utf-8");
    with_header(response, CONNECTION, "close")
}

fn with_header(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}
