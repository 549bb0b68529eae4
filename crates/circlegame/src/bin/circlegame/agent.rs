//! `circlegame agent`
//!
//! It runs on its user's side of the trust boundary and sees every item. So it logs none, and it
//! caches nothing: a query that was not sent would show the server a repeat.

mod clamd;
mod dns;
mod http;
mod listener;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use circlegame::Region;
use hickory_proto::rr::Name;

use crate::live_target::LiveTarget;
use crate::signals::{Signal, Signals};
use crate::{log, open_files, target};
use listener::Listener;

/// How long a client may take over a request's bytes, or leave a reply unread.
const IO_TIMEOUT: Duration = Duration::from_secs(30);

/// How often a lost connection to the server is tried again while nobody asks.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to answer HTTP: HOST:PORT, or the path of a Unix socket. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7879")]
    listen: String,
    /// A name or an address that HTTP clients may give as the Host, besides loopback's and the
    /// agent's own address. It can be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Also answer as clamd does, on HOST:PORT or the path of a Unix socket
    #[arg(long, value_name = "ADDRESS")]
    clamd: Option<String>,
    /// For clamd's clients, hash archives and mail as plain files, and do not open them
    #[arg(long, requires = "clamd")]
    no_archives: bool,
    /// Also answer as a DNS blocklist does, over UDP and TCP
    #[arg(long, value_name = "HOST:PORT", requires = "zone")]
    dns: Option<String>,
    /// The blocklist's zone, such as dbl.test
    #[arg(long, value_name = "NAME", requires = "dns", value_parser = dns::parse_zone)]
    zone: Option<Name>,
    /// Read phone numbers in this country's national form too, as in GB or US
    #[arg(long, value_name = "CC")]
    region: Option<Region>,
    #[command(flatten)]
    log: log::Args,
    #[command(flatten)]
    target: target::Args,
}

#[tokio::main]
pub(crate) async fn run(args: Args) -> Result<()> {
    let _log = args.log.start();
    let mut signals = Signals::new().context("cannot handle signals")?;
    signals.catch_stops().context("cannot handle signals")?;
    // Each connection, and a file or two for each of clamd's.
    if let Err(error) = open_files::reserve(6 * listener::MAX_CONNECTIONS, "the agent") {
        tracing::warn!("{error:#}");
    }
    let target = Arc::new(LiveTarget::new(&args.target)?);

    // All are bound first, so that a port which is taken stops the start.
    let http = Listener::bind(&args.listen).await?;
    let clamd = match &args.clamd {
        Some(address) => Some(Listener::bind(address).await?),
        None => None,
    };
    if let Some((address, zone)) = args.dns.as_ref().zip(args.zone) {
        let (udp, tcp) = dns::bind(address).await?;
        tcp.announce("DNS");
        tokio::spawn(dns::serve(udp, tcp, zone, target.clone()));
    }
    if let Some(listener) = clamd {
        listener.announce("clamd");
        tokio::spawn(clamd::serve(listener, !args.no_archives, target.clone()));
    }
    http.announce("HTTP");
    tokio::spawn(http::serve(http, args.allow_host, args.region, target.clone()));
    tokio::spawn(watch(target));
    while signals.next().await != Signal::Stop {}
    Ok(())
}

/// Keeps the connection open, and logs each change. It asks nothing, so no line depends on an item.
async fn watch(target: Arc<LiveTarget>) {
    let mut last = None;
    loop {
        let outcome = target.ready().await;
        let state = Some(outcome.as_ref().err().map(|error| format!("{error:#}")));
        match outcome {
            _ if state == last => {}
            Ok(info) => tracing::info!(name = info.name(), version = info.version(), "ready"),
            Err(error) => tracing::error!(error = format!("{error:#}"), "not ready"),
        }
        last = state;
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}
