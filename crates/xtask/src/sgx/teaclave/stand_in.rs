//! Builds the stand-in for Intel's SDK, against Intel's own headers.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use circlegame_audit::fixtures::package_folder;
use xshell::cmd;

use super::sdk::{SOURCE, Sdk, TRUSTED_C};
use crate::setup::cached;
use crate::shell::{root, shell};

/// A crate that ships the headers of Intel's SDK.
const HEADERS: [&str; 2] = ["mc-sgx-core-build", "0.12.0"];

const LINTS: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-fanalyzer"];

pub(super) fn install(folder: &Path) -> Result<Sdk> {
    let (sh, source) = (shell()?, root().join(SOURCE).join("stand-in"));
    let tools = sh.create_dir(folder.join("bin/x64"))?;
    for tool in ["sgx_edger8r", "sgx_sign"] {
        sh.copy_file(source.join(tool), &tools)?;
    }
    symlink(headers()?, folder.join("include"))?;

    sh.change_dir(sh.create_dir(folder.join("lib64"))?);
    cmd!(sh, "cc -O2 {LINTS...} -shared -fPIC -I../include {source}/urts.c -o libsgx_urts.so")
        .run()?;
    for name in ["trts", "tstdc"] {
        cmd!(sh, "cc {TRUSTED_C...} {LINTS...} -isystem ../include -isystem ../include/tlibc")
            .args(["-ffreestanding", "-fno-stack-protector", "-fcf-protection=none", "-mrdrnd"])
            .arg(source.join(format!("{name}.c")))
            .run()?;
        cmd!(sh, "ar crs libsgx_{name}.a {name}.o").quiet().run()?;
    }
    for unused in ["tcxx", "tcrypto", "tservice"] {
        cmd!(sh, "ar crs libsgx_{unused}.a").quiet().run()?;
    }
    Sdk::open(folder)
}

fn headers() -> Result<PathBuf> {
    let [name, version] = HEADERS;
    let folder = cached(&format!("{name}-{version}"), |folder| {
        let sh = shell()?;
        let manifest = folder.join("Cargo.toml");
        let package =
            "[package]\nname = 'headers'\nedition = '2024'\n[lib]\npath = 'none'\n[workspace]";
        sh.write_file(&manifest, format!("{package}\n[dependencies]\n{name} = '={version}'"))?;
        cmd!(sh, "cargo generate-lockfile --manifest-path {manifest}").run()?;
        let source = package_folder(&manifest, name);
        Ok(cmd!(sh, "cp -r {source}/headers {folder}").run()?)
    })?;
    Ok(folder.join("headers"))
}
