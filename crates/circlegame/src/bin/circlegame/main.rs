//! The `circlegame` command.

mod agent;
mod backend;
mod bench;
mod build;
mod collateral;
mod demo;
mod device;
mod doctor;
mod enrol;
mod environment;
mod examples;
mod inspect;
mod keygen;
mod live_target;
mod load;
mod log;
mod made_up;
mod open_files;
mod options;
mod password;
mod patch;
mod query;
mod release_key;
mod scan;
mod serve;
mod signals;
mod spool;
mod target;
mod terminal;
mod trust;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Private membership tests on trusted hardware.
#[derive(Parser)]
#[command(name = "circlegame", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print no progress, notes or summary, and no result of query, scan or password. Warnings,
    /// errors and --json stay
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Build, serve, attest and query a made-up list on loopback
    Demo,
    /// Make a signing key: NAME.key for the provider, and NAME.pub for clients
    Keygen(keygen::Args),
    /// Compile lists and feeds into a signed dictionary
    Build(build::Args),
    /// Add, remove and renew entries without a new build, in FILE.patch
    Patch(patch::Args),
    /// Check a dictionary, and show what its header says
    Inspect(inspect::Args),
    /// Answer private queries about a dictionary
    Serve(serve::Args),
    /// Check that this machine can run a hardware back end, and print the policy that clients need
    Doctor(doctor::Args),
    /// Fetch Intel's collateral into a file, for an SGX or TDX server that cannot
    Collateral(collateral::Args),
    /// Attest a server, and give it the key of a secret dictionary
    ReleaseKey(release_key::Args),
    /// Print the policy file that pins a TrustZone board or a TrustOre device in your own hands
    #[command(alias = "enroll")]
    Enrol(enrol::Args),
    /// Ask whether items are listed. Exits 0 if all are clear, 1 if any is listed, 2 on any error
    Query(query::Args),
    /// Ask whether files are listed, by their hashes. Exits as `query` does
    Scan(scan::Args),
    /// Ask whether a password is listed. It comes from a prompt or standard input. Exits as `query`
    /// does
    Password(password::Args),
    /// Answer HTTP, clamd and DNS clients on this machine, by asking a server privately
    Agent(agent::Args),
    /// Send queries to a server at a fixed rate, and report its latency
    Load(load::Args),
    /// Time one cycle of the carousel on one thread
    Bench(bench::Args),
    /// Print a script that completes this command's words in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// In a TDX guest, the trusted application's heap is this process's.
#[cfg(feature = "tdx")]
#[global_allocator]
static HEAP: circlegame_ta::WipeOnFree<std::alloc::System> =
    circlegame_ta::WipeOnFree(std::alloc::System);

/// As `clamscan` has it, and `clap` for bad arguments.
const FAILURE: u8 = 2;

fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let matches = environment::attach(examples::attach(Cli::command())).get_matches();
    let Cli { command, quiet } = Cli::from_arg_matches(&matches).unwrap_or_else(|it| it.exit());
    terminal::set_quiet(quiet);
    let outcome = match command {
        Command::Demo => demo::run().map(done),
        Command::Keygen(args) => keygen::run(&args).map(done),
        Command::Build(args) => build::run(args).map(done),
        Command::Patch(args) => patch::run(&args).map(done),
        Command::Inspect(args) => inspect::run(&args).map(done),
        Command::Serve(args) => serve::run(&args).map(done),
        Command::Doctor(args) => doctor::run(args).map(done),
        Command::Collateral(args) => collateral::run(&args).map(done),
        Command::ReleaseKey(args) => release_key::run(&args).map(done),
        Command::Enrol(args) => enrol::run(&args).map(done),
        Command::Query(args) => query::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Password(args) => password::run(&args),
        Command::Agent(args) => agent::run(args).map(done),
        Command::Load(args) => load::run(&args).map(done),
        Command::Bench(args) => bench::run(&args).map(done),
        Command::Completions { shell } => print_completions(shell).map(done),
    };
    outcome.unwrap_or_else(|error| {
        // A closed pipe needs no message, but results went unseen, so it must not read as clear.
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if kind != Some(io::ErrorKind::BrokenPipe) {
            terminal::note(format_args!("error: {error:#}"));
        }
        ExitCode::from(FAILURE)
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Into memory first, since `generate` panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "circlegame", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
