//! The table of slow checks.

use anyhow::{Context, Result};
use xshell::cmd;

use crate::shell::shell;
use crate::{bindings, cargo, deploy, fuzz, package, sgx, trustore, trustzone};

pub(super) struct SlowCheck {
    pub(super) name: &'static str,
    pub(super) run: fn() -> Result<()>,
    /// About how long its first run takes on two cores, with its tools to set up.
    pub(super) first_seconds: u64,
    /// The folders of the workspace's packages that it builds, or none for all of them. Their
    /// dependencies need no mention.
    pub(super) packages: &'static [&'static str],
    /// The workspaces beside the main one that it builds.
    pub(super) other_workspaces: &'static [&'static str],
    /// What else it reads.
    pub(super) files: &'static [&'static str],
    /// Whether it builds what is committed, as well as what is checked out.
    pub(super) reads_last_commit: bool,
}

/// Of two checks that have waited equally long, the earlier one gets the budget.
pub(super) const CHECKS: &[SlowCheck] = &[
    SlowCheck::new("docs", docs, 20),
    SlowCheck { packages: &["crates/circlegame"], ..SlowCheck::new("features", features, 80) },
    SlowCheck { packages: &["benches"], ..SlowCheck::new("benches", benches, 50) },
    SlowCheck {
        packages: &["crates/circlegame"],
        files: &["deploy"],
        ..SlowCheck::new("deploy", deploy::check, 60)
    },
    SlowCheck {
        other_workspaces: &[
            "bindings",
            "backends/sgx/enclave",
            "backends/trustore/firmware",
            "backends/trustzone/ta",
        ],
        files: &["README.md", "deny.toml"],
        reads_last_commit: true,
        ..SlowCheck::new("package", package::run, 180)
    },
    SlowCheck {
        packages: &["crates/circlegame"],
        other_workspaces: &["bindings"],
        files: &["bindings", "docs/guide.md"],
        ..SlowCheck::new("bindings", || bindings::run(bindings::Task::Test { only: None }), 720)
    },
    SlowCheck {
        packages: &["crates/audit"],
        other_workspaces: &["fuzz"],
        files: &["docs/guide.md"],
        ..SlowCheck::new("fuzz", fuzz_briefly, 300)
    },
    SlowCheck {
        packages: &[
            "crates/circlegame",
            "crates/xtask",
            "backends/sgx/emulator",
            "backends/sgx/host",
        ],
        other_workspaces: &["backends/sgx/enclave"],
        ..SlowCheck::new("sgx", || sgx::run(sgx::Task::Test), 480)
    },
    SlowCheck {
        packages: &["crates/circlegame", "crates/xtask", "backends/sgx/host"],
        other_workspaces: &["backends/sgx/enclave"],
        ..SlowCheck::new("teaclave", || sgx::teaclave::run(sgx::teaclave::Task::Test), 300)
    },
    SlowCheck {
        packages: &["backends/trustore/simulator"],
        other_workspaces: &["backends/trustore/firmware"],
        files: &["backends/trustore/rtl"],
        ..SlowCheck::new("trustore", || trustore::run(trustore::Task::Test), 480)
    },
    SlowCheck {
        packages: &[
            "crates/circlegame",
            "crates/oblivious",
            "crates/xtask",
            "backends/trustzone/host",
        ],
        other_workspaces: &["backends/trustzone/ta"],
        ..SlowCheck::new("trustzone", || trustzone::run(trustzone::Task::Test), 900)
    },
];

impl SlowCheck {
    const fn new(name: &'static str, run: fn() -> Result<()>, first_seconds: u64) -> Self {
        Self {
            name,
            run,
            first_seconds,
            packages: &[],
            other_workspaces: &[],
            files: &[],
            reads_last_commit: false,
        }
    }
}

fn docs() -> Result<()> {
    let sh = shell()?;
    Ok(cmd!(sh, "cargo doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?)
}

/// Each part of the library builds alone, and the trusted application builds without `std`.
fn features() -> Result<()> {
    let sh = shell()?;
    // `client` and `sgx-verifier` each include `identities`, and share nothing else.
    for feature in ["", "client", "phone", "provider", "server", "sgx-verifier", "tdx", "trustore"]
    {
        cmd!(sh, "cargo clippy -p circlegame --no-default-features --features={feature}")
            .args(["--", "-D", "warnings"])
            .run()?;
    }

    // The audit and the fuzzers use the host without its server.
    cmd!(sh, "cargo clippy -p circlegame-host -- -D warnings").run()?;

    let artifacts = cargo::artifacts(cmd!(sh, "cargo check -p circlegame-ta"))?;
    let ta = artifacts.iter().find(|artifact| artifact.target.name == "circlegame_ta");
    let ta = ta.and_then(|ta| ta.filenames.first()).context("cargo did not check the TA")?;
    let libraries = ta.with_file_name("");
    // A second panic handler does not compile, so this fails if any dependency links `std`.
    let program = "#![no_std] extern crate circlegame_ta;
        #[panic_handler] fn halt(_: &core::panic::PanicInfo) -> ! { loop {} }";
    let rustc = cmd!(sh, "rustc - --crate-type lib --emit metadata --out-dir target/no-std");
    Ok(rustc
        .arg(format!("-L{libraries}"))
        .arg(format!("--extern=circlegame_ta={ta}"))
        .stdin(program)
        .run()?)
}

/// Runs each benchmark on a tiny workload, with the libraries that the tests built.
fn benches() -> Result<()> {
    let sh = shell()?;
    let bench = cmd!(sh, "cargo bench --workspace --profile dev --bench suite");
    bench.env("CIRCLEGAME_BENCH", "smoke").run()?;
    Ok(cmd!(sh, "cargo test -p circlegame-benches --lib").run()?)
}

fn fuzz_briefly() -> Result<()> {
    let sh = shell()?;
    sh.set_var("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
    // Clippy compiles the targets, which saves a second pass over all that they depend on.
    let wrapper = sh.push_env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    fuzz::fuzz(&sh, &[], 10)?;
    drop(wrapper);
    cargo::run_ignored_test(&sh, "guide::fuzzing")
}
