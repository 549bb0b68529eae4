//! The C library.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use super::{pass_cases, regenerate, shell_in};
use crate::setup::debian_packages;
use crate::shell::root;
use crate::trustzone::cross::{Cross, QEMU_USER, TARGET};

const FLAGS: [&str; 7] =
    ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic", "-Iinclude"];

pub(super) fn lint() -> Result<()> {
    let sh = shell_in("c")?;
    for file in ["example.c", "tests/driver.c"] {
        cmd!(sh, "gcc {FLAGS...} -fanalyzer -S -o /dev/null {file}").run()?;
    }
    Ok(cmd!(sh, "g++ -Wall -Werror -fsyntax-only -x c++ include/circlegame.h").run()?)
}

/// It links the shared library here, and the static one for Arm.
pub(super) fn test(outside: &Path) -> Result<()> {
    let sh = shell_in("c")?;
    regenerate(&sh, "include/circlegame.h", || {
        Ok(cmd!(sh, "cargo run --locked -p circlegame-generate c").run()?)
    })?;
    cmd!(sh, "cargo test --locked --release").run()?;
    cmd!(sh, "cargo build --locked --release").run()?;
    let (libraries, driver) = (root().join("bindings/target/release"), outside.join("driver"));
    cmd!(sh, "gcc {FLAGS...} tests/driver.c -L{libraries} -lcirclegame -Wl,-rpath,{libraries}")
        .args(["-fsanitize=address,undefined".as_ref(), "-o".as_ref(), driver.as_os_str()])
        .run()?;
    pass_cases("C", &[&driver])?;

    debian_packages("qemu-user")?;
    let cross = Cross::set_up()?;
    // Only the port is checked here, so the build need not be fast.
    cross.cargo(&sh, "build --config=profile.release.opt-level=1")?.run()?;
    let library = root().join(format!("target/cross/{TARGET}/release/libcirclegame.a"));
    let gcc = cross.tool("gcc");
    cmd!(sh, "{gcc} {FLAGS...} tests/driver.c {library} -lm -o {driver}").run()?;
    let emulator = QEMU_USER.iter().map(|word| word as _);
    pass_cases("C on aarch64, under QEMU,", &emulator.chain([&driver as _]).collect::<Vec<_>>())
}
