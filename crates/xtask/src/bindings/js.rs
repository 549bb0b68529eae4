//! The npm package, and its example page.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{pass_cases, regenerate, shell_in};
use crate::setup::{cached, conda_install, conda_rust, debian_packages, has_rust_target};
use crate::shell::{find, has, require};

const TARGET: &str = "wasm32-unknown-unknown";

/// A program of a user's, which must type-check against the installed package.
const CONSUMER: &str = r#"import { Client } from "circlegame";
const listed: boolean = (await new Client({ server: "", provider: "" }).query("")).listed;
"#;

pub(super) fn lint() -> Result<()> {
    let sh = npm_shell()?;
    Ok(cmd!(sh, "npm run lint").run()?)
}

pub(super) fn test(outside: &Path, command: &Path) -> Result<()> {
    // `ring` has C, which only clang compiles for WebAssembly.
    debian_packages("chromium clang llvm fonts-dejavu-core")?;
    let sh = npm_shell()?;
    add_target(&sh)?;
    let (source, app) = (sh.current_dir(), sh.create_dir(outside.join("app"))?);
    regenerate(&sh, "src/core.d.ts", || Ok(cmd!(sh, "npm pack --pack-destination {app}").run()?))?;

    sh.change_dir(&app);
    sh.write_file("package.json", r#"{"type": "module"}"#)?;
    let (package, browser) = (find(&app, ".tgz")?, source.join("node_modules/playwright-core"));
    cmd!(sh, "npm install --no-audit --no-fund {package} {browser}").run()?;
    cmd!(sh, "cp -r {source}/tests {source}/example .").run()?;
    sh.remove_path("example/settings.json")?;
    sh.write_file("consumer.ts", CONSUMER)?;
    cmd!(sh, "{source}/node_modules/.bin/tsc --noEmit --strict --module nodenext consumer.ts")
        .run()?;
    cmd!(sh, "node --test --test-concurrency=1 tests/client.test.js tests/page.test.js")
        .env("CIRCLEGAME", command)
        .run()?;
    let (node, driver) =
        (cmd!(sh, "node -p process.execPath").read()?, app.join("tests/driver.js"));
    pass_cases("Node", &[&node, &driver, &"node"])?;
    pass_cases("Chromium", &[&node, &driver, &"browser"])
}

/// A shell in the package, with its tools installed.
fn npm_shell() -> Result<Shell> {
    let sh = shell_in("js")?;
    if !has("npm") {
        let folder = cached("node-22", |folder| {
            require(
                "micromamba",
                "your package manager, or install Node 20 or later in its place",
            )?;
            conda_install(folder, "nodejs=22")
        })?;
        prepend_path(&sh, folder.join("env/bin"))?;
    }
    cmd!(sh, "npm ci --no-audit --no-fund").run()?;
    Ok(sh)
}

fn add_target(sh: &Shell) -> Result<()> {
    if has_rust_target(TARGET)? || cmd!(sh, "rustup target add {TARGET}").run().is_ok() {
        return Ok(());
    }
    let version = env!("CARGO_PKG_RUST_VERSION");
    let packages = format!("rust={version} rust-std-{TARGET}={version}");
    prepend_path(sh, conda_rust(&format!("rust-{version}-wasm"), TARGET, &packages)?.join("bin"))
}

fn prepend_path(sh: &Shell, folder: PathBuf) -> Result<()> {
    let rest = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", env::join_paths([folder].into_iter().chain(env::split_paths(&rest)))?);
    Ok(())
}
