//! Renewing evidence through a back end's attester.

use std::time::Duration;

use circlegame::Server;
use circlegame::session::Connecting;
use circlegame_protocol::message::{Message as _, Offer};

use super::gate::{GatePoint, gated};
use super::hangs::CALL_LIMIT;
use super::reload::version;
use super::wire::{ANY_PORT, Asker, Raw, eventually, metric};
use crate::support::policy;

const PERIOD: Duration = Duration::from_millis(50);

async fn evidence_offered(server: &Server) -> Vec<u8> {
    let mut raw = Raw::dial(server).await;
    raw.send(Connecting::new(policy()).1).await;
    Offer::decode(&raw.next().await).unwrap().evidence.data
}

#[tokio::test]
async fn a_worker_serves_and_reloads_while_its_attester_is_blocked() {
    for point in [GatePoint::AttesterRequest, GatePoint::AttesterComplete] {
        let (server, gates) = gated();
        let server = server.renew_evidence_every(PERIOD).call_timeout(Duration::MAX);
        let server = server.bind(ANY_PORT).await.unwrap();
        let mut gate = gates.close(point);
        gate.reached().await;

        let old = evidence_offered(&server).await;
        server.replace(version(2)).await.unwrap();
        let mut asker = Asker::new(&server).await;
        asker.expect_answers().await;
        assert_eq!(evidence_offered(&server).await, old);

        drop(gate);
        eventually(async || evidence_offered(&server).await != old).await;
        asker.expect_answers().await;
        assert_eq!(metric(&server, "evidence_failures_total").await, 0);
    }
}

#[tokio::test]
async fn an_attester_that_hangs_costs_no_session_and_at_most_three_threads() {
    let (server, gates) = gated();
    let server = server.renew_evidence_every(PERIOD).call_timeout(CALL_LIMIT);
    let server = server.bind(ANY_PORT).await.unwrap();
    let mut asker = Asker::new(&server).await;
    let hung = [(); 3].map(|()| gates.close(GatePoint::AttesterComplete));
    eventually(async || metric(&server, "evidence_failures_total").await > 4).await;
    assert_eq!(metric(&server, "abandoned_threads").await, 3);
    asker.expect_answers().await;

    let old = evidence_offered(&server).await;
    drop(hung);
    eventually(async || evidence_offered(&server).await != old).await;
    assert_eq!(metric(&server, "worker_restarts_total").await, 0);
}
