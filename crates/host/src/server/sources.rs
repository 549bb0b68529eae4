//! Where a server's dictionaries come from, and the checks on them before any worker starts.

use std::io;
use std::path::PathBuf;

use tokio::task::spawn_blocking;

use super::access::Providers;
use crate::{Dictionary, HostError, OpenError};

pub(super) struct DictionarySource {
    pub(super) open: Box<dyn FnOnce() -> Result<Dictionary, OpenError> + Send + Sync>,
    pub(super) watched: Option<PathBuf>,
}

/// A dictionary's first version, with a listed key and a name of its own.
pub(super) struct OpenedSource {
    pub(super) dictionary: Dictionary,
    pub(super) watched: Option<PathBuf>,
    /// The keys that may sign its later versions.
    pub(super) providers: Providers,
}

pub(super) async fn open_all(
    sources: Vec<DictionarySource>,
    providers: &Providers,
) -> Result<Vec<OpenedSource>, HostError> {
    let count = sources.len();
    let mut opened: Vec<OpenedSource> = Vec::new();
    for (index, source) in sources.into_iter().enumerate() {
        let source = source.open(providers).await.map_err(|error| blame(index, count, error))?;
        let name = source.dictionary.info().name();
        if let Some(first) = opened.iter().position(|other| other.dictionary.info().name() == name)
        {
            return Err(HostError::SameName { name: name.into(), indexes: [first, index] });
        }
        opened.push(source);
    }
    Ok(opened)
}

/// Says which of `count` dictionaries an error is about, if there are several.
pub(super) fn blame(index: usize, count: usize, error: HostError) -> HostError {
    if count > 1 { HostError::Dictionary { index, source: error.into() } } else { error }
}

impl DictionarySource {
    async fn open(self, providers: &Providers) -> Result<OpenedSource, HostError> {
        let opened = spawn_blocking(self.open).await.map_err(io::Error::from);
        let dictionary = opened.map_err(HostError::Thread)?.map_err(HostError::Open)?;
        let providers = providers.clone().starting_with(dictionary.info())?;
        Ok(OpenedSource { dictionary, watched: self.watched, providers })
    }
}
