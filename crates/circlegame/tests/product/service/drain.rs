//! Stopping without losing a query.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use circlegame::{Reason, Server, Sim};
use circlegame_protocol::message::{Message as _, Refusal};
use tokio::net::TcpStream;

use super::reload::version;
use super::rig::rigged;
use super::wire::{ANY_PORT, Asker, Raw, eventually, http_status, upgrade};

#[tokio::test]
async fn a_drain_answers_what_it_has_and_turns_the_rest_away() {
    let (server, switches) = rigged();
    let server = server.drain_timeout(Duration::MAX).bind(ANY_PORT).await.unwrap();
    let address = server.address();
    let (mut busy, mut idle) = (Asker::new(&server).await, Asker::new(&server).await);
    let mut newcomer = Raw::dial(&server).await;
    switches.stalled.store(true, SeqCst);
    busy.ask(999..1001).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    busy.ask(0..1).await;
    busy.0.ping().await;

    let drain = tokio::spawn(server.drain());
    assert_eq!(idle.hear().await, Err(Reason::DRAINING));
    assert_eq!(Refusal::decode(&newcomer.next().await).unwrap().reason, Reason::DRAINING);
    assert_eq!(http_status(&address, "/readyz").await, 503);
    assert_eq!(http_status(&address, "/healthz").await, 200);
    assert_eq!(upgrade(&address, "/", None).await, 503);
    busy.ask(0..1).await;
    assert_eq!(busy.hear().await, Err(Reason::DRAINING));
    assert!(!drain.is_finished());

    switches.stalled.store(false, SeqCst);
    assert_eq!(busy.hear().await, Ok(vec![true, false]));
    assert_eq!(busy.hear().await, Ok(vec![true]));
    assert_eq!(busy.hear().await, Err(Reason::DRAINING));
    drop((busy, idle, newcomer));
    drain.await.unwrap();
    eventually(async || TcpStream::connect(address).await.is_err()).await;
}

#[tokio::test]
async fn a_drain_gives_up_on_a_stuck_worker() {
    let (server, switches) = rigged();
    let server = server.drain_timeout(Duration::from_millis(50)).bind(ANY_PORT).await.unwrap();
    let mut asker = Asker::new(&server).await;
    switches.stalled.store(true, SeqCst);
    asker.ask(0..1).await;
    asker.0.ping().await;
    server.drain().await;
    asker.0.ends().await;
    switches.stalled.store(false, SeqCst);
}

#[test]
fn code_without_a_runtime_can_replace_and_drain() {
    let server = Server::builder(version(1), Sim::new()).bind_blocking(ANY_PORT).unwrap();
    server.replace_blocking(version(2)).unwrap();
    assert_eq!(server.dictionary().version(), 2);
    server.drain_blocking();
}
