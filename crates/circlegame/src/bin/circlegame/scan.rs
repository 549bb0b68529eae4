//! `circlegame scan`

mod archive;
mod budget;
mod contents;
mod records;
mod walk;

use std::io::{self, IsTerminal, Seek};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use circlegame::{FileHasher, Purpose};
use indicatif::HumanCount;
use rayon::prelude::*;

use crate::options::is_stdin;
use crate::query::asker::Asker;
use crate::query::finding::Finding;
use crate::query::output::{Details, Name, Output, Status, report};
use crate::spool::Spool;
use crate::target;
use crate::terminal::{self, escaped};
use contents::Settings;
use records::{FileInfo, Hashes, Records, UnorderedRecords};

/// The files that are hashed, or asked about, at once.
const SLICE_LEN: usize = 1 << 14;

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
    let settings = hasher.map(|hasher| Settings { hasher, opens_archives: !args.no_archives });
    let mut records = hash(&args.paths, settings.as_ref())?;
    ensure!(records.count > 0, "there is no file to scan");
    if asker.is_waiting() {
        let padding = Hashes::stand_in(&FileHasher::new());
        (records.count..padded(records.count)).try_for_each(|_| records.hashes.push(&padding))?;
    }
    let findings = ask(asker, &mut records.hashes)?;
    print(args, records.infos, findings)
}

/// With no settings, the target has failed, and the files are only named.
fn hash(paths: &[PathBuf], settings: Option<&Settings>) -> io::Result<Records> {
    let bar = terminal::spinner("Hashing");
    let mut records = Records::default();
    let mut files = paths.iter().flat_map(|path| walk::files(path));
    loop {
        let slice: Vec<_> = files.by_ref().take(SLICE_LEN).collect();
        if slice.is_empty() {
            return Ok(records);
        }
        let batch = UnorderedRecords::default();
        let hash = |found| {
            let mut writer = batch.writer();
            contents::scan(found, settings, &mut writer);
            bar.inc(1);
            bar.set_message(format!("Hashing: {}", HumanCount(bar.position())));
            writer.finish()
        };
        // One at a time, since files differ so much in size.
        let places: io::Result<Vec<_>> = slice.into_par_iter().with_max_len(1).map(hash).collect();
        records.append(batch, places?.into_iter().flatten())?;
    }
}

/// The number of files that a server gets to see. The true one would identify an app.
fn padded(count: u64) -> u64 {
    let mut size = 256;
    while size < count {
        size *= if size < 65_536 { 16 } else { 4 };
    }
    size
}

/// A finding for each record of hashes.
fn ask(mut asker: Asker<'_>, hashes: &mut Spool) -> io::Result<Spool> {
    let _spinner = terminal::spinner("Asking");
    let mut findings = Spool::default();
    hashes.rewind()?;
    asker.connect();
    loop {
        let items: Vec<_> = hashes.next_records(SLICE_LEN)?.iter().map(Hashes::item).collect();
        if items.is_empty() {
            return Ok(findings);
        }
        asker.check(&items).iter().try_for_each(|finding| findings.push(finding))?;
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_padded_to_a_few_sizes() {
        let counts = [1, 256, 257, 4097, 65_536, 65_537, 300_000];
        assert_eq!(counts.map(padded), [256, 256, 4096, 65_536, 65_536, 1 << 18, 1 << 20]);
    }
}
