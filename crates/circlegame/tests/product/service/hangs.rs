//! Back ends whose calls do not return.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use circlegame::session::Connecting;
use circlegame::{HostError, Reason, ReloadError, Server, UnixTime};
use circlegame_protocol::message::{Message as _, Refusal};
use tokio::runtime::Runtime;

use super::gate::{Gate, GatePoint, Gates, gated};
use super::reload::{TWO, version, versions_offered};
use super::wire::{ANY_PORT, Asker, Raw, eventually, http_status, metric};
use crate::support::policy;

/// Far above any call that is not blocked.
pub(super) const CALL_LIMIT: Duration = Duration::from_secs(2);

async fn serve() -> (Server, Arc<Gates>) {
    let (server, gates) = gated();
    (server.call_timeout(CALL_LIMIT).bind(ANY_PORT).await.unwrap(), gates)
}

/// A session whose query is in a call that lasts until the gate is dropped.
async fn hang_a_query(server: &Server, gates: &Gates) -> (Asker, Gate) {
    let mut asker = Asker::new(server).await;
    let mut gate = gates.close(GatePoint::AnyCall);
    asker.ask(0..1).await;
    gate.reached().await;
    (asker, gate)
}

async fn session_once_ready(server: &Server) -> Asker {
    eventually(async || http_status(server, "/readyz").await == 200).await;
    let mut asker = Asker::new(server).await;
    asker.expect_answers().await;
    asker
}

#[tokio::test]
async fn a_hung_instance_fails_its_clients_is_replaced_and_may_return_later() {
    let (server, gates) = serve().await;
    let mut idle = Asker::new(&server).await;
    let mut newcomer = Raw::dial(&server).await;
    let (connecting, hello) = Connecting::new(policy());
    newcomer.send(hello).await;
    let (_, greeting) =
        connecting.attest(&newcomer.next().await, UnixTime::now(), &[1; 96]).unwrap();

    let (mut waiting, gate) = hang_a_query(&server, &gates).await;
    gates.is_broken.store(true, SeqCst);
    newcomer.send(greeting).await;
    assert_eq!(waiting.hear().await, Err(Reason::FAILED));
    assert_eq!(idle.hear().await, Err(Reason::FAILED));
    assert_eq!(Refusal::decode(&newcomer.next().await).unwrap().reason, Reason::FAILED);
    assert_eq!(http_status(&server, "/readyz").await, 503);
    assert_eq!(http_status(&server, "/healthz").await, 200);
    for (name, value) in [("workers_ready", 0), ("worker_hangs_total", 1), ("abandoned_threads", 1)]
    {
        assert_eq!(metric(&server, name).await, value, "{name}");
    }

    gates.is_broken.store(false, SeqCst);
    let mut fresh = session_once_ready(&server).await;
    drop(gate);
    eventually(async || metric(&server, "abandoned_threads").await == 0).await;
    fresh.expect_answers().await;
    assert_eq!(metric(&server, "workers_ready").await, 1);
    assert_eq!(metric(&server, "worker_restarts_total").await, 1);
}

#[tokio::test]
async fn a_hang_in_the_first_load_fails_the_start() {
    let start = async |point| {
        let (server, gates) = gated();
        let _gate = gates.close(point);
        let outcome = server.workers(TWO).call_timeout(CALL_LIMIT).bind(ANY_PORT).await;
        assert!(matches!(outcome, Err(HostError::Hung(CALL_LIMIT))), "{point:?}");
    };
    let points =
        [GatePoint::Start, GatePoint::AttesterComplete, GatePoint::AnyCall, GatePoint::Switch];
    futures_util::future::join_all(points.map(&start)).await;
}

#[tokio::test]
async fn a_hang_in_a_reload_leaves_the_old_version_even_if_the_call_returns() {
    for point in [GatePoint::AnyCall, GatePoint::Switch] {
        let (server, gates) = serve().await;
        let gate = gates.close(point);
        assert!(matches!(server.replace(version(2)).await, Err(ReloadError::NoWorker)));
        drop(gate);
        eventually(async || metric(&server, "abandoned_threads").await == 0).await;
        assert_eq!(session_once_ready(&server).await.1.dictionary().version(), 1);
        assert_eq!(server.dictionary().version(), 1);
        server.replace(version(2)).await.unwrap();
    }
}

#[tokio::test]
async fn a_reload_goes_on_without_a_hung_worker_and_its_successor_follows() {
    for point in [GatePoint::AnyCall, GatePoint::Switch] {
        let (server, gates) = gated();
        let server = server.workers(TWO).call_timeout(CALL_LIMIT).bind(ANY_PORT).await.unwrap();
        let _gate = gates.close(point);
        server.replace(version(2)).await.unwrap();
        assert_eq!(versions_offered(&server).await, [2, 2], "{point:?}");
        assert_eq!(metric(&server, "worker_hangs_total").await, 1);
    }
}

#[tokio::test]
async fn an_instance_that_dies_and_then_hangs_in_its_drop_is_replaced() {
    let (server, gates) = serve().await;
    let mut asker = Asker::new(&server).await;
    let _gate = gates.close(GatePoint::Stop);
    gates.is_broken.store(true, SeqCst);
    asker.ask(0..1).await;
    assert_eq!(asker.hear().await, Err(Reason::FAILED));
    assert_eq!(http_status(&server, "/readyz").await, 503);
    gates.is_broken.store(false, SeqCst);
    session_once_ready(&server).await;
    assert_eq!(metric(&server, "worker_hangs_total").await, 1);
}

#[tokio::test]
async fn a_worker_abandons_three_threads_and_then_waits_for_one() {
    let (server, gates) = serve().await;
    let _starts = [gates.close(GatePoint::Start), gates.close(GatePoint::Start)];
    let mut fourth = gates.close(GatePoint::Start);
    let (_, first) = hang_a_query(&server, &gates).await;
    eventually(async || http_status(&server, "/healthz").await == 503).await;
    assert_eq!(metric(&server, "abandoned_threads").await, 3);
    assert!(!fourth.is_reached());

    drop((fourth, first));
    session_once_ready(&server).await;
    assert_eq!(http_status(&server, "/healthz").await, 200);
    assert_eq!(metric(&server, "abandoned_threads").await, 2);
}

#[test]
fn neither_a_drain_nor_the_end_of_the_runtime_waits_for_a_hung_call() {
    let runtime = Runtime::new().unwrap();
    let gate = runtime.block_on(async {
        let (server, gates) = gated();
        let server = server.call_timeout(CALL_LIMIT).drain_timeout(Duration::MAX);
        let server = server.bind(ANY_PORT).await.unwrap();
        let (mut asker, gate) = hang_a_query(&server, &gates).await;
        let ((), outcome) = tokio::join!(server.drain(), asker.hear());
        assert_eq!(outcome, Err(Reason::FAILED));
        gate
    });
    drop(runtime);
    drop(gate);
}
