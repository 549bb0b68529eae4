//! The TrustOre device that `--device` names.

#[cfg(all(feature = "trustore", unix))]
mod connection;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use circlegame::backend::Backend;
use circlegame::{Board, Engine, TrustOrePin};

/// The name of the one in this process.
const MODEL: &str = "model";

#[derive(clap::Args)]
#[group(id = "device-options")]
pub(crate) struct Args {
    /// For the trustore engine: a Unix socket that relays packets to the device, or `model` for one in
    /// this process, which protects nothing
    #[arg(long, env = "CIRCLEGAME_DEVICE", value_name = "SOCKET")]
    device: Option<PathBuf>,
}

impl Args {
    /// The model, if the engine needs a device.
    pub(crate) fn model_for(engine: Engine) -> Self {
        Self { device: engine.uses_device().then(|| MODEL.into()) }
    }

    /// Adds the device to a back end, for an engine that needs one. A forgotten --engine must not pass
    /// for the real thing.
    pub(crate) fn attach(
        &self,
        backend: Box<dyn Backend>,
        engine: Engine,
    ) -> Result<Box<dyn Backend>> {
        ensure!(self.device.is_none() || engine.uses_device(), "--device needs --engine trustore");
        match &self.device {
            Some(device) => connection::attach(backend, device),
            None if engine.uses_device() => bail!("--engine {engine} needs --device"),
            None => Ok(backend),
        }
    }
}

/// The pin for a back end's device, if it has one.
pub(crate) fn pin(backend: &dyn Backend, board: Board) -> Option<TrustOrePin> {
    backend.storage_device().map(|device| TrustOrePin::new(device.key(), board))
}

/// The pin for a device that may be in service, so nothing there is freed.
pub(crate) fn enrol(device: &Path, board: Board) -> Result<TrustOrePin> {
    if device == MODEL {
        Ok(TrustOrePin::SIMULATED)
    } else {
        Ok(TrustOrePin::new(connection::key(device)?, board))
    }
}

#[cfg(not(all(feature = "trustore", unix)))]
mod connection {
    use super::{Backend, Path, Result, bail};

    const LACK: &str =
        "this build has no trustore engine (build with `--features trustore`, on Unix)";

    pub(super) fn attach(_: Box<dyn Backend>, _: &Path) -> Result<Box<dyn Backend>> {
        bail!(LACK)
    }

    pub(super) fn key(_: &Path) -> Result<circlegame::ChannelKey> {
        bail!(LACK)
    }
}
