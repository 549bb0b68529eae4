//! `circlegame release-key`

use std::cell::Cell;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{ClientBuilder, DictionaryInfo, DictionaryKeys, Error, UnixTime};

use crate::terminal::{note, summary};
use crate::trust;

/// The pause between two looks at a server.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The files that `build --secret` wrote. Only the newest version's keys are given, unless
    /// --min-version names an older one
    #[arg(value_name = "KEYFILE", required = true)]
    key_files: Vec<PathBuf>,
    /// The server: ws://HOST:PORT or wss://HOST/PATH. Repeat it for each replica and each shard
    #[arg(long, value_name = "URL", required = true, requires = "provider")]
    server: Vec<String>,
    /// Keep running, to serve each restart and each new build. The key files are read each time
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    trust: trust::Args,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // A wrong path ends even a watch, at its start.
    trust::open_keys(&args.key_files)?;
    let policy = args.trust.policy()?;
    let servers = args.server.iter().map(|url| {
        Ok(KeyRecipient {
            url,
            client: args.trust.client(url, policy.clone())?,
            key_files: &args.key_files,
            is_newest_only: args.trust.min_version.is_none(),
        })
    });
    let servers = servers.collect::<Result<Vec<_>>>()?;

    // A thread for each, so that a server which hangs holds up no other.
    let serve = |server: &KeyRecipient<'_>| {
        let outcome = if args.watch { Err(server.watch()) } else { server.serve_once() };
        outcome.inspect_err(|error| note(format_args!("error: {error:#}"))).is_ok()
    };
    let failures = thread::scope(|scope| {
        let threads: Vec<_> = servers.iter().map(|server| scope.spawn(|| serve(server))).collect();
        let outcomes = threads.into_iter().map(|t| t.join().unwrap_or_else(|e| resume_unwind(e)));
        outcomes.filter(|is_served| !is_served).count()
    });
    ensure!(failures == 0, "{failures} of {} servers may still wait for a key", servers.len());
    Ok(())
}

struct KeyRecipient<'a> {
    url: &'a str,
    client: ClientBuilder,
    key_files: &'a [PathBuf],
    is_newest_only: bool,
}

impl KeyRecipient<'_> {
    fn serve_once(&self) -> Result<()> {
        if self.release()? == 0 {
            let hint = "if it has several dictionaries, --name picks one";
            note(format_args!("note: nothing at {} waits for a key ({hint})", self.url));
        }
        Ok(())
    }

    /// Ends only on a mistake in the settings. Any other error is shown once, while it lasts.
    fn watch(&self) -> anyhow::Error {
        let mut last = None;
        loop {
            let error = match self.release() {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Usage(_))) => {
                    return error;
                }
                outcome => outcome.err().map(|error| format!("{error:#}")),
            };
            if let Some(error) = error.as_ref().filter(|_| error != last) {
                note(format_args!("error: {error}"));
            }
            last = error;
            thread::sleep(PAUSE);
        }
    }

    /// Returns the number of keys that were sent.
    fn release(&self) -> Result<usize> {
        let keys = trust::open_keys(self.key_files)?;
        let keys = if self.is_newest_only { keys.only_newest(UnixTime::now()) } else { keys };
        let sent = Cell::new(0);
        let report = |info: &DictionaryInfo| {
            sent.set(sent.get() + 1);
            let name = info.name();
            let version = info.version();
            let url = self.url;
            // A closed standard output must not stop keys from being released.
            summary(format_args!("Released the key of {name}, version {version}, to {url}"), false)
                .ok();
        };
        let outcome = self.client.release_keys_blocking(&keys, report);
        let outcome = outcome.map_err(|error| self.explain(error, &keys));
        outcome.with_context(|| format!("cannot release a key to {}", self.url))?;
        Ok(sent.get())
    }

    fn explain(&self, error: Error, keys: &DictionaryKeys) -> anyhow::Error {
        if let Error::KeyMissing { name, version, .. } = &error
            && let Some(newest) = keys.newest_version(name, UnixTime::now())
            && self.is_newest_only
            && (*version < newest || (*version > newest && keys.has_version(name, *version)))
        {
            let why = match *version < newest {
                true => "is older than",
                false => "is ahead of the clock and has given way to",
            };
            return anyhow!(
                "it wants the key of {name:?}, version {version}, which {why} the newest, {newest} \
                 (give it the newest dictionary, or allow the older one with --min-version {version})"
            );
        }
        trust::explain(error)
    }
}
