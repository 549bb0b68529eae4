//! The flags that bound what clients and the back end can take.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::{Context, Result};
use circlegame::ServerBuilder;

use crate::open_files;
use crate::trust::parse_span;

#[derive(clap::Args)]
#[group(id = "limits")]
#[command(next_help_heading = "Limits")]
pub(super) struct Args {
    /// Open WebSockets. Further ones get HTTP 503
    #[arg(long, env = "CIRCLEGAME_MAX_CONNECTIONS", value_name = "N", default_value = "4096")]
    max_connections: NonZeroUsize,
    /// Queries that wait for each worker's next batch. Further ones hear "busy"
    #[arg(long, env = "CIRCLEGAME_MAX_QUEUED_QUERIES", value_name = "N")]
    #[arg(default_value_t = 1 << 20)]
    max_queued_queries: usize,
    /// Those of them from one connection
    #[arg(long, env = "CIRCLEGAME_MAX_QUEUED_PER_CLIENT", value_name = "N")]
    #[arg(default_value_t = 1 << 18)]
    max_queued_per_client: usize,
    /// The queries that each bearer token may ask in a span, such as 1000/1h. An item can cost
    /// several [default: no limit]
    #[arg(long, env = "CIRCLEGAME_QUOTA", value_name = "N/SPAN", value_parser = parse_quota)]
    quota: Option<(NonZeroU32, Duration)>,
    /// The time for a client's HTTP request, and again for opening its session
    #[arg(long, env = "CIRCLEGAME_HANDSHAKE_TIMEOUT", value_name = "SPAN")]
    #[arg(value_parser = parse_span, default_value = "10s")]
    handshake_timeout: Duration,
    /// The time that a write waits for a client that does not read
    #[arg(long, env = "CIRCLEGAME_WRITE_TIMEOUT", value_name = "SPAN")]
    #[arg(value_parser = parse_span, default_value = "10s")]
    write_timeout: Duration,
    /// The time that a session is kept with no query in flight and no ping
    #[arg(long, env = "CIRCLEGAME_IDLE_TIMEOUT", value_name = "SPAN")]
    #[arg(value_parser = parse_span, default_value = "10m")]
    idle_timeout: Duration,
    /// The time for answering the queries in flight after SIGTERM
    #[arg(long, env = "CIRCLEGAME_DRAIN_TIMEOUT", value_name = "SPAN")]
    #[arg(value_parser = parse_span, default_value = "20s")]
    drain_timeout: Duration,
    /// The time for one call into the trusted application, after which it is replaced as hung
    #[arg(long, env = "CIRCLEGAME_CALL_TIMEOUT", value_name = "SPAN")]
    #[arg(value_parser = parse_span, default_value = "2m")]
    call_timeout: Duration,
}

impl Args {
    pub(super) fn apply(&self, builder: ServerBuilder) -> ServerBuilder {
        let builder = match self.quota {
            Some((queries, span)) => builder.quota(queries, span),
            None => builder,
        };
        builder
            .max_connections(self.max_connections)
            .max_queued_queries(self.max_queued_queries)
            .max_queued_per_client(self.max_queued_per_client)
            .handshake_timeout(self.handshake_timeout)
            .write_timeout(self.write_timeout)
            .idle_timeout(self.idle_timeout)
            .drain_timeout(self.drain_timeout)
            .call_timeout(self.call_timeout)
    }

    pub(super) fn reserve_open_files(&self) -> Result<()> {
        // The WebSockets, the connections that have yet to become one, and the server's own files.
        let needed = self.max_connections.get().saturating_mul(2).saturating_add(1100);
        open_files::reserve(needed, "--max-connections")
    }
}

fn parse_quota(text: &str) -> Result<(NonZeroU32, Duration)> {
    let (queries, span) =
        text.split_once('/').context("give queries and a span, such as 1000/1h")?;
    let queries = queries.parse().ok().context("give a number of queries from 1 to 4294967295")?;
    Ok((queries, parse_span(span)?))
}
