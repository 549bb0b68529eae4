//! Several dictionaries on one server, in the library.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use circlegame::backend::{Backend, BackendError, Instance};
use circlegame::{
    Builder, Client, Dictionary, Error, HostError, Policy, Reason, ReloadError, SecretKey, Server,
    ServerBuilder, Sim, Unavailable, Untrusted,
};

use super::reload::TWO;
use super::wire::{ANY_PORT, Asker, Raw, counted, http_get, http_status, metric};
use crate::support::{builder, dictionary, hex, item, items, key, listed, policy, resigned};

fn games_key() -> SecretKey {
    format!("circlegame-secret-key 1 {} games", hex(8)).parse().unwrap()
}

fn games_policy() -> Policy {
    Policy::new(games_key().public_key()).allow_simulated()
}

/// Version `n` holds item `n` alone, where the dictionary `apps` holds item 0 alone.
fn games(n: u64) -> Dictionary {
    let builder = Builder::with_seed([2; 32]).add_all([item(n)]).unwrap().version(n);
    Dictionary::from_bytes(&builder.into_bytes(&games_key()).unwrap()).unwrap()
}

fn apps() -> ServerBuilder {
    Server::builder(dictionary(builder(1).version(1)), Sim::new())
}

/// Which of the first three items are listed.
async fn ask(server: &Server, policy: Policy) -> Result<Vec<bool>, Error> {
    let client = Client::connect(server.url(), policy).await?;
    Ok(listed(&client.query_all(&items(0..3)).await?))
}

#[tokio::test]
async fn a_client_gets_the_dictionary_that_it_names_or_a_lasting_error() {
    let server = apps().add_dictionary(games(1)).bind(ANY_PORT).await.unwrap();
    assert_eq!(ask(&server, policy()).await.unwrap(), [true, false, false]);
    assert_eq!(ask(&server, games_policy()).await.unwrap(), [false, true, false]);

    let error = ask(&server, policy().name("films")).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable(Unavailable::Refused(Reason::UNKNOWN_DICTIONARY))));
    assert!(!error.is_transient());
    assert_eq!(counted(&server, "refusals", "unknown_dictionary").await, 1);
}

#[tokio::test]
async fn an_only_dictionary_is_offered_under_any_name() {
    let server = apps().bind(ANY_PORT).await.unwrap();
    let rotated = games_policy().provider(key().public_key());
    assert_eq!(ask(&server, rotated).await.unwrap(), [true, false, false]);
    let error = ask(&server, policy().name("films")).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::WrongName { .. })), "{error}");
    assert!(!http_get(&server, "/metrics").await.contains("dictionary=\""));
    assert!(http_get(&server, "/readyz?dictionary=films").await.ends_with("\r\n\r\nready\n"));
}

#[tokio::test]
async fn replace_picks_by_name_and_each_dictionary_keeps_to_its_own_key() {
    let server = apps().add_dictionary(games(1)).bind(ANY_PORT).await.unwrap();
    server.replace(games(2)).await.unwrap();
    assert_eq!(ask(&server, games_policy()).await.unwrap(), [false, false, true]);

    let by_the_key_of_apps = |name: &str| {
        Dictionary::from_bytes(&resigned(&games(3), |h| h.name = name.into())).unwrap()
    };
    let refusal = server.replace(by_the_key_of_apps("games")).await;
    assert!(matches!(refusal, Err(ReloadError::UnlistedKey)), "{refusal:?}");
    let refusal = server.replace(by_the_key_of_apps("films")).await;
    assert!(matches!(refusal, Err(ReloadError::UnknownName(name)) if name == "films"));

    let served = server.dictionaries();
    let served: Vec<_> = served.iter().map(|info| (info.name(), info.version())).collect();
    assert_eq!(served, [("apps", 1), ("games", 2)]);
    assert_eq!(metric(&server, "last_reload_failed{dictionary=\"games\"}").await, 1);
    assert_eq!(metric(&server, "last_reload_failed{dictionary=\"apps\"}").await, 0);
}

