//! Builds, converts and signs the enclave.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base16ct::lower::encode_string;
use circlegame_audit::fixtures::package_folder;
use circlegame_core::header::sha256;
use xshell::{Cmd, Shell, cmd};

use super::toolchain::{self, TARGET, remap};
use crate::cargo::{self, built};
use crate::setup::cached;
use crate::shell::shell;
use crate::signing;

const MANIFEST: &str = "backends/sgx/enclave/Cargo.toml";
pub(super) const STACK_BYTES: u32 = 256 << 10;
const DEFAULT_HEAP_MIB: u32 = 64;

/// Makes the assembler fence `ring`'s assembly and C, which rustc's flag does not reach.
const FENCES: &str =
    "-Wa,-mlfence-after-load=yes,-mlfence-before-indirect-branch=register,-mlfence-before-ret=shl";

/// What is signed, on either runtime.
#[derive(clap::Args)]
pub(crate) struct Settings {
    /// The signing key, from `openssl genrsa -3 3072` [default: a development key in the cache]
    #[arg(long)]
    pub(super) key: Option<PathBuf>,
    /// The security version. Raise it with each fix
    #[arg(long, default_value_t = 1)]
    pub(super) svn: u16,
    /// The heap, for each instance. It sets the largest batch and the largest resident dictionary,
    /// and is part of MRENCLAVE
    #[arg(long, default_value_t = DEFAULT_HEAP_MIB, value_parser = clap::value_parser!(u32).range(2..=1 << 20))]
    pub(super) heap_mib: u32,
}

#[derive(clap::Args, Default)]
pub(crate) struct Enclave {
    #[command(flatten)]
    pub(super) settings: Settings,
    /// Fence loads, for processors under INTEL-SA-00334. The product id becomes 2
    #[arg(long)]
    pub(super) lvi_hardening: bool,
    /// Add the trustore engine
    #[arg(long)]
    pub(super) trustore: bool,
}

pub(crate) struct SignedEnclave {
    /// The program that the image was made from, with its symbols.
    pub(crate) elf: PathBuf,
    pub(super) image: PathBuf,
    pub(super) mrenclave: String,
    pub(super) mrsigner: String,
}

impl SignedEnclave {
    /// Reads the measurement and the signer's modulus, at their places in a SIGSTRUCT.
    pub(super) fn new(elf: PathBuf, image: PathBuf, sigstruct: &Path) -> Result<Self> {
        let signature = fs::read(sigstruct)?;
        let mrenclave = encode_string(&signature[960..992]);
        Ok(Self { elf, image, mrenclave, mrsigner: encode_string(&sha256(&signature[128..512])) })
    }

    pub(super) fn print(&self, settings: &Settings, product: u16) {
        println!("built {}", self.image.display());
        println!("MRENCLAVE {}\nMRSIGNER  {}", self.mrenclave, self.mrsigner);
        println!("product {product}, SVN {}", settings.svn);
        if settings.key.is_none() {
            println!("warning: signed with a development key, so pin MRENCLAVE and not MRSIGNER");
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { key: None, svn: 1, heap_mib: DEFAULT_HEAP_MIB }
    }
}

impl Settings {
    pub(super) fn heap_bytes(&self) -> u64 {
        u64::from(self.heap_mib) << 20
    }

    pub(super) fn key(&self) -> Result<PathBuf> {
        self.key.as_deref().map_or_else(development_key, signing::key)
    }
}

impl Enclave {
    /// The two builds differ, so that a policy by signer can tell them apart.
    pub(super) fn product(&self) -> u16 {
        1 + u16::from(self.lvi_hardening)
    }

    /// Builds the checkout at `source`, and writes `enclave.sgxs` and `enclave.sig` into `folder`.
    pub(crate) fn build(&self, source: &Path, folder: &Path) -> Result<SignedEnclave> {
        toolchain::build_tools()?;
        let sh = shell()?;
        let cargo =
            cmd!(sh, "cargo build --locked -p circlegame-sgx --features sign --bin sgx-sign");
        let [sign] = built(cargo, ["sgx-sign"])?;
        self.build_with(&sign, source, folder)
    }

