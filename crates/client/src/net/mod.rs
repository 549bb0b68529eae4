//! The client over WebSocket. Its rules are in [`session`](crate::session), and its I/O is here.

pub mod blocking;
mod builder;
mod connection;
mod driver;
mod endpoint;
mod proxy;
mod release;
mod tcp;
mod tls;
mod upstream;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::try_join_all;

use crate::session::{Inquiry, Retry, check_shards_on_connecting};
use crate::{Answer, DictionaryInfo, Error, Identifier, Item, Policy, Term};
pub use builder::ClientBuilder;
use driver::Driver;
use upstream::Upstream;

/// An asynchronous client, for Tokio.
///
/// Clones share one connection to each server, and their queries travel side by side. Any call may
/// be cancelled.
///
/// When a connection is lost or a server drains, the client connects again, attests afresh, and
/// sends what is still unanswered. It retries every [transient](Error::is_transient) error, with
/// growing pauses, until the [deadline](ClientBuilder::timeout), and then returns the last one.
/// It follows the server to newer versions of the dictionary, and never back to an older one.
#[derive(Clone)]
pub struct Client<State = Connected> {
    settings: Arc<ClientBuilder>,
    /// One for each server, so never empty.
    upstreams: Arc<[Upstream]>,
    state: PhantomData<State>,
}

/// Marks a client that has reached its servers at least once, and so knows their dictionary.
#[derive(Clone, Copy, Debug)]
pub struct Connected;

/// Marks a client from [`ClientBuilder::connect_lazy`], which may not have reached a server yet.
#[derive(Clone, Copy, Debug)]
pub struct Lazy;

impl Client {
    /// Connects with the default settings. See [`Self::builder`] for the URL.
    pub async fn connect(url: impl Into<String>, policy: Policy) -> Result<Self, Error> {
        Self::builder(url, policy).connect().await
    }

    /// Starts on the settings for a client of `ws://HOST[:PORT][/PATH]`, or of `wss://` likewise.
    pub fn builder(url: impl Into<String>, policy: Policy) -> ClientBuilder {
        ClientBuilder::new(url.into(), policy)
    }

    /// The dictionary that the client last accepted. Of several shards, it is the first server's,
    /// which names every kind of the list but counts only its own entries.
    pub fn dictionary(&self) -> DictionaryInfo {
        self.last_dictionary().expect("it has connected")
    }
}

impl<State> Client<State> {
    fn new(settings: Arc<ClientBuilder>, upstreams: Arc<[Upstream]>) -> Self {
        Self { settings, upstreams, state: PhantomData }
    }

    /// Like [`Client::dictionary`], for a client that may never have connected.
    pub fn last_dictionary(&self) -> Option<DictionaryInfo> {
        self.upstreams[0].dictionary()
    }

    /// Returns the dictionary once the client has a connection to each server. It sends no query.
    ///
    /// Like [`ClientBuilder::connect`], it does not wait for a server that cannot be reached. A
    /// server can time all that you do between this and your first query.
    pub async fn ready(&self) -> Result<DictionaryInfo, Error> {
        let connections = self.upstreams.iter().map(|upstream| {
            self.settings.retry_connecting(move || upstream.reconnect(&self.settings))
        });
        let mut dictionaries: Vec<_> = (try_join_all(connections).await?.iter())
            .map(|connection| connection.with_session(|session| session.dictionary().clone()))
            .collect();
        check_shards_on_connecting(&dictionaries)?;
        Ok(dictionaries.swap_remove(0))
    }

    /// A client with the same settings and connections of its own. It accepts no version below one
    /// that this client has seen. It takes no lock, so the child of a `fork` can call it.
    pub fn detached(&self) -> Client<Lazy> {
        Client::new(self.settings.clone(), self.upstreams.iter().map(Upstream::detached).collect())
    }

    /// Asks about hashes, names, URLs and the like as people write them, and returns an outcome for
    /// each, in order.
    ///
    /// A term that cannot be read, or whose kind the dictionary lacks, gets an error of its own. It
    /// costs a query all the same, so the server learns only how many terms there are.
    pub async fn look_up(&self, terms: &[Term<'_>]) -> Result<Vec<Result<Answer, Error>>, Error> {
        let inquiry = Inquiry::look_up(terms, self.last_dictionary(), self.retry());
        self.run(inquiry).await.finish_each()
    }

    /// Asks about one file or password.
    pub async fn check(&self, item: &Item) -> Result<Answer, Error> {
        Ok(self.check_all(std::slice::from_ref(item)).await?[0])
    }

    /// Asks about many files or passwords, and returns an answer for each, in order.
    ///
    /// Each costs one query for each of [its kinds](Item::kinds) in the dictionary that answers,
    /// and one version answers all of them. Make the items before you connect, or the server sees
    /// how long that took.
    pub async fn check_all(&self, items: &[Item]) -> Result<Vec<Answer>, Error> {
        self.run(Inquiry::check(items, self.retry())).await.finish()
    }

    /// Asks about one identifier.
    pub async fn query(&self, identifier: &Identifier) -> Result<Answer, Error> {
        Ok(self.query_all(std::slice::from_ref(identifier)).await?[0])
    }

    /// Asks about many identifiers, and returns an answer for each, in order. The server learns
    /// only how many there are.
    ///
    /// If the dictionary is replaced meanwhile, some answers can come from the old version and some
    /// from the new. Each names [its own](Answer::dictionary_version).
    pub async fn query_all(&self, identifiers: &[Identifier]) -> Result<Vec<Answer>, Error> {
        self.run(Inquiry::query(identifiers, self.retry())).await.finish()
    }

    /// Like [`Self::query_all`], for identifiers that you chose by the kinds of this
    /// [dictionary](Client::dictionary). If the server has moved on to one with other kinds, it fails
    /// with [`Error::KindsChanged`]: choose again.
    pub async fn query_all_for(
        &self,
        dictionary: &DictionaryInfo,
        identifiers: &[Identifier],
    ) -> Result<Vec<Answer>, Error> {
        self.run(Inquiry::query_for(dictionary, identifiers, self.retry())).await.finish()
    }

    fn retry(&self) -> Retry {
        self.settings.retry().has_connected(self.upstreams.iter().all(Upstream::has_connected))
    }

    fn run<'a>(&'a self, inquiry: Inquiry<'a>) -> impl Future<Output = Inquiry<'a>> {
        Driver::new(&self.settings, &self.upstreams, inquiry).run()
    }
}

impl<State> fmt::Debug for Client<State> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("settings", &self.settings).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
