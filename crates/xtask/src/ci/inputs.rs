//! Hashes all that a slow check's result depends on.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base16ct::lower::encode_string;
use cargo_metadata::{DependencyKind, Package};
use circlegame_core::header::sha256;
use xshell::{Shell, cmd};

use super::checks::SlowCheck;
use crate::cargo;
use crate::shell::{root, shell};

/// What every check depends on, beside the compiler.
const COMMON: [&str; 5] = ["Cargo.toml", "Cargo.lock", ".cargo", ".ci", "crates/xtask"];

pub(super) fn hash(check: &SlowCheck) -> Result<String> {
    let sh = shell()?;
    let paths = &paths(check)?;
    let mut text = cmd!(sh, "rustc --version --verbose").read()?;
    text += &sh.var("RUSTFLAGS").unwrap_or_default();
    text += &describe_files(&sh, paths)?;
    if check.reads_last_commit {
        text += &cmd!(sh, "git ls-tree -r HEAD -- {paths...}").read()?;
    }
    Ok(encode_string(&sha256(text.as_bytes())))
}

/// The files and folders that a check reads.
fn paths(check: &SlowCheck) -> Result<BTreeSet<PathBuf>> {
    let mut packages = cargo::members(root())?;
    let mut roots: Vec<_> = check.packages.iter().map(|folder| root().join(folder)).collect();
    if check.packages.is_empty() {
        roots.extend(packages.iter().map(folder));
    }
    for workspace in check.other_workspaces {
        let members = cargo::members(&root().join(workspace))?;
        roots.extend(members.iter().map(folder));
        packages.extend(members);
    }
    let mut paths = with_dependencies(&packages, &roots)?;
    paths.extend(COMMON.iter().chain(check.files).map(|path| root().join(path)));
    Ok(paths)
}

/// The folders of some packages, and of all local ones that they use, under any feature or target.
fn with_dependencies(packages: &[Package], roots: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    let mut pending = roots.to_vec();
    while let Some(next) = pending.pop() {
        let package = packages.iter().find(|package| folder(package) == next);
        let package = package.with_context(|| format!("no package in {}", next.display()))?;
        let builds_tests = roots.contains(&next);
        if found.insert(next) {
            let used = package.dependencies.iter();
            let used = used.filter(|used| builds_tests || used.kind != DependencyKind::Development);
            pending.extend(used.filter_map(|used| Some(used.path.clone()?.into())));
        }
    }
    Ok(found)
}

fn folder(package: &Package) -> PathBuf {
    Path::new(&package.manifest_path).with_file_name("")
}

/// The name, executable bit and hash of each file in `paths`, tracked or not, unless git ignores it.
fn describe_files(sh: &Shell, paths: &BTreeSet<PathBuf>) -> Result<String> {
    let listed = cmd!(sh, "git ls-files -z --cached --others --exclude-standard -- {paths...}");
    let mut text = String::new();
    for name in listed.read()?.split_terminator('\0').collect::<BTreeSet<_>>() {
        let path = sh.current_dir().join(name);
        let bytes = match fs::read(&path) {
            // Deleted, but still tracked.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            bytes => bytes.with_context(|| format!("cannot read {name}"))?,
        };
        let is_executable = path.metadata()?.permissions().mode() & 0o100 != 0;
        text += &format!("\n{name:?} {is_executable} {}", encode_string(&sha256(&bytes)));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::super::checks::CHECKS;
    use super::*;

    fn reads(check: &str, path: &str) -> bool {
        let check = CHECKS.iter().find(|known| known.name == check).unwrap();
        paths(check).unwrap().contains(&root().join(path))
    }

    #[test]
    fn a_check_reads_the_packages_that_it_builds_and_no_others() {
        assert!(CHECKS.iter().all(|check| reads(check.name, "crates/oblivious")));
        assert!(reads("sgx", "backends/sgx/ring") && !reads("trustzone", "backends/sgx/ring"));
        assert!(reads("fuzz", "crates/provider") && !reads("fuzz", "crates/circlegame"));
    }

    #[test]
    fn any_change_to_an_input_shows_and_nothing_else_does() {
        let sh = Shell::new().unwrap();
        let repository = tempfile::tempdir().unwrap();
        sh.change_dir(repository.path());
        cmd!(sh, "git init --quiet").run().unwrap();
        sh.write_file(".gitignore", "target").unwrap();
        sh.write_file("crate/tracked", "one").unwrap();
        cmd!(sh, "git add .").run().unwrap();

        let describe = || describe_files(&sh, &["crate".into()].into()).unwrap();
        let mut seen = BTreeSet::from([describe()]);
        for (change, shows) in [
            ("echo two > crate/tracked", true),
            ("echo new > crate/untracked", true),
            ("chmod +x crate/tracked", true),
            ("mv crate/untracked crate/renamed", true),
            ("rm crate/tracked", true),
            ("git add .", false),
            ("touch crate/renamed crate/target elsewhere", false),
        ] {
            cmd!(sh, "sh -c {change}").run().unwrap();
            assert_eq!(seen.insert(describe()), shows, "{change}");
        }
    }
}
