//! The server's log, which goes to standard error.

use std::io;

use clap::ValueEnum;
use tracing::Level;

#[derive(clap::Args)]
#[group(id = "log")]
#[command(next_help_heading = "Log")]
pub(super) struct Args {
    /// The form of each line
    #[arg(long, env = "CIRCLEGAME_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t)]
    log_format: Format,
    /// The least that is logged: error, warn, info, or debug for a line on each connection
    #[arg(long, env = "CIRCLEGAME_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Args {
    pub(super) fn start(&self) {
        let log = tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_target(false)
            .with_max_level(self.log_level)
            // It would report a closed standard error there, and panic.
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.init(),
            Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}
