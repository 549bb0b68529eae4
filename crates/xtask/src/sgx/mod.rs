//! `cargo xtask sgx`

mod enclave;
mod serving;
pub(crate) mod teaclave;
mod test;
mod toolchain;

use anyhow::Result;
pub(crate) use enclave::Enclave;

use crate::shell::root;

#[derive(clap::Subcommand)]
pub(crate) enum Task {
    /// Build, convert and sign the enclave, and print its identity
    Build(Enclave),
    /// Test the enclave under the emulator
    Test,
}

pub(crate) fn run(task: Task) -> Result<()> {
    match task {
        Task::Build(enclave) => {
            let built = enclave.build(root(), &root().join("target/sgx"))?;
            built.print(&enclave.settings, enclave.product());
            Ok(())
        }
        Task::Test => test::run(),
    }
}
