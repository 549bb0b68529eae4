//! Builds and signs the trusted application.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use circlegame_ta::TRUSTZONE_UUID;
use uuid::Uuid;
use xshell::{Cmd, Shell, cmd};

use super::cross::Cross;
use super::debian;
use crate::cargo::built;
use crate::setup::debian_packages;
use crate::shell::shell;
use crate::signing;

/// The handshake's ML-KEM needs most of this. `cargo xtask trustzone test` measures it.
pub(super) const STACK_BYTES: u32 = 96 << 10;

const DEFAULT_KIB: u32 = 4096;

#[derive(Clone, clap::Args)]
pub(crate) struct Application {
    /// The TA dev kit from the board's OP-TEE build [default: Debian's, for QEMU]
    #[arg(long, env = "TA_DEV_KIT_DIR")]
    pub(super) dev_kit: Option<PathBuf>,
    /// The RSA key that the board trusts, as PEM [default: the dev kit's]
    #[arg(long, env = "TA_SIGN_KEY")]
    pub(super) key: Option<PathBuf>,
    /// The application's UUID. The device key, and so every pin, depends on it
    #[arg(long, default_value = TRUSTZONE_UUID)]
    pub(super) uuid: Uuid,
    /// The version in the signature, for OP-TEE's rollback protection
    #[arg(long, default_value_t = 1)]
    pub(super) ta_version: u32,
    /// Heap and stack together, for each instance. It sets the largest batch
    #[arg(long, default_value_t = DEFAULT_KIB, value_parser = clap::value_parser!(u32).range(384..=1 << 20))]
    pub(super) memory_kib: u32,
    /// Use Arm's AES and SHA instructions. The application dies on a processor without them
    #[arg(long)]
    pub(super) crypto_extensions: bool,
    /// Set Arm's data-independent timing (FEAT_DIT). The application dies on a processor without it
    #[arg(long)]
    pub(super) dit: bool,
    #[arg(skip)]
    pub(super) test_probes: bool,
}

pub(crate) struct SignedApplication {
    /// With its symbols.
    pub(crate) elf: PathBuf,
    pub(super) signed: PathBuf,
}

impl Default for Application {
    fn default() -> Self {
        Self {
            dev_kit: None,
            key: None,
            uuid: const { uuid::uuid!(TRUSTZONE_UUID) },
            ta_version: 1,
            memory_kib: DEFAULT_KIB,
            crypto_extensions: false,
            dit: false,
            test_probes: false,
        }
    }
}

impl Application {
    /// Writes `UUID.elf` and `UUID.ta` into a folder.
    pub(crate) fn build(&self, cross: &Cross, folder: &Path) -> Result<SignedApplication> {
        let (sh, kit) = (shell()?, self.dev_kit()?);
        let key =
            signing::key(&self.key.clone().unwrap_or_else(|| kit.join("keys/default_ta.pem")))?;
        let [program] = built(self.cargo(&sh, cross, "build")?, ["circlegame-trustzone-ta"])?;
        let [nm, readelf, objcopy] = ["nm", "readelf", "objcopy"].map(|name| cross.tool(name));
        // A function of the GNU C library links with no error, and fails only when OP-TEE loads it.
        let undefined = cmd!(sh, "{nm} --dynamic --undefined-only {program}").read()?;
        let needs = cmd!(sh, "{readelf} --dynamic {program}").read()?;
        ensure!(
            !needs.contains("NEEDED"),
            "the application needs a shared library, for:\n{undefined}"
        );

        fs::create_dir_all(folder)?;
        let [elf, stripped, signed] =
            ["elf", "stripped", "ta"].map(|e| folder.join(format!("{}.{e}", self.uuid)));
        fs::copy(&program, &elf)?;
        cmd!(sh, "{objcopy} --strip-unneeded {elf} {stripped}").quiet().run()?;
        let python = python(&sh)?;
        cmd!(sh, "{python} {kit}/scripts/sign_encrypt.py sign-enc --in {stripped} --out {signed}")
            .args([format!("--uuid={}", self.uuid), format!("--ta-version={}", self.ta_version)])
            .arg("--key")
            .arg(key)
            .quiet()
            .run()?;
        fs::remove_file(stripped)?;
        Ok(SignedApplication { elf, signed })
    }

    pub(super) fn cargo<'a>(
        &self,
        sh: &'a Shell,
        cross: &Cross,
        subcommand: &str,
    ) -> Result<Cmd<'a>> {
        let flags = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS";
        Ok(cross
            .cargo(sh, subcommand)?
            .args(["--manifest-path", "backends/trustzone/ta/Cargo.toml"])
            .args(self.dit.then_some("--features=dit"))
            .args(self.test_probes.then_some("--features=test-probes"))
            .envs(self.crypto_extensions.then_some((flags, "-Ctarget-feature=+aes,+sha2")))
            .env("TA_DEV_KIT_DIR", self.dev_kit()?)
            .env("CIRCLEGAME_TA_UUID", self.uuid.to_string())
            .env("CIRCLEGAME_TA_STACK", STACK_BYTES.to_string())
            .env("CIRCLEGAME_TA_HEAP", ((self.memory_kib << 10) - STACK_BYTES).to_string()))
    }

    pub(super) fn dev_kit(&self) -> Result<PathBuf> {
        let Some(kit) = &self.dev_kit else { return debian::dev_kit() };
        ensure!(kit.join("lib/libutee.a").is_file(), "{} is no TA dev kit", kit.display());
        Ok(kit.canonicalize()?)
    }
}

/// A Python that has what OP-TEE's signing script imports.
fn python(sh: &Shell) -> Result<&'static str> {
    let works =
        |python: &&str| cmd!(sh, "{python} -c 'import cryptography, elftools'").output().is_ok();
    let python = ["python3", "/usr/bin/python3"].into_iter().find(works);
    if python.is_none() {
        debian_packages("python3-cryptography python3-pyelftools")?;
    }
    Ok(python.unwrap_or("/usr/bin/python3"))
}
