//! What a server answers during its first load.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use circlegame::{Client, Dictionary, HostError, Server, Sim};

use super::gate::{GatePoint, gated};
use super::wire::{counted, eventually, http_get, http_status, metric, upgrade};
use crate::support::{item, policy};

/// `bind` tells its port only once it has returned.
fn free_address() -> SocketAddr {
    crate::support::free_address().parse().unwrap()
}

#[tokio::test]
async fn it_is_alive_but_not_ready_until_the_first_load_is_over() {
    for point in [GatePoint::Open, GatePoint::Start, GatePoint::Switch] {
        let (server, gates) = gated();
        let mut gate = gates.close(point);
        let address = free_address();
        let mut binding = tokio::spawn(server.bind(address));
        tokio::select! {
            () = gate.reached() => {}
            outcome = &mut binding => panic!("{outcome:?}"),
        }
        assert_eq!(http_status(&address, "/healthz").await, 200);
        assert_eq!(http_status(&address, "/readyz").await, 503);
        assert_eq!(upgrade(&address, "/", None).await, 503);
        assert_eq!(metric(&address, "workers").await, 1);
        assert_eq!(metric(&address, "workers_ready").await, 0);
        assert!(!http_get(&address, "/metrics").await.contains("dictionary_version"));

        // The library's client takes the refusal as transient.
        let client = tokio::spawn(Client::connect(format!("ws://{address}"), policy()));
        eventually(async || counted(&address, "denied_connections", "not_ready").await > 1).await;
        assert!(!binding.is_finished());
        drop(gate);
        let server = binding.await.unwrap().unwrap();
        assert_eq!(http_status(&server, "/readyz").await, 200);
        assert!(client.await.unwrap().unwrap().query(&item(0)).await.unwrap().is_listed());
    }
}

#[tokio::test]
async fn a_first_load_that_fails_gives_its_error_and_frees_the_port() {
    let address = free_address();
    let server = Server::builder_with(|| Dictionary::from_bytes(b"junk"), Sim::new());
    assert!(matches!(server.bind(address).await, Err(HostError::Open(_))));
    // Another test's child holds a copy of the socket until its exec. This wait blocks the runtime,
    // so a task that still held the port would never let go.
    let is_free = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        TcpListener::bind(address).is_ok()
    });
    assert!(is_free);
}
