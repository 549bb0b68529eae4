//! `cargo xtask package`: checks what users would install, away from the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use xshell::{Shell, cmd};

use crate::cargo;
use crate::setup::{cached, conda_install};
use crate::shell::{has, root, shell};

const CARGO_DENY: &str = "0.19.0";

/// The workspaces whose dependencies reach users.
const SHIPPED: [&str; 5] = [
    ".",
    "bindings",
    "backends/sgx/enclave",
    "backends/trustore/firmware",
    "backends/trustzone/ta",
];

const BUILD_FOLDER: &str = "target/packaged";

pub(crate) fn run() -> Result<()> {
    let sh = shell()?;
    check_licences(&sh)?;

    // The builds below share a folder, and nothing else of the checkout.
    sh.set_var("CARGO_TARGET_DIR", root().join(BUILD_FOLDER));
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    sh.set_var("CARGO_INCREMENTAL", "0");
    let mut published = cargo::members(root())?;
    published.retain(|member| member.publish.is_none());
    package(&sh, &published)?;

    let outside = tempfile::tempdir()?;
    sh.change_dir(outside.path());
    install_from_packages(&sh, &published)?;
    build_readme_example(&sh)?;
    println!("package: passed");
    Ok(())
}

fn check_licences(sh: &Shell) -> Result<()> {
    let deny = cargo_deny(sh)?;
    for folder in SHIPPED {
        cmd!(sh, "{deny} --locked --manifest-path {folder}/Cargo.toml check --config deny.toml")
            .args(["licenses", "-Alicense-not-encountered", "-Alicense-exception-not-encountered"])
            .run()?;
    }
    Ok(())
}

fn cargo_deny(sh: &Shell) -> Result<PathBuf> {
    if has("cargo-deny") {
        return Ok("cargo-deny".into());
    }
    let folder = cached(&format!("cargo-deny-{CARGO_DENY}"), |folder| {
        // Compiling it takes ten minutes.
        if has("micromamba") {
            return conda_install(folder, &format!("cargo-deny={CARGO_DENY}"));
        }
        Ok(cmd!(sh, "cargo install --locked cargo-deny@{CARGO_DENY} --root {folder}/env").run()?)
    })?;
    Ok(folder.join("env/bin/cargo-deny"))
}

fn package(sh: &Shell, published: &[Package]) -> Result<()> {
    for member in published {
        let is_described = member.description.is_some()
            && member.license.is_some()
            && member.readme.is_some()
            && member.rust_version.is_some();
        ensure!(
            is_described,
            "{} needs a description, license, readme and rust-version",
            member.name
        );
    }
    let names = published.iter().map(|member| format!("--package={}", member.name));
    // Cargo would verify each package in a build of its own. The install compiles them all at once.
    Ok(cmd!(sh, "cargo package --locked --allow-dirty --no-verify {names...}").run()?)
}

/// Installs the command as if the packages came from a registry, and runs its demo.
fn install_from_packages(sh: &Shell, published: &[Package]) -> Result<()> {
    let mut patches = String::from("[patch.crates-io]\n");
    for Package { name, version, .. } in published {
        let archive = root().join(BUILD_FOLDER).join(format!("package/{name}-{version}.crate"));
        let folder = sh.create_dir(name.as_str())?;
        // With -m the files are new, or cargo would take the last run's build for current.
        cmd!(sh, "tar -xzm --strip-components=1 -f {archive} -C {folder}").quiet().run()?;
        ensure!(folder.join("LICENSE-MIT").is_file(), "{name} is packaged without its licence");
        if name.as_str() != "circlegame" {
            patches += &format!("{name}.path = {folder:?}\n");
        }
    }
    sh.write_file("patches.toml", patches)?;

    // The feature brings in the SGX packages, where they can be built.
    let features =
        cfg!(all(target_os = "linux", target_arch = "x86_64")).then_some("--features=sgx-emulated");
    cmd!(
        sh,
        "cargo install --debug --root . --path circlegame --config patches.toml {features...}"
    )
    .run()?;
    let program = sh.current_dir().join("bin/circlegame");
    let output = cmd!(sh, "{program} demo").read()?;
    ensure!(output.contains(": listed") && output.contains(": clear"), "the demo gave: {output}");
    Ok(())
}

/// Builds the README's example in a new crate, which takes the library from the last commit.
fn build_readme_example(sh: &Shell) -> Result<()> {
    let readme = sh.read_file(root().join("README.md"))?;
    let block = |language: &str| {
        let rest = readme.split_once(&format!("```{language}\n")).map(|(_, rest)| rest);
        rest.and_then(|rest| rest.split("```").next())
            .with_context(|| format!("the README has no {language}"))
    };
    let dependencies = block("toml")?.replace("URL", &format!("file://{}", root().display()));
    let app = Path::new("app");
    let manifest = format!("[package]\nname = 'app'\nedition = '2024'\n{dependencies}");
    sh.write_file(app.join("Cargo.toml"), manifest)?;
    sh.write_file(app.join("src/main.rs"), block("rust")?)?;
    Ok(cmd!(sh, "cargo build --manifest-path {app}/Cargo.toml").run()?)
}
