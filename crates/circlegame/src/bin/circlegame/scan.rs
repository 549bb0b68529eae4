//! `circlegame scan`

mod hashing;
mod walk;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanCount;
use rayon::prelude::*;

use crate::query::asker::{Asker, Status, report};
use crate::target;
use crate::terminal::{self, escaped};

/// The files that are hashed, and asked about, at once.
const SLICE_LEN: usize = 1 << 14;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one JSON object for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let mut asker = Asker::open(&args.target, args.json);
    let mut files = args.paths.iter().flat_map(|path| walk::files(path));
    loop {
        let slice: Vec<_> = files.by_ref().take(SLICE_LEN).collect();
        if slice.is_empty() {
            return asker.finish("there is no file to scan");
        }
        scan(&mut asker, slice)?;
    }
}

fn scan(asker: &mut Asker, files: Vec<walk::Found>) -> Result<()> {
    let kinds = asker.kinds(&hashing::KINDS);
    let (bar, total) = (terminal::spinner("Hashing"), HumanCount(files.len() as u64));
    let hash = |walk::Found { path, access }| {
        let identifiers = access.and_then(|()| hashing::identifiers(&path, &kinds));
        bar.inc(1);
        bar.set_message(format!("Hashing: {} of {total}", HumanCount(bar.position())));
        (path, identifiers)
    };
    // One at a time, since files differ so much in size.
    let hashed: Vec<_> = files.into_par_iter().with_max_len(1).map(hash).collect();
    drop(bar);

    // Each file costs a query for each kind, even if it could not be read.
    let queries = hashed.iter().flat_map(|(_, identifiers)| {
        (0..kinds.len()).map(move |index| identifiers.as_ref().ok().map(|all| &all[index]))
    });
    let mut statuses = asker.ask(queries).into_iter();
    for (path, identifiers) in &hashed {
        let name = path.as_os_str().as_encoded_bytes();
        if let Err(error) = identifiers {
            report(format_args!("cannot read {}: {error}", escaped(name)));
        }
        let worst = statuses.by_ref().take(kinds.len()).max();
        asker.print(Some(("path", name)), worst.unwrap_or(Status::Error))?;
    }
    Ok(asker.flush()?)
}
