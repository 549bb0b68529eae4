//! The limit on each token's queries.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use circlegame::{
    Client, Dictionary, Error, HostError, Policy, Reason, Server, ServerBuilder, Unavailable,
    UnixTime,
};
use circlegame_protocol::frame::MAX_QUERIES;
use circlegame_protocol::message::{Message, Refusal};
use tempfile::TempDir;

use super::reload::version;
use super::rig::rigged;
use super::wire::{ANY_PORT, Asker, Raw, counted, eventually, http_get, metric, upgrade};
use crate::support::{Desk, builder, hex, items, key, policy, resigned};

/// So long that no query comes back during a test.
const YEAR: Duration = Duration::from_hours(365 * 24);

async fn start(server: ServerBuilder, queries: u32) -> Server {
    let server = server.token("first").token("second").quota(queries.try_into().unwrap(), YEAR);
    server.bind(ANY_PORT).await.unwrap()
}

async fn ask(server: &Server, token: &str, numbers: Range<u64>) -> Result<(), Reason> {
    ask_under(server, policy(), token, numbers).await
}

/// Asks on a new connection.
async fn ask_under(
    server: &Server,
    policy: Policy,
    token: &str,
    numbers: Range<u64>,
) -> Result<(), Reason> {
    let client = Client::builder(server.url(), policy).token(token).connect().await.unwrap();
    client.query_all(&items(numbers)).await.map(drop).map_err(|error| match error {
        Error::Unavailable(Unavailable::Refused(reason)) => reason,
        error => panic!("{error}"),
    })
}

async fn asker(server: &Server) -> Asker {
    let (raw, session) = Raw::dial_with(server, "first").await.open(policy()).await;
    Asker(raw, session)
}

#[tokio::test]
async fn a_token_has_one_quota_for_all_its_connections_and_dictionaries() {
    let games = resigned(&version(1), |header| header.name = "games".into());
    let server = rigged().0.add_dictionary(Dictionary::from_bytes(&games).unwrap());
    let server = start(server, 10).await;
    assert_eq!(ask(&server, "first", 0..6).await, Ok(()));
    assert_eq!(ask(&server, "first", 0..5).await, Err(Reason::OVER_QUOTA));
    assert_eq!(ask_under(&server, policy().name("games"), "first", 0..4).await, Ok(()));
    assert_eq!(ask(&server, "first", 0..1).await, Err(Reason::OVER_QUOTA));
    assert_eq!(ask(&server, "second", 0..11).await, Err(Reason::LARGER_THAN_QUOTA));
    assert_eq!(ask(&server, "second", 0..10).await, Ok(()));

    // One refusal for each call shows that the client did not try again.
    for (reason, count) in [("over_quota", 2), ("larger_than_quota", 1)] {
        let name = format!("refusals_total{{dictionary=\"apps\",reason=\"{reason}\"}}");
        assert_eq!(metric(&server, &name).await, count);
    }
    assert!(!http_get(&server, "/metrics").await.contains("first"));
}

#[tokio::test]
async fn a_call_that_is_answered_only_in_part_is_an_error() {
    let server = start(rigged().0, 5000).await;
    assert_eq!(ask(&server, "first", 0..9000).await, Err(Reason::OVER_QUOTA));
}

#[tokio::test]
async fn a_change_to_the_token_file_restores_no_quota() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tokens");
    std::fs::write(&path, "filed\n").unwrap();
    let server = start(rigged().0.token_file(&path), 10).await;
    assert_eq!(ask(&server, "filed", 0..10).await, Ok(()));
    for (tokens, status) in [("other\n", 401), ("other\nfiled\n", 101)] {
        std::fs::write(&path, tokens).unwrap();
        eventually(async || upgrade(&server, "/", Some("Bearer filed")).await == status).await;
    }
    assert_eq!(ask(&server, "filed", 0..1).await, Err(Reason::OVER_QUOTA));
    assert_eq!(ask(&server, "other", 0..10).await, Ok(()));
}

