//! Secret dictionaries, in the library.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use circlegame::backend::Fault;
use circlegame::session::Connecting;
use circlegame::{
    BuildError, Builder, Client, ClientBuilder, Dictionary, DictionaryKeys, Engine, Error,
    HostError, Local, LocalError, Policy, Reason, ReloadError, SecretKey, Server, Sim, Unavailable,
    UnixTime, Untrusted,
};
use circlegame_core::Representation;
use futures_util::{SinkExt, StreamExt};
use tempfile::TempDir;

use super::reload::TWO;
use super::rig::rigged_with;
use super::wire::{ANY_PORT, Raw, counted, eventually, http_status, metric};
use crate::support::{builder, dictionary, item, items, key, listed, policy, resigned};

/// A provider's folder, with its key file.
struct Vault(TempDir);

impl Vault {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Version `n` holds the first `1000 + n` items.
    fn builder(&self, n: u64) -> Builder {
        builder(1000 + n).version(n).secret(self.path("keys"))
    }

    fn version(&self, n: u64) -> Dictionary {
        dictionary(self.builder(n))
    }

    fn keys(&self) -> DictionaryKeys {
        DictionaryKeys::open(self.path("keys")).unwrap()
    }

    /// The number of keys that were sent, and the outcome.
    async fn release_by(&self, client: ClientBuilder) -> (usize, Result<(), Error>) {
        let sent = Cell::new(0);
        let outcome = client.release_keys(&self.keys(), |_| sent.set(sent.get() + 1)).await;
        (sent.get(), outcome)
    }

    /// Gives that many workers their keys, as they come to wait.
    async fn release(&self, server: &Server, workers: usize) {
        let mut total = 0;
        eventually(async || {
            let (sent, outcome) = self.release_by(Client::builder(server.url(), policy())).await;
            outcome.unwrap();
            total += sent;
            total >= workers
        })
        .await;
        assert_eq!(total, workers);
    }
}

async fn expect_version(client: &Client, n: u64) {
    let answers = client.query_all(&items(990..1010)).await.unwrap();
    assert_eq!(listed(&answers), (990..1010).map(|i| i < 1000 + n).collect::<Vec<_>>());
    assert_eq!(answers[0].dictionary_version(), n);
}

async fn expect_locked(server: &Server) {
    assert_eq!(
        [http_status(server, "/healthz").await, http_status(server, "/readyz").await],
        [200, 503]
    );
    let (mut raw, (connecting, hello)) = (Raw::dial(server).await, Connecting::new(policy()));
    raw.0.send(hello.into()).await.unwrap();
    let reply = raw.0.next().await.unwrap().unwrap().into_data();
    let error = connecting.attest(&reply, UnixTime::now(), &[0; 96]).err().unwrap();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::LOCKED))));
    assert!(error.is_transient());
}

#[tokio::test]
async fn it_refuses_before_its_key_is_released_and_answers_after() {
    let vault = Vault::new();
    let server = Server::builder(vault.version(1), Sim::new()).workers(TWO);
    let server = server.bind(ANY_PORT).await.unwrap();
    expect_locked(&server).await;

    let (client, ()) =
        tokio::join!(Client::connect(server.url(), policy()), vault.release(&server, 2));
    expect_version(&client.unwrap(), 1).await;
    eventually(async || metric(&server, "workers_ready").await == 2).await;
    assert_eq!(http_status(&server, "/readyz").await, 200);
    vault.release(&server, 0).await;
    assert_eq!(metric(&server, "keys_received_total").await, 2);
}

#[tokio::test]
async fn the_key_is_withheld_from_a_server_that_fails_the_policy() {
    let vault = Vault::new();
    let server = Server::builder(vault.version(1), Sim::new()).bind(ANY_PORT).await.unwrap();
    let withheld =
        async |policy| match vault.release_by(Client::builder(server.url(), policy)).await {
            (0, Err(Error::Untrusted(why))) => why,
            outcome => panic!("{outcome:?}"),
        };
    assert!(matches!(withheld(Policy::new(key().public_key())).await, Untrusted::Simulated));
    assert!(matches!(withheld(policy().min_version(2)).await, Untrusted::OldVersion { .. }));
    let stranger = Policy::new(SecretKey::generate("apps").unwrap().public_key());
    assert!(matches!(withheld(stranger.allow_simulated()).await, Untrusted::UnknownProvider));
    expect_locked(&server).await;
    assert_eq!(metric(&server, "keys_received_total").await, 0);
}

#[tokio::test]
async fn a_release_needs_the_token_and_a_wrong_key_does_no_harm() {
    let vault = Vault::new();
    let server = Server::builder(vault.version(1), Sim::new()).token("word");
    let server = server.bind(ANY_PORT).await.unwrap();
    let client = Client::builder(server.url(), policy());
    let outcome = vault.release_by(client.clone()).await;
    assert!(matches!(outcome, (0, Err(Error::Unavailable(Unavailable::Unauthorized)))));

    let (client, line) = (client.token("word"), fs::read_to_string(vault.path("keys")).unwrap());
    let wrong = line.replace(line.split(' ').nth(2).unwrap(), &"0".repeat(64)).parse().unwrap();
    let error = client.release_keys(&wrong, |_| ()).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::WRONG_KEY))));
    assert!(matches!(vault.release_by(client.clone()).await, (1, Ok(()))));
    expect_version(&client.connect().await.unwrap(), 1).await;
}

