//! The choice of where the trusted application runs. No back end falls back to another.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use circlegame::backend::Backend;
use circlegame::{Collateral, Sim};
use circlegame_host::Device;
use clap::ValueEnum;

use crate::collateral::ServiceArgs;

#[derive(clap::Args)]
#[group(id = "backend-options")]
#[command(next_help_heading = "Back end")]
pub(crate) struct Args {
    /// Where the trusted application runs [default: sim, or for `doctor` what suits the processor]
    #[arg(long, env = "CIRCLEGAME_BACKEND", value_enum)]
    pub(crate) backend: Option<Name>,
    /// For sim and tdx: the memory of each instance, such as 512MiB. The dictionary stays inside if
    /// two fit beside a batch [default: its share of half of the free memory]
    #[arg(long, env = "CIRCLEGAME_TA_MEMORY", value_name = "SIZE")]
    ta_memory: Option<ByteSize>,
    /// The signed enclave [default: target/sgx/enclave.sgxs with its .sig, or for Teaclave
    /// target/teaclave/enclave.signed.so]
    #[arg(long, env = "CIRCLEGAME_ENCLAVE", value_name = "FILE")]
    enclave: Option<PathBuf>,
    /// For SGX and TDX: a file from `circlegame collateral`, which is read again every hour
    #[arg(long, env = "CIRCLEGAME_COLLATERAL", value_name = "FILE.json")]
    #[arg(conflicts_with_all = ["pccs", "tcb_stream"])]
    collateral: Option<PathBuf>,
    #[command(flatten)]
    service: ServiceArgs,
    /// For trustzone: the application's UUID, if it was built with another than the default
    #[arg(long, env = "CIRCLEGAME_UUID")]
    uuid: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Name {
    /// In this process. It protects nothing
    #[default]
    Sim,
    /// In an SGX enclave
    Sgx,
    /// The same enclave without SGX. It protects nothing
    SgxEmulated,
    /// In an SGX enclave on the Teaclave SGX SDK
    Teaclave,
    /// The same on a runtime without SGX. It protects nothing
    TeaclaveSimulated,
    /// In this process, in a TDX guest
    Tdx,
    /// In OP-TEE, on an Arm board
    Trustzone,
}

impl Name {
    pub(crate) fn is_simulated(self) -> bool {
        matches!(self, Self::Sim | Self::SgxEmulated | Self::TeaclaveSimulated)
    }

    /// Fails unless this program has the back end.
    pub(crate) fn check_build(self) -> Result<()> {
        let (is_built, lack) = match self {
            Self::Sim => (true, ""),
            Self::Sgx => (cfg!(feature = "sgx"), "SGX back end (build with `--features sgx`)"),
            Self::SgxEmulated => (
                cfg!(feature = "sgx-emulated"),
                "SGX emulator (build with `--features sgx-emulated`)",
            ),
            Self::Teaclave | Self::TeaclaveSimulated => (
                cfg!(feature = "teaclave"),
                "Teaclave back end; `cargo xtask teaclave build` makes one that has",
            ),
            Self::Tdx => (cfg!(feature = "tdx"), "TDX back end (build with `--features tdx`)"),
            Self::Trustzone => (
                cfg!(feature = "trustzone"),
                "TrustZone back end; `cargo xtask trustzone build` makes one that has",
            ),
        };
        ensure!(is_built, "this build has no {lack}");
        Ok(())
    }
}

impl Args {
    /// For the TrustZone application with this UUID, or the default one.
    pub(crate) fn trustzone(uuid: Option<String>) -> Self {
        let (backend, service) = (Some(Name::Trustzone), ServiceArgs::default());
        Self { backend, ta_memory: None, enclave: None, collateral: None, service, uuid }
    }

    pub(crate) fn name(&self) -> Name {
        self.backend.unwrap_or_default()
    }

    /// `sim` is the back end to use for [`Name::Sim`].
    pub(crate) fn open(&self, sim: Sim) -> Result<Box<dyn Backend>> {
        self.open_with(sim, self.collateral())
    }

