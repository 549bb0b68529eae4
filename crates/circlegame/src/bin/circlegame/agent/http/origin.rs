//! Keeps web pages from asking through their visitor's agent.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use super::Refusal;

/// `own` is the address that the client reached. A Unix socket has none, and no browser reaches it.
pub(super) fn check(
    headers: &HeaderMap,
    own: Option<IpAddr>,
    allowed: &[String],
) -> Result<(), Refusal> {
    let refuse = |why| Err(Refusal::new(StatusCode::FORBIDDEN, why));
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // A page can point a name of its own at loopback, and so become this origin.
    if own.is_some_and(|own| !is_own_host(host, own, allowed)) {
        return refuse("the Host header does not name this agent (see --allow-host)");
    }
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return refuse("the agent answers no web page");
    }
    Ok(())
}

fn is_own_host(host: &str, own: IpAddr, allowed: &[String]) -> bool {
    let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    let is_own = |ip: IpAddr| ip.to_canonical().is_loopback() || ip == own.to_canonical();
    let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
    name.parse().is_ok_and(is_own) || names.any(|known| known.eq_ignore_ascii_case(name))
}
