//! `circlegame scan`

pub(crate) mod archive;
mod budget;
mod contents;
pub(crate) mod hashing;
pub(crate) mod records;
mod walk;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use circlegame::{FileHasher, Purpose};

use crate::options::is_stdin;
use crate::query::asker::Asker;
use crate::query::finding::Finding;
use crate::query::output::{Details, Name, Output, Status, report};
use crate::spool::Spool;
use crate::target;
use crate::terminal::{self, escaped};
use hashing::Settings;
use records::{FileInfo, Records};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Hash zip, tar and gzip archives as plain files, and do not open them
    #[arg(long)]
    no_archives: bool,
    /// Print only what is listed. Errors still go to standard error, and set the exit code
    #[arg(long)]
    only_listed: bool,
    /// Say which hash is listed, even in text for a pipe or a file, and with no values
    #[arg(long)]
    show_hash: bool,
    /// Print one JSON object for each result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let pipes = args.paths.iter().filter(|path| is_stdin(path)).count();
    ensure!(pipes <= 1, "standard input can be read only once, so give - only once");
    let mut asker = Asker::new(&args.target);
    // A server's kinds are unknown until we connect, and then it would see how long hashing takes.
    let hasher = match asker.require(Purpose::Files) {
        Some(kinds) => Some(FileHasher::only(&kinds)),
        None => asker.is_waiting().then(FileHasher::new),
    };
    let settings = hasher.map(|hasher| Settings {
        hasher,
        opens_archives: !args.no_archives,
        opens_mail: false,
    });
    let mut records =
        hashing::paths(&args.paths, settings.as_ref(), Some(terminal::spinner("Hashing")))?;
    ensure!(records.count > 0, "there is no file to scan");
    if asker.is_waiting() {
        records.pad()?;
    }
    let findings = ask(asker, &mut records)?;
    print(args, records.infos, findings)
}

/// A finding for each record of hashes.
fn ask(mut asker: Asker<'_>, records: &mut Records) -> io::Result<Spool> {
    let _spinner = terminal::spinner("Asking");
    let mut findings = Spool::default();
    asker.connect();
    while let Some(items) = records.next_items()? {
        asker.check(&items).iter().try_for_each(|finding| findings.push(finding))?;
    }
    Ok(findings)
}

/// Every file gets a line, which speaks for its members too. A member gets one only if it is listed
/// or cannot be read.
fn print(args: &Args, mut infos: Spool, mut findings: Spool) -> Result<ExitCode> {
    let mut output = Output::new(args.json);
    // Scripts expect a line to end in its status, unless the dictionary has values.
    let shows_hash = args.show_hash || args.json || io::stdout().is_terminal();
    let mut members = Status::Clear;
    let mut first_member_value = None;
    while let Some(info) = infos.next_record::<FileInfo>()? {
        let name = Name::Path(&info.path, &info.member);
        let finding =
            findings.next_record()?.filter(|_| !info.hashes.is_empty()).unwrap_or(Finding::ERROR);
        let mut status = finding.status;
        let is_hit = status == Status::Listed;
        if let Some(fault) = &info.fault {
            report(format_args!("cannot read {name}: {}", escaped(fault)));
            status = Status::Error;
        }
        let is_file = info.member.is_empty();
        let mut value = finding.value_of_hit().cloned();
        if is_file {
            value = value.or(first_member_value.take());
            status = status.max(std::mem::replace(&mut members, Status::Clear));
        } else {
            members = members.max(status);
            first_member_value = first_member_value.or_else(|| value.clone());
        }
        output.count(status);
        // An error must not hide a hit.
        let shown = if is_hit { Status::Listed } else { status };
        if shown == Status::Listed || !args.only_listed && (is_file || info.fault.is_some()) {
            let value = value.as_ref().filter(|_| shown == Status::Listed);
            let hash = finding.hash(&info.hashes).filter(|_| shows_hash || value.is_some());
            output.print(Some(name), shown, Details { hash, value })?;
        }
    }
    output.finish("there is no file to scan")
}
