//! `cargo xtask`: builds and checks that need other tools or toolchains.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod audit;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod bindings;
mod cargo;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod ci;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod deploy;
mod fuzz;
mod package;
mod setup;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod sgx;
mod shell;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod signing;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod trustore;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod trustzone;
mod user;

use std::env;

use clap::Parser;

/// All but `fuzz` and `package` need x86-64 Linux.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the optimised machine code for leaks
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Audit(audit::Args),
    /// Lint, test or time the clients for Python, C and JavaScript
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Bindings(bindings::Task),
    /// Run the slow checks whose inputs changed since they last passed on this machine
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Ci(ci::Args),
    /// Run the fuzz targets
    Fuzz(fuzz::Args),
    /// Check licences, install from the packages, and build the README's example from git
    Package,
    /// Build or test the SGX back end
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Sgx(sgx::Task),
    /// Build or test the enclave on the Teaclave SGX SDK
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Teaclave(sgx::teaclave::Task),
    /// Build, test or time the TrustOre device
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Trustore(trustore::Task),
    /// Build or test the TrustZone back end
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Trustzone(trustzone::Task),
}

#[allow(unsafe_code)]
fn main() -> anyhow::Result<()> {
    // `cargo run` set these for xtask. `ring`'s build script watches them, so a cargo that inherited
    // them would build `ring`, and all that depends on it, again.
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            // SAFETY: no other thread has started.
            unsafe { env::remove_var(name) };
        }
    }

    match Task::parse() {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Audit(args) => audit::run(&args),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Ci(args) => ci::run(&args),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Bindings(task) => bindings::run(task),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Package => package::run(),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Sgx(task) => sgx::run(task),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Teaclave(task) => sgx::teaclave::run(task),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Trustore(task) => trustore::run(task),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Trustzone(task) => trustzone::run(task),
    }
}
