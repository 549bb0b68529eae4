//! From a caller's options to a policy and a client.

use std::time::Duration;

use circlegame_client::session::Retry;
use circlegame_client::{Identities, Kind, Policy, ProviderKey, Region, Term};
use serde::Deserialize;

use crate::Failure;

/// A client's options. Spans are in seconds. An unknown one is an error, since a misspelt one could
/// loosen the policy.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// One URL for each shard.
    pub servers: Vec<String>,
    /// The contents of `.pub` files.
    pub providers: Vec<String>,
    /// The contents of policy files.
    pub policies: Vec<String>,
    /// The dictionary's name.
    pub name: Option<String>,
    /// The least version.
    #[serde(alias = "minVersion")]
    pub min_version: Option<u64>,
    /// The greatest age of a build.
    pub max_age: Option<f64>,
    /// Whether a server that no hardware protects is accepted.
    #[serde(alias = "allowSimulated")]
    pub allow_simulated: bool,
    /// The bearer token.
    pub token: Option<String>,
    /// The deadline of a call.
    pub timeout: Option<f64>,
    /// A limit for connecting alone.
    pub connect_timeout: Option<f64>,
    /// Certificate authorities in PEM.
    #[cfg(feature = "websocket")]
    pub authorities: Vec<String>,
    /// The proxy's URL.
    #[cfg(feature = "websocket")]
    pub proxy: Option<String>,
    /// Whether an idle connection is left without pings.
    #[cfg(feature = "websocket")]
    pub no_keep_alive: bool,
}

/// How the items of one call are read.
#[derive(Clone, Copy)]
pub struct Reading {
    kind: Option<Kind>,
    region: Option<Region>,
}

impl Settings {
    /// From a JSON object.
    pub fn parse(json: &str) -> Result<Self, Failure> {
        let parsed =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        parsed.map_err(|error| match error.path().to_string().as_str() {
            // The parser's message would quote it.
            secret @ ("token" | "proxy") => {
                Failure::usage(format_args!("cannot use the option {secret}"))
            }
            _ => Failure::usage(format_args!("cannot use the option {error}")),
        })
    }

    /// Which servers and dictionaries are trusted.
    pub fn policy(&self) -> Result<Policy, Failure> {
        let unusable =
            |what: &str, why: String| Failure::usage(format!("cannot use {what}: {why}"));
        let mut keys = self.providers.iter().map(|text| {
            text.parse::<ProviderKey>().map_err(|why| unusable("a provider's key", why.to_string()))
        });
        let mut policy = Policy::new(keys.next().ok_or(Failure::usage("give a provider's key"))??);
        for key in keys {
            policy = policy.provider(key?);
        }
        for text in &self.policies {
            let identities = text.parse::<Identities>();
            policy =
                policy.identities(identities.map_err(|why| unusable("a policy", why.to_string()))?);
        }
        policy = self.name.iter().fold(policy, Policy::name);
        policy = self.min_version.into_iter().fold(policy, Policy::min_version);
        policy = span("the greatest age", self.max_age)?.into_iter().fold(policy, Policy::max_age);
        Ok(if self.allow_simulated { policy.allow_simulated() } else { policy })
    }

    /// The deadline of a call, and the limit for connecting if there is one.
    pub fn timeouts(&self) -> Result<(Duration, Option<Duration>), Failure> {
        let timeout = span("the time-out", self.timeout)?;
        let for_connecting = span("the time-out for connecting", self.connect_timeout)?;
        Ok((timeout.unwrap_or(Retry::DEFAULT_TIMEOUT), for_connecting))
    }

    /// The first server, and those of further shards.
    pub fn servers(&self) -> Result<(&String, &[String]), Failure> {
        self.servers.split_first().ok_or(Failure::usage("give a server's URL"))
    }

    /// The settings of a client over WebSocket.
    #[cfg(feature = "websocket")]
    pub fn builder(&self) -> Result<circlegame_client::ClientBuilder, Failure> {
        use circlegame_client::{Client, ClientBuilder};

        let ((first, shards), (timeout, for_connecting)) = (self.servers()?, self.timeouts()?);
        let mut builder = Client::builder(first, self.policy()?).timeout(timeout);
        builder = shards.iter().fold(builder, ClientBuilder::shard);
        builder = for_connecting.into_iter().fold(builder, ClientBuilder::connect_timeout);
        builder = self.token.iter().fold(builder, ClientBuilder::token);
        builder = self.proxy.iter().fold(builder, ClientBuilder::proxy);
        builder =
            self.authorities.iter().cloned().fold(builder, ClientBuilder::certificate_authority);
        Ok(if self.no_keep_alive { builder.keep_alive(None) } else { builder })
    }
}

fn span(what: &str, seconds: Option<f64>) -> Result<Option<Duration>, Failure> {
    let convert = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
    let wrong = || Failure::usage(format_args!("{what} must be a finite span above zero"));
    seconds.map(|seconds| convert(seconds).ok_or_else(wrong)).transpose()
}

impl Reading {
    /// From a kind's name, such as `sha256`, and a region's code, such as `GB`.
    pub fn new(kind: Option<&str>, region: Option<&str>) -> Result<Self, Failure> {
        let unknown = || {
            let names: Vec<_> = Kind::BUILT_IN.iter().map(|kind| kind.name()).collect();
            Failure::usage(format_args!("a kind is one of {}", names.join(", ")))
        };
        Ok(Self {
            kind: kind.map(|name| Kind::named(name).ok_or_else(unknown)).transpose()?,
            region: region.map(str::parse).transpose().map_err(Failure::usage)?,
        })
    }

    /// One item.
    pub fn term(self, text: &[u8]) -> Term<'_> {
        Term::new(text).kind(self.kind).region(self.region)
    }
}
