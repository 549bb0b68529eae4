//! A server whose workers keep the dictionary inside.

use std::sync::atomic::Ordering::SeqCst;

use circlegame::{Client, Engine, Server, Sim};

use super::reload::{TWO, version};
use super::rig::rigged_with;
use super::wire::{ANY_PORT, Asker, eventually, http_status, metric};
use crate::support::{builder, dictionary, items, listed, policy};

async fn placed(server: &Server) -> [u64; 2] {
    [metric(server, "workers_resident").await, metric(server, "workers_with_oram").await]
}

#[tokio::test]
async fn the_metrics_show_a_dictionary_that_outgrows_the_workers_and_its_answers_stay_right() {
    let sim = Sim::new().memory_budget(4 << 20);
    let server = Server::builder(version(1), sim).engine(Engine::AUTO).workers(TWO);
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    for (number, entries, expected) in
        [(2, 2000, [2, 2]), (3, 100_000, [2, 0]), (4, 300_000, [0, 0])]
    {
        server.replace(dictionary(builder(entries).version(number))).await.unwrap();
        eventually(async || placed(&server).await == expected).await;
        let answers = client.query_all(&items(entries - 2..entries + 2)).await.unwrap();
        assert_eq!(listed(&answers), [true, true, false, false]);
    }
}

/// Whether this process holds a file of that length that has no name.
#[cfg(target_os = "linux")]
fn has_unnamed_file(len: u64) -> bool {
    use std::os::unix::fs::MetadataExt;
    let open = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let mut files = open.filter_map(|entry| std::fs::metadata(entry.path()).ok());
    files.any(|file| file.nlink() == 0 && file.len() == len)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_hosts_copy_moves_to_disk_and_a_worker_restarts_from_there() {
    // No other test has dictionaries of these sizes.
    let [first, second] =
        [(1, 12_345), (2, 23_456)].map(|(n, len)| dictionary(builder(len).version(n)));
    let [first_len, second_len] =
        [&first, &second].map(|each| each.body_bytes().len().next_multiple_of(4096) as u64);
    let (server, switches) = rigged_with(first);
    switches.resident.store(true, SeqCst);
    let server = server.bind(ANY_PORT).await.unwrap();
    eventually(async || has_unnamed_file(first_len)).await;
    server.replace(second).await.unwrap();
    eventually(async || has_unnamed_file(second_len) && !has_unnamed_file(first_len)).await;

    // Twice, since each restart reads the file from its start.
    for restarts in 1..=2 {
        switches.refuse_switch.store(true, SeqCst);
        server.replace(version(3)).await.unwrap_err();
        eventually(async || metric(&server, "worker_restarts_total").await == restarts).await;
        eventually(async || http_status(&server, "/readyz").await == 200).await;
        let mut asker = Asker::new(&server).await;
        asker.ask(23_455..23_457).await;
        assert_eq!(asker.hear().await, Ok(vec![true, false]));
    }
}
