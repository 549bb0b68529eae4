//! The log of `serve` and `agent`, which goes to standard error. A thread of its own writes it, so that a reader
//! who stalls holds up nothing else.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, panic, thread};

use clap::ValueEnum;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::terminal;

/// The lines that can wait for the reader. Further ones are dropped.
const MAX_WAITING_LINES: usize = 4096;

/// How long an exit waits for them to be read.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "log")]
#[command(next_help_heading = "Log")]
pub(crate) struct Args {
    /// The form of each line
    #[arg(long, env = "CIRCLEGAME_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// The least that is logged. With debug, serve has a line for each connection
    #[arg(long, env = "CIRCLEGAME_LOG_LEVEL", value_name = "LEVEL", value_enum, default_value_t)]
    log_level: LogLevel,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl Args {
    /// It needs a Tokio runtime.
    pub(crate) fn start(&self) -> Log {
        let level = match self.log_level {
            LogLevel::Error => tracing::Level::ERROR,
            LogLevel::Warn => tracing::Level::WARN,
            LogLevel::Info | LogLevel::Debug if terminal::is_quiet() => tracing::Level::WARN,
            LogLevel::Info => tracing::Level::INFO,
            LogLevel::Debug => tracing::Level::DEBUG,
        };
        let (writer, guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(MAX_WAITING_LINES)
            .thread_name("log")
            .finish(io::stderr());
        tokio::spawn(report_losses(writer.error_counter()));
        let log = tracing_subscriber::fmt()
            .with_writer(writer)
            .with_target(false)
            .with_max_level(level)
            // It would write them straight to standard error.
            .log_internal_errors(false);
        // A parser's own events can quote what it reads, which in the agent is an item.
        let own = Targets::new().with_target("circlegame", level);
        match self.log_format {
            LogFormat::Text => log.finish().with(own).init(),
            LogFormat::Json => {
                log.json().flatten_event(true).with_span_list(false).finish().with(own).init();
            }
        }
        // The usual hook writes there too, and a worker that blocked in it would seem to hang.
        panic::set_hook(Box::new(|panic| tracing::error!(error = panic.to_string(), "a panic")));
        Log(Some(guard))
    }
}

/// Dropping it writes the last lines.
pub(crate) struct Log(Option<WorkerGuard>);

impl Drop for Log {
    fn drop(&mut self) {
        // On another thread: if the queue is full, the guard prints to standard output, which may
        // be the same stalled pipe.
        let (done, wait) = mpsc::channel::<()>();
        let guard = self.0.take();
        thread::Builder::new().spawn(move || drop((guard, done))).ok();
        wait.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}

/// A report that is dropped raises the count too, so one gets through once the reader is back.
async fn report_losses(counter: ErrorCounter) {
    let mut reported = 0;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let total = counter.dropped_lines();
        if std::mem::replace(&mut reported, total) != total {
            tracing::error!(total, "dropped log lines, since standard error was not read in time");
        }
    }
}
