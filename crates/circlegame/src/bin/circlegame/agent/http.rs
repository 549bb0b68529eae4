//! The agent's HTTP routes.

mod body;
mod origin;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_request;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use circlegame::{Answer, Error, Item, Kind, Region, Term};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use zeroize::Zeroizing;

use super::IO_TIMEOUT;
use super::listener::Listener;
use crate::live_target::LiveTarget;
use crate::query::finding::Finding;
use crate::query::output::{Details, Name, Status, json};
use body::{Budget, PasswordRequest, QueryRequest};

const MAX_HEAD_LEN: usize = 16 << 10;

struct Routes {
    target: Arc<LiveTarget>,
    region: Option<Region>,
    budget: Budget,
}

/// A request that gets no answer, and why.
struct Refusal(StatusCode, String);

pub(super) async fn serve(
    listener: Listener,
    allowed_hosts: Vec<String>,
    region: Option<Region>,
    target: Arc<LiveTarget>,
) {
    let unknown = "the routes are POST /v1/query, POST /v1/password and GET /readyz";
    let router = Router::new()
        .route("/v1/query", post(query))
        .route("/v1/password", post(password))
        .route("/readyz", get(readiness))
        .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, unknown))
        .method_not_allowed_fallback(async move || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, unknown)
        })
        .with_state(Arc::new(Routes { target, region, budget: Budget::default() }));
    let allowed_hosts: Arc<[String]> = allowed_hosts.into();
    let serve = listener.run(|stream, place| {
        let own = stream.tcp().and_then(|tcp| tcp.local_addr().ok()).map(|address| address.ip());
        let allowed = allowed_hosts.clone();
        let guard = move |request: Request| {
            std::future::ready(origin::check(request.headers(), own, &allowed).map(|()| request))
        };
        let service = TowerToHyperService::new(router.clone().layer(map_request(guard)));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IO_TIMEOUT)
            .max_buf_size(MAX_HEAD_LEN)
            .serve_connection(TokioIo::new(stream.into_async()), service);
        tokio::spawn(async move { drop((connection.await, place)) });
    });
    serve.await;
}

async fn query(State(routes): State<Arc<Routes>>, request: Request) -> Result<Response, Refusal> {
    let (bytes, charge) = routes.budget.read(request).await?;
    let QueryRequest { items, kind, region } = body::parse(&bytes, QueryRequest::SHAPE)?;
    let unknown_kind = || Refusal::bad("the kind is none that `query --kind` takes");
    let kind = kind.map(|name| Kind::named(&name).ok_or_else(unknown_kind)).transpose()?;
    let region = region.map(|code| code.parse().map_err(Refusal::bad)).transpose()?;
    let region = region.or(routes.region);

    let items = items.into_texts()?;
    // One that is no string costs a query too, as any bad item does.
    let terms = items.iter().map(|item| Term::new(item.text()).kind(kind).region(region));
    let outcomes = routes.target.look_up(&terms.collect::<Vec<_>>()).await?;
    let mut reply = String::from(r#"{"results":["#);
    for (place, (item, outcome)) in items.iter().zip(outcomes).enumerate() {
        let outcome = item.check().and_then(|()| outcome.map_err(|error| error.to_string()));
        reply.extend((place > 0).then_some(','));
        reply += &result(Some(Name::Id(item.text().as_bytes())), outcome);
    }
    Ok(json_response(StatusCode::OK, charge.until_sent(reply + "]}\n")))
}

async fn password(
    State(routes): State<Arc<Routes>>,
    request: Request,
) -> Result<Response, Refusal> {
    let (bytes, _charge) = routes.budget.read(request).await?;
    let PasswordRequest { password } = body::parse(&bytes, PasswordRequest::SHAPE)?;
    let password = Zeroizing::new(password);
    crate::password::check_len(password.len())
        .map_err(|why| Refusal::bad(format_args!("cannot use the password: {why}")))?;
    let answers = routes.target.check_all(&[Item::password(&*password)]).await?;
    Ok(json_response(StatusCode::OK, (result(None, Ok(answers[0])) + "\n").into()))
}

async fn readiness(State(routes): State<Arc<Routes>>) -> Result<&'static str, Refusal> {
    let unready = |error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format_args!("{error:#}"));
    routes.target.ready().await.map(|_| "ready\n").map_err(unready)
}

fn result(name: Option<Name<'_>>, outcome: Result<Answer, String>) -> String {
    let finding = outcome.as_ref().map_or(Finding::ERROR, Finding::new);
    json(name, finding.status, finding.details(), outcome.err())
}

fn json_response(status: StatusCode, body: Bytes) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}

impl Refusal {
    fn new(status: StatusCode, why: impl ToString) -> Self {
        Self(status, why.to_string())
    }

    fn bad(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }
}

/// The target cannot be asked: 503 if that may pass, and otherwise 502.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let status = match error.downcast_ref().is_some_and(Error::is_transient) {
            true => StatusCode::SERVICE_UNAVAILABLE,
            false => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, format_args!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json(None, Status::Error, Details::default(), Some(self.1)) + "\n";
        json_response(self.0, body.into())
    }
}