#[tokio::test]
async fn a_request_that_hears_changed_costs_nothing() {
    let server = start(rigged().0, 10).await;
    let client = Client::builder(server.url(), policy()).token("first").connect().await.unwrap();
    server.replace(version(2)).await.unwrap();
    assert_eq!(client.query_all(&items(0..10)).await.unwrap()[0].dictionary_version(), 2);
    assert_eq!(metric(&server, "changed_requests_total").await, 1);
    assert_eq!(ask(&server, "first", 0..1).await, Err(Reason::OVER_QUOTA));
}

#[tokio::test]
async fn a_request_that_hears_busy_costs_nothing() {
    let full = MAX_QUERIES as u64;
    let (server, switches) = rigged();
    let server = start(server.max_queued_per_client(0), 1 + 2 * full as u32).await;
    let mut asker = asker(&server).await;
    switches.stalled.store(true, SeqCst);
    asker.ask(0..1).await;
    eventually(async || switches.cycles.load(SeqCst) > 0).await;
    asker.ask(0..full).await;
    asker.ask(0..full).await;
    assert_eq!(asker.hear().await, Err(Reason::BUSY));
    switches.stalled.store(false, SeqCst);
    assert_eq!(ask(&server, "first", 0..full).await, Ok(()));
    assert_eq!(ask(&server, "first", 0..1).await, Err(Reason::OVER_QUOTA));
    assert_eq!(counted(&server, "refusals", "over_quota").await, 1);
}

#[tokio::test]
async fn a_request_id_cannot_be_in_flight_twice() {
    let (server, switches) = rigged();
    let server = start(server, 10).await;
    let Asker(mut raw, mut session) = asker(&server).await;
    switches.stalled.store(true, SeqCst);
    let frame = session.ask(&items(0..1), UnixTime::now()).unwrap().1;
    raw.send(frame.clone()).await;
    raw.send(frame).await;
    let refusal = Refusal::decode(&raw.next().await).unwrap();
    assert_eq!(refusal, Refusal { request: None, reason: Reason::BAD_MESSAGE });
    switches.stalled.store(false, SeqCst);
}

#[tokio::test]
async fn a_span_of_zero_or_of_centuries_stops_the_start() {
    for span in [Duration::ZERO, Duration::MAX] {
        let server = rigged().0.token("first").quota(1.try_into().unwrap(), span);
        assert!(matches!(server.bind(ANY_PORT).await, Err(HostError::BadQuotaSpan)));
    }
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("apps.pub", key().public_key().to_string());
    builder(1).write(desk.path("apps.cgd"), &key()).unwrap();
    desk.write("token", "s3cret\n");
    desk
}

#[test]
fn the_command_names_the_quota_and_calls_nothing_clear() {
    let desk = desk();
    let server = desk.serve("apps.cgd --token-file token --quota 2/365d");
    let query = |numbers: Range<u64>| {
        let hashes: Vec<_> = numbers.map(hex).collect();
        desk.run(&format!("query {} {} --token-file token", hashes.join(" "), server.target))
    };
    query(1..4).fails_with("more queries than the token's whole quota");
    query(1..3).exits(0);
    query(1..2).fails_with("too little of the token's quota is left");
}

#[test]
fn a_quota_that_is_malformed_or_has_no_tokens_stops_the_start() {
    let desk = desk();
    let serve = |flags: &str| desk.run(&format!("serve apps.cgd --listen 127.0.0.1:0 {flags}"));
    serve("--quota 1000/1h").fails_with("has no tokens").fails_with("--token-file");
    for (quota, cause) in [
        ("1000", "such as 1000/1h"),
        ("0/1h", "from 1 to"),
        ("5000000000/1h", "from 1 to"),
        ("1000/h", "with its unit"),
        ("1000/0s", "above zero"),
        ("1000/300000d", "100 years"),
    ] {
        serve(&format!("--token-file token --quota {quota}")).fails_with(cause);
    }
}
