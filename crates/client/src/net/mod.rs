//! The client over WebSocket: it connects again when it must, and retries until its deadline.

pub mod blocking;
mod builder;
mod connection;
mod endpoint;
mod link;
mod release;
mod retry;
mod tls;
mod work;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;

use crate::session::Expansion;
use crate::{Answer, DictionaryInfo, Error, Identifier, Item, Policy, ShardError, Unavailable};
pub use builder::ClientBuilder;
use link::Link;
use retry::Retry;
use work::Work;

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
pub struct Client(Arc<Shared>);

struct Shared {
    settings: ClientBuilder,
    /// One for each server, so never empty.
    links: Vec<Link>,
}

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
        self.0.links[0].latest().dictionary()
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
        let mut retry = Retry::new(&self.0.settings);
        loop {
            let dictionary = self.dictionary();
            let expansion = Expansion::new(items, &dictionary);
            let work = Work::new(expansion.queries()).chosen_for(&dictionary, expansion.per_item());
            match self.complete(work, &mut retry).await {
                Err(Error::KindsChanged) => retry.pause_after(Unavailable::Changed.into()).await?,
                answers => return expansion.finish(answers),
            }
        }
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
        self.complete(Work::new(identifiers), &mut Retry::new(&self.0.settings)).await
    }

    /// Like [`Self::query_all`], for identifiers that you chose by the kinds of this
    /// [dictionary](Self::dictionary). If the server has moved on to one with other kinds, it fails
    /// with [`Error::KindsChanged`]: choose again.
    pub async fn query_all_for(
        &self,
        dictionary: &DictionaryInfo,
        identifiers: &[Identifier],
    ) -> Result<Vec<Answer>, Error> {
        let work = Work::new(identifiers).chosen_for(dictionary, 1);
        self.complete(work, &mut Retry::new(&self.0.settings)).await
    }

    async fn complete(
        &self,
        mut work: Work<'_>,
        retry: &mut Retry<'_>,
    ) -> Result<Vec<Answer>, Error> {
        while work.unanswered() > 0 {
            let before = work.unanswered();
            if let Err(error) = retry.run(self.try_once(&mut work)).await? {
                if work.unanswered() < before {
                    retry.note_progress();
                }
                retry.pause_after(error).await?;
            }
        }
        work.finish()
    }

    async fn try_once(&self, work: &mut Work<'_>) -> Result<(), Error> {
        let Shared { settings, links } = &*self.0;
        let connections = match links.iter().map(Link::usable).collect() {
            Some(connections) => connections,
            None => all_or_worst(join_all(links.iter().map(|link| link.mend(settings))).await)?,
        };
        let outcome = work.send(&connections).await;
        if let Err(Error::Shards(ShardError::Mismatched { oldest, .. })) = outcome {
            // Another replica of a shard that lags may have the update.
            let lagging = connections.iter().filter(|to| to.dictionary().version() == oldest);
            lagging.for_each(|to| to.retire());
        }
        outcome
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}

/// A lasting error goes before one that is worth another try.
fn all_or_worst<T>(outcomes: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
    let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    match errors.min_by_key(|error| error.is_transient()) {
        Some(error) => Err(error.clone()),
        None => outcomes.into_iter().collect(),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
