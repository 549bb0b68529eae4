//! `cargo xtask trustzone`

mod application;
mod board;
pub(crate) mod cross;
mod debian;
mod guest;
mod test;

use std::fs;

use anyhow::Result;
pub(crate) use application::Application;
use cross::Cross;

#[derive(clap::Subcommand)]
pub(crate) enum Task {
    /// Build and sign the trusted application, and build the server for the board
    Build {
        #[command(flatten)]
        application: Application,
        /// A folder whose usr/lib has the board's libteec.so [default: Debian's]
        #[arg(long, env = "OPTEE_CLIENT_EXPORT")]
        client_export: Option<std::path::PathBuf>,
    },
    /// Boot OP-TEE under QEMU, and test the whole product on it
    Test,
}

pub(crate) fn run(task: Task) -> Result<()> {
    let cross = Cross::set_up()?;
    match task {
        Task::Build { application, client_export } => {
            let output = crate::shell::root().join("target/trustzone");
            let warnings = board::review(&application.dev_kit()?, application.memory_kib)?;
            let signed = application.build(&cross, &output)?.signed;
            let client = client_export
                .map_or_else(debian::client_export, |path| Ok(path.canonicalize()?))?;
            let server = output.join("circlegame");
            fs::copy(cross.server(&client)?, &server)?;
            println!("built {} and {}", signed.display(), server.display());
            warnings.iter().for_each(|warning| println!("warning: {warning}"));
            if application.key.is_none() {
                println!(
                    "warning: signed with the dev kit's key, which is public unless you replaced it"
                );
            }
            Ok(())
        }
        Task::Test => test::run(&cross),
    }
}
