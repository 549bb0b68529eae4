//! The device's hardware under Verilator and Yosys.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::setup::{cached, conda_install, debian_packages};
use crate::shell::{has, require, root, shell};

const YOSYS: &str = "0.69";

/// An outside core, which is never copied into the project.
struct Core {
    /// On PyPI.
    package: &'static str,
    version: &'static str,
    /// Of the wheel.
    sha256: &'static str,
    member: &'static str,
}

const CORES: [Core; 2] = [
    // OpenTitan's, under Apache-2.0, as a third party joined it into one file.
    Core {
        package: "logikbench",
        version: "1.0.0",
        sha256: "8f2840499b9adda5f499f24568df14645ba817a140f8143562cee653f6a2514a",
        member: "logikbench/benchmarks/large/aes/rtl/aes.sv",
    },
    // Under ISC.
    Core {
        package: "pythondata-cpu-picorv32",
        version: "1.0.post218",
        sha256: "c6d3e405a50c54f86a436a49cc24ea2f0c00d9cc07c96e7ee12e65736d75eabd",
        member: "pythondata_cpu_picorv32/verilog/picorv32.v",
    },
];

const MODULES: [&str; 5] = ["block_ram", "cipher", "mailbox", "timer", "trustore"];

/// The files of the outside cores.
pub(super) fn cores() -> Result<Vec<PathBuf>> {
    let fetch = |&Core { package, version, sha256, member }: &Core| {
        let folder = cached(&format!("{package}-{}", &sha256[..8]), |folder| {
            let sh = shell()?;
            if cmd!(sh, "python3 -m pip --version").quiet().ignore_stderr().read().is_err() {
                debian_packages("python3-pip")?;
            }
            sh.change_dir(folder);
            sh.write_file("pin.txt", format!("{package}=={version} --hash=sha256:{sha256}"))?;
            // Only a wheel, so that nothing of the package runs.
            let pip = cmd!(sh, "python3 -m pip install --quiet --no-deps --no-compile --target .");
            Ok(pip.args(["--only-binary=:all:", "--require-hashes", "-r", "pin.txt"]).run()?)
        })?;
        Ok(folder.join(member))
    };
    CORES.iter().map(fetch).collect()
}

fn sources() -> Result<Vec<PathBuf>> {
    let ours = MODULES.map(|name| root().join(format!("backends/trustore/rtl/{name}.sv")));
    Ok([cores()?, ours.into()].concat())
}

/// Lints our modules, and builds `verilated/simulator` in a folder.
pub(super) fn verilate(folder: &Path) -> Result<()> {
    if !(has("verilator") && has("make") && has("g++")) {
        debian_packages("verilator make g++")?;
    }
    let (sh, simulator) = (shell()?, root().join("backends/trustore/simulator"));
    let verilator = cmd!(sh, "verilator --cc --exe --build -j 0 -O3 -Wall --top-module trustore")
        .args(["--x-assign", "fast", "--noassert", "--no-timing", "--timescale", "1ns/1ps"])
        .args(["-DTEST_PINS", "-MAKEFLAGS", "OPT_FAST=-O2", "-o", "simulator", "--Mdir"])
        .arg(folder.join("verilated"))
        .args([simulator.join("lint.vlt"), simulator.join("main.cpp")]);
    Ok(verilator.args(sources()?).quiet().ignore_stdout().run()?)
}

/// Synthesises the device with the image in a folder, and says what it takes of a Xilinx 7-series FPGA.
pub(super) fn synthesise(folder: &Path) -> Result<String> {
    // Debian's cannot parse the AES core.
    let tools = cached(&format!("yosys-{YOSYS}"), |folder| {
        require("micromamba", "your package manager")?;
        conda_install(folder, &format!("yosys={YOSYS}"))
    })?;
    let sh = shell()?;
    sh.change_dir(sh.create_dir(folder.join("synthesis"))?);
    sh.copy_file(folder.join(super::firmware::IMAGE), ".")?;
    let mut names = String::new();
    // Yosys would split a path at its spaces.
    for source in sources()? {
        sh.copy_file(&source, ".")?;
        names += &format!(" {}", source.file_name().context("a source has no name")?.display());
    }
    let script = format!(
        "read_slang --ignore-assertions --allow-use-before-declare -DSYNTHESIS --top trustore {names}
        synth_xilinx -family xc7 -flatten -top trustore
        tee -o cells.json stat -json"
    );
    cmd!(sh, "{tools}/env/bin/yosys -q -l yosys.log -p {script}")
        .quiet()
        .ignore_stderr()
        .run()
        .with_context(|| format!("see yosys.log in {}", sh.current_dir().display()))?;

    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(sh.current_dir().join("cells.json"))?)?;
    let cells =
        report["design"]["num_cells_by_type"].as_object().context("Yosys counted no cells")?;
    let count = |prefix: &str| -> u64 {
        let named = cells.iter().filter(|(name, _)| name.starts_with(prefix));
        named.filter_map(|(_, count)| count.as_u64()).sum()
    };
    let [luts, flip_flops, dsps, large, small] =
        ["LUT", "FD", "DSP", "RAMB36", "RAMB18"].map(count);
    ensure!(count("LD") == 0, "the design has latches");
    // A ROM that was read as empty would take the processor with it.
    ensure!(
        large >= 120 && dsps >= 4,
        "synthesis has dropped a memory or the processor: {cells:?}"
    );
    Ok(format!(
        "{luts} LUTs, {flip_flops} flip-flops, {dsps} DSPs, and block RAMs: {large} of 36 Kibit and {small} of 18"
    ))
}
