//! A server that follows `FILE.patch`.

use std::fs;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use circlegame::{Client, Dictionary, DictionaryKeys, Engine, PatchBuilder};
use futures_util::future::join_all;
use tempfile::TempDir;

use super::files::{add, beside};
use super::patched;
use crate::service::rig::{rigged, rigged_with};
use crate::service::wire::{ANY_PORT, counted, eventually, metric};
use crate::support::{builder, dictionary, item, items, key, listed, policy};

async fn lists(client: &Client, n: u64) -> bool {
    client.query(&item(n)).await.unwrap().is_listed()
}

/// Version `n` lists the first `1000 + n` items.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn patches_under_load_lose_no_query_and_never_load_the_base_again() {
    for (engine, is_resident) in
        [(Engine::ROUTED, false), (Engine::AUTO, true), (Engine::ORAM, false)]
    {
        let folder = TempDir::new().unwrap();
        let files = [folder.path().join("apps.cgd")];
        builder(1001).version(1).write(&files[0], &key()).unwrap();
        let (server, switches) = rigged_with(Dictionary::open(&files[0]).unwrap());
        switches.resident.store(is_resident, SeqCst);
        let server = server.engine(engine).workers(NonZeroUsize::new(2).unwrap());
        let server = server.watch(&files[0]).bind(ANY_PORT).await.unwrap();
        switches.refuse_load.store(true, SeqCst);
        let connect = async || Client::connect(server.url(), policy()).await.unwrap();

        let is_over = AtomicBool::new(false);
        let load = join_all((0..3).map(async |_| {
            let client = connect().await;
            while !is_over.load(SeqCst) {
                let answers = client.query_all(&items(995..1015)).await.unwrap();
                let version = answers[0].dictionary_version();
                assert!(listed(&answers).into_iter().eq((995..1015).map(|n| n < 1000 + version)));
            }
        }));
        let updates = async {
            let client = connect().await;
            for n in 1001..1006 {
                add(&files, n).unwrap();
                eventually(async || lists(&client, n).await).await;
            }
            is_over.store(true, SeqCst);
        };
        tokio::join!(load, updates);
        eventually(async || metric(&server, "reloads_total").await == 5).await;
        assert!(switches.refuse_load.load(SeqCst), "{engine} loaded the base again");
    }
}

#[tokio::test]
async fn a_bad_patch_leaves_the_last_serving_and_a_new_build_brings_its_own() {
    let folder = TempDir::new().unwrap();
    let [files, staged] = ["apps.cgd", "next.cgd"].map(|name| [folder.path().join(name)]);
    builder(10).write(&files[0], &key()).unwrap();
    add(&files, 10).unwrap();
    let first = fs::read(beside(&files[0])).unwrap();
    add(&files, 12).unwrap();
    let forked = fs::read(beside(&files[0])).unwrap();
    fs::write(beside(&files[0]), &first).unwrap();
    add(&files, 11).unwrap();
    builder(5).write(&staged[0], &key()).unwrap();
    add(&staged, 20).unwrap();

    let server = rigged_with(Dictionary::open(&files[0]).unwrap()).0.watch(&files[0]);
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    let early = fs::read(beside(&staged[0])).unwrap();
    for (bytes, reason) in [
        (Some(&first[..]), "older"),
        (None, "older"),
        (Some(&forked), "same_version"),
        (Some(&first[..200]), "damaged"),
        (Some(&early), "damaged"),
    ] {
        let before = counted(&server, "reload_failures", reason).await;
        match bytes {
            Some(bytes) => fs::write(beside(&files[0]), bytes).unwrap(),
            None => fs::remove_file(beside(&files[0])).unwrap(),
        }
        eventually(async || counted(&server, "reload_failures", reason).await > before).await;
        assert!(lists(&client, 11).await);
    }

    fs::rename(&staged[0], &files[0]).unwrap();
    eventually(async || lists(&client, 20).await).await;
    assert!(!lists(&client, 11).await);
    builder(12).write(&files[0], &key()).unwrap();
    eventually(async || lists(&client, 11).await).await;
    assert!(!lists(&client, 20).await);
}

#[tokio::test]
async fn a_worker_that_restarts_has_the_patch() {
    let (server, switches) = rigged();
    let server = server.bind(ANY_PORT).await.unwrap();
    let base = [dictionary(builder(1000).version(2))];
    server.replace(base[0].clone()).await.unwrap();
    server
        .replace(patched(&base, |patch| patch.exclude(&item(0)).unwrap()).remove(0))
        .await
        .unwrap();

    let client = Client::connect(server.url(), policy()).await.unwrap();
    switches.broken.store(true, SeqCst);
    let mend = async {
        eventually(async || metric(&server, "workers_ready").await == 0).await;
        switches.broken.store(false, SeqCst);
    };
    let (is_listed, ()) = tokio::join!(lists(&client, 0), mend);
    assert!(!is_listed && metric(&server, "worker_restarts_total").await == 1);
}

#[tokio::test]
async fn a_secret_dictionary_takes_a_patch_with_no_new_key() {
    let folder = TempDir::new().unwrap();
    let [path, key_file] = ["apps.cgd", "keys"].map(|name| folder.path().join(name));
    builder(10).secret(&key_file).write(&path, &key()).unwrap();
    let keys = DictionaryKeys::open(&key_file).unwrap();
    let server = rigged_with(Dictionary::open(&path).unwrap()).0.watch(&path);
    let server = server.bind(ANY_PORT).await.unwrap();
    Client::builder(server.url(), policy()).release_keys(&keys, |_| ()).await.unwrap();

    let mut patch = PatchBuilder::open([&path]).unwrap().secret(keys);
    patch.add(&item(10)).unwrap();
    patch.write(&key()).unwrap();
    let client = Client::connect(server.url(), policy()).await.unwrap();
    eventually(async || lists(&client, 10).await).await;
    assert_eq!(metric(&server, "keys_received_total").await, 1);
}
