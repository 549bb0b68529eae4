//! The client for code without an asynchronous runtime.

use std::sync::Arc;

use tokio::runtime::{self, Runtime};

use super::{ClientBuilder, Connected, Lazy};
use crate::{
    Answer, DictionaryInfo, DictionaryKeys, Error, Identifier, Item, Policy, Term, Unavailable,
};

/// The blocking form of [`crate::Client`]. Clones share their connections and one background
/// thread.
///
/// Its methods panic if they are called from asynchronous code.
#[derive(Clone, Debug)]
pub struct Client<State = Connected> {
    client: super::Client<State>,
    runtime: Arc<OwnedRuntime>,
}

impl ClientBuilder {
    /// Like [`Self::connect`], but blocking.
    pub fn connect_blocking(self) -> Result<Client, Error> {
        let runtime = OwnedRuntime::new()?;
        Ok(Client { client: runtime.block_on(self.connect())?, runtime: Arc::new(runtime) })
    }

    /// Like [`Self::connect_lazy`], for a blocking client.
    pub fn connect_lazy_blocking(self) -> Result<Client<Lazy>, Error> {
        Ok(Client { client: self.connect_lazy()?, runtime: Arc::new(OwnedRuntime::new()?) })
    }

    /// Like [`Self::release_keys`], but blocking.
    pub fn release_keys_blocking(
        &self,
        keys: &DictionaryKeys,
        on_release: impl Fn(&DictionaryInfo),
    ) -> Result<(), Error> {
        OwnedRuntime::new()?.block_on(self.release_keys(keys, on_release))
    }
}

impl Client {
    /// Connects to a `ws://` or `wss://` URL with the default settings. For others, see
    /// [`ClientBuilder::connect_blocking`].
    pub fn connect(url: impl Into<String>, policy: Policy) -> Result<Self, Error> {
        super::Client::builder(url, policy).connect_blocking()
    }

    /// The dictionary that the client last accepted. Of several shards, it is the first server's.
    pub fn dictionary(&self) -> DictionaryInfo {
        self.client.dictionary()
    }
}

impl<State> Client<State> {
    /// Like [`Client::dictionary`], for a client that may never have connected.
    pub fn last_dictionary(&self) -> Option<DictionaryInfo> {
        self.client.last_dictionary()
    }

    /// Connects if need be, as [`crate::Client::ready`] does.
    pub fn ready(&self) -> Result<DictionaryInfo, Error> {
        self.runtime.block_on(self.client.ready())
    }

    /// Asks about terms, as [`crate::Client::look_up`] does.
    pub fn look_up(&self, terms: &[Term<'_>]) -> Result<Vec<Result<Answer, Error>>, Error> {
        self.runtime.block_on(self.client.look_up(terms))
    }

    /// Asks about one file or password.
    pub fn check(&self, item: &Item) -> Result<Answer, Error> {
        self.runtime.block_on(self.client.check(item))
    }

    /// Asks about many files or passwords, as [`crate::Client::check_all`] does.
    pub fn check_all(&self, items: &[Item]) -> Result<Vec<Answer>, Error> {
        self.runtime.block_on(self.client.check_all(items))
    }

    /// Asks about one identifier.
    pub fn query(&self, identifier: &Identifier) -> Result<Answer, Error> {
        self.runtime.block_on(self.client.query(identifier))
    }

    /// Asks about many identifiers, and returns an answer for each, in order.
    pub fn query_all(&self, identifiers: &[Identifier]) -> Result<Vec<Answer>, Error> {
        self.runtime.block_on(self.client.query_all(identifiers))
    }

    /// Asks about identifiers that suit this dictionary, as [`crate::Client::query_all_for`] does.
    pub fn query_all_for(
        &self,
        dictionary: &DictionaryInfo,
        identifiers: &[Identifier],
    ) -> Result<Vec<Answer>, Error> {
        self.runtime.block_on(self.client.query_all_for(dictionary, identifiers))
    }
}

/// A runtime whose drop does not wait, so that a stuck name lookup cannot outlast the deadline.
#[derive(Debug)]
struct OwnedRuntime(Option<Runtime>);

impl OwnedRuntime {
    fn new() -> Result<Self, Error> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Ok(Self(Some(runtime.map_err(|error| Unavailable::Connect(Arc::new(error)))?)))
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("the runtime is taken only on drop").block_on(future)
    }
}

impl Drop for OwnedRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
