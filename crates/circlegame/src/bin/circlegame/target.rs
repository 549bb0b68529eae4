//! Where queries go: to a server, or to a dictionary in this process.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{
    Answer, Client, ClientBuilder, DictionaryInfo, Engine, Error, Identifier, Local, Policy, Sim,
    Unavailable, Untrusted, blocking,
};
use jiff::{Span, SpanRelativeTo};
use zeroize::Zeroizing;

use crate::options::{EngineName, open_dictionary};

/// A token is never an argument, which other users of the machine could read.
const TOKEN_VARIABLE: &str = "CIRCLEGAME_TOKEN";

#[derive(clap::Args)]
#[group(id = "target")]
#[command(next_help_heading = "Target")]
pub(crate) struct Args {
    /// The server to ask: ws://HOST:PORT or wss://HOST/PATH. Repeat it for each shard
    #[arg(long, value_name = "URL", requires = "provider")]
    #[arg(required_unless_present = "dictionary", conflicts_with = "dictionary")]
    server: Vec<String>,
    /// A dictionary to ask in this process, in place of a server. Repeat it for each shard
    #[arg(long, value_name = "FILE")]
    dictionary: Vec<PathBuf>,
    /// The engine for --dictionary
    #[arg(long, value_enum, conflicts_with = "server")]
    engine: Option<EngineName>,
    /// A key that may sign the dictionary. Repeat it while keys rotate
    #[arg(long, value_name = "NAME.pub")]
    provider: Vec<PathBuf>,
    /// The dictionary's name [default: the name in the provider's key]
    #[arg(long)]
    name: Option<String>,
    /// Refuse a dictionary whose version is lower
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_version: u64,
    /// Refuse a dictionary that was built longer ago, such as 36h or 7d
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    max_age: Option<Duration>,
    /// A file that lists the trusted applications to accept. It can be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "dictionary")]
    policy: Vec<PathBuf>,
    /// Accept a server that no hardware protects. Its host can read every query
    #[arg(long)]
    allow_simulated: bool,
    /// Accept the paged engine. A host that sees within a page can read every query
    #[arg(long)]
    allow_paged: bool,
    /// A file that holds the server's bearer token [default: the token in CIRCLEGAME_TOKEN, if any]
    #[arg(long, value_name = "FILE", conflicts_with = "dictionary")]
    token_file: Option<PathBuf>,
    /// Certificate authorities in PEM to trust for wss://, besides the platform's
    #[arg(long, value_name = "FILE", conflicts_with = "dictionary")]
    ca_file: Option<PathBuf>,
    /// Give up on the server after this long
    #[arg(long, value_name = "SPAN", value_parser = parse_span, default_value = "30s")]
    timeout: Duration,
}

pub(crate) enum Target {
    Server(blocking::Client),
    Local(Box<Local>),
}

impl Target {
    pub(crate) fn open(args: &Args) -> Result<Self> {
        if let Some(settings) = args.client()? {
            return settings.connect_blocking().map(Self::Server).map_err(|e| args.explain(e));
        }
        let pinned = args.pinned()?;
        let shards = args.dictionary.iter().map(|path| open_dictionary(path));
        let shards = shards.collect::<Result<Vec<_>>>()?;
        let first = shards.first().context("no target was given")?;
        let policy = pinned.unwrap_or_else(|| Local::trusting(first));
        let policy = args.refine(policy).allow_simulated().allow_paged();
        let engine = args.engine.unwrap_or_default().into();
        let local =
            Local::start_shards(shards, &Sim::new(), engine, policy).with_context(|| {
                let paths: Vec<_> =
                    args.dictionary.iter().map(|path| path.to_string_lossy()).collect();
                format!("cannot query {}", paths.join(", "))
            })?;
        Ok(Self::Local(Box::new(local)))
    }

    pub(crate) fn dictionary(&self) -> DictionaryInfo {
        match self {
            Self::Server(client) => client.dictionary(),
            Self::Local(local) => local.dictionary().clone(),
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
        let mut policy = self.pinned()?.context("--server needs --provider")?;
        for path in &self.policy {
            policy = policy.identities(parse_file("policy", path)?);
        }
        let client = Client::builder(url, self.refine(policy)).timeout(self.timeout);
        let mut client = more.iter().fold(client, ClientBuilder::shard);
        if let Some(path) = &self.ca_file {
            client = client.certificate_authority(parse_file::<String>("authority", path)?);
        }
        if let Some(token) = self.token()? {
            client = client.token(token.trim());
        }
        Ok(Some(client))
    }

    /// Adds the server to a failure to connect, and the flag that would mend it.
    pub(crate) fn explain(&self, error: Error) -> anyhow::Error {
        let error = match error {
            Error::Untrusted(Untrusted::Simulated) => {
                anyhow!("{error} (--allow-simulated accepts that)")
            }
            Error::Untrusted(Untrusted::LeakyEngine(Engine::PAGED)) => {
                anyhow!("{error} (--allow-paged accepts that)")
            }
            Error::Untrusted(Untrusted::NoVerifier(_)) => anyhow!("{error} (see --policy)"),
            Error::Untrusted(Untrusted::Certificate(_)) => {
                anyhow!("{:#} (see --ca-file)", anyhow!(error))
            }
            Error::Unavailable(Unavailable::Unauthorized) => {
                anyhow!("{error} (see --token-file, or set {TOKEN_VARIABLE})")
            }
            error => error.into(),
        };
        error.context(format!("cannot query {}", self.server.join(", ")))
    }

    fn token(&self) -> Result<Option<Zeroizing<String>>> {
        let token = match (&self.token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(path), _) => parse_file("token file", path)?,
            (None, Some(value)) if !value.is_empty() => value.to_string_lossy().into(),
            _ => return Ok(None),
        };
        Ok(Some(Zeroizing::new(token)))
    }

    fn pinned(&self) -> Result<Option<Policy>> {
        let mut keys = self.provider.iter().map(|path| parse_file("key", path));
        let Some(first) = keys.next() else { return Ok(None) };
        keys.try_fold(Policy::new(first?), |policy, key| Ok(policy.provider(key?))).map(Some)
    }

    fn refine(&self, mut policy: Policy) -> Policy {
        if let Some(name) = &self.name {
            policy = policy.name(name);
        }
        if let Some(age) = self.max_age {
            policy = policy.max_age(age);
        }
        if self.allow_simulated {
            policy = policy.allow_simulated();
        }
        if self.allow_paged {
            policy = policy.allow_paged();
        }
        policy.min_version(self.min_version)
    }
}

fn parse_file<T>(what: &str, path: &Path) -> Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let parsed = read_text(path).and_then(|text| Ok(text.parse()?));
    parsed.with_context(|| format!("cannot use the {what} {}", path.display()))
}

/// Reads a small file. The bound keeps a wrong path from filling the memory.
fn read_text(path: &Path) -> Result<String> {
    const MAX_LEN: usize = 1 << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_LEN as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_LEN, "it is larger than 1 MiB");
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}

fn parse_span(text: &str) -> Result<Duration> {
    let span: Span = text.parse().ok().context("give a span with its unit, such as 10s or 7d")?;
    Ok(span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into()?)
}
