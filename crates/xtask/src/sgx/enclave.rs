//! Builds, converts and signs the enclave.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use base16ct::lower::encode_string;
use circlegame_audit::fixtures::package_folder;
use circlegame_core::header::sha256;

use super::toolchain::{self, TARGET, remap};
use crate::setup::cached;
use crate::shell::{Run, built, command};

const MANIFEST: &str = "backends/sgx/enclave/Cargo.toml";
const DEFAULT_HEAP_MIB: u32 = 64;

/// Has the assembler fence what rustc's flag cannot reach: `ring`'s assembly and C.
const FENCES: &str =
    "-Wa,-mlfence-after-load=yes,-mlfence-before-indirect-branch=register,-mlfence-before-ret=shl";

#[derive(clap::Args)]
pub(crate) struct Enclave {
    /// The signing key, from `openssl genrsa -3 3072` [default: a development key in the cache]
    #[arg(long)]
    pub(super) key: Option<PathBuf>,
    /// The security version. Raise it with each fix
    #[arg(long, default_value_t = 1)]
    pub(super) svn: u16,
    /// The heap, for each instance. It sets the largest batch, and is part of MRENCLAVE
    #[arg(long, default_value_t = DEFAULT_HEAP_MIB, value_parser = clap::value_parser!(u32).range(2..=1024))]
    pub(super) heap_mib: u32,
    /// Fence loads, for processors under INTEL-SA-00334. The product id becomes 2
    #[arg(long)]
    pub(super) lvi_hardening: bool,
}

pub(crate) struct Built {
    /// The program that the image was made from, with its symbols.
    pub(crate) elf: PathBuf,
    pub(super) image: PathBuf,
    pub(super) mrenclave: String,
    pub(super) mrsigner: String,
}

impl Default for Enclave {
    fn default() -> Self {
        Self { key: None, svn: 1, heap_mib: DEFAULT_HEAP_MIB, lvi_hardening: false }
    }
}

impl Enclave {
    /// The two builds differ, so that a policy by signer can tell them apart.
    pub(super) fn product(&self) -> u16 {
        1 + u16::from(self.lvi_hardening)
    }

    /// Builds the checkout at `source`, and writes `enclave.sgxs` and `enclave.sig` into `folder`.
    pub(crate) fn build(&self, source: &Path, folder: &Path) -> Result<Built> {
        toolchain::build_tools()?;
        let mut cargo =
            command("cargo", "build --locked -p circlegame-sgx --features sign --bin sgx-sign");
        let [sign] = built(&mut cargo, ["sgx-sign"])?;
        self.build_with(&sign, source, folder)
    }

    /// The same, with an `sgx-sign` that is already built.
    pub(super) fn build_with(&self, sign: &Path, source: &Path, folder: &Path) -> Result<Built> {
        let [program] = built(&mut self.cargo(source, "build")?, ["circlegame-sgx-enclave"])?;
        fs::create_dir_all(folder)?;
        let [elf, image, signature] =
            ["elf", "sgxs", "sig"].map(|e| folder.join("enclave").with_extension(e));
        fs::copy(program, &elf)?;
        // One page holds the AVX-512 registers on an interrupt.
        let layout = format!(
            "--heap-size {} --stack-size 262144 --threads 1 --ssaframesize 1",
            self.heap_mib << 20
        );
        command(toolchain::elf2sgxs()?, &layout).arg(&elf).arg("--output").arg(&image).run()?;

        let key = match &self.key {
            Some(key) => {
                key.canonicalize().with_context(|| format!("cannot read {}", key.display()))?
            }
            None => development_key()?,
        };
        command(sign, "")
            .args([&image, &key])
            .args([self.product(), self.svn].map(|n| n.to_string()))
            .run()?;

        // The measurement and the signer's modulus, at their places in a SIGSTRUCT.
        let signature = fs::read(signature)?;
        let (mrenclave, mrsigner) = (&signature[960..992], sha256(&signature[128..512]));
        Ok(Built {
            elf,
            image,
            mrenclave: encode_string(mrenclave),
            mrsigner: encode_string(&mrsigner),
        })
    }

    pub(super) fn cargo(&self, source: &Path, subcommand: &str) -> Result<Command> {
        let words =
            format!("{subcommand} --locked --release --target {TARGET} --manifest-path {MANIFEST}");
        let (mut cargo, ring) =
            (command("cargo", &words), package_folder(&source.join(MANIFEST), "ring"));
        let mut flags = vec![remap(source, "circlegame")];
        flags.extend(
            toolchain::sysroot()?.map(|sysroot| format!("--sysroot={}", sysroot.display())),
        );
        let mut c_flags = format!(
            "-ffile-prefix-map={}=/ring -fno-stack-protector -U_FORTIFY_SOURCE",
            ring.display()
        );
        if self.lvi_hardening {
            c_flags = format!("{c_flags} {FENCES}");
        } else {
            flags.push("-Ctarget-feature=-lvi-load-hardening".into());
        }
        reproducible(&mut cargo, source, &flags)?;
        // Cargo cannot see the wrapper's flags, so each set of them has a folder of its own.
        let flavour = &encode_string(&sha256(flags.concat().as_bytes()))[..8];
        cargo.env("CARGO_TARGET_DIR", source.join("target/enclave").join(flavour));
        cargo.env("RING_SOURCE", ring).env(format!("CFLAGS_{}", TARGET.replace('-', "_")), c_flags);
        cargo.current_dir(source);
        Ok(cargo)
    }
}

/// Keeps folders, and the user's own flags, out of a build for the enclave's target.
pub(super) fn reproducible(cargo: &mut Command, source: &Path, flags: &[String]) -> Result<()> {
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    // Each registry has a folder here, under a name that differs with its address.
    let registries = fs::read_dir(home.context("cargo has no home")?.join("registry/src"));
    let registries =
        registries.into_iter().flatten().flatten().map(|entry| remap(&entry.path(), "crates"));
    cargo.env(
        "ENCLAVE_RUSTFLAGS",
        flags.iter().cloned().chain(registries).collect::<Vec<_>>().join("\n"),
    );
    cargo.env("RUSTC_WRAPPER", source.join("backends/sgx/enclave/rustc-wrapper"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_INCREMENTAL", "0").env_remove("CFLAGS");
    Ok(())
}

fn development_key() -> Result<PathBuf> {
    let make =
        |folder: &Path| command("openssl", "genrsa -3 -out key.pem 3072").current_dir(folder).run();
    Ok(cached("sgx-development-key", make)?.join("key.pem"))
}
