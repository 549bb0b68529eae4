//! Clients that would take more than their share of a worker, or of the network's threads.

use std::sync::atomic::Ordering::SeqCst;

use circlegame::session::Connecting;
use circlegame::{Client, Engine, Reason, UnixTime};
use circlegame_protocol::message::{Message as _, Refusal};
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;

use super::rig::rigged;
use super::wire::{ANY_PORT, Asker, Raw, eventually, metric};
use crate::support::{item, items, policy};

const CONTINUATION: u8 = 0x00;
const BINARY: u8 = 0x02;
const PING: u8 = 0x09;
const PONG: u8 = 0x0a;
const FINAL: u8 = 0x80;

/// A WebSocket frame of under 126 bytes, with a mask of zeros.
fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    [&[first_byte, 0x80 | payload.len() as u8, 0, 0, 0, 0], payload].concat()
}

#[tokio::test]
async fn under_oram_a_light_client_goes_first_and_one_that_left_costs_nothing() {
    let (server, switches) = rigged();
    let server = server.engine(Engine::ORAM).bind(ANY_PORT).await.unwrap();
    let mut heavy = join_all((0..3).map(|_| Asker::new(&server))).await;
    let (mut leaver, mut light) = (Asker::new(&server).await, Asker::new(&server).await);
    // The first frame then lasts for minutes, while the worker goes on taking commands.
    switches.slow.store(true, SeqCst);
    heavy[0].ask(0..4000).await;
    eventually(async || switches.admitted.lock().unwrap().len() == 1).await;
    for asker in &mut heavy {
        asker.ask(0..200).await;
        asker.ask(0..200).await;
        asker.0.ping().await;
    }
    leaver.ask(0..100).await;
    leaver.0.ping().await;
    light.ask(0..1).await;
    light.0.ping().await;
    drop(leaver);
    eventually(async || metric(&server, "queued_queries").await == 6 * 200 + 16).await;

    switches.slow.store(false, SeqCst);
    assert_eq!(light.hear().await, Ok(vec![true]));
    eventually(async || metric(&server, "queries_total").await == 4000 + 1 + 6 * 200).await;
    assert_eq!(*switches.admitted.lock().unwrap(), [4000, 1, 200, 200, 200, 200, 200, 200]);
}

#[tokio::test]
async fn under_paged_a_cycle_takes_only_part_of_a_long_queue() {
    let (server, switches) = rigged();
    let server = server.engine(Engine::PAGED).bind(ANY_PORT).await.unwrap();
    let (raw, session) = Raw::session_under(&server, policy().allow_paged()).await;
    let mut asker = Asker(raw, session);
    switches.stalled.store(true, SeqCst);
    asker.ask(0..1).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    for _ in 0..6 {
        asker.ask(0..2000).await;
    }
    asker.0.ping().await;
    switches.stalled.store(false, SeqCst);
    eventually(async || metric(&server, "queries_total").await == 1 + 6 * 2000).await;
    assert_eq!(switches.cycles.load(SeqCst), 1 + 3);
}

#[tokio::test]
async fn the_slowest_engine_asks_for_short_requests() {
    let server = rigged().0.engine(Engine::ORAM_PAPER).bind(ANY_PORT).await.unwrap();
    assert_eq!(Asker::new(&server).await.1.max_queries(), 256);
}

#[tokio::test]
async fn a_flood_of_tiny_frames_ends_its_connection_at_any_stage() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    let unfinished = frame(BINARY, &[]);
    for (start, repeated) in [
        (&[][..], frame(FINAL | PONG, &[])),
        (&[], frame(FINAL | PONG, &[0; 125])),
        (&[], frame(FINAL | PING, &[])),
        (&[], frame(FINAL | BINARY, &[])),
        (&unfinished, frame(CONTINUATION, &[])),
        (&unfinished, frame(CONTINUATION, &[0])),
    ] {
        let mut greeted = Raw::dial(&server).await;
        greeted.send(Connecting::new(policy()).1).await;
        greeted.next().await;
        for Raw(mut socket) in [Raw::dial(&server).await, greeted, Raw::session(&server).await.0] {
            let flood = [start, &repeated.repeat(2000)].concat();
            socket.get_mut().write_all(&flood).await.unwrap();
            let mut messages =
                socket.map(Result::unwrap).filter(|m| std::future::ready(!m.is_pong()));
            let refusal = Refusal::decode(&messages.next().await.unwrap().into_data()).unwrap();
            assert_eq!(refusal, Refusal { request: None, reason: Reason::BAD_MESSAGE });
        }
    }
    assert!(client.query(&item(0)).await.unwrap().is_listed());
}

#[tokio::test]
async fn a_client_may_ping_with_each_request_and_send_fragments() {
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    let mut asker = Asker::new(&server).await;
    for _ in 0..400 {
        asker.0.ping().await;
        asker.ask(0..1).await;
        assert_eq!(asker.hear().await, Ok(vec![true]));
    }
    let request = asker.1.ask(&items(0..1000), UnixTime::now()).unwrap().1;
    let fragments = request.chunks(32).flat_map(|chunk| frame(CONTINUATION, chunk)).collect();
    let bytes = [frame(BINARY, &[]), fragments, frame(FINAL | CONTINUATION, &[])].concat();
    asker.0.0.get_mut().write_all(&bytes).await.unwrap();
    assert_eq!(asker.hear().await, Ok(vec![true; 1000]));
}
