//! The toolchain for 64-bit Arm: the user's own, where there is one.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::cargo::built;
use crate::setup::{conda_rust, debian_packages, has_rust_target};
use crate::shell::{has, root, shell};

pub(crate) const TARGET: &str = "aarch64-unknown-linux-gnu";

const LINKER: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER";

/// The oldest Rust that the project supports, so this also checks that claim.
const CONDA_RUST: &str = "1.94.0";

pub(crate) struct Cross {
    /// The folder with `cargo` and `rustc`, unless they are the user's.
    rust: Option<PathBuf>,
    /// What the C tools' names start with.
    prefix: String,
}

impl Cross {
    pub(crate) fn set_up() -> Result<Self> {
        // The variable that OP-TEE's own builds use.
        let prefix = env::var("CROSS_COMPILE").unwrap_or_else(|_| "aarch64-linux-gnu-".into());
        if !has(&format!("{prefix}gcc")) {
            debian_packages("gcc-aarch64-linux-gnu libc6-dev-arm64-cross")?;
        }
        let packages = format!("rust={CONDA_RUST} rust-std-{TARGET}={CONDA_RUST}");
        let rust = match has_rust_target(TARGET)? {
            true => None,
            false => Some(
                conda_rust(&format!("rust-{CONDA_RUST}-aarch64"), TARGET, &packages)?.join("bin"),
            ),
        };
        Ok(Self { rust, prefix })
    }

    /// The name of a C tool, such as `objdump`.
    pub(crate) fn tool(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// A cargo subcommand and its arguments, for a release build on the target.
    pub(crate) fn cargo<'a>(&self, sh: &'a Shell, words: &str) -> Result<Cmd<'a>> {
        let words = words.split_whitespace();
        let mut cargo = cmd!(sh, "cargo {words...} --locked --release --target {TARGET}")
            .env("CARGO_TARGET_DIR", root().join("target/cross"))
            // Fortified C would need the GNU C library, which OP-TEE lacks.
            .env("CFLAGS_aarch64_unknown_linux_gnu", "-U_FORTIFY_SOURCE");
        if let Some(rust) = &self.rust {
            let path = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths([rust.clone()].into_iter().chain(env::split_paths(&path)))?;
            cargo = cargo.env("PATH", path).env_remove("CARGO");
        }
        if env::var_os(LINKER).is_none() {
            let gcc = self.tool("gcc");
            cargo = cargo.env(LINKER, &gcc).env("CC_aarch64_unknown_linux_gnu", &gcc);
        }
        Ok(cargo)
    }

    /// Builds `circlegame` with the TrustZone back end.
    pub(crate) fn server(&self, client_export: &Path) -> Result<PathBuf> {
        let sh = shell()?;
        let cargo = self.cargo(&sh, "build -p circlegame --features trustzone")?;
        let [server] = built(cargo.env("OPTEE_CLIENT_EXPORT", client_export), ["circlegame"])?;
        Ok(server)
    }

    /// Builds the audit's subject.
    pub(crate) fn subject(&self) -> Result<PathBuf> {
        let [subject] = built(self.cargo(&shell()?, "build -p circlegame-subject")?, ["subject"])?;
        Ok(subject)
    }
}

/// What runs an Arm program on this machine. The processor has NEON and the cryptography extensions.
pub(crate) const QEMU_USER: [&str; 5] =
    ["qemu-aarch64", "-cpu", "cortex-a57", "-L", "/usr/aarch64-linux-gnu"];

pub(crate) fn qemu_user(sh: &Shell) -> Cmd<'_> {
    sh.cmd(QEMU_USER[0]).args(&QEMU_USER[1..])
}