#[tokio::test]
async fn the_old_version_serves_until_the_key_of_a_later_one_comes() {
    let vault = Vault::new();
    let server = Server::builder(vault.version(1), Sim::new()).workers(TWO);
    let server = server.bind(ANY_PORT).await.unwrap();
    vault.release(&server, 2).await;
    eventually(async || metric(&server, "workers_ready").await == 2).await;
    let client = Client::connect(server.url(), policy()).await.unwrap();

    // The key of version 2 is lost, and version 3 takes its place.
    let (lost, third) = (Vault::new().version(2), vault.version(3));
    let (withdrawn, replaced) = tokio::join!(server.replace(lost), async {
        eventually(async || metric(&server, "workers_awaiting_key").await == 2).await;
        let outcome = vault.release_by(Client::builder(server.url(), policy())).await;
        assert!(matches!(outcome, (0, Err(Error::KeyMissing { version: 2, .. }))));
        expect_version(&client, 1).await;
        assert_eq!(http_status(&server, "/readyz").await, 200);
        let release = async {
            eventually(async || counted(&server, "reload_failures", "no_key").await == 1).await;
            vault.release(&server, 2).await;
        };
        tokio::join!(server.replace(third), release).0
    });
    assert!(matches!(withdrawn, Err(ReloadError::NoKey)));
    replaced.unwrap();
    expect_version(&client, 3).await;
}

#[tokio::test]
async fn a_server_whose_first_key_is_lost_follows_its_file() {
    let vault = Vault::new();
    let path = vault.path("apps.cgd");
    Vault::new().builder(1).write(&path, &key()).unwrap();
    let server = Server::builder(Dictionary::open(&path).unwrap(), Sim::new()).watch(&path);
    let server = server.bind(ANY_PORT).await.unwrap();
    vault.builder(2).write(&path, &key()).unwrap();
    let client = Client::builder(server.url(), policy());
    eventually(async || vault.release_by(client.clone()).await.0 == 1).await;
    expect_version(&client.connect().await.unwrap(), 2).await;
}

#[tokio::test]
async fn a_restarted_worker_needs_the_key_again() {
    let vault = Vault::new();
    let (server, switches) = rigged_with(vault.version(1));
    let server = server.bind(ANY_PORT).await.unwrap();
    vault.release(&server, 1).await;
    let client = Client::connect(server.url(), policy()).await.unwrap();
    switches.broken.store(true, SeqCst);
    tokio::join!(expect_version(&client, 1), async {
        eventually(async || metric(&server, "workers_ready").await == 0).await;
        switches.broken.store(false, SeqCst);
        eventually(async || metric(&server, "workers_awaiting_key").await == 1).await;
        expect_locked(&server).await;
        vault.release(&server, 1).await;
    });
}

#[test]
fn every_engine_but_paged_serves_it_whole_or_in_shards() {
    let vault = Vault::new();
    let cuckoo = || vault.builder(0).representation(Representation::Cuckoo);
    let shards = cuckoo().into_shards(2, &key()).unwrap();
    let shards = shards.iter().map(|bytes| Dictionary::from_bytes(bytes).unwrap()).collect();
    let whole = vec![dictionary(cuckoo())];
    let bloom = vec![dictionary(vault.builder(0).representation(Representation::Bloom))];
    let start = |list: &Vec<Dictionary>, engine| {
        Local::start_secret(
            list.clone(),
            &vault.keys(),
            &Sim::new(),
            engine,
            policy().allow_paged(),
        )
    };
    for (list, engine) in [
        (&shards, Engine::ROUTED),
        (&bloom, Engine::ROUTED),
        (&whole, Engine::ORAM),
        (&whole, Engine::ORAM_PAPER),
    ] {
        let answers = start(list, engine).unwrap().query_all(&items(998..1002)).unwrap();
        assert_eq!(listed(&answers), [true, true, false, false], "{engine}");
    }
    let error = start(&whole, Engine::PAGED).unwrap_err();
    assert!(matches!(error, LocalError::Host(HostError::Refused(Fault::Exposed(Engine::PAGED)))));
    let error = Local::new(whole[0].clone()).unwrap_err();
    assert!(matches!(error, LocalError::Client(Error::KeyMissing { .. })));
}

#[test]
fn the_body_is_useless_without_the_key_and_no_key_is_used_twice() {
    let vault = Vault::new();
    let bare = resigned(&vault.version(1), |header| header.extensions.clear());
    let mut local = Local::new(Dictionary::from_bytes(&bare).unwrap()).unwrap();
    assert!(!listed(&local.query_all(&items(0..1000)).unwrap()).contains(&true));
    assert!(Local::new(dictionary(builder(1001))).unwrap().query(&item(0)).unwrap().is_listed());

    // Builds that run at once lose none of their keys.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| vault.builder(1).into_shards(2, &key()).unwrap());
        }
    });
    let text = fs::read_to_string(vault.path("keys")).unwrap();
    let keys: std::collections::HashSet<_> = text.lines().map(|l| l.split(' ').nth(2)).collect();
    assert_eq!(keys.len(), 9);
}

#[test]
fn a_build_that_cannot_keep_its_key_writes_nothing() {
    let (vault, other) = (Vault::new(), "something else\n");
    let write = |builder: Builder, name| builder.write(vault.path(name), &key()).unwrap_err();
    assert!(matches!(write(vault.builder(1), "keys"), BuildError::Write { .. }));
    let differences = vault.builder(1).representation(Representation::Differences);
    assert!(matches!(write(differences, "apps.cgd"), BuildError::CannotBeSecret(_)));
    fs::write(vault.path("keys"), other).unwrap();
    assert!(matches!(write(vault.builder(1), "apps.cgd"), BuildError::Write { .. }));
    assert_eq!(fs::read_to_string(vault.path("keys")).unwrap(), other);
    assert_eq!(fs::read_dir(vault.0.path()).unwrap().count(), 1);
}
