//! The server's log, which goes to standard error.

use std::io;

use clap::ValueEnum;

#[derive(clap::Args)]
#[group(id = "log")]
#[command(next_help_heading = "Log")]
pub(super) struct Args {
    /// The form of each line
    #[arg(long, env = "CIRCLEGAME_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t)]
    log_format: Format,
    /// The least that is logged. With debug, each connection has a line
    #[arg(long, env = "CIRCLEGAME_LOG_LEVEL", value_name = "LEVEL", value_enum, default_value_t)]
    log_level: Level,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl Args {
    pub(super) fn start(&self) {
        let level = match self.log_level {
            Level::Error => tracing::Level::ERROR,
            Level::Warn => tracing::Level::WARN,
            Level::Info => tracing::Level::INFO,
            Level::Debug => tracing::Level::DEBUG,
        };
        let log = tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_target(false)
            .with_max_level(level)
            // It would report a closed standard error there, and panic.
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.init(),
            Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}
