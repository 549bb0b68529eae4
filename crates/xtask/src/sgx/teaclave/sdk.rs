//! Links and signs the Teaclave enclave, as Intel's SDK prescribes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::cargo;
use crate::sgx::enclave::{STACK_BYTES, Settings, SignedEnclave, for_enclave};
use crate::shell::{root, shell};

pub(super) const SOURCE: &str = "backends/sgx/teaclave";

/// After the two of Rust's own target, so that a policy by signer can tell them apart.
pub(super) const PRODUCT: u16 = 3;

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// For C that goes into an enclave, which sees no header of the host's C library.
pub(super) const TRUSTED_C: [&str; 5] = ["-c", "-O2", "-nostdinc", "-fpie", "-fvisibility=hidden"];

/// Intel's SDK, or a folder that is laid out like it.
pub(super) struct Sdk(PathBuf);

impl Sdk {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        ensure!(
            folder.join("bin/x64/sgx_sign").is_file(),
            "Intel's SGX SDK is not in {}. Install it, or name its folder with --sdk",
            folder.display()
        );
        // `doctor` accepts the advisories on stale data, which an older runtime does not deal with.
        ensure!(
            shell()?.read_file(folder.join("include/tlibc/string.h"))?.contains("memcpy_verw"),
            "the SDK in {} is from before INTEL-SA-00615. Install a current one",
            folder.display()
        );
        Ok(Self(folder.canonicalize()?))
    }

    pub(super) fn libraries(&self) -> PathBuf {
        self.0.join("lib64")
    }

    /// Writes `enclave.so` and `enclave.signed.so` into a folder.
    pub(super) fn build(&self, settings: &Settings, folder: &Path) -> Result<SignedEnclave> {
        let (sh, sdk, source, key) = (shell()?, &self.0, root().join(SOURCE), settings.key()?);
        let artifacts = cargo::artifacts(cargo(&sh, "build")?)?;
        let mut files = artifacts.into_iter().flat_map(|artifact| artifact.filenames);
        let shell = files.rfind(|file| file.extension() == Some("a"));
        let shell = shell.context("cargo did not build the shell")?;

        sh.change_dir(sh.create_dir(folder)?);
        cmd!(sh, "{sdk}/bin/x64/sgx_edger8r --trusted {source}/enclave.edl").run()?;
        cmd!(sh, "cc {TRUSTED_C...} -I{sdk}/include -I{sdk}/include/tlibc enclave_t.c").run()?;
        // Intel's runtime is linked whole, and its other libraries as far as they are used.
        cmd!(
            sh,
            "cc -o enclave.so -nostdlib -pie -L{sdk}/lib64 enclave_t.o
             -Wl,--whole-archive -lsgx_trts -Wl,--no-whole-archive
             -Wl,--start-group -lsgx_tstdc -lsgx_tcxx -lsgx_tcrypto -lsgx_tservice {shell} -Wl,--end-group
             -Wl,--no-undefined,--gc-sections,-Bstatic,-Bsymbolic,--export-dynamic,--build-id=none
             -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--entry=enclave_entry,--defsym=__ImageBase=0
             -Wl,--version-script={source}/enclave.lds"
        )
        .quiet()
        .run()?;
        sh.write_file("enclave.xml", configuration(settings))?;
        cmd!(
            sh,
            "{sdk}/bin/x64/sgx_sign sign -enclave enclave.so -config enclave.xml -key {key}
             -out enclave.signed.so -cssfile enclave.sig"
        )
        .run()?;
        let [elf, image] = ["enclave.so", "enclave.signed.so"].map(|name| folder.join(name));
        SignedEnclave::new(elf, image, &folder.join("enclave.sig"))
    }
}

/// A cargo subcommand for the shell.
pub(super) fn cargo<'a>(sh: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
    let cargo = cmd!(sh, "cargo {subcommand} -p circlegame-teaclave-enclave");
    for_enclave(cargo, root(), TARGET, Vec::new(), "")
}

/// One thread, which any of the host's may run. All memory is there from the start, so that no page
/// is added at a moment that the host could see.
fn configuration(settings: &Settings) -> String {
    let (heap, stack) = (settings.heap_bytes(), STACK_BYTES.into());
    let fields = [
        ("ProdID", PRODUCT.into()),
        ("ISVSVN", settings.svn.into()),
        ("DisableDebug", 1),
        ("TCSNum", 1),
        ("TCSPolicy", 1),
        ("StackMinSize", stack),
        ("StackMaxSize", stack),
        ("HeapMinSize", heap),
        ("HeapInitSize", heap),
        ("HeapMaxSize", heap),
    ];
    let fields = fields.map(|(name, value)| format!("  <{name}>{value:#x}</{name}>\n"));
    format!("<EnclaveConfiguration>\n{}</EnclaveConfiguration>\n", fields.concat())
}
