//! The Python package.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use base16ct::lower::encode_string;
use circlegame_core::header::sha256;
use xshell::cmd;

use super::{pass_cases, shell_in};
use crate::cargo::built;
use crate::setup::{cached, debian_packages};
use crate::shell::{Background, find, has, root, shell};
use crate::user::free_ports;

pub(super) fn lint() -> Result<()> {
    let (sh, tools) = (shell_in("python")?, tools()?);
    cmd!(sh, "{tools}/ruff format --check --no-cache").run()?;
    cmd!(sh, "{tools}/ruff check --no-cache").run()?;
    Ok(cmd!(sh, "{tools}/mypy --cache-dir ../target/mypy").run()?)
}

pub(super) fn test(outside: &Path, command: &Path) -> Result<()> {
    let (sh, python) = (shell_in("python")?, install(outside)?);
    cmd!(sh, "{python} -m pip install -q pytest django mypy -c requirements-dev.txt").run()?;
    let tests = sh.current_dir().join("tests");
    sh.change_dir(outside);
    cmd!(sh, "{python} -m mypy.stubtest circlegame._core").run()?;
    cmd!(sh, "{python} -m pytest -q -p no:cacheprovider {tests}")
        .env("CIRCLEGAME", command)
        .run()?;
    let driver = tests.join("driver.py");
    pass_cases("Python", &[&python, &driver, &"blocking"])?;
    pass_cases("asyncio", &[&python, &driver, &"asyncio"])
}

/// Serves made-up hashes on `auto`, whose speed leaves the clients' own costs in plain view.
pub(super) fn bench(entries: u64) -> Result<()> {
    let (sh, outside) = (shell()?, tempfile::tempdir()?);
    let python = install(outside.path())?;
    let [command] =
        built(cmd!(sh, "cargo build --locked --release -p circlegame"), ["circlegame"])?;
    let cargo =
        cmd!(sh, "cargo build --locked --release --manifest-path bindings/common/Cargo.toml");
    let [baseline] =
        built(cargo.args(["--features=websocket", "--example=baseline"]), ["baseline"])?;

    sh.change_dir(outside.path());
    let script = format!("seq -f %032.0f {entries} | \"$0\" build - --key k.key --output k.cgd");
    cmd!(sh, "{command} keygen k --quiet").run()?;
    cmd!(sh, "sh -c {script} {command}").run()?;
    let [server, agent] = free_ports()?.map(|port| format!("127.0.0.1:{port}"));
    let url = format!("ws://{server}");
    let target = ["--server", &url, "--provider", "k.pub", "--allow-simulated", "--quiet"];
    let mut serving =
        Background::start(cmd!(sh, "{command} serve k.cgd -q --engine auto --listen {server}"))?;
    let _agent = Background::start(cmd!(sh, "{command} agent --listen {agent} {target...}"))?;
    let absent = "f".repeat(32);
    while cmd!(sh, "{command} query {absent} {target...}").quiet().ignore_stderr().run().is_err() {
        ensure!(!serving.has_ended()?, "the server did not start");
        sleep(Duration::from_secs(1));
    }
    let script = root().join("bindings/python/bench.py");
    Ok(cmd!(sh, "{python} {script} {baseline} {url} k.pub {agent}").run()?)
}

/// Builds a wheel, and installs it in a new environment. Returns that one's interpreter.
fn install(outside: &Path) -> Result<PathBuf> {
    let (sh, tools) = (shell_in("python")?, tools()?);
    cmd!(sh, "{tools}/maturin build --release --out {outside}/wheels").run()?;
    cmd!(sh, "python3 -m venv {outside}/venv").run()?;
    let (python, wheel) = (outside.join("venv/bin/python"), find(&outside.join("wheels"), ".whl")?);
    cmd!(sh, "{python} -m pip install -q --no-index {wheel}").run()?;
    Ok(python)
}

/// The folder of the programs in `requirements-dev.txt`.
fn tools() -> Result<PathBuf> {
    let sh = shell_in("python")?;
    let hash = sha256(&sh.read_binary_file("requirements-dev.txt")?);
    let folder = cached(&format!("python-tools-{}", encode_string(&hash[..4])), |folder| {
        if !has("python3") || cmd!(sh, "python3 -c 'import ensurepip'").quiet().run().is_err() {
            debian_packages("python3 python3-venv")?;
        }
        cmd!(sh, "python3 -m venv {folder}").run()?;
        Ok(cmd!(sh, "{folder}/bin/pip install -q -r requirements-dev.txt").run()?)
    })?;
    Ok(folder.join("bin"))
}