    pub(crate) fn collateral(&self) -> Collateral {
        self.collateral.clone().map_or_else(|| self.service.collateral(), Collateral::File)
    }

    pub(crate) fn open_with(
        &self,
        sim: Sim,
        #[allow(unused_variables, reason = "some features use it")] collateral: Collateral,
    ) -> Result<Box<dyn Backend>> {
        self.check_flags()?;
        let is_sgx = matches!(self.name(), Name::Sgx | Name::Teaclave);
        match (self.name().check_build(), is_sgx.then(|| Device::SGX.check())) {
            (Err(build), Some(Err(device))) => bail!("{build}, and {device}"),
            (build, device) => build.and(device.unwrap_or(Ok(())).map_err(Into::into))?,
        }
        let bytes = self.ta_memory.map(|size| usize::try_from(size.0).unwrap_or(usize::MAX));
        Ok(match self.name() {
            Name::Sim => Box::new(bytes.into_iter().fold(sim, Sim::memory_budget)),
            #[cfg(feature = "sgx")]
            Name::Sgx => Box::new(circlegame::Sgx::new(self.image()?, collateral)),
            #[cfg(feature = "sgx-emulated")]
            Name::SgxEmulated => Box::new(circlegame::SgxEmulator::new(self.image()?)),
            #[cfg(feature = "teaclave")]
            Name::Teaclave => {
                Box::new(circlegame::Teaclave::new(self.signed_library(), collateral))
            }
            #[cfg(feature = "teaclave")]
            Name::TeaclaveSimulated => {
                Box::new(circlegame::Teaclave::simulated(self.signed_library()))
            }
            #[cfg(feature = "tdx")]
            Name::Tdx => {
                use circlegame::Tdx;
                Tdx::check_machine()?;
                Box::new(bytes.into_iter().fold(Tdx::new(collateral), Tdx::memory_budget))
            }
            #[cfg(feature = "trustzone")]
            Name::Trustzone => {
                use circlegame::TrustZone;
                Box::new(TrustZone::with_uuid(
                    self.uuid.as_deref().unwrap_or(TrustZone::DEFAULT_UUID),
                )?)
            }
            #[allow(unreachable_patterns, reason = "a build can have every feature")]
            _ => unreachable!("the build was checked"),
        })
    }

    /// A forgotten --backend must not pass for the real thing.
    pub(crate) fn check_flags(&self) -> Result<()> {
        use Name::*;
        let is = |names: &[Name]| names.contains(&self.name());
        ensure!(self.uuid.is_none() || is(&[Trustzone]), "--uuid needs --backend trustzone");
        ensure!(
            self.enclave.is_none() || is(&[Sgx, SgxEmulated, Teaclave, TeaclaveSimulated]),
            "--enclave needs --backend sgx, sgx-emulated, teaclave or teaclave-simulated"
        );
        ensure!(
            self.collateral.is_none() && self.service == ServiceArgs::default()
                || is(&[Sgx, Teaclave, Tdx]),
            "collateral needs --backend sgx, teaclave or tdx"
        );
        ensure!(
            self.ta_memory.is_none() || is(&[Sim, Tdx]),
            "--ta-memory needs --backend sim or tdx; any other's memory is set when its application is built"
        );
        Ok(())
    }

    #[cfg(any(feature = "sgx", feature = "sgx-emulated"))]
    fn image(&self) -> Result<circlegame::EnclaveImage> {
        let path = self.enclave.as_deref().unwrap_or("target/sgx/enclave.sgxs".as_ref());
        anyhow::Context::context(
            circlegame::EnclaveImage::open(path),
            "--enclave must name what `cargo xtask sgx build` makes",
        )
    }

    #[cfg(feature = "teaclave")]
    fn signed_library(&self) -> PathBuf {
        self.enclave.clone().unwrap_or_else(|| "target/teaclave/enclave.signed.so".into())
    }
}
