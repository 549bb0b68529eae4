//! `cargo xtask package`: checks what users would install, away from the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::setup::cached;
use crate::shell::{Run, command, has, root};

const CARGO_DENY: &str = "0.19.0";

/// The workspaces whose dependencies reach users.
const SHIPPED: [&str; 3] = [".", "backends/sgx/enclave", "backends/trustzone/ta"];

pub(crate) fn run() -> Result<()> {
    let deny = cargo_deny()?;
    for folder in SHIPPED {
        let words = format!(
            "--locked --manifest-path {folder}/Cargo.toml check --config deny.toml licenses"
        );
        command(&deny, &words)
            .args(["-Alicense-not-encountered", "-Alicense-exception-not-encountered"])
            .run()?;
    }

    let outside = tempfile::tempdir()?;
    let (outside, url) = (outside.path(), format!("file://{}", root().display()));
    let patches = unpack(&package()?, outside)?;
    let mut install = cargo(outside, "install --debug --root from-packages --path circlegame");
    install.arg("--config").arg(patches).run()?;
    demo(&outside.join("from-packages"))?;

    let mut install = cargo(outside, "install --debug --root from-git --locked circlegame --git");
    install.arg(&url).args(unoptimised()?).run()?;
    demo(&outside.join("from-git"))?;
    readme_example(outside, &url)?;
    println!("package: passed");
    Ok(())
}

/// Cargo in a folder outside the checkout. Only the build folder is shared, to save time.
fn cargo(folder: &Path, words: &str) -> Command {
    let mut cargo = command("cargo", words);
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", build_folder());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    cargo
}

/// Undoes the levels that the workspace sets for its tests, so that the packages' build is reused.
fn unoptimised() -> Result<Vec<String>> {
    let manifest = fs::read_to_string(root().join("Cargo.toml"))?;
    let packages = manifest.lines().filter_map(|line| Some(line.split_once(".opt-level")?.0));
    Ok(packages.map(|name| format!("--config=profile.dev.package.{name}.opt-level=0")).collect())
}

fn build_folder() -> PathBuf {
    root().join("target/packaged")
}

fn cargo_deny() -> Result<PathBuf> {
    if has("cargo-deny") {
        return Ok("cargo-deny".into());
    }
    let folder = cached(&format!("cargo-deny-{CARGO_DENY}"), |folder| {
        // A built one saves ten minutes.
        let mut install = match has("micromamba") {
            true => command(
                "micromamba",
                &format!("create -y -q -c conda-forge cargo-deny={CARGO_DENY} -p"),
            ),
            false => command("cargo", &format!("install --locked cargo-deny@{CARGO_DENY} --root")),
        };
        install.arg(folder.join("env")).run()
    })?;
    Ok(folder.join("env/bin/cargo-deny"))
}

/// Packages and builds every crate that is published. Returns each one's name and archive.
fn package() -> Result<Vec<(String, PathBuf)>> {
    let metadata = command("cargo", "metadata --no-deps --format-version=1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let (mut package, mut archives) = (cargo(root(), "package --locked --allow-dirty"), Vec::new());
    let mut clean = cargo(root(), "clean --quiet");
    let members = metadata["packages"].as_array().context("no packages")?;
    for member in members.iter().filter(|member| member["publish"].is_null()) {
        let text = |field: &str| {
            member[field].as_str().with_context(|| format!("{} has no {field}", member["name"]))
        };
        ["description", "license", "readme", "rust_version"]
            .into_iter()
            .try_for_each(|field| text(field).map(drop))?;
        let (name, version) = (text("name")?, text("version")?);
        package.args(["--package", name]);
        clean.args(["--package", name]);
        archives
            .push((name.into(), build_folder().join(format!("package/{name}-{version}.crate"))));
    }
    // Cargo takes a version of a packaged crate never to change, and would check the last run's.
    clean.run()?;
    forget_unpacked()?;
    package.run().map(|()| archives)
}

/// Removes our crates from where cargo unpacks local registries, whose names have no host.
fn forget_unpacked() -> Result<()> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo"))).context("set CARGO_HOME")?;
    let named = |folder: PathBuf, prefix: &'static str| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
    };
    for registry in named(home.join("registry/src"), "-") {
        named(registry.path(), "circlegame").try_for_each(|old| fs::remove_dir_all(old.path()))?;
    }
    Ok(())
}

/// Returns a configuration that stands the unpacked crates in for a registry's.
fn unpack(archives: &[(String, PathBuf)], outside: &Path) -> Result<PathBuf> {
    let mut patches = String::from("[patch.crates-io]\n");
    for (name, archive) in archives {
        let folder = outside.join(name);
        fs::create_dir(&folder)?;
        // With the time of unpacking, or cargo would take the last run's build for current.
        command("tar", "-xzm --strip-components=1 -f").arg(archive).current_dir(&folder).run()?;
        ensure!(folder.join("LICENSE-MIT").is_file(), "{name} is packaged without its licence");
        if name != "circlegame" {
            patches += &format!("{name}.path = {folder:?}\n");
        }
    }
    let path = outside.join("patches.toml");
    Ok(fs::write(&path, patches).map(|()| path)?)
}

fn demo(installed: &Path) -> Result<()> {
    let output = command(installed.join("bin/circlegame"), "demo").current_dir(installed).read()?;
    ensure!(output.contains(": listed") && output.contains(": clear"), "the demo gave: {output}");
    Ok(())
}

/// Builds the README's example in a new crate, which depends on the library as the README says.
fn readme_example(outside: &Path, url: &str) -> Result<()> {
    let readme = fs::read_to_string(root().join("README.md"))?;
    let block = |language: &str| {
        let rest = readme.split_once(&format!("```{language}\n")).map(|(_, rest)| rest);
        rest.and_then(|rest| rest.split("```").next())
            .with_context(|| format!("the README has no {language}"))
    };
    cargo(outside, "new --quiet --vcs none app").run()?;
    let (app, dependency) = (outside.join("app"), block("toml")?.replace("URL", url));
    let manifest = fs::read_to_string(app.join("Cargo.toml"))?;
    fs::write(app.join("Cargo.toml"), manifest.replace("[dependencies]\n", &dependency))?;
    fs::write(app.join("src/main.rs"), block("rust")?)?;
    cargo(&app, "build").run()
}
