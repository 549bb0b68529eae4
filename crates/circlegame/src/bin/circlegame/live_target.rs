//! The target of a command that keeps running. It outlasts a server's absence and follows updates.

use std::time::Duration;

use anyhow::Result;
use circlegame::{
    Answer, Client, DictionaryInfo, Error, Item, Lazy, Local, LocalError, Term, UnixTime,
};
use circlegame_core::Stamps;
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::target::Args;

/// How often a waiting call checks its servers. That sends nothing while their connections last.
const CHECK_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct LiveTarget {
    args: Args,
    source: Source,
}

enum Source {
    Server(Client<Lazy>),
    /// With the stamps of the files that it was started on.
    Local(Box<Mutex<(Local, Vec<Stamps>)>>),
}

impl LiveTarget {
    /// Checks the settings, and opens a dictionary in this process. It connects to no server.
    pub(crate) fn new(args: &Args) -> Result<Self> {
        let source = match args.client()? {
            Some(settings) => Source::Server(settings.connect_lazy()?),
            None => Source::Local(Box::new(Mutex::new(start(args, 0)?))),
        };
        Ok(Self { args: args.clone(), source })
    }

    /// The dictionary, if it can be asked now.
    pub(crate) async fn ready(&self) -> Result<DictionaryInfo> {
        match &self.source {
            Source::Server(client) => {
                client.ready().await.map_err(|error| self.args.explain(error))
            }
            Source::Local(local) => self.ask_local(local, |it| it.ready().cloned()).await,
        }
    }

    pub(crate) async fn look_up(&self, terms: &[Term<'_>]) -> Result<Vec<Result<Answer, Error>>> {
        match &self.source {
            Source::Server(client) => self.ask_server(client.look_up(terms)).await,
            Source::Local(local) => self.ask_local(local, |it| it.look_up(terms)).await,
        }
    }

    pub(crate) async fn check_all(&self, items: &[Item]) -> Result<Vec<Answer>> {
        match &self.source {
            Source::Server(client) => self.ask_server(client.check_all(items)).await,
            Source::Local(local) => self.ask_local(local, |it| it.check_all(items)).await,
        }
    }

    /// A call waits for an unreachable server until its deadline. Ours fail at once, since their own
    /// callers have shorter ones.
    async fn ask_server<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = call => outcome.map_err(|error| self.args.explain(error)),
            error = self.outage() => Err(error),
        }
    }

    /// Returns once a server cannot be reached, as when it dies in the middle of a call.
    async fn outage(&self) -> anyhow::Error {
        loop {
            match self.ready().await {
                Ok(_) => sleep(CHECK_EVERY).await,
                Err(error) => return error,
            }
        }
    }

    /// Opens the files again if they have changed. While they are damaged or older, every call fails.
    async fn ask_local<T>(
        &self,
        local: &Mutex<(Local, Vec<Stamps>)>,
        call: impl FnOnce(&mut Local) -> Result<T, LocalError>,
    ) -> Result<T> {
        let mut local = local.lock().await;
        block_in_place(|| {
            if local.1 != stamps(&self.args) {
                let last = local.0.dictionary();
                // As in a server, a misdated build does not block the right ones.
                let is_misdated = last.built_at().is_future(UnixTime::now());
                *local = start(&self.args, if is_misdated { 0 } else { last.version() })?;
            }
            Ok(call(&mut local.0)?)
        })
    }
}

/// The stamps come first, so that a change during the start is seen at the next call.
fn start(args: &Args, floor: u64) -> Result<(Local, Vec<Stamps>)> {
    let stamps = stamps(args);
    Ok((args.start_local(floor)?, stamps))
}

fn stamps(args: &Args) -> Vec<Stamps> {
    args.dictionary.iter().map(|path| Stamps::of(path)).collect()
}
