//! New versions of the dictionary, good and bad.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use circlegame::{
    Builder, Client, Dictionary, Engine, HostError, ReloadError, SecretKey, Server, Shard, Sim,
    UnixTime,
};
use futures_util::future::join_all;
use tempfile::TempDir;

use super::rig::{rigged, rigged_with};
use super::wire::{ANY_PORT, Asker, counted, eventually, http_status, metric};
use crate::support::{builder, dictionary, hex, item, items, key, listed, policy, resigned};

pub(super) const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();

/// Version `n` holds the first `1000 + n` items, so each answer shows whether it is that version's.
fn numbered(n: u64) -> Builder {
    builder(1000 + n).version(n)
}

pub(super) fn version(n: u64) -> Dictionary {
    dictionary(numbered(n))
}

fn other_key() -> SecretKey {
    format!("circlegame-secret-key 1 {} apps", hex(8)).parse().unwrap()
}

fn list_key(folder: &Path, name: &str, key: &SecretKey) {
    // In one step, since half a key would fail a reload.
    fs::write(folder.join("draft"), key.public_key().to_string()).unwrap();
    fs::rename(folder.join("draft"), folder.join(name)).unwrap();
}

async fn watching(path: &Path, keys: &Path) -> Server {
    numbered(1).write(path, &key()).unwrap();
    list_key(keys, "old.pub", &key());
    let server = Server::builder(Dictionary::open(path).unwrap(), Sim::new()).workers(TWO);
    server.watch(path).provider_path(keys).bind(ANY_PORT).await.unwrap()
}

/// The versions that two new sessions get, which go to different workers.
pub(super) async fn versions_offered(server: &Server) -> [u64; 2] {
    eventually(async || metric(server, "workers_ready").await == 2).await;
    eventually(async || metric(server, "connections").await == 0).await;
    let askers = [Asker::new(server).await, Asker::new(server).await];
    askers.map(|asker| asker.1.dictionary().version())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn twenty_reloads_under_load_lose_no_query_and_give_no_wrong_answer() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    let (server, is_over) = (watching(&path, folder.path()).await, AtomicBool::new(false));
    let policy = policy().provider(other_key().public_key());
    let connect = async || Client::connect(server.url(), policy.clone()).await.unwrap();

    let load = join_all((0..4).map(async |_| {
        let (client, queries, mut newest) = (connect().await, items(900..1100), 0);
        while !is_over.load(SeqCst) {
            let answers = client.query_all(&queries).await.unwrap();
            let version = answers[0].dictionary_version();
            assert!(version >= std::mem::replace(&mut newest, version));
            let expected: Vec<_> = (900..1100).map(|n| n < 1000 + version).collect();
            assert_eq!(listed(&answers), expected);
        }
    }));
    let updates = async {
        let client = connect().await;
        for n in 2..=21 {
            if n == 12 {
                list_key(folder.path(), "new.pub", &other_key());
            }
            numbered(n).write(&path, &if n < 12 { key() } else { other_key() }).unwrap();
            // Some are left for the server to notice.
            if n % 6 != 0 {
                server.reload();
            }
            eventually(async || client.query(&item(999 + n)).await.unwrap().is_listed()).await;
        }
        is_over.store(true, SeqCst);
    };
    tokio::join!(load, updates);
    eventually(async || metric(&server, "reloads_total").await == 20).await;
    assert_eq!(metric(&server, "sessions_total").await, 5);
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_version_serving() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    let server = watching(&path, folder.path()).await;
    let client = Client::connect(server.url(), policy()).await.unwrap();
    let good = numbered(2).into_bytes(&key()).unwrap();
    let mut altered = good.clone();
    *altered.last_mut().unwrap() ^= 1;
    let signed = |builder: Builder| builder.into_bytes(&key()).unwrap();
    for (bytes, reason) in [
        (altered, "damaged"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (Vec::new(), "damaged"),
        (signed(numbered(0)), "older"),
        (resigned(&version(1), |header| header.built_at = UnixTime(1)), "older"),
        (signed(numbered(2).name("other")), "wrong_name"),
        (resigned(&version(2), |header| header.expires_at = Some(UnixTime(1))), "expired"),
        (numbered(2).into_bytes(&other_key()).unwrap(), "unlisted_key"),
    ] {
        let before = counted(&server, "reload_failures", reason).await;
        // In place, as `cp` does it.
        fs::write(&path, bytes).unwrap();
        server.reload();
        eventually(async || counted(&server, "reload_failures", reason).await > before).await;
        assert_eq!(client.query(&item(0)).await.unwrap().dictionary_version(), 1, "{reason}");
    }
    assert_eq!(metric(&server, "last_reload_failed").await, 1);

    // Listing the key is enough to let the last one in.
    list_key(folder.path(), "new.pub", &other_key());
    eventually(async || metric(&server, "last_reload_failed").await == 0).await;
    assert_eq!(metric(&server, "dictionary_version").await, 2);
    fs::remove_file(folder.path().join("old.pub")).unwrap();
    assert!(matches!(server.replace(version(3)).await, Err(ReloadError::UnlistedKey)));

    fs::remove_file(&path).unwrap();
    eventually(async || counted(&server, "reload_failures", "unreadable").await > 0).await;
    fs::write(&path, numbered(4).into_bytes(&other_key()).unwrap()).unwrap();
    eventually(async || server.dictionary().version() == 4).await;
}

#[tokio::test]
async fn a_file_that_was_replaced_during_the_start_is_noticed() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("apps.cgd");
    numbered(2).write(&path, &key()).unwrap();
    let server = rigged().0.watch(path).bind(ANY_PORT).await.unwrap();
    eventually(async || server.dictionary().version() == 2).await;
}

