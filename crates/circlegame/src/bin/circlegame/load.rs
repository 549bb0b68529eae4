//! `circlegame load`
//!
//! This is an open-loop test: each request is due at a fixed time, whatever became of the earlier
//! ones, and its latency counts from then. So a server cannot hide a stall by slowing the sender.

mod outcomes;
mod schedule;
mod workload;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use circlegame::{Client, ClientBuilder};
use clap::value_parser;
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use crate::build::lists::Reading;
use crate::target::{self, Target};
use crate::terminal;
use outcomes::LoadOutcomes;
use schedule::Schedule;
use workload::Workload;

/// The most that may be unanswered, which bounds the memory. What falls due beyond that fails.
const MAX_OPEN_QUERIES: u64 = 1 << 22;
const MAX_OPEN_REQUESTS: u64 = 1 << 16;

/// Few enough that no handshake runs into a server's time limit.
const HANDSHAKES_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Queries to send each second
    #[arg(long, value_name = "R", value_parser = parse_amount)]
    rate: f64,
    /// How long to send for
    #[arg(long, value_name = "S", value_parser = parse_amount)]
    seconds: f64,
    /// Items that must be listed, read as `build` reads them. The first ones make up half of the
    /// queries
    #[arg(long, value_name = "LIST")]
    members: Option<PathBuf>,
    /// Connections to each server [default: one for each 100,000 queries a second, from 4 to 64]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    #[arg(conflicts_with = "dictionary")]
    clients: Option<u16>,
    /// Queries in one request [default: a millisecond's worth, up to 4,000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 16))]
    per_request: Option<u32>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    target: target::Args,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let per_request = args.per_request.map_or((args.rate as u64 / 1000).clamp(1, 4000), u64::from);
    let schedule = Schedule::new(args.rate, args.seconds, per_request);
    let outcomes = match args.target.client()? {
        Some(settings) => load_servers(args, settings, schedule)?,
        None => load_local(args, schedule)?,
    };
    outcomes.print(args.json)?;
    outcomes.verdict()
}

/// One thread, so that the other cores are the server's.
#[tokio::main(flavor = "current_thread")]
async fn load_servers(
    args: &Args,
    settings: ClientBuilder,
    schedule: Schedule,
) -> Result<LoadOutcomes> {
    let count = args.clients.map_or((args.rate as usize / 100_000).clamp(4, 64), usize::from);
    let clients = connect(&args.target, &settings, count).await?;
    let dictionary = clients[0].dictionary();
    let workload = Arc::new(Workload::new(&dictionary, args, schedule)?);
    let mut outcomes = LoadOutcomes::new(schedule, workload.clone(), count);
    outcomes.note_promise(&dictionary);

    let _spinner = terminal::spinner("Sending");
    let start = Instant::now();
    let mut next = 0;
    let mut open = JoinSet::new();
    while next < schedule.requests() || !open.is_empty() {
        let due = schedule.due_by(start.elapsed());
        let sent = due.min(next + max_open(schedule) - open.len() as u64);
        for request in next..sent {
            let client = clients[request as usize % count].clone();
            let workload = workload.clone();
            open.spawn(async move {
                let answers = client.query_all(workload.request(request)).await;
                (request, answers, start.elapsed())
            });
        }
        outcomes.skip(sent..due);
        next = due;

        let wake = sleep_until((start + schedule.due_at(next)).into());
        let mut done = tokio::select! {
            () = wake, if next < schedule.requests() => None,
            Some(done) = open.join_next() => Some(done),
            else => None,
        };
        while let Some(joined) = done.take().or_else(|| open.try_join_next()) {
            match joined? {
                (request, Ok(answers), at) => outcomes.answer(request, &answers, at),
                (request, Err(error), _) => outcomes.fail(request, &error.into()),
            }
        }
    }
    outcomes.note_promise(&clients[0].dictionary());
    Ok(outcomes)
}

async fn connect(
    target: &target::Args,
    settings: &ClientBuilder,
    count: usize,
) -> Result<Vec<Client>> {
    #[cfg(unix)]
    raise_open_files().ok();
    let _spinner = terminal::spinner("Connecting");
    let mut clients = Vec::new();
    let mut opening = JoinSet::new();
    loop {
        while opening.len() < HANDSHAKES_AT_ONCE.min(count - clients.len()) {
            opening.spawn(settings.clone().connect());
        }
        let Some(opened) = opening.join_next().await else { return Ok(clients) };
        match opened?.map_err(|error| target.explain(error)) {
            Ok(client) => clients.push(client),
            Err(error) if clients.is_empty() => return Err(error),
            Err(error) => {
                return Err(
                    error.context(format!("{} of {count} clients connected", clients.len()))
                );
            }
        }
    }
}

/// The soft limit is often 1,024. If it stays too low, a connection fails and says so.
#[cfg(unix)]
fn raise_open_files() -> nix::Result<()> {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)
}

/// All that is due when a cycle ends makes up the next batch, as it would on a server.
fn load_local(args: &Args, schedule: Schedule) -> Result<LoadOutcomes> {
    let mut target = Target::open(&args.target)?;
    let dictionary = target.dictionary();
    let workload = Arc::new(Workload::new(&dictionary, args, schedule)?);
    let mut outcomes = LoadOutcomes::new(schedule, workload.clone(), 1);
    outcomes.note_promise(&dictionary);

    let _spinner = terminal::spinner("Sending");
    let start = Instant::now();
    let mut next = 0;
    while next < schedule.requests() {
        std::thread::sleep(schedule.due_at(next).saturating_sub(start.elapsed()));
        let due = schedule.due_by(start.elapsed());
        let sent = next..due.min(next + max_open(schedule));
        outcomes.skip(sent.end..due);
        next = due;

        let batch: Vec<_> = sent.clone().flat_map(|n| workload.request(n)).cloned().collect();
        let answers = target.query_all(&batch)?;
        let at = start.elapsed();
        for (request, answers) in sent.zip(answers.chunks(schedule.per_request() as usize)) {
            outcomes.answer(request, answers, at);
        }
    }
    Ok(outcomes)
}

fn max_open(schedule: Schedule) -> u64 {
    MAX_OPEN_REQUESTS.min(MAX_OPEN_QUERIES / schedule.per_request())
}

fn parse_amount(text: &str) -> Result<f64> {
    let amount = text.parse().ok().context("give a number")?;
    ensure!((1e-3..=1e9).contains(&amount), "give a number from 0.001 to 1e9");
    Ok(amount)
}
