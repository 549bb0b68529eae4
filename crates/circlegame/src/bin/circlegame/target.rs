//! Where queries go: to a server, or to a dictionary in this process.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{
    Answer, ClientBuilder, DictionaryInfo, Engine, Error, Identifier, Item, Local, Sim,
    TrustOrePin, Untrusted, blocking,
};

use crate::options::{EngineName, open_dictionary};
use crate::{device, trust};

/// A command runs too few cycles to gain from a copy of a large table, so it leaves no room for one.
const LOCAL_MEMORY: usize = 128 << 20;

/// A patch gets a thirty-second of the memory, and needs some of that to work in.
const MEMORY_PER_PATCH_BYTE: usize = 36;

#[derive(Clone, clap::Args)]
#[group(id = "target")]
#[command(next_help_heading = "Target")]
pub(crate) struct Args {
    /// The server to ask: ws://HOST:PORT or wss://HOST/PATH. Repeat it for each shard
    #[arg(long, value_name = "URL", requires = "provider")]
    #[arg(required_unless_present = "dictionary", conflicts_with = "dictionary")]
    server: Vec<String>,
    /// A dictionary to ask in this process, in place of a server. Repeat it for each shard
    #[arg(long, value_name = "FILE", conflicts_with_all = ["policy", "token_file", "ca_file", "proxy"])]
    pub(crate) dictionary: Vec<PathBuf>,
    /// The key file of a secret --dictionary. It can be repeated
    #[arg(long, value_name = "KEYFILE", conflicts_with = "server")]
    dictionary_key: Vec<PathBuf>,
    /// The engine for --dictionary
    #[arg(long, value_enum, conflicts_with = "server")]
    engine: Option<EngineName>,
    /// Accept the paged engine. A host that sees within a page can read every query
    #[arg(long)]
    allow_paged: bool,
    #[command(flatten)]
    trust: trust::Args,
}

pub(crate) enum Target {
    Server(blocking::Client),
    Local(Box<Local>),
}

impl Target {
    pub(crate) fn open(args: &Args) -> Result<Self> {
        match args.client()? {
            Some(settings) => Self::connect(args, settings),
            None => Self::start(args),
        }
    }

    pub(crate) fn connect(args: &Args, settings: ClientBuilder) -> Result<Self> {
        settings.connect_blocking().map(Self::Server).map_err(|error| args.explain(error))
    }

    /// Runs the dictionary in this process.
    pub(crate) fn start(args: &Args) -> Result<Self> {
        Ok(Self::Local(Box::new(args.start_local(0)?)))
    }

    pub(crate) fn dictionary(&self) -> DictionaryInfo {
        match self {
            Self::Server(client) => client.dictionary(),
            Self::Local(local) => local.dictionary().clone(),
        }
    }

    pub(crate) fn check_all(&mut self, items: &[Item]) -> Result<Vec<Answer>> {
        Ok(match self {
            Self::Server(client) => client.check_all(items)?,
            Self::Local(local) => local.check_all(items)?,
        })
    }

    /// `None` if the target has moved on to a dictionary with other kinds.
    pub(crate) fn query_all_for(
        &mut self,
        dictionary: &DictionaryInfo,
        identifiers: &[Identifier],
    ) -> Result<Option<Vec<Answer>>> {
        match self {
            Self::Server(client) => match client.query_all_for(dictionary, identifiers) {
                Err(Error::KindsChanged) => Ok(None),
                answers => Ok(Some(answers?)),
            },
            Self::Local(local) => Ok(Some(local.query_all(identifiers)?)),
        }
    }

    pub(crate) fn query_all(&mut self, identifiers: &[Identifier]) -> Result<Vec<Answer>> {
        Ok(match self {
            Self::Server(client) => client.query_all(identifiers)?,
            Self::Local(local) => local.query_all(identifiers)?,
        })
    }
}

impl Args {
    /// The settings for a client, unless the target is in this process.
    pub(crate) fn client(&self) -> Result<Option<ClientBuilder>> {
        let [url, more @ ..] = &self.server[..] else { return Ok(None) };
        let policy = self.trust.policy()?;
        let policy = if self.allow_paged { policy.allow_paged() } else { policy };
        Ok(Some(more.iter().fold(self.trust.client(url, policy)?, ClientBuilder::shard)))
    }

    /// It refuses a version below `floor`, as well as below --min-version.
    pub(crate) fn start_local(&self, floor: u64) -> Result<Local> {
        let pinned = self.trust.pinned()?;
        let keys = trust::open_keys(&self.dictionary_key)?;
        let shards = self
            .dictionary
            .iter()
            .map(|path| open_dictionary(path, self.engine.unwrap_or_default()));
        let shards = shards.collect::<Result<Vec<_>>>()?;
        let first = shards.first().context("no target was given")?;
        ensure!(
            !first.info().is_secret() || !self.dictionary_key.is_empty(),
            "{} is secret, so it needs --dictionary-key",
            self.dictionary[0].display()
        );
        let policy = pinned.unwrap_or_else(|| Local::trusting(first));
        let policy = self
            .trust
            .refine(policy)
            .allow_simulated()
            .allow_paged()
            .device(TrustOrePin::SIMULATED);
        let policy = policy.min_version(floor.max(self.trust.min_version.unwrap_or(0)));
        let engine = self.engine.unwrap_or_default().into();
        let patches = shards.iter().filter_map(|shard| shard.patch());
        let needs = patches.map(|patch| patch.info().file_len() as usize * MEMORY_PER_PATCH_BYTE);
        let sim = Sim::new().memory_budget(needs.fold(LOCAL_MEMORY, usize::max));
        let backend = device::Args::model_for(engine).attach(Box::new(sim), engine)?;
        Local::start_secret(shards, &keys, &backend, engine, policy).with_context(|| {
            let paths: Vec<_> = self.dictionary.iter().map(|path| path.to_string_lossy()).collect();
            format!("cannot query {}", paths.join(", "))
        })
    }

    /// Adds the server to a failure to connect, and the flag that would mend it.
    pub(crate) fn explain(&self, error: Error) -> anyhow::Error {
        let error = match error {
            Error::Untrusted(Untrusted::LeakyEngine(Engine::PAGED)) => {
                anyhow!("{error} (--allow-paged accepts that)")
            }
            error => trust::explain(error),
        };
        error.context(format!("cannot query {}", self.server.join(", ")))
    }
}
