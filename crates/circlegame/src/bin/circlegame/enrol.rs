//! `circlegame enrol`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use circlegame::{Board, Sim, TrustOrePin, TrustZonePin};
use circlegame_host::Link;

use crate::terminal::note;
use crate::{backend, device};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application's UUID, if it was built with another than the default
    #[arg(long)]
    uuid: Option<String>,
    /// Enrol the TrustOre device behind this Unix socket, or `model`, in place of a TrustZone board
    #[arg(long, value_name = "SOCKET", conflicts_with = "uuid")]
    device: Option<PathBuf>,
    /// Vouch that the board has secure boot, a secret hardware key, real randomness, and trusts
    /// only your signing key. Without this, clients treat it as simulated
    #[arg(long)]
    real: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let board = if args.real { Board::Real } else { Board::Development };
    let policy = if let Some(device) = &args.device {
        let pin = device::enrol(device, board)?;
        ensure!(
            !args.real || pin != TrustOrePin::SIMULATED,
            "--real does not hold: this device has the published development key"
        );
        pin.to_string()
    } else {
        let backend = backend::Args::trustzone(args.uuid.clone()).open(Sim::new())?;
        pin(&mut Link::start(&backend)?, board)?.to_string()
    };
    writeln!(io::stdout(), "{policy}")?;
    if !args.real {
        note("warning: pinned as a development board, so clients also need --allow-simulated");
    }
    Ok(())
}

pub(crate) fn pin(application: &mut Link, board: Board) -> Result<TrustZonePin> {
    let made = application.attest()?;
    Ok(TrustZonePin::enrol(&made.evidence.data, &made.channel_key, board)?)
}
