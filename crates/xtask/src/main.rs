//! `cargo xtask`: builds and checks that need other tools or toolchains.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod audit;
mod fuzz;
mod package;
mod setup;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod sgx;
mod shell;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod trustzone;
mod user;

use clap::Parser;

/// All but `fuzz` and `package` need x86-64 Linux.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the optimised machine code for leaks
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Audit(audit::Args),
    /// Run the fuzz targets
    Fuzz(fuzz::Args),
    /// Check licences, package every crate, and install from the packages and from git
    Package,
    /// Build or test the SGX back end
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Sgx(sgx::Task),
    /// Build or test the TrustZone back end
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(subcommand)]
    Trustzone(trustzone::Task),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Audit(args) => audit::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Package => package::run(),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Sgx(task) => sgx::run(task),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Trustzone(task) => trustzone::run(task),
    }
}
