//! The one HTTP request on each connection: an operator's route, or an upgrade to WebSocket.

use std::slice;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_TYPE, RETRY_AFTER, SEC_WEBSOCKET_PROTOCOL, WWW_AUTHENTICATE,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use circlegame_protocol::token::{self, SUBPROTOCOL};
use tokio::sync::mpsc::UnboundedSender;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::connection::Upgrade;
use super::state::ServerState;
use crate::server::catalog::{Catalog, ServedDictionary};
use crate::server::metrics::{self, DictionaryGauges};
use crate::server::validity::Validity;
use crate::server::worker::WorkerPool;

/// `upgrades` gets each connection that is about to become a WebSocket.
pub(super) fn router(state: Arc<ServerState>, upgrades: UnboundedSender<Upgrade>) -> Router {
    Router::new()
        .route("/healthz", any(health))
        .route("/readyz", any(readiness))
        .route("/metrics", any(metrics_page))
        // At any other path, so that a proxy need not rewrite it.
        .fallback(move |state, request| websocket(state, request, upgrades))
        .layer(map_response(close_unless_upgraded))
        .with_state(state)
}

/// One dictionary whose workers all hang is enough to fail, since only a restart brings it back.
async fn health(State(state): State<Arc<ServerState>>) -> Response {
    let dictionaries = state.catalog().into_iter().flat_map(|catalog| &catalog.0);
    let hung: String = (dictionaries.filter(|served| served.pool.is_exhausted()))
        .map(|served| line_about(served, "every worker hangs: restart the server"))
        .collect();
    if hung.is_empty() { "ok\n".into_response() } else { unavailable(hung) }
}

/// A full server is ready, or an overload would take every replica out of its balancer at once.
/// Likewise one ready dictionary is enough, unless `?dictionary=NAME` asks about another.
async fn readiness(State(state): State<Arc<ServerState>>, uri: Uri) -> Result<Response, Denial> {
    let catalog = open_catalog(&state)?;
    let mut parameters = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let named =
        parameters.find(|(key, _)| key == "dictionary").map(|(_, name)| catalog.find(&name));
    let asked = match named {
        None => &catalog.0[..],
        Some(Some(served)) => slice::from_ref(served),
        Some(None) => {
            return Ok((StatusCode::NOT_FOUND, "no dictionary has that name\n").into_response());
        }
    };
    let mut text = String::new();
    let mut is_any_ready = false;
    for served in asked {
        let obstacle = why_not_ready(&served.pool);
        is_any_ready |= obstacle.is_none();
        text += &line_about(served, obstacle.unwrap_or("ready"));
    }
    Ok(if is_any_ready { text.into_response() } else { unavailable(text) })
}

fn why_not_ready(pool: &WorkerPool) -> Option<&'static str> {
    if pool.ready() == 0 {
        return Some("no trusted application is ready");
    }
    match Validity::of(pool.dictionary().info()) {
        Validity::Valid | Validity::ExpiresSoon(_) => None,
        Validity::Expired(_) => Some("the dictionary has expired"),
        Validity::FutureDated(_) => Some("the dictionary is dated in the future"),
    }
}

fn line_about(served: &ServedDictionary, text: &str) -> String {
    match &served.label {
        Some(name) => format!("{name}: {text}\n"),
        None => format!("{text}\n"),
    }
}

async fn metrics_page(State(state): State<Arc<ServerState>>) -> impl IntoResponse {
    let workers = state.limits.workers.get();
    let gauges = |pool: &WorkerPool| DictionaryGauges {
        queued: pool.queued(),
        workers,
        workers_ready: pool.ready(),
        workers_awaiting_key: pool.awaiting_key(),
        workers_resident: pool.resident(),
        workers_with_oram: pool.with_oram(),
        dictionary: Some(pool.dictionary()),
    };
    let loading = DictionaryGauges { workers, ..Default::default() };
    let dictionaries: Vec<_> = match state.catalog() {
        Some(all) => all.0.iter().map(|served| (&*served.metrics, gauges(&served.pool))).collect(),
        None => state.metrics.only().map(|only| (only, loading)).into_iter().collect(),
    };
    let page = state.metrics.render(state.connections(), &dictionaries);
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], page)
}

/// It does not use axum's WebSocket, which hides the raw stream that the limit on frames reads.
async fn websocket(
    State(state): State<Arc<ServerState>>,
    request: Request,
    upgrades: UnboundedSender<Upgrade>,
) -> Result<Response, Denial> {
    let Ok(mut response) = create_response_with_body(&request, Body::empty) else {
        let hint = "this is a circlegame server; use a WebSocket\n";
        return Ok((StatusCode::NOT_FOUND, hint).into_response());
    };
    // A browser hangs up unless the server picks one of the subprotocols that it offered.
    if subprotocols(request.headers()).any(|offered| offered == SUBPROTOCOL) {
        response
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    let upgrade = admit(request, &state).inspect_err(|denial| {
        state.metrics.denials.count(denial.label());
        tracing::debug!(reason = denial.label(), "turned a connection away");
    })?;
    upgrades.send(upgrade).ok();
    Ok(response)
}

fn admit(request: Request, state: &ServerState) -> Result<Upgrade, Denial> {
    let token = shown_token(request.headers()).and_then(|token| state.tokens.identify(&token));
    if token.is_none() && state.tokens.are_required() {
        return Err(Denial::Unauthorized);
    }
    // A server that is not ready may be waiting for the key that this connection brings. And a
    // client should see for itself that the dictionary is out of date, rather than retry.
    let catalog = open_catalog(state)?.clone();
    if catalog.0.iter().all(|served| served.pool.living() == 0) {
        return Err(Denial::NotReady);
    }
    let slot = state.take_slot().ok_or(Denial::Full)?;
    Ok(Upgrade { stream: hyper::upgrade::on(request), catalog, token, slot })
}

/// The bearer token in `Authorization`, or else the first among the subprotocols.
fn shown_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let words = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let in_header = bearer.map(|(_, token)| token.trim().into());
    in_header.or_else(|| subprotocols(headers).find_map(token::from_subprotocol))
}

fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter();
    lists.flat_map(|list| list.to_str().unwrap_or_default().split(',')).map(str::trim)
}

/// The dictionaries, if the server takes new work.
fn open_catalog(state: &ServerState) -> Result<&Arc<Catalog>, Denial> {
    if state.is_draining() {
        return Err(Denial::Draining);
    }
    state.catalog().ok_or(Denial::NotReady)
}

async fn close_unless_upgraded(mut response: Response) -> Response {
    response.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
    response
}

/// Why a client is turned away.
#[derive(Clone, Copy)]
enum Denial {
    Unauthorized,
    Draining,
    NotReady,
    Full,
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
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthorized => {
                let why = "a valid bearer token is needed\n";
                (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response()
            }
            Self::Draining => unavailable("shutting down\n"),
            Self::NotReady => unavailable("no trusted application is ready\n"),
            Self::Full => unavailable("busy: too many connections\n"),
        }
    }
}

fn unavailable(why: impl IntoResponse) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], why).into_response()
}
