//! `ring` builds its assembly only for operating systems that it knows, yet calls it on any x86-64.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed=RING_SOURCE");
    let source = env::var_os("RING_SOURCE").map(PathBuf::from);
    let source = source.ok_or("set RING_SOURCE to ring's folder, which `cargo metadata` shows")?;

    let mut files = Vec::new();
    for folder in ["pregenerated", "third_party/fiat/asm"] {
        for entry in fs::read_dir(source.join(folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.contains("x86_64") && name.ends_with("-elf.S") || name.contains("25519_adx") {
                files.push(entry.path());
            }
        }
    }
    // The order is part of the enclave's measurement.
    files.sort();
    let includes = ["include", "pregenerated"].map(|folder| source.join(folder));
    cc::Build::new().includes(includes).files(files).compile("ring_assembly");
    Ok(())
}
