//! `circlegame doctor`

mod machine;
mod platform;

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use circlegame::backend::Backend;
use circlegame::{Board, Builder, Collateral, Engine, Local, Policy, SecretKey, Sim, UnixTime};
use circlegame_host::Link;

use crate::backend::{self, Name};
use crate::terminal::{counted, note};
use crate::{collateral, enrol, made_up};

/// Enough for several chunks, and quick to scan in any TEE.
const ENTRIES: u64 = 50_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Instances of the trusted application to run at once
    #[arg(long, env = "CIRCLEGAME_WORKERS", value_name = "N", default_value_t = NonZeroUsize::MIN)]
    workers: NonZeroUsize,
    /// For SGX and TDX: also write the quote here, for `circlegame collateral`
    #[arg(long, value_name = "FILE")]
    save_quote: Option<PathBuf>,
    #[command(flatten)]
    backend: backend::Args,
}

/// The steps so far. Each is reported as it ends.
#[derive(Default)]
struct Steps {
    failed: Vec<&'static str>,
}

impl Steps {
    /// A step's outcome is what it found, in words, and its result for later steps.
    fn run<T>(&mut self, name: &'static str, outcome: Result<(String, T)>) -> Option<T> {
        match outcome {
            Ok((found, result)) => {
                note(format_args!("ok: {name}: {found}"));
                Some(result)
            }
            Err(error) => {
                note(format_args!("error: {name}: {error:#}"));
                self.failed.push(name);
                None
            }
        }
    }

    fn check(&mut self, name: &'static str, outcome: Result<String>) -> Option<()> {
        self.run(name, outcome.map(|found| (found, ())))
    }
}

pub(crate) fn run(mut args: Args) -> Result<()> {
    let cpuinfo =
        fs::read_to_string("/proc/cpuinfo").context("cannot read Linux's /proc/cpuinfo")?;
    let name = *args.backend.backend.get_or_insert_with(|| machine::suggest(&cpuinfo));
    ensure!(!name.is_simulated(), "give --backend sgx, teaclave, tdx or trustzone");
    ensure!(args.save_quote.is_none() || name != Name::Trustzone, "TrustZone has no quote to save");
    args.backend.check_flags()?;

    let mut steps = Steps::default();
    machine::check(name, &cpuinfo, &mut steps);
    steps.check("build", name.check_build().map(|()| "this program has the back end".into()));
    let policy = steps.failed.is_empty().then(|| try_out(&args, &mut steps)).flatten();
    let Some(policy) = policy else {
        bail!(
            "this machine is not ready: mend the {}, and run this again",
            steps.failed.join(", ")
        );
    };
    writeln!(io::stdout(), "{policy}")?;
    note(match name {
        Name::Trustzone => {
            "warning: this pins a development board, since no program can check its secure boot, its \
             hardware key or its randomness. Once you have, `enrol --real` pins a real one"
        }
        _ => {
            "Clients must get this policy from someone they trust, who has rebuilt its measurements."
        }
    });
    Ok(())
}

/// The steps that each need the last. Returns the policy file.
fn try_out(args: &Args, steps: &mut Steps) -> Option<String> {
    let start = || {
        let link = Link::start(&args.backend.open_with(Sim::new(), Collateral::Omitted)?)?;
        Ok(("the trusted application starts".into(), link))
    };
    let mut link = steps.run("application", start())?;
    let policy = if args.backend.name() == Name::Trustzone {
        let pin = enrol::pin(&mut link, Board::Development);
        steps.run("evidence", pin.map(|pin| ("the device key signs".into(), pin.to_string())))?
    } else {
        let quote = steps.run("quote", quote(&mut link, args))?;
        let (source, now) = (args.backend.collateral(), UnixTime::now());
        let fetched = source.verified(&quote, now).map(|(_, it)| (collateral::describe(&it), it));
        let verified = steps.run("collateral", fetched.map_err(Into::into))?;
        let policy = platform::policy(&verified, now, source.is_standard_stream());
        steps.run("platform", policy.map(|it| ("clients can accept it".into(), it)))?
    };
    // Its memory is free for the workers.
    drop(link);
    let backend = args.backend.open(Sim::new());
    steps.check("workers", backend.and_then(|it| ask_workers(it, args.workers, &policy)))?;
    Some(policy)
}

fn quote(application: &mut Link, args: &Args) -> Result<(String, Vec<u8>)> {
    let evidence = application.attest()?.evidence;
    let (quote, _) =
        circlegame_protocol::quote::split(&evidence.data).context("it is malformed")?;
    if let Some(path) = &args.save_quote {
        fs::write(path, quote).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok((format!("{} bytes", quote.len()), quote.into()))
}

/// Asks all the workers at once, as a client with that policy file would.
fn ask_workers(mut backend: Box<dyn Backend>, workers: NonZeroUsize, file: &str) -> Result<String> {
    let key = SecretKey::generate("doctor")?;
    let dictionary = made_up::dictionary(Builder::new()?, ENTRIES, 0, &key)?;
    // A development board counts as simulated. The pin is still checked.
    let policy = Policy::new(key.public_key()).identities(file.parse()?).allow_simulated();
    backend.expect_instances(workers);
    let start = |_| Local::start(dictionary.clone(), &backend, Engine::default(), policy.clone());
    let started = (0..workers.get()).map(start).collect::<Result<Vec<_>, _>>()?;

    let items = &[ENTRIES - 1, ENTRIES].map(made_up::item);
    std::thread::scope(|scope| {
        let ask = |mut worker: Local| scope.spawn(move || worker.query_all(items));
        started.into_iter().map(ask).collect::<Vec<_>>().into_iter().try_for_each(|thread| {
            let answers = thread.join().map_err(|_| anyhow!("a worker panicked"))??;
            ensure!(
                answers[0].is_listed() && !answers[1].is_listed(),
                "a worker gave a wrong answer"
            );
            Ok(())
        })
    })?;
    Ok(format!(
        "{} gave right answers under this policy",
        counted(workers.get() as u64, "worker", "workers")
    ))
}
