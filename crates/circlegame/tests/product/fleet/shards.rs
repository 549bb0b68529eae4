//! A list in shards: on servers, in this process, and through bare sessions.

use std::time::Duration;

use circlegame::session::combine;
use circlegame::{Client, ClientBuilder, Dictionary, Error, Local, LocalError};
use circlegame_client::ShardError;

use super::by_hand::ByHand;
use super::{TRUST, desk, url, wait_until};
use crate::support::{Desk, Serving, builder, hex, item, items, key, listed, policy};

const FILES: [&str; 4] = ["s.0-of-4.cgd", "s.1-of-4.cgd", "s.2-of-4.cgd", "s.3-of-4.cgd"];

/// With the first 1,000 items in [`FILES`], and twice as many in the list `asked`.
fn sharded_desk() -> Desk {
    let desk = desk();
    builder(1000).version(1).write_shards(4, desk.path("s.cgd"), &key()).unwrap();
    desk.write("asked", (0..2000).map(|n| hex(n) + "\n").collect::<String>());
    desk
}

fn right_statuses() -> Vec<&'static str> {
    [["listed"; 1000], ["clear"; 1000]].concat()
}

fn target<'a>(servers: impl IntoIterator<Item = &'a Serving>) -> String {
    servers.into_iter().map(|server| format!("--server {} ", url(server))).collect::<String>()
        + TRUST
}

fn client(servers: &[Serving]) -> ClientBuilder {
    let first = Client::builder(url(&servers[0]), policy());
    servers[1..].iter().fold(first, |client, server| client.shard(url(server)))
}

fn shards(count: u16) -> Vec<Dictionary> {
    let files = builder(1000).into_shards(count, &key()).unwrap();
    files.iter().map(|bytes| Dictionary::from_bytes(bytes).unwrap()).collect()
}

#[test]
fn four_processes_give_right_answers_and_an_error_when_one_is_down() {
    let desk = sharded_desk();
    let mut servers = Vec::from([2, 0, 3, 1].map(|index| desk.serve(FILES[index])));
    let query = |target: &str| desk.run(&format!("query --file asked --json {target}"));
    let all = target(&servers);
    assert_eq!(query(&all).exits(1).statuses(), right_statuses());
    desk.run(&format!("load {all} --rate 1000 --seconds 0.1 --members members")).exits(0);

    query(&target(&servers[..1])).fails_with("4 shards, and shard 0 is missing");
    query(&target(&servers[..3])).fails_with("shard 1 is missing");
    query(&target([0, 1, 2, 2].map(|n| &servers[n]))).fails_with("shard 3 is there twice");
    query(&target([&servers[0], &desk.serve("d")])).fails_with("is no shard");

    let client = client(&servers).timeout(Duration::from_secs(3)).connect_blocking().unwrap();
    let port = url(&servers[3]).rsplit(':').next().unwrap().to_owned();
    servers.pop();
    let outcome = query(&all).fails_with(&format!("port {port}"));
    assert_eq!(outcome.statuses(), ["error"; 2000]);
    // Whichever shard is the item's home.
    std::thread::scope(|scope| {
        for item in items(992..1008) {
            let client = &client;
            scope.spawn(move || assert!(matches!(client.query(&item), Err(Error::Unavailable(_)))));
        }
    });
}

#[test]
fn a_query_waits_while_servers_take_up_a_new_set() {
    let desk = sharded_desk();
    let servers = FILES.map(|file| desk.serve(file));
    let client = client(&servers).connect_blocking().unwrap();
    let newer = builder(1001).version(2).into_shards(4, &key()).unwrap();
    let publish = |index: usize| {
        desk.write("next", &newer[index]);
        std::fs::rename(desk.path("next"), desk.path(FILES[index])).unwrap();
    };
    publish(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| {
                let answer = client.query(&item(1000)).unwrap();
                assert_eq!(answer.is_listed(), answer.dictionary_version() == 2);
                answer.is_listed()
            });
        });
        wait_until(|| client.dictionary().version() == 2);
        (1..4).for_each(publish);
    });
}

#[test]
fn dictionaries_in_this_process_must_be_a_whole_set() {
    let desk = sharded_desk();
    let query = |files: &[&str]| {
        desk.run(&format!(
            "query --file asked --json --dictionary {}",
            files.join(" --dictionary ")
        ))
    };
    assert_eq!(query(&FILES).exits(1).statuses(), right_statuses());
    query(&FILES[..1]).fails_with("shard 1 is missing");
    query(&["d", "d"]).fails_with("is no shard");
    desk.write(FILES[2], &builder(1000).version(2).into_shards(4, &key()).unwrap()[2]);
    query(&FILES).fails_with("different builds, of versions 1 and 2");

    let lone = Local::new(shards(2).remove(0));
    assert!(matches!(lone, Err(LocalError::Client(Error::Shards(ShardError::Missing { .. })))));
}

#[test]
fn a_session_with_a_shard_answers_only_together_with_the_others() {
    let mut sessions: Vec<_> = shards(3).into_iter().map(|s| ByHand::new(s, policy())).collect();
    let asked = items(990..1010);
    let mut replies = |which: &[usize]| -> Vec<_> {
        which.iter().map(|index| sessions[*index].ask(&asked).unwrap()).collect()
    };
    assert_eq!(listed(&combine(replies(&[2, 0, 1])).unwrap()), [[true; 10], [false; 10]].concat());
    assert!(matches!(replies(&[0]).remove(0).answers, Err(Error::Shards(_))));
    for which in [&[0][..], &[0, 1], &[0, 1, 1]] {
        assert!(matches!(combine(replies(which)), Err(Error::Shards(_))));
    }
    assert!(matches!(combine([]), Err(Error::Usage(_))));

    let mut mixed_up = replies(&[0, 1]);
    mixed_up.push(sessions[2].ask(&items(0..20)).unwrap());
    assert!(matches!(combine(mixed_up), Err(Error::Usage(_))));
}