#[tokio::test]
async fn the_first_key_is_listed_only_if_no_other_is() {
    let foreign = Dictionary::from_bytes(&numbered(2).into_bytes(&other_key()).unwrap()).unwrap();
    let server = rigged().0.bind(ANY_PORT).await.unwrap();
    assert!(matches!(server.replace(foreign.clone()).await, Err(ReloadError::UnlistedKey)));

    let other = || rigged().0.provider(other_key().public_key());
    assert!(matches!(other().bind(ANY_PORT).await, Err(HostError::UnlistedKey)));
    let server = other().provider(key().public_key()).bind(ANY_PORT).await.unwrap();
    server.replace(foreign).await.unwrap();
}

#[tokio::test]
async fn a_shard_gives_way_only_to_the_same_shard() {
    let shard = |n: u8, index, count| {
        let extension = Shard::new(index, count, [n; 16]).unwrap().to_extension();
        let bytes = resigned(&version(n.into()), |header| header.extensions.push(extension));
        Dictionary::from_bytes(&bytes).unwrap()
    };
    let server = Server::builder(shard(1, 1, 4), Sim::new()).bind(ANY_PORT).await.unwrap();
    for wrong in [shard(2, 2, 4), shard(2, 1, 3), version(2)] {
        assert!(matches!(server.replace(wrong).await, Err(ReloadError::WrongShard)));
    }
    server.replace(shard(2, 1, 4)).await.unwrap();
    let whole = rigged().0.bind(ANY_PORT).await.unwrap();
    assert!(matches!(whole.replace(shard(2, 1, 4)).await, Err(ReloadError::WrongShard)));
}

#[tokio::test]
async fn a_query_in_flight_is_answered_before_the_switch() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    let mut asker = Asker::new(&server).await;
    switches.stalled.store(true, SeqCst);
    asker.ask(1000..1001).await;
    eventually(async || switches.cycles.load(SeqCst) == 1).await;
    let release = async { switches.stalled.store(false, SeqCst) };
    tokio::join!(server.replace(version(2)), release).0.unwrap();
    assert_eq!(asker.hear().await, Ok(vec![false]));
}

#[tokio::test]
async fn an_engine_that_never_falls_idle_is_made_to_for_the_switch() {
    // Enough for a cycle of two steps, at either of which `paged` admits queries.
    let (server, switches) = rigged_with(dictionary(builder(300_000).version(1)));
    let server = server.engine(Engine::PAGED).bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy().allow_paged()).await.unwrap();
    switches.slow.store(true, SeqCst);
    let mut queries = Vec::new();
    let stream = eventually(async || {
        let client = client.clone();
        queries.push(tokio::spawn(async move { client.query(&item(0)).await }));
        server.dictionary().version() == 2
    });
    let replace = async {
        eventually(async || switches.cycles.load(SeqCst) > 2).await;
        server.replace(version(2)).await.unwrap();
    };
    tokio::join!(stream, replace);
    for answer in join_all(queries).await {
        assert!(answer.unwrap().unwrap().is_listed());
    }
}

#[tokio::test]
async fn workers_stay_on_one_version_when_one_of_them_refuses() {
    let (server, switches) = rigged();
    let server = server.workers(TWO).bind(ANY_PORT).await.unwrap();
    switches.refuse_load.store(true, SeqCst);
    assert!(matches!(server.replace(version(2)).await, Err(ReloadError::Refused(_))));
    assert_eq!(versions_offered(&server).await, [1, 1]);
    assert_eq!(metric(&server, "worker_restarts_total").await, 0);

    switches.refuse_switch.store(true, SeqCst);
    server.replace(version(2)).await.unwrap();
    eventually(async || metric(&server, "worker_restarts_total").await == 1).await;
    assert_eq!(versions_offered(&server).await, [2, 2]);
}

#[tokio::test]
async fn a_restarted_worker_loads_the_version_in_service() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    server.replace(version(2)).await.unwrap();
    switches.refuse_switch.store(true, SeqCst);
    assert!(matches!(server.replace(version(3)).await, Err(ReloadError::Refused(_))));
    eventually(async || http_status(&server, "/readyz").await == 200).await;
    assert_eq!(metric(&server, "worker_restarts_total").await, 1);
    assert_eq!(Asker::new(&server).await.1.dictionary().version(), 2);
}
