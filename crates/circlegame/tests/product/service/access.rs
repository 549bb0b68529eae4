//! Bearer tokens, paths, and what the metrics show.

use circlegame::HostError;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::connect_async;

use super::rig::{rigged, rigged_with};
use super::wire::{ANY_PORT, Asker, counted, eventually, http_get, http_status, upgrade};
use crate::support::{builder, dictionary};

#[tokio::test]
async fn only_a_whole_listed_token_opens_a_websocket() {
    let server = rigged().0.token("first").token("second").bind(ANY_PORT).await.unwrap();
    for good in ["Bearer first", "bearer second"] {
        assert_eq!(upgrade(&server, "/", Some(good)).await, 101);
    }
    for bad in ["Bearer firs", "Bearer first1", "Bearer FIRST", "Basic first", "Bearer", "first"] {
        assert_eq!(upgrade(&server, "/", Some(bad)).await, 401, "{bad}");
    }
    assert_eq!(upgrade(&server, "/", None).await, 401);
    assert_eq!(counted(&server, "denied_connections", "unauthorized").await, 7);
    assert_eq!(http_status(&server, "/readyz").await, 200);
}

#[tokio::test]
async fn a_token_file_is_followed_and_never_leaves_the_server_open() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tokens");
    let start = async || rigged().0.token_file(&path).bind(ANY_PORT).await;
    assert!(matches!(start().await, Err(HostError::File(..))));
    for bad in ["# none\n", "two words\n"] {
        std::fs::write(&path, bad).unwrap();
        assert!(matches!(start().await, Err(HostError::File(..))));
    }
    assert!(matches!(rigged().0.token("").bind(ANY_PORT).await, Err(HostError::BadToken)));

    std::fs::write(&path, "# phones\r\nold\r\n").unwrap();
    let server = start().await.unwrap();
    assert_eq!(upgrade(&server, "/", Some("Bearer old")).await, 101);
    std::fs::write(&path, "new\n").unwrap();
    eventually(async || upgrade(&server, "/", Some("Bearer new")).await == 101).await;
    assert_eq!(upgrade(&server, "/", Some("Bearer old")).await, 401);

    std::fs::write(&path, "").unwrap();
    // The file is read before any reload, so it has been by the time that this returns.
    server.replace(super::reload::version(2)).await.unwrap();
    assert_eq!(upgrade(&server, "/", None).await, 401);
    assert_eq!(upgrade(&server, "/", Some("Bearer new")).await, 101);
}

#[tokio::test]
async fn any_path_but_the_three_routes_takes_a_websocket() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    for (path, status) in [("/", 101), ("/lists/apps?x=1", 101), ("/metrics/x", 101)] {
        assert_eq!(upgrade(&server, path, None).await, status);
    }
    for route in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(upgrade(&server, route, None).await, 200);
    }
}

#[tokio::test]
async fn an_upgrade_keeps_its_connection_and_a_long_request_is_refused() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    let (_socket, response) = connect_async(server.url()).await.unwrap();
    let mut headers: Vec<_> = response.headers().keys().map(|name| name.as_str()).collect();
    headers.sort_unstable();
    assert_eq!(headers, ["connection", "date", "sec-websocket-accept", "upgrade"]);

    let mut stream = TcpStream::connect(server.address()).await.unwrap();
    let head = format!("{:a<16384}", "GET /healthz HTTP/1.1\r\nLong: ");
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}

#[tokio::test]
async fn the_metrics_are_the_same_for_hits_and_for_misses() {
    let dictionary = dictionary(builder(1000).version(1));
    let mut pages = Vec::new();
    for first in [0, 5000] {
        let server = rigged_with(dictionary.clone()).0.bind(ANY_PORT).await.unwrap();
        let mut asker = Asker::new(&server).await;
        asker.ask(first..first + 100).await;
        assert_eq!(asker.hear().await, Ok(vec![first == 0; 100]));
        let page = http_get(&server, "/metrics").await;
        let is_timed = |line: &str| ["_bucket", "_sum"].iter().any(|w| line.contains(w));
        let lines = page.lines().filter(|line| line.starts_with("circlegame_") && !is_timed(line));
        pages.push(lines.map(String::from).collect::<std::collections::BTreeSet<_>>());
    }
    assert!(pages[0].contains("circlegame_queries_total 100"));
    assert_eq!(pages[0], pages[1]);
}

#[tokio::test]
async fn a_browser_gives_its_token_as_a_subprotocol() {
    use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;

    let server = rigged().0.token("a,b").bind(ANY_PORT).await.unwrap();
    let offering = async |token| {
        let request = ClientRequestBuilder::new(server.url().parse().unwrap());
        let offered = circlegame::session::subprotocols(token).unwrap().into_iter();
        connect_async(offered.fold(request, ClientRequestBuilder::with_sub_protocol)).await
    };
    assert_eq!(offering("a,b").await.unwrap().1.headers()["sec-websocket-protocol"], "circlegame");
    assert!(offering("a").await.is_err());
    assert_eq!(counted(&server, "denied_connections", "unauthorized").await, 1);
}

#[tokio::test]
async fn a_client_that_pings_outlasts_the_idle_timeout() {
    use std::time::Duration;

    let server = rigged().0.idle_timeout(Duration::from_secs(3)).bind(ANY_PORT).await.unwrap();
    let builder = circlegame::Client::builder(server.url(), crate::support::policy());
    let pinging = builder.clone().keep_alive(Duration::ZERO).connect().await.unwrap();
    let _silent = builder.keep_alive(None).connect().await.unwrap();
    eventually(async || counted(&server, "timeouts", "idle").await == 1).await;
    assert!(pinging.query(&crate::support::item(0)).await.unwrap().is_listed());
    assert!(http_get(&server, "/metrics").await.contains("circlegame_sessions_total 2\n"));
}
