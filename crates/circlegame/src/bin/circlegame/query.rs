//! `circlegame query`

pub(crate) mod asker;
pub(crate) mod finding;
mod inputs;
pub(crate) mod output;
mod stream;

use std::ffi::OsString;
use std::io::Seek;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use circlegame::session::{rest_of_pause, stand_in};
use circlegame::{DictionaryInfo, Error, Identifier, Kind};

use crate::build::lists::Reading;
use crate::options::kind_name;
use crate::spool::{Spool, StoredIdentifier};
use crate::target;
use crate::terminal::{self, escaped, note};
use asker::Asker;
use finding::Finding;
use inputs::{BY_FORM, Inputs, RowLabel, Rows};
use output::{Name, Output, Status, report};

/// The queries that are sent at once. The time-out applies to each such slice.
const SLICE_LEN: usize = 1 << 16;

/// How often to start again because the dictionary changed its kinds.
const MAX_RESTARTS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Hashes, domain names, URLs, addresses, phone numbers or text, or - to read a list from
    /// standard input
    #[arg(value_name = "ID", required_unless_present = "file")]
    ids: Vec<OsString>,
    /// A list in any format that `build` reads, or - for standard input
    #[arg(long, value_name = "LIST")]
    file: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Answer each line of standard input as it comes. The server then sees when each one came
    #[arg(long, alias = "line-buffered", conflicts_with_all = ["file", "format", "column", "filters"])]
    stream: bool,
    /// Print one JSON object for each input
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

/// The rows that were asked about, the dictionary that they were read for, and a finding for each.
struct Results {
    rows: Rows,
    dictionary: Option<DictionaryInfo>,
    findings: Spool,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    if args.stream {
        ensure!(args.ids == ["-"], "--stream reads standard input, so give - and no other ID");
        return stream::run(args);
    }
    let asker = Asker::new(&args.target);
    let mut inputs = Inputs::gather(args.reading.reader(), &args.ids, args.file.as_deref())?;
    // How a list is parsed depends on the dictionary's kinds. We learn those by connecting, and
    // from then on the server can time us. So the list is parsed for the likely kinds beforehand.
    let mut readings = Vec::new();
    if asker.is_waiting() {
        let _spinner = terminal::spinner("Reading");
        readings.push(inputs.read(&BY_FORM));
        if !readings[0].suits(&[Kind::TEXT]) {
            readings.push(inputs.read(&[Kind::TEXT]));
        }
    }
    let results = ask(asker, &mut inputs, &mut readings)?;
    drop((inputs, readings));
    print(results, Output::new(args.json))
}

/// Asks about every row, and starts again if a reload changes the kinds that they were read for.
fn ask(mut asker: Asker<'_>, inputs: &mut Inputs<'_>, readings: &mut Vec<Rows>) -> Result<Results> {
    let is_remote = asker.is_waiting();
    let _spinner = terminal::spinner("Asking");
    asker.connect();
    let mut restarts = 0;
    loop {
        let start = Instant::now();
        let dictionary = asker.dictionary();
        let kinds = dictionary.as_ref().map(DictionaryInfo::askable_kinds).unwrap_or_default();
        if let Some(info) = dictionary.as_ref().filter(|_| kinds.is_empty()) {
            asker.fail(anyhow!(lacks(info, Kind::BUILT_IN)));
            continue;
        }
        let mut rows = match readings.iter().position(|rows| rows.suits(&kinds)) {
            Some(index) => readings.swap_remove(index),
            None => inputs.read(&kinds),
        };
        let findings = match &dictionary {
            Some(info) => ask_rows(&mut asker, info, &mut rows, is_remote.then_some(start))?,
            None => Some(Spool::default()),
        };
        if let Some(findings) = findings {
            return Ok(Results { rows, dictionary, findings });
        }
        readings.push(rows);
        restarts += 1;
        if restarts > MAX_RESTARTS {
            asker.fail(Error::KindsChanged.into());
        }
    }
}

