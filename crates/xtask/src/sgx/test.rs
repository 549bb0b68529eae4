//! `cargo xtask sgx test`

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::enclave::{Built, Enclave};
use super::toolchain;
use crate::audit;
use crate::setup::empty_folder;
use crate::shell::{Background, Run, built, command, root};
use crate::user::{User, free_ports};

const ENTRIES: u64 = 1_000_000;

pub(super) fn run() -> Result<()> {
    let folder = root().join("target/sgx-test");
    empty_folder(&folder)?;
    toolchain::build_tools()?;
    let mut cargo =
        host("build", "--bin circlegame --bin sgx-sign --test collateral --test enclave");
    let [server, sign] = built(&mut cargo, ["circlegame", "sgx-sign"])?;
    let plain = Enclave::default().build_with(&sign, root(), &folder.join("plain"))?;
    let hardened = Enclave { lvi_hardening: true, ..Enclave::default() };
    let hardened = hardened.build_with(&sign, root(), &folder.join("hardened"))?;
    Enclave::default().cargo(root(), "clippy")?.args(["--workspace", "--", "-Dwarnings"]).run()?;

    host("test", "--test collateral").run()?;
    let user = User::new(&folder)?;
    User::provide(&folder.join("list.cgd"), ENTRIES)?;

    for enclave in [&plain, &hardened] {
        let mut tests = host("test", "--test enclave -- --ignored");
        tests.env("CIRCLEGAME_ENCLAVE", &enclave.image).run()?;
        serve_and_query(&server, &folder, &user, enclave)?;
    }
    refuse_without_hardware(&server, &folder)?;
    audit::enclave(&plain.elf, false)?;
    audit::enclave(&hardened.elf, true)?;
    build_elsewhere(&sign, &plain)?;
    println!("sgx: passed");
    Ok(())
}

/// Always the whole workspace with one set of features, so that `cargo test`'s libraries are reused.
fn host(subcommand: &str, words: &str) -> Command {
    let features = "circlegame/sgx,circlegame/sgx-emulated,circlegame-sgx/sign";
    command("cargo", &format!("{subcommand} --locked --workspace --features {features} {words}"))
}

fn serve_and_query(server: &Path, folder: &Path, user: &User, enclave: &Built) -> Result<()> {
    let [port] = free_ports()?;
    let mut serve = command(
        server,
        &format!("serve list.cgd --backend sgx-emulated --workers 2 --listen 127.0.0.1:{port}"),
    );
    let mut server =
        Background::start(serve.arg("--enclave").arg(&enclave.image).current_dir(folder))?;
    let is_up = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    ensure!(is_up && !server.has_ended()?, "the server did not start");

    user.expect_answers(port, "--allow-simulated", ENTRIES - 50_000..ENTRIES + 50_000, ENTRIES)?;
    user.expect_error(port, "", 0..1, &["only simulated"])?;
    user.write(
        "policy.toml",
        &format!("format = 1\n[[sgx]]\nmrenclave = '{}'", enclave.mrenclave),
    )?;
    user.expect_error(
        port,
        "--policy policy.toml --allow-simulated",
        0..1,
        &["evidence is simulated"],
    )?;
    println!("sgx: right answers for 100,000 queries, and the evidence counts as simulated");
    Ok(())
}

fn refuse_without_hardware(server: &Path, folder: &Path) -> Result<()> {
    if Path::new("/dev/sgx_enclave").exists() {
        println!("sgx: skipped the error for a machine without SGX, since this one has it");
        return Ok(());
    }
    let output = command(server, "serve list.cgd --backend sgx").current_dir(folder).pipe(&[])?;
    let message = String::from_utf8(output.stderr)?;
    ensure!(
        output.status.code() == Some(2) && message.contains("no /dev/sgx_enclave"),
        "{message}"
    );
    println!("sgx: without the hardware: {}", message.trim());
    Ok(())
}

/// A clean build of a copy, in a folder with a path of another length.
fn build_elsewhere(sign: &Path, first: &Built) -> Result<()> {
    let copy = tempfile::Builder::new().prefix("circlegame-elsewhere").tempdir()?;
    let pack = "tar -c --exclude=target Cargo.toml backends crates examples | tar -x -C \"$0\"";
    command("sh", "-c").arg(pack).arg(copy.path()).run()?;
    let second =
        Enclave::default().build_with(sign, copy.path(), &copy.path().join("target/sgx"))?;
    ensure!(
        first.mrenclave == second.mrenclave,
        "two builds gave {} and {}",
        first.mrenclave,
        second.mrenclave
    );
    println!("sgx: two builds in different folders gave MRENCLAVE {}", first.mrenclave);
    Ok(())
}
