//! `circlegame serve`

mod limits;

use std::env::{self, VarError};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{HostError, Server, ServerBuilder, Sim};

use crate::options::EngineName;
use crate::signals::{Signal, Signals};
use crate::trust::TOKEN_VARIABLE;
use crate::{backend, device, log, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The dictionaries, which clients pick by name. Each is loaded again when it changes, and on
    /// SIGHUP
    #[arg(env = "CIRCLEGAME_FILE", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "CIRCLEGAME_LISTEN", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:7878")]
    listen: String,
    /// Instances of the trusted application for each dictionary. Each takes a core
    #[arg(long, env = "CIRCLEGAME_WORKERS", value_name = "N", default_value_t = NonZeroUsize::MIN)]
    workers: NonZeroUsize,
    /// How queries are looked up
    #[arg(long, env = "CIRCLEGAME_ENGINE", value_enum, default_value_t)]
    engine: EngineName,
    /// Keep the dictionaries in unnamed files in this folder, and not in memory [default: for
    /// horam, TMPDIR or else /var/tmp]
    #[arg(long, env = "CIRCLEGAME_SCRATCH", value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    device: device::Args,
    /// A key that may sign the dictionaries, or a folder of them. It can be repeated, and is read
    /// again for each reload [default: the key that signed each FILE at the start]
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

    for info in server.dictionaries() {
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
    }
    if args.backend.name().is_simulated() {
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
    let backend = args.device.attach(args.backend.open(Sim::new())?, args.engine.into())?;
    let tokens = tokens_from_environment()?;
    let opener = |path: PathBuf| {
        let (engine, scratch) = (args.engine, args.scratch.clone());
        move || engine.open(&path, scratch.as_deref())
    };
    let (first, others) = args.files.split_first().context("give a dictionary's file")?;
    let mut builder = Server::builder_with(opener(first.clone()), backend).watch(first);
    for path in others {
        builder = builder.add_dictionary_with(opener(path.clone())).watch(path);
    }
    builder = builder.workers(args.workers).engine(args.engine.into());
    builder = args.provider.iter().fold(builder, ServerBuilder::provider_path);
    builder = args.token_file.iter().fold(builder, ServerBuilder::token_file);
    builder = tokens.split_whitespace().fold(builder, ServerBuilder::token);

    let _spinner = terminal::spinner("Checking and loading the dictionary");
    let server = args.limits.apply(builder).bind(&args.listen).await;
    server.map_err(|error| explain(error, &args.files, &args.listen))
}

/// Names those of `files` that are at fault.
fn explain(error: HostError, files: &[PathBuf], address: &str) -> anyhow::Error {
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    let names = match error {
        HostError::Dictionary { index, source, .. } => {
            return explain(*source, &files[index..=index], address);
        }
        HostError::Open(error) => {
            return anyhow!(error).context(format!("cannot open {}", names[0]));
        }
        HostError::QuotaWithoutTokens => {
            return anyhow!("{error} (give --token-file or set {TOKEN_VARIABLE}, or drop --quota)");
        }
        HostError::SameName { indexes: [a, b], .. } => format!("{} and {}", names[a], names[b]),
        _ => names.join(", "),
    };
    anyhow!(error).context(format!("cannot serve {names} on {address}"))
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
