//! Tools that are fetched once, and kept between runs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::shell::{has, require, shell};

/// `$CIRCLEGAME_CACHE`, or `circlegame` in the user's cache folder.
pub(crate) fn cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = variable("CIRCLEGAME_CACHE").or_else(|| Some(shared?.join("circlegame")));
    Ok(std::path::absolute(folder.context("set CIRCLEGAME_CACHE to a folder for tools")?)?)
}

/// A folder in the cache, which `make` fills unless an earlier run finished doing so.
pub(crate) fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache()?.join(name);
    let stamp = folder.with_added_extension("done");
    if !stamp.exists() || !folder.exists() {
        println!("setting up {name}");
        fs::remove_file(&stamp).ok();
        empty_folder(&folder)?;
        make(&folder).with_context(|| format!("cannot set up {name}"))?;
        fs::write(stamp, "")?;
    }
    Ok(folder)
}

pub(crate) fn empty_folder(folder: &Path) -> Result<()> {
    let sh = shell()?;
    sh.remove_path(folder)?;
    sh.create_dir(folder)?;
    Ok(())
}

/// Installs those of these Debian packages that are missing, or says how to.
pub(crate) fn debian_packages(packages: &str) -> Result<()> {
    ensure!(has("dpkg-query"), "this needs Debian's packages, or their equals: {packages}");
    let sh = shell()?;
    let is_missing = |package: &&str| {
        let query = cmd!(sh, "dpkg-query --show '--showformat=${db:Status-Status}' {package}");
        !query.ignore_stderr().read().is_ok_and(|status| status == "installed")
    };
    let missing: Vec<_> = packages.split_whitespace().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(
        cmd!(sh, "id -u").read()? == "0",
        "packages are missing. Install them with: sudo apt-get install {}",
        missing.join(" ")
    );
    let _lock = lock_package_managers()?;
    cmd!(sh, "apt-get update -qq").run()?;
    let install = cmd!(sh, "apt-get install -y -qq --no-install-recommends {missing...}");
    Ok(install.env("DEBIAN_FRONTEND", "noninteractive").run()?)
}

/// Two checks can run at once, and apt fails if another is at work. Drop the file to unlock.
pub(crate) fn lock_package_managers() -> Result<File> {
    let file = File::create(shell()?.create_dir(cache()?)?.join("packages.lock"))?;
    file.lock()?;
    Ok(file)
}

/// Whether the user's own toolchain has the standard library for a target.
pub(crate) fn has_rust_target(target: &str) -> Result<bool> {
    let sh = shell()?;
    Ok(Path::new(&cmd!(sh, "rustc --print target-libdir --target {target}").read()?).is_dir())
}

/// Takes parts of Rust from conda-forge, in place of `rustup target add`.
pub(crate) fn conda_rust(name: &str, target: &str, packages: &str) -> Result<PathBuf> {
    let folder = cached(name, |folder| {
        let advice = format!("your package manager, or do without it: rustup target add {target}");
        require("micromamba", &advice)?;
        conda_install(folder, packages)
    })?;
    Ok(folder.join("env"))
}

/// The compiler's version, and the source from which its standard library can be built for a target.
pub(crate) fn rust_source(target: &str) -> Result<(String, PathBuf)> {
    let sh = shell()?;
    let version = cmd!(sh, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc has no version")?;
    let packages = format!("--no-deps rust-src={version}");
    let source = conda_rust(&format!("rust-{version}-source"), target, &packages)?;
    Ok((version.into(), source.join("lib/rustlib/src/rust")))
}

/// Installs packages from conda-forge into `env` in a folder.
pub(crate) fn conda_install(folder: &Path, packages: &str) -> Result<()> {
    let sh = shell()?;
    let cache = cache()?;
    let create =
        cmd!(sh, "micromamba create -y -q -c conda-forge -r {cache}/mamba -p {folder}/env");
    let _lock = lock_package_managers()?;
    Ok(create.args(packages.split_whitespace()).run()?)
}
