//! `cargo xtask sgx test`

use std::net::TcpStream;
use std::path::Path;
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
    let plain = Enclave::default().build(root(), &folder.join("plain"))?;
    let hardened = Enclave { lvi_hardening: true, ..Enclave::default() }
        .build(root(), &folder.join("hardened"))?;
    Enclave::default().cargo(root(), "clippy")?.args(["--workspace", "--", "-Dwarnings"]).run()?;

    toolchain::build_tools()?;
    command("cargo", "test --locked -p circlegame-sgx --features hardware --test collateral")
        .run()?;
    let mut cargo = command("cargo", "build --locked -p circlegame --features sgx,sgx-emulated");
    let [server] = built(&mut cargo, ["circlegame"])?;
    let user = User::new(&folder)?;
    User::provide(&folder.join("list.cgd"), ENTRIES)?;

    for enclave in [&plain, &hardened] {
        let mut tests = command(
            "cargo",
            "test --locked -p circlegame-sgx-emulator --test enclave -- --ignored",
        );
        tests.env("CIRCLEGAME_ENCLAVE", &enclave.image).run()?;
        serve_and_query(&server, &folder, &user, enclave)?;
    }
    refuse_without_hardware(&server, &folder)?;
    audit::enclave(&plain.elf, false)?;
    audit::enclave(&hardened.elf, true)?;
    build_elsewhere(&plain)?;
    println!("sgx: passed");
    Ok(())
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
fn build_elsewhere(first: &Built) -> Result<()> {
    let copy = tempfile::Builder::new().prefix("circlegame-elsewhere").tempdir()?;
    let pack = "tar -c --exclude=target Cargo.toml backends crates examples | tar -x -C \"$0\"";
    command("sh", "-c").arg(pack).arg(copy.path()).run()?;
    let second = Enclave::default().build(copy.path(), &copy.path().join("target/sgx"))?;
    ensure!(
        first.mrenclave == second.mrenclave,
        "two builds gave {} and {}",
        first.mrenclave,
        second.mrenclave
    );
    println!("sgx: two builds in different folders gave MRENCLAVE {}", first.mrenclave);
    Ok(())
}
