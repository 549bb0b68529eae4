//! The standard library and the tools for Rust's SGX target.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use crate::setup::{cached, debian_packages, has_rust_target, rust_source};
use crate::shell::{has, root, shell};

pub(super) const TARGET: &str = "x86_64-fortanix-unknown-sgx";

/// The layout that it makes is part of the measurement, so its version is fixed.
const TOOLS_VERSION: &str = "0.6.4";

/// What Fortanix's crates need to build.
pub(super) fn build_tools() -> Result<()> {
    debian_packages("protobuf-compiler libssl-dev pkg-config openssl")
}

pub(super) fn elf2sgxs() -> Result<PathBuf> {
    let folder = cached(&format!("elf2sgxs-{TOOLS_VERSION}"), |folder| {
        build_tools()?;
        let sh = shell()?;
        let install = cmd!(sh, "cargo install --locked --debug fortanix-sgx-tools@{TOOLS_VERSION}");
        Ok(install.args(["--bin", "ftxsgx-elf2sgxs", "--root"]).arg(folder).run()?)
    })?;
    Ok(folder.join("bin/ftxsgx-elf2sgxs"))
}

/// A sysroot with the target's standard library, or `None` if the user's toolchain has one.
pub(super) fn sysroot() -> Result<Option<PathBuf>> {
    if has_rust_target(TARGET)? {
        return Ok(None);
    }
    let sh = shell()?;
    let (version, source) = rust_source(TARGET)?;
    let build = |folder: &Path| {
        let scratch = sh.create_dir(folder.join("scratch"))?;
        let libraries = sh.create_dir(folder.join(format!("lib/rustlib/{TARGET}/lib")))?;
        build_std(&source, &scratch, &libraries)?;
        build_unwinder(&source, &scratch, &libraries)?;
        Ok(fs::remove_dir_all(scratch)?)
    };
    cached(&format!("rust-{version}-sgx"), build).map(Some)
}

fn build_std(source: &Path, scratch: &Path, libraries: &Path) -> Result<()> {
    let manifest = "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
                    [profile.release]\npanic = 'abort'\n[workspace]\n";
    let sh = shell()?;
    sh.change_dir(scratch);
    sh.write_file("Cargo.toml", manifest)?;
    sh.write_file("lib.rs", "")?;
    let cargo = cmd!(sh, "cargo build --release --target {TARGET} -Zbuild-std=std,panic_abort")
        .env("CARGO_TARGET_DIR", scratch)
        // Only for the standard library, which always needs unstable features.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source.join("library"));
    super::enclave::reproducible(cargo, root(), &[remap(source, "rust")])?.run()?;
    for entry in fs::read_dir(scratch.join(TARGET).join("release/deps"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with("libempty") && (name.ends_with(".rlib") || name.ends_with(".rmeta")) {
            fs::copy(entry.path(), libraries.join(name))?;
        }
    }
    Ok(())
}

/// The standard library links LLVM's unwinder on this target, even when panics abort.
fn build_unwinder(source: &Path, scratch: &Path, libraries: &Path) -> Result<()> {
    const FLAGS: &str = "-c -O2 -fPIC -ffreestanding -funwind-tables -fno-stack-protector \
        -fvisibility=hidden -U_FORTIFY_SOURCE -DNDEBUG -DRUST_SGX=1 -D__NO_STRING_INLINES \
        -D__NO_MATH_INLINES -D_LIBUNWIND_IS_BAREMETAL -D_LIBUNWIND_IS_NATIVE_ONLY \
        -D_LIBUNWIND_DISABLE_VISIBILITY_ANNOTATIONS -Iinclude";
    if !has("c++") {
        debian_packages("g++")?;
    }
    let sh = shell()?;
    sh.change_dir(source.join("src/llvm-project/libunwind"));
    let mut objects = Vec::new();
    for (compiler, language, files) in [
        ("cc", "-std=c99 -fexceptions", "UnwindLevel1.c UnwindLevel1-gcc-ext.c UnwindRustSgx.c"),
        ("cc", "", "UnwindRegistersSave.S UnwindRegistersRestore.S"),
        ("c++", "-std=c++17 -nostdinc++ -fno-rtti -fno-exceptions", "libunwind.cpp"),
    ] {
        for file in files.split(' ') {
            let object = scratch.join(file).with_extension("o");
            let flags = FLAGS.split_whitespace().chain(language.split_whitespace());
            cmd!(sh, "{compiler} {flags...} src/{file} -o {object}").quiet().run()?;
            objects.push(object);
        }
    }
    Ok(cmd!(sh, "ar crsD {libraries}/libunwind.a {objects...}").quiet().run()?)
}

/// The flag that hides a folder's name from the compiler's output.
pub(super) fn remap(folder: &Path, name: &str) -> String {
    format!("--remap-path-prefix={}=/{name}", folder.display())
}
