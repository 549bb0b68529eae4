//! A client that starts before its server, and one that is detached from another.

use std::time::Duration;

use circlegame_client::{Client, Error, Unavailable, Untrusted};

use super::mock::{Mock, OnConnect, ask};
use crate::fixtures::{items, policy, version, versions};

const SHORT: Duration = Duration::from_millis(300);

#[tokio::test]
async fn a_lazy_client_connects_at_its_first_call() {
    let mock = Mock::start(version(1)).await;
    assert!(matches!(mock.builder().shard("nonsense").connect_lazy(), Err(Error::Usage(_))));
    let client = mock.builder().connect_lazy().unwrap();
    assert!(client.last_dictionary().is_none() && mock.state().open == 0);
    mock.state().on_connect = [OnConnect::Close, OnConnect::Status(503)].into();
    assert_eq!(versions(&client.query_all(&items(0..200)).await.unwrap()), [1]);
    assert_eq!(client.ready().await.unwrap().version(), 1);
    assert_eq!(mock.state().sessions, 1);
}

#[tokio::test]
async fn a_wrong_address_ends_the_first_call_at_once() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let builder = Client::builder(format!("ws://{address}"), policy()).timeout(Duration::MAX);
    let error = builder.connect_lazy().unwrap().query_all(&items(0..1)).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Connect(_))));
}

#[tokio::test]
async fn the_limit_for_connecting_ends_a_call_that_has_no_deadline() {
    let mock = Mock::start(version(1)).await;
    mock.state().on_connect = (0..9).map(|_| OnConnect::Hang).collect();
    let builder = mock.builder().timeout(Duration::MAX).connect_timeout(SHORT);
    let error = builder.connect_lazy().unwrap().query_all(&items(0..1)).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::TimedOut)));
}

#[tokio::test]
async fn a_detached_client_has_its_own_session_and_the_same_floor() {
    let mock = Mock::start(version(5)).await;
    let client = mock.builder().connect_timeout(10 * SHORT).connect().await.unwrap();
    assert_eq!(client.detached().ready().await.unwrap().version(), 5);
    assert_eq!((ask(&client).await, mock.state().sessions), (vec![5], 2));
    mock.state().served = version(4);
    let error = client.detached().ready().await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::OldVersion { least: 5, .. })));
}
