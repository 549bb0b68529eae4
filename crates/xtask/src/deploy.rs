//! Checks the files in `deploy/` with the programs that read them.

mod kubernetes;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo;
use crate::setup::debian_packages;
use crate::shell::shell;

pub(crate) fn check() -> Result<()> {
    let sh = shell()?;
    let program = cargo::command(&sh)?;
    check_variables(&sh, &program)?;
    check_unit(&sh, &program)?;
    kubernetes::check()?;
    println!("deploy: passed");
    Ok(())
}

/// A server ignores a variable that it does not know.
fn check_variables(sh: &Shell, program: &Path) -> Result<()> {
    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        words
            .filter(|word| word.starts_with("CIRCLEGAME_") && !word.ends_with('_'))
            .map(Into::into)
            .collect()
    };
    let known = names(&cmd!(sh, "{program} serve --help").read()?);
    for file in sh.read_dir("deploy")?.iter().filter(|file| !file.ends_with("haproxy.cfg")) {
        let unknown = &names(&sh.read_file(file)?) - &known;
        ensure!(unknown.is_empty(), "`serve` does not read {unknown:?} of {}", file.display());
    }
    Ok(())
}

/// Alone, and with the drop-in for SGX. systemd only warns of a setting that it does not know.
fn check_unit(sh: &Shell, program: &Path) -> Result<()> {
    debian_packages("procps systemd")?;
    let folder = sh.create_temp_dir()?;
    let folder = folder.path();
    let unit = sh.read_file("deploy/circlegame@.service")?;
    let unit = unit.replace("/usr/local/bin/circlegame", &program.to_string_lossy());
    sh.write_file(folder.join("circlegame@.service"), &unit)?;
    let drop_ins = sh.create_dir(folder.join("circlegame@sgx.service.d"))?;
    sh.copy_file("deploy/sgx.conf", &drop_ins)?;
    let verify = |instance: &str| {
        let verify = cmd!(sh, "systemd-analyze verify {folder}/circlegame@{instance}.service");
        anyhow::Ok(String::from_utf8(verify.output()?.stderr)?)
    };
    for instance in ["plain", "sgx"] {
        let complaints = verify(instance)?;
        ensure!(!complaints.contains("circlegame"), "systemd complains:\n{complaints}");
    }
    sh.write_file(drop_ins.join("canary.conf"), "[Service]\nStartLimitIntervalSec=0\n")?;
    ensure!(verify("sgx")?.contains("circlegame"), "systemd missed a misplaced setting");
    println!("deploy: systemd has no complaint about the unit, alone or with its drop-in");
    Ok(())
}
