//! Dictionaries that expire, that come from a wrong clock, or that share a version.

use std::fs;

use circlegame::{Client, Dictionary, Error, ReloadError, Server, Sim, UnixTime, Untrusted};
use tempfile::TempDir;

use super::process::Process;
use super::reload::version;
use super::rig::rigged_with;
use super::wire::{ANY_PORT, counted, eventually, http_get, http_status};
use crate::support::{Desk, item, policy, resigned};

const HOUR: i64 = 3600;
const MONTH: i64 = 30 * 24 * HOUR;

/// The file of version `n`, with its times in seconds from now.
fn dated(n: u64, built_in: i64, expires_in: i64) -> Vec<u8> {
    let from_now = |seconds| UnixTime(UnixTime::now().0.saturating_add_signed(seconds));
    resigned(&version(n), |header| {
        header.built_at = from_now(built_in);
        header.expires_at = Some(from_now(expires_in));
    })
}

fn open(bytes: Vec<u8>) -> Dictionary {
    Dictionary::from_bytes(&bytes).unwrap()
}

#[tokio::test]
async fn a_server_is_not_ready_from_an_expiry_until_a_fresh_dictionary() {
    let server = rigged_with(open(dated(1, 0, 2))).0.bind(ANY_PORT).await.unwrap();
    eventually(async || http_status(&server, "/readyz").await == 503).await;
    assert!(http_get(&server, "/readyz").await.ends_with("the dictionary has expired\n"));
    assert_eq!(http_status(&server, "/healthz").await, 200);
    let refusal = Client::connect(server.url(), policy()).await.unwrap_err();
    assert!(matches!(refusal, Error::Untrusted(Untrusted::Expired(_))), "{refusal}");

    server.replace(open(dated(2, 0, MONTH))).await.unwrap();
    assert_eq!(http_status(&server, "/readyz").await, 200);
}

#[tokio::test]
async fn the_log_tells_of_each_wrong_date() {
    let desk = Desk::new();
    desk.write("apps.cgd", dated(1, -MONTH, -HOUR));
    let (mut server, address) = Process::start(&mut desk.command("serve apps.cgd"));
    assert_eq!(server.logs("the dictionary expired at")["level"], "ERROR");

    desk.write("apps.cgd", dated(2, -MONTH, HOUR));
    let warning = server.logs("the dictionary expires soon");
    assert_eq!((&warning["level"], &warning["version"]), (&"WARN".into(), &2.into()));
    assert_eq!(http_status(&address, "/readyz").await, 200);

    desk.write("apps.cgd", dated(3, MONTH, 2 * MONTH));
    let refusal = server.logs("refused a new dictionary");
    assert_eq!(refusal["reason"], "future_dated");
    assert!(refusal["error"].as_str().unwrap().contains("dated in the future"));

    let (mut restarted, _) = Process::start(&mut desk.command("serve apps.cgd"));
    assert_eq!(restarted.logs("the dictionary is dated in the future")["level"], "ERROR");
}

#[tokio::test]
async fn a_future_dated_build_does_not_block_the_next() {
    let server = rigged_with(version(1)).0.bind(ANY_PORT).await.unwrap();
    let refusal = server.replace(open(dated(9, 2 * HOUR, MONTH))).await;
    assert!(matches!(refusal, Err(ReloadError::FutureDated(_))));
    server.replace(open(dated(2, HOUR / 2, MONTH))).await.unwrap();
    assert_eq!(http_status(&server, "/readyz").await, 200);
}

#[tokio::test]
async fn a_start_on_a_future_dated_build_allows_one_step_back() {
    let server = rigged_with(open(dated(9, MONTH, 2 * MONTH))).0.bind(ANY_PORT).await.unwrap();
    assert_eq!(http_status(&server, "/readyz").await, 503);
    server.replace(version(3)).await.unwrap();
    assert_eq!(http_status(&server, "/readyz").await, 200);
    let client = Client::connect(server.url(), policy()).await.unwrap();
    assert_eq!(client.query(&item(0)).await.unwrap().dictionary_version(), 3);
    assert!(matches!(server.replace(version(2)).await, Err(ReloadError::Older { .. })));
}

#[tokio::test]
async fn a_future_dated_file_is_taken_once_the_clock_has_caught_up() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    let server = Server::builder(version(1), Sim::new()).watch(&path).bind(ANY_PORT).await.unwrap();
    // A slow machine may see the file too late to refuse it, and then needs another try.
    for n in 2.. {
        fs::write(&path, dated(n, HOUR + n as i64, MONTH)).unwrap();
        server.reload();
        eventually(async || server.dictionary().version() == n).await;
        if counted(&server, "reload_failures", "future_dated").await > 0 {
            break;
        }
        assert!(n < 10, "none was refused");
    }
}

#[tokio::test]
async fn builds_that_share_a_version_follow_only_in_the_order_of_their_times() {
    let now = UnixTime::now().0;
    let build = |contents, age: u64| {
        open(resigned(&version(contents), |header| {
            (header.version, header.built_at) = (7, UnixTime(now - age));
        }))
    };
    let server = rigged_with(build(2, 1)).0.bind(ANY_PORT).await.unwrap();
    assert!(matches!(server.replace(build(1, 1)).await, Err(ReloadError::SameVersion(7))));
    assert!(matches!(server.replace(build(1, 2)).await, Err(ReloadError::Older { .. })));
    assert_eq!(server.dictionary().entries(), 1002);
    server.replace(build(3, 0)).await.unwrap();
    assert_eq!(server.dictionary().entries(), 1003);
}
