//! Builds the firmware, and the ROM's image.

use std::fmt::Write as _;
use std::fs::{self, OpenOptions};
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use circlegame_noise::{KeyPair, PublicKey};
use elf::ElfBytes;
use elf::endian::LittleEndian;
use xshell::{Cmd, Shell, cmd};

use crate::cargo::built;
use crate::setup::{has_rust_target, rust_source};
use crate::shell::{root, shell};

pub(super) const IMAGE: &str = "image.hex";

const TARGET: &str = "riscv32im-unknown-none-elf";
const FOLDER: &str = "backends/trustore/firmware";

/// As in `trustore.sv`.
const ROM_LEN: usize = 128 << 10;

/// Writes the image into a folder, and returns the device's public key.
pub(super) fn write_image(secret: [u8; 32], folder: &Path) -> Result<PublicKey> {
    let sh = shell()?;
    let [program] = built(cargo(&sh, "build")?, ["circlegame-firmware"])?;
    let program = fs::read(program)?;
    let program = ElfBytes::<LittleEndian>::minimal_parse(&program)?;
    let text = program.section_header_by_name(".text")?.context("the firmware has no code")?;
    let (code, key) = (program.section_data(&text)?.0, KeyPair::new(secret.into()));
    println!("trustore: the firmware has {} bytes", code.len());

    let (mut rom, pair) = (code.to_vec(), [*key.secret, key.public]);
    rom.resize(ROM_LEN - size_of_val(&pair), 0);
    rom.extend(pair.as_flattened());
    let mut lines = String::new();
    for word in rom.as_chunks().0 {
        writeln!(lines, "{:08x}", u32::from_le_bytes(*word))?;
    }
    let path = folder.join(IMAGE);
    sh.remove_path(&path)?;
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?
        .write_all(lines.as_bytes())?;
    Ok(key.public)
}

pub(super) fn lint() -> Result<()> {
    Ok(cargo(&shell()?, "clippy")?.args(["--", "-Dwarnings"]).run()?)
}

fn cargo<'a>(sh: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
    let cargo = cmd!(sh, "cargo {subcommand} --locked --release --target {TARGET}")
        .arg(format!("--manifest-path={FOLDER}/Cargo.toml"))
        .env("CARGO_TARGET_DIR", root().join("target/firmware"))
        // The timer's allowances are for these flags alone.
        .env("CARGO_ENCODED_RUSTFLAGS", "");
    if has_rust_target(TARGET)? {
        return Ok(cargo);
    }
    // Only for the standard library, which always needs unstable features.
    let cargo = cargo.arg("-Zbuild-std=core,alloc").env("RUSTC_BOOTSTRAP", "1");
    Ok(cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source(TARGET)?.1.join("library")))
}