    /// The same, with an `sgx-sign` that is already built.
    pub(super) fn build_with(
        &self,
        sign: &Path,
        source: &Path,
        folder: &Path,
    ) -> Result<SignedEnclave> {
        let (sh, key) = (shell()?, self.settings.key()?);
        let [program] = built(self.cargo(&sh, source, "build")?, ["circlegame-sgx-enclave"])?;
        fs::create_dir_all(folder)?;
        let [elf, image, signature] =
            ["elf", "sgxs", "sig"].map(|e| folder.join("enclave").with_extension(e));
        fs::copy(program, &elf)?;
        let elf2sgxs = toolchain::elf2sgxs()?;
        // One page holds the AVX-512 registers on an interrupt.
        cmd!(sh, "{elf2sgxs} {elf} --output {image} --threads 1 --ssaframesize 1")
            .arg(format!("--stack-size={STACK_BYTES}"))
            .arg(format!("--heap-size={}", self.settings.heap_bytes()))
            .run()?;
        cmd!(sh, "{sign} {image} {key}")
            .args([self.product(), self.settings.svn].map(|n| n.to_string()))
            .run()?;
        SignedEnclave::new(elf, image, &signature)
    }

    /// A cargo subcommand for the enclave of the checkout at `source`, where it moves the shell.
    pub(super) fn cargo<'a>(
        &self,
        sh: &'a Shell,
        source: &Path,
        subcommand: &str,
    ) -> Result<Cmd<'a>> {
        let sysroot = toolchain::sysroot()?;
        let mut flags = Vec::from_iter(sysroot.map(|it| format!("--sysroot={}", it.display())));
        if !self.lvi_hardening {
            flags.push("-Ctarget-feature=-lvi-load-hardening".into());
        }
        sh.change_dir(source);
        let cargo =
            cmd!(sh, "cargo {subcommand}").args(self.trustore.then_some("--features=trustore"));
        for_enclave(cargo, source, TARGET, flags, if self.lvi_hardening { FENCES } else { "" })
    }
}

/// Points cargo at the enclaves' workspace in the checkout at `source`, with more flags for Rust and C.
pub(super) fn for_enclave<'a>(
    cargo: Cmd<'a>,
    source: &Path,
    target: &str,
    mut flags: Vec<String>,
    c_flags: &str,
) -> Result<Cmd<'a>> {
    let ring = package_folder(&source.join(MANIFEST), "ring");
    flags.push(remap(source, "circlegame"));
    let c_flags = format!(
        "-ffile-prefix-map={}=/ring -fno-stack-protector -U_FORTIFY_SOURCE {c_flags}",
        ring.display()
    );
    // Cargo cannot see the wrapper's flags, so each set of them has a folder of its own.
    let flags_hash = &encode_string(&sha256(flags.concat().as_bytes()))[..8];
    let cargo = cargo
        .args(["--locked", "--release", "--target", target, "--manifest-path", MANIFEST])
        .env("CARGO_TARGET_DIR", source.join("target/enclave").join(flags_hash))
        .env("RING_SOURCE", ring)
        .env(format!("CFLAGS_{}", target.replace('-', "_")), c_flags);
    reproducible(cargo, source, &flags)
}

/// Keeps folders, and the user's own flags, out of a build for the enclave's target.
pub(super) fn reproducible<'a>(cargo: Cmd<'a>, source: &Path, flags: &[String]) -> Result<Cmd<'a>> {
    // Each registry has a folder here, under a name that differs with its address.
    let registries = fs::read_dir(cargo::home()?.join("registry/src"));
    let registries =
        registries.into_iter().flatten().flatten().map(|entry| remap(&entry.path(), "crates"));
    let flags: Vec<_> = flags.iter().cloned().chain(registries).collect();
    Ok(cargo
        .env("ENCLAVE_RUSTFLAGS", flags.join("\n"))
        .env("RUSTC_WRAPPER", source.join("backends/sgx/enclave/rustc-wrapper"))
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env("CARGO_INCREMENTAL", "0")
        .env_remove("CFLAGS"))
}

fn development_key() -> Result<PathBuf> {
    let sh = shell()?;
    let folder = cached("sgx-development-key", |folder| {
        Ok(cmd!(sh, "openssl genrsa -3 -out {folder}/key.pem 3072").run()?)
    })?;
    Ok(folder.join("key.pem"))
}
