//! Clients that ask too much, stall, or never read.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use circlegame::session::Connecting;
use circlegame::{Client, Reason, Server, Sim, UnixTime};
use circlegame_protocol::message::{Message as _, Refusal};
use futures_util::SinkExt;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;

use super::rig::rigged;
use super::wire::{ANY_PORT, Asker, Raw, counted, eventually, http_status, metric, upgrade};
use crate::support::{builder, dictionary, item, items, policy};

const SHORT: Duration = Duration::from_millis(100);

#[tokio::test]
async fn a_full_server_says_so_and_still_answers_its_operator() {
    let server = rigged().0.max_connections(NonZeroUsize::MIN).bind(ANY_PORT).await.unwrap();
    let only = Asker::new(&server).await;
    assert_eq!(upgrade(&server, "/", None).await, 503);
    assert_eq!(http_status(&server, "/readyz").await, 200);
    assert_eq!(counted(&server, "denied_connections", "full").await, 1);
    drop(only);
    eventually(async || upgrade(&server, "/", None).await == 101).await;
}

#[tokio::test]
async fn silent_connections_keep_no_one_out() {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, 8192.clamp(soft, hard), hard).unwrap();

    let server = rigged().0.max_connections(NonZeroUsize::MIN).handshake_timeout(Duration::MAX);
    let server = server.bind(ANY_PORT).await.unwrap();
    let mut silent = Vec::new();
    for _ in 0..1030 {
        silent.push(TcpStream::connect(server.address()).await.unwrap());
    }
    let mut asker = Asker::new(&server).await;
    asker.ask(0..1).await;
    assert_eq!(asker.hear().await, Ok(vec![true]));
    assert_eq!(silent[0].read(&mut [0]).await.unwrap(), 0, "the oldest made way");
}

#[tokio::test]
async fn each_kind_of_stall_has_its_time_limit() {
    let server = rigged().0.handshake_timeout(15 * SHORT).bind(ANY_PORT).await.unwrap();
    let mut half_asked = TcpStream::connect(server.address()).await.unwrap();
    half_asked.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
    Raw::dial(&server).await.ends().await;
    assert_eq!(half_asked.read(&mut [0]).await.unwrap(), 0);
    eventually(async || counted(&server, "timeouts", "request").await >= 1).await;
    assert_eq!(counted(&server, "timeouts", "handshake").await, 1);

    let server = rigged().0.idle_timeout(SHORT).bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    eventually(async || metric(&server, "connections").await == 0).await;
    assert_eq!(counted(&server, "timeouts", "idle").await, 1);
    assert!(client.query(&item(0)).await.unwrap().is_listed());
}

#[tokio::test]
async fn a_long_message_is_too_large() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    let mut greeted = Raw::dial(&server).await;
    greeted.send(Connecting::new(policy()).1).await;
    greeted.next().await;
    let (new, open) = (Raw::dial(&server).await, Raw::session(&server).await.0);
    for (mut raw, len) in [(new, 1025), (greeted, 4097), (open, 70_000)] {
        raw.send(vec![16; len]).await;
        let refusal = Refusal::decode(&raw.next().await).unwrap();
        assert_eq!(refusal, Refusal { request: None, reason: Reason::TOO_LARGE });
    }
}

#[tokio::test]
async fn a_greedy_client_hears_busy_while_a_modest_one_is_queued() {
    let (server, switches) = rigged();
    let server = server.max_queued_per_client(8000).bind(ANY_PORT).await.unwrap();
    let (mut greedy, mut modest) = (Asker::new(&server).await, Asker::new(&server).await);
    switches.stalled.store(true, SeqCst);
    greedy.ask(0..1).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    for _ in 0..3 {
        greedy.ask(0..4000).await;
    }
    assert_eq!(greedy.hear().await, Err(Reason::BUSY));
    modest.ask(0..1000).await;
    modest.0.ping().await;
    assert_eq!(metric(&server, "queued_queries").await, 9000);

    switches.stalled.store(false, SeqCst);
    assert_eq!(modest.hear().await, Ok(vec![true; 1000]));
    assert_eq!(counted(&server, "refusals", "busy").await, 1);
}

#[tokio::test]
async fn a_flood_stays_within_the_queue_and_leaves_no_trace() {
    const QUEUE: u64 = 40_000;
    let (server, switches) = rigged();
    let server = server.max_queued_queries(QUEUE as usize).bind(ANY_PORT).await.unwrap();
    let mut flood = join_all((0..8).map(|_| Asker::new(&server))).await;
    let mut modest = Asker::new(&server).await;
    switches.stalled.store(true, SeqCst);
    modest.ask(0..1).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    for asker in &mut flood {
        for _ in 0..15 {
            asker.ask(0..1000).await;
        }
    }
    eventually(async || {
        let busy = counted(&server, "refusals", "busy").await;
        1000 * busy + metric(&server, "queued_queries").await == 8 * 15 * 1000
    })
    .await;
    assert!(metric(&server, "queued_queries").await <= QUEUE);
    modest.ask(1000..1001).await;
    modest.0.ping().await;

    drop(flood);
    switches.stalled.store(false, SeqCst);
    assert_eq!((modest.hear().await, modest.hear().await), (Ok(vec![true]), Ok(vec![false])));
    eventually(async || metric(&server, "connections").await == 1).await;
    eventually(async || metric(&server, "queued_queries").await == 0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clients_that_never_read_are_dropped_while_others_are_served() {
    let server = Server::builder(dictionary(builder(1000)), Sim::new()).write_timeout(5 * SHORT);
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();

    let Asker(mut asker, mut session) = Asker::new(&server).await;
    let frames = tokio::spawn(async move {
        let queries = items(0..4000);
        let mut frame = || Message::binary(session.ask(&queries, UnixTime::now()).unwrap().1);
        while asker.0.send(frame()).await.is_ok() {}
    });
    eventually(async || {
        assert!(client.query(&item(0)).await.unwrap().is_listed());
        frames.is_finished()
    })
    .await;
    assert_eq!(counted(&server, "timeouts", "write").await, 1);
    eventually(async || metric(&server, "connections").await == 1).await;
}