/// Asks about each row, even a bad one, whose status is an error. So the server learns neither how
/// many were bad, nor their kinds. `None` if the dictionary changed its kinds.
///
/// A server has been able to time us since `watched_since`.
fn ask_rows(
    asker: &mut Asker<'_>,
    dictionary: &DictionaryInfo,
    rows: &mut Rows,
    watched_since: Option<Instant>,
) -> Result<Option<Spool>> {
    let stand_in = stand_in(dictionary);
    let usable = |query: &Option<StoredIdentifier>| {
        query.as_ref().map(Identifier::from).filter(|query| dictionary.holds(query.kind()))
    };
    let per_item = dictionary.queries_per_item();
    let mut findings = Spool::default();
    let mut unrounded = watched_since;
    rows.queries.rewind()?;
    rows.locations.rewind()?;
    loop {
        let mut slice: Vec<_> =
            rows.queries.next_records(SLICE_LEN / per_item)?.iter().map(usable).collect();
        if per_item > 1 {
            for query in &mut slice {
                let location = rows.locations.next_record()?.flatten();
                *query = query.take().map(|plain| location.map_or(plain, Identifier::at));
            }
        }
        if slice.is_empty() {
            return Ok(Some(findings));
        }
        let sent: Vec<_> =
            slice.iter().map(|id| id.as_ref().unwrap_or(&stand_in).clone()).collect();
        unrounded.iter().for_each(|start| std::thread::sleep(rest_of_pause(start.elapsed())));
        let Some(answers) = asker.query_for(dictionary, &sent) else { return Ok(None) };
        // A URL takes longer to read back than a hash.
        unrounded = watched_since.filter(|_| per_item > 1).map(|_| Instant::now());
        for (query, mut finding) in slice.iter().zip(answers) {
            // A bad row keeps its stand-in's value, which is never shown, to take the same room.
            finding.status = if query.is_some() { finding.status } else { Status::Error };
            findings.push(&finding)?;
        }
    }
}

fn print(results: Results, mut output: Output) -> Result<ExitCode> {
    let Results { mut rows, dictionary, mut findings } = results;
    rows.queries.rewind()?;
    while let Some(query) = rows.queries.next_record::<Option<StoredIdentifier>>()? {
        let Some(label) = rows.labels.next_record::<RowLabel>()? else { break };
        let finding = findings.next_record()?.unwrap_or(Finding::ERROR);
        let mut status = finding.status;
        let fault = match (query.as_ref().map(Identifier::from), &dictionary) {
            // Without a dictionary's kinds, an input may only seem to be bad.
            (_, None) => None,
            (None, _) => label.fault.clone(),
            (Some(id), _) if id.kind() == Kind::NETWORK && matches!(status, Status::Clear) => {
                status = Status::Error;
                Some(Error::PartOfNetwork.to_string())
            }
            (Some(id), Some(info)) => (!info.holds(id.kind())).then(|| lacks(info, &[id.kind()])),
        };
        match (fault, &label.place) {
            (None, _) => (),
            (Some(why), (None, number)) => report(format_args!("ID {number}: {why}")),
            (Some(why), (Some(file), line)) => {
                report(format_args!("{}, line {line}: {why}", escaped(file)))
            }
        }
        output.print(Some(Name::Id(&label.text)), status, finding.details())?;
    }
    rows.notes.iter().for_each(note);
    let code = output.finish("the input has no identifier");
    rows.failure.map_or(code, Err)
}

/// Says that the dictionary holds none of these kinds.
fn lacks(dictionary: &DictionaryInfo, kinds: &[Kind]) -> String {
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
    let held: Vec<_> = dictionary.kinds().map(|(label, _)| kind_name(label)).collect();
    format!("the dictionary holds no {} entries; it holds {}", kinds.join(" or "), held.join(", "))
}
