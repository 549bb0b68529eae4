//! Which servers and dictionaries to trust, and how to reach them.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use circlegame::{
    Client, ClientBuilder, DictionaryKeys, Error, Policy, Reason, Unavailable, Untrusted,
};
use circlegame_core::text_file;
use jiff::{Span, SpanRelativeTo};
use zeroize::Zeroizing;

/// A token is never an argument, which other users of the machine could read.
pub(crate) const TOKEN_VARIABLE: &str = "CIRCLEGAME_TOKEN";

#[derive(Clone, clap::Args)]
#[group(id = "trust")]
pub(crate) struct Args {
    /// A key that may sign the dictionary. Repeat it while keys rotate
    #[arg(long, value_name = "NAME.pub")]
    provider: Vec<PathBuf>,
    /// The dictionary's name [default: the name in the provider's key]
    #[arg(long)]
    name: Option<String>,
    /// Refuse a dictionary whose version is lower
    #[arg(long, value_name = "N")]
    pub(crate) min_version: Option<u64>,
    /// Refuse a dictionary that was built longer ago, such as 36h or 7d
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    max_age: Option<Duration>,
    /// A file that lists the trusted applications to accept. It can be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Accept a server that no hardware protects. Its host can read every query
    #[arg(long)]
    allow_simulated: bool,
    /// A file that holds the server's bearer token [default: the token in CIRCLEGAME_TOKEN, if any]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Certificate authorities in PEM to trust for wss://, besides the platform's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Give up on the server after this long
    #[arg(long, value_name = "SPAN", value_parser = parse_span, default_value = "30s")]
    timeout: Duration,
    /// A time limit for connecting alone. --timeout then counts only the rest
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    connect_timeout: Option<Duration>,
    /// Reach the server through socks5://HOST:PORT or http://HOST:PORT, which hides your address
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

impl Args {
    /// The policy for a server.
    pub(crate) fn policy(&self) -> Result<Policy> {
        let mut policy = self.pinned()?.context("--server needs --provider")?;
        for path in &self.policy {
            policy = policy.identities(parse_file("policy", path)?);
        }
        Ok(self.refine(policy))
    }

    /// The settings for a client of one server.
    pub(crate) fn client(&self, url: &str, policy: Policy) -> Result<ClientBuilder> {
        let mut client = Client::builder(url, policy).timeout(self.timeout);
        client = self.connect_timeout.into_iter().fold(client, ClientBuilder::connect_timeout);
        client = self.proxy.iter().fold(client, ClientBuilder::proxy);
        if let Some(path) = &self.ca_file {
            client = client.certificate_authority(parse_file::<String>("authority", path)?);
        }
        if let Some(token) = self.token()? {
            client = client.token(token.trim());
        }
        Ok(client)
    }

    fn token(&self) -> Result<Option<Zeroizing<String>>> {
        let token = match (&self.token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(path), _) => parse_file("token file", path)?,
            (None, Some(value)) if !value.is_empty() => value.to_string_lossy().into(),
            _ => return Ok(None),
        };
        Ok(Some(Zeroizing::new(token)))
    }

    pub(crate) fn pinned(&self) -> Result<Option<Policy>> {
        let mut keys = self.provider.iter().map(|path| parse_file("key", path));
        let Some(first) = keys.next() else { return Ok(None) };
        keys.try_fold(Policy::new(first?), |policy, key| Ok(policy.provider(key?))).map(Some)
    }

    pub(crate) fn refine(&self, mut policy: Policy) -> Policy {
        if let Some(name) = &self.name {
            policy = policy.name(name);
        }
        if let Some(age) = self.max_age {
            policy = policy.max_age(age);
        }
        if self.allow_simulated {
            policy = policy.allow_simulated();
        }
        policy.min_version(self.min_version.unwrap_or(0))
    }
}

/// Adds a hint to a failure to connect, naming the flag that would fix it.
pub(crate) fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Untrusted(Untrusted::Simulated) => {
            anyhow!("{error} (--allow-simulated accepts that)")
        }
        Error::Untrusted(Untrusted::NoVerifier(_) | Untrusted::UnlistedDevice) => {
            anyhow!("{error} (see --policy)")
        }
        Error::Untrusted(Untrusted::Certificate(_)) => {
            anyhow!("{:#} (see --ca-file)", anyhow!(error))
        }
        Error::Unavailable(Unavailable::Unauthorized) => {
            anyhow!("{error} (see --token-file, or set {TOKEN_VARIABLE})")
        }
        Error::Unavailable(Unavailable::Refused(Reason::UNKNOWN_DICTIONARY)) => {
            anyhow!("{error} (see --name, whose default is the name in the first --provider)")
        }
        error => error.into(),
    }
}

pub(crate) fn open_keys(paths: &[PathBuf]) -> Result<DictionaryKeys> {
    let open = |path: &PathBuf| {
        DictionaryKeys::open(path)
            .with_context(|| format!("cannot use the key file {}", path.display()))
    };
    paths.iter().map(open).collect()
}

fn parse_file<T>(what: &str, path: &Path) -> Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let parse = || anyhow::Ok(text_file::read(File::open(path)?, 1)?.parse()?);
    parse().with_context(|| format!("cannot use the {what} {}", path.display()))
}

pub(crate) fn parse_span(text: &str) -> Result<Duration> {
    let span = text.parse().ok().filter(|span: &Span| span.is_positive());
    let span = span.context("give a span above zero with its unit, such as 500ms, 10s or 7d")?;
    Ok(span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into()?)
}