#[tokio::test]
async fn an_expired_dictionary_leaves_the_others_ready() {
    let expired = resigned(&games(1), |header| {
        header.name = "old games".into();
        header.expires_at = Some(header.built_at);
    });
    let server = apps().add_dictionary(Dictionary::from_bytes(&expired).unwrap());
    let server = server.bind(ANY_PORT).await.unwrap();
    let page = http_get(&server, "/readyz").await;
    assert!(page.ends_with("apps: ready\nold games: the dictionary has expired\n"), "{page}");
    for (query, status) in
        [("", 200), ("dictionary=apps", 200), ("dictionary=old%20games", 503), ("dictionary=", 404)]
    {
        assert_eq!(http_status(&server, &format!("/readyz?{query}")).await, status, "{query}");
    }
    assert_eq!(ask(&server, policy()).await.unwrap(), [true, false, false]);
    let error = ask(&server, policy().name("old games")).await.unwrap_err();
    assert!(matches!(error, Error::Untrusted(Untrusted::Expired(_))), "{error}");
}

#[tokio::test]
async fn each_metric_is_described_once_and_has_a_sample_for_each_dictionary() {
    let quoted = resigned(&games(1), |header| header.name = "\"b\\".into());
    let server = apps().add_dictionary(Dictionary::from_bytes(&quoted).unwrap());
    let server = server.bind(ANY_PORT).await.unwrap();
    ask(&server, policy()).await.unwrap();
    let page = http_get(&server, "/metrics").await;
    let samples = r#"# TYPE circlegame_queries counter
circlegame_queries_total{dictionary="apps"} 3
circlegame_queries_total{dictionary="\"b\\"} 0
"#;
    assert!(page.contains(samples) && page.ends_with("\n# EOF\n"), "{page}");
    for comment in page.lines().filter(|line| line.starts_with('#')) {
        assert_eq!(page.lines().filter(|line| *line == comment).count(), 1, "{comment}");
    }
}

#[tokio::test]
async fn a_drain_reaches_the_clients_of_every_dictionary() {
    let server = apps().add_dictionary(games(1)).bind(ANY_PORT).await.unwrap();
    let mut askers = Vec::new();
    for policy in [policy(), games_policy()] {
        let (raw, session) = Raw::session_under(&server, policy).await;
        askers.push(Asker(raw, session));
    }
    let drain = tokio::spawn(server.drain());
    for mut asker in askers {
        assert_eq!(asker.hear().await, Err(Reason::DRAINING));
    }
    drain.await.unwrap();
}

#[tokio::test]
async fn the_back_end_expects_the_workers_of_every_dictionary() {
    struct Counting(Arc<AtomicUsize>);
    impl Backend for Counting {
        fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
            Sim::new().start()
        }

        fn expect_instances(&mut self, instances: NonZeroUsize) {
            self.0.store(instances.get(), SeqCst);
        }
    }
    let expected = Arc::new(AtomicUsize::new(0));
    let server = Server::builder(dictionary(builder(1)), Counting(expected.clone()));
    let server = server.add_dictionary(games(1)).workers(TWO).bind(ANY_PORT).await.unwrap();
    assert_eq!(expected.load(SeqCst), 4);
    assert_eq!(metric(&server, "workers_ready{dictionary=\"games\"}").await, 2);
}

#[tokio::test]
async fn an_error_at_the_start_says_which_dictionaries_are_at_fault() {
    let twice = apps().add_dictionary(games(1)).add_dictionary(games(2)).bind(ANY_PORT).await;
    assert!(matches!(twice, Err(HostError::SameName { indexes: [1, 2], .. })), "{twice:?}");
    let unlisted = apps().add_dictionary(games(1)).provider(key().public_key());
    let Err(HostError::Dictionary { index: 1, source, .. }) = unlisted.bind(ANY_PORT).await else {
        panic!("the second dictionary was not blamed");
    };
    assert!(matches!(*source, HostError::UnlistedKey));
}
