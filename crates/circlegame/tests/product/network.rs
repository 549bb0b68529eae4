//! Servers and clients, on loopback.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use circlegame::session::Connecting;
use circlegame::{Client, Error, Reason, Server, Sim, Unavailable, UnixTime, Untrusted, blocking};
use circlegame_protocol::message::{Message as _, Offer, Refusal};
use futures_util::future::join_all;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::service::rig::rigged;
use crate::service::wire::{ANY_PORT, Raw, eventually, http_status, metric};
use crate::support::{builder, dictionary, item, items, listed, policy};

#[test]
fn the_blocking_client_gets_a_long_request_back_in_order() {
    let workers = NonZeroUsize::new(2).unwrap();
    let server = Server::builder(dictionary(builder(9000).version(3)), Sim::new()).workers(workers);
    let server = server.bind_blocking(ANY_PORT).unwrap();
    // Alive together, so that each has a worker of its own.
    let clients = [(); 2].map(|()| blocking::Client::connect(server.url(), policy()).unwrap());
    for client in &clients {
        let answers = client.query_all(&items(0..20_000)).unwrap();
        assert_eq!(listed(&answers), (0..20_000).map(|n| n < 9000).collect::<Vec<_>>());
        assert_eq!((answers[0].dictionary_version(), client.dictionary().entries()), (3, 9000));
        assert!(client.query_all(&[]).unwrap().is_empty());
    }
}

#[tokio::test]
async fn many_clients_share_a_cycle() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    let mut clients = join_all((0..20).map(|_| Raw::session(&server))).await;
    switches.stalled.store(true, SeqCst);
    for (n, (raw, session)) in (990..).zip(&mut clients) {
        raw.send(session.ask(&[item(n)], UnixTime::now()).unwrap().1).await;
        raw.ping().await;
    }
    switches.stalled.store(false, SeqCst);
    for (n, (raw, session)) in (990..).zip(&mut clients) {
        let reply = session.receive(&raw.next().await, UnixTime::now()).unwrap();
        assert_eq!(listed(&reply.answers.unwrap()), [n < 1000]);
    }
    assert!(switches.cycles.load(SeqCst) <= 2);
}

#[tokio::test]
async fn a_full_queue_says_busy_and_the_session_goes_on() {
    let (server, switches) = rigged();
    let server = server.max_queued_queries(5000).bind(ANY_PORT).await.unwrap();
    let (mut raw, mut session) = Raw::session(&server).await;
    let (queries, now) = (items(0..4000), UnixTime::now());
    switches.stalled.store(true, SeqCst);
    raw.send(session.ask(&queries, now).unwrap().1).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    raw.send(session.ask(&queries, now).unwrap().1).await;
    let (third, frame) = session.ask(&queries, now).unwrap();
    raw.send(frame).await;

    let reply = session.receive(&raw.next().await, now).unwrap();
    assert_eq!(reply.request, third);
    assert!(matches!(reply.answers, Err(Error::Unavailable(Unavailable::Refused(Reason::BUSY)))));
    switches.stalled.store(false, SeqCst);
    for _ in 0..2 {
        assert_eq!(session.receive(&raw.next().await, now).unwrap().answers.unwrap().len(), 4000);
    }
    // The library's client retries by itself.
    let client = Client::connect(server.url(), policy()).await.unwrap();
    let answers = client.query_all(&items(0..20_000)).await.unwrap();
    assert_eq!(listed(&answers), (0..20_000).map(|n| n < 1000).collect::<Vec<_>>());
}

#[tokio::test]
async fn clones_share_a_connection_and_survive_cancelling() {
    let (server, switches) = rigged();
    let server = server.max_connections(NonZeroUsize::MIN).bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    switches.stalled.store(true, SeqCst);
    assert!(timeout(Duration::from_millis(20), client.query(&item(5000))).await.is_err());
    switches.stalled.store(false, SeqCst);
    let tasks = (500..1500).map(|n| {
        let client = client.clone();
        tokio::spawn(async move { client.query(&item(n)).await.unwrap().is_listed() == (n < 1000) })
    });
    assert!(join_all(tasks).await.into_iter().all(Result::unwrap));

    assert_eq!(metric(&server, "sessions_total").await, 1);
}

#[tokio::test]
async fn a_dead_instance_fails_its_queries_and_is_started_again() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    let (mut raw, mut session) = Raw::session(&server).await;
    assert_eq!(http_status(&server, "/readyz").await, 200);

    switches.broken.store(true, SeqCst);
    raw.send(session.ask(&[item(1)], UnixTime::now()).unwrap().1).await;
    let error = session.receive(&raw.next().await, UnixTime::now()).unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::FAILED))));
    eventually(async || http_status(&server, "/readyz").await == 503).await;
    assert_eq!(http_status(&server, "/healthz").await, 200);

    switches.broken.store(false, SeqCst);
    assert!(client.query(&item(1)).await.unwrap().is_listed());
    assert_eq!(http_status(&server, "/readyz").await, 200);
    assert_eq!(metric(&server, "worker_restarts_total").await, 1);
}

