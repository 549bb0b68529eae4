//! `circlegame enrol`

use std::io::{self, Write};

use anyhow::Result;
use circlegame::{Board, Sim, TrustZonePin};
use circlegame_host::Link;

use crate::backend;
use crate::terminal::note;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application's UUID, if it was built with another than the default
    #[arg(long)]
    uuid: Option<String>,
    /// Vouch that the board has secure boot, a secret hardware key, real randomness, and trusts
    /// only your signing key. Without this, clients treat it as simulated
    #[arg(long)]
    real: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let backend = backend::Args::trustzone(args.uuid.clone()).open(Sim::new())?;
    let board = if args.real { Board::Real } else { Board::Development };
    writeln!(io::stdout(), "{}", pin(&mut Link::start(&backend)?, board)?)?;
    if !args.real {
        note("warning: pinned as a development board, so clients also need --allow-simulated");
    }
    Ok(())
}

pub(crate) fn pin(application: &mut Link, board: Board) -> Result<TrustZonePin> {
    let made = application.attest()?;
    Ok(TrustZonePin::enrol(&made.evidence.data, &made.channel_key, board)?)
}
