//! `circlegame serve`

mod limits;
mod log;
mod signals;

use std::env::{self, VarError};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use circlegame::{Dictionary, HostError, Server, ServerBuilder, Sim};

use crate::options::EngineName;
use crate::trust::TOKEN_VARIABLE;
use crate::{backend, terminal};
use signals::{Signal, Signals};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The dictionary. It is loaded again when it changes, and on SIGHUP
    #[arg(env = "CIRCLEGAME_FILE")]
    file: PathBuf,
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "CIRCLEGAME_LISTEN", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:7878")]
    listen: String,
    /// Instances of the trusted application. Each takes a core
    #[arg(long, env = "CIRCLEGAME_WORKERS", value_name = "N", default_value_t = NonZeroUsize::MIN)]
    workers: NonZeroUsize,
    /// How queries are looked up
    #[arg(long, env = "CIRCLEGAME_ENGINE", value_enum, default_value_t)]
    engine: EngineName,
    /// A key that may sign the dictionary, or a folder of them. It can be repeated, and is read
    /// again for each reload [default: the key that signed FILE at the start]
    #[arg(long, env = "CIRCLEGAME_PROVIDER", value_name = "NAME.pub", value_delimiter = ',')]
    provider: Vec<PathBuf>,
    /// Admit only clients with a bearer token from this file, which has one on each line.
    /// CIRCLEGAME_TOKEN can hold tokens too
    #[arg(long, env = "CIRCLEGAME_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    limits: limits::Args,
    #[command(flatten)]
    log: log::Args,
    #[command(flatten)]
    backend: backend::Args,
}

#[tokio::main]
pub(crate) async fn run(args: &Args) -> Result<()> {
    let _log = args.log.start();
    // First, so that an early SIGHUP does not end the process.
    let mut signals = Signals::new().context("cannot handle signals")?;
    let open_files = args.limits.reserve_open_files();
    let server = start(args).await?;
    signals.catch_stops().context("cannot handle signals")?;

    let info = server.dictionary();
    tracing::info!(
        name = info.name(),
        version = info.version(),
        entries = info.entries(),
        expires_at = info.expires_at().map(tracing::field::display),
        kernel = server.kernel(),
        address = %server.address(),
        "serving at {}",
        server.url(),
    );
    if matches!(args.backend.backend, backend::Name::Sim | backend::Name::SgxEmulated) {
        tracing::warn!("this back end protects nothing; clients need --allow-simulated");
    }
    if let Err(error) = open_files {
        tracing::warn!("{error:#}");
    }

    while signals.next().await == Signal::Reload {
        server.reload();
    }
    tokio::select! {
        () = server.drain() => {}
        () = async { while signals.next().await != Signal::Stop {} } => {
            tracing::warn!("stopping at once, on a second signal");
        }
    }
    Ok(())
}

async fn start(args: &Args) -> Result<Server> {
    let backend = args.backend.open(Sim::new())?;
    let tokens = tokens_from_environment()?;
    let path = args.file.clone();
    let mut builder = Server::builder_with(|| Dictionary::open(path), backend)
        .watch(&args.file)
        .workers(args.workers)
        .engine(args.engine.into());
    builder = args.provider.iter().fold(builder, ServerBuilder::provider_path);
    builder = args.token_file.iter().fold(builder, ServerBuilder::token_file);
    builder = tokens.split_whitespace().fold(builder, ServerBuilder::token);

    let _spinner = terminal::spinner("Checking and loading the dictionary");
    let file = args.file.display();
    match args.limits.apply(builder).bind(&args.listen).await {
        Err(HostError::Open(error)) => Err(error).context(format!("cannot open {file}")),
        server => server.with_context(|| format!("cannot serve {file} on {}", args.listen)),
    }
}

/// A variable that is set but blank is an error, or a missing secret would leave the server open.
fn tokens_from_environment() -> Result<String> {
    let tokens = match env::var(TOKEN_VARIABLE) {
        Err(VarError::NotPresent) => return Ok(String::new()),
        // Not the error itself, which quotes the value.
        tokens => tokens.unwrap_or_default(),
    };
    ensure!(!tokens.trim().is_empty(), "{TOKEN_VARIABLE} is set, but holds no token");
    Ok(tokens)
}