#[tokio::test]
async fn a_client_follows_new_versions_and_never_steps_back() {
    // A relay keeps the client's address while the servers behind it change.
    let relay = TcpListener::bind(ANY_PORT).await.unwrap();
    let url = format!("ws://{}", relay.local_addr().unwrap());
    let serve = |version| {
        Server::builder(dictionary(builder(1).version(version)), Sim::new()).bind(ANY_PORT)
    };
    let mut server = serve(2).await.unwrap();
    let (current, watched) = tokio::sync::watch::channel(server.address());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let address = *watched.borrow();
            let mut far = TcpStream::connect(address).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });

    let client = Client::connect(url, policy()).await.unwrap();
    let mut outcomes = Vec::new();
    for version in [3, 2] {
        let next = serve(version).await.unwrap();
        current.send_replace(next.address());
        drop(std::mem::replace(&mut server, next));
        sleep(Duration::from_millis(10)).await;
        outcomes.push(client.query(&item(0)).await.map(|answer| answer.dictionary_version()));
    }
    assert!(matches!(outcomes[0], Ok(3)));
    assert!(matches!(outcomes[1], Err(Error::Untrusted(Untrusted::OldVersion { least: 3, .. }))));
}

#[tokio::test]
async fn a_stalled_server_runs_into_the_deadline() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::builder(server.url(), policy()).timeout(Duration::from_secs(2));
    let client = client.connect().await.unwrap();
    switches.stalled.store(true, SeqCst);
    assert!(matches!(client.query(&item(1)).await, Err(Error::Unavailable(Unavailable::TimedOut))));
    switches.stalled.store(false, SeqCst);
}

#[tokio::test]
async fn nonsense_gets_a_reason_and_harms_no_one_else() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    let (mut bystander, mut session) = Raw::session(&server).await;
    let reason = async |raw: &mut Raw, message: Vec<u8>| {
        raw.send(message).await;
        Refusal::decode(&raw.next().await).unwrap().reason
    };
    assert_eq!(reason(&mut Raw::dial(&server).await, vec![]).await, Reason::BAD_MESSAGE);
    let version_9 = vec![1, 1, 9, 1, b'a'];
    assert_eq!(reason(&mut Raw::dial(&server).await, version_9).await, Reason::NO_COMMON_VERSION);
    let mut raw = Raw::dial(&server).await;
    raw.send(Connecting::new(policy()).1).await;
    raw.next().await;
    assert_eq!(reason(&mut raw, vec![3; 500]).await, Reason::BAD_MESSAGE);

    let frame = session.ask(&[item(1)], UnixTime::now()).unwrap().1;
    assert_eq!(
        reason(&mut Raw::session(&server).await.0, frame.clone()).await,
        Reason::BAD_MESSAGE
    );
    bystander.send(frame).await;
    let reply = session.receive(&bystander.next().await, UnixTime::now()).unwrap();
    assert_eq!(listed(&reply.answers.unwrap()), [true]);
    assert_eq!(http_status(&server, "/").await, 404);
}

#[tokio::test]
async fn evidence_is_renewed_and_a_failure_to_do_so_ends_no_session() {
    let server =
        rigged().0.renew_evidence_every(Duration::from_millis(50)).bind(ANY_PORT).await.unwrap();
    let (mut early, mut session) = Raw::session(&server).await;
    eventually(async || {
        let mut raw = Raw::dial(&server).await;
        raw.send(Connecting::new(policy()).1).await;
        Offer::decode(&raw.next().await).unwrap().evidence.data[0] >= 2
    })
    .await;
    early.send(session.ask(&[item(1)], UnixTime::now()).unwrap().1).await;
    assert!(session.receive(&early.next().await, UnixTime::now()).unwrap().answers.is_ok());
}

#[tokio::test]
async fn clients_that_hang_up_do_not_put_off_renewal() {
    let (server, switches) = rigged();
    let server = server.renew_evidence_every(Duration::from_millis(400));
    let server = server.handshake_timeout(Duration::MAX).bind(ANY_PORT).await.unwrap();
    let mut clients = join_all((0..200).map(|_| Raw::session(&server))).await;
    // The worker now hears of nothing but hang-ups, and never goes a whole period without one.
    let before = switches.attestations.load(SeqCst);
    while switches.attestations.load(SeqCst) < before + 2 {
        drop(clients.pop().expect("a renewal while clients were still hanging up"));
        sleep(Duration::from_millis(100)).await;
    }
}
