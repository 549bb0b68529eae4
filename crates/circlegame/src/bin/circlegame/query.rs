//! `circlegame query`

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use circlegame::lists::HashList;
use circlegame::{Error, Identifier, IdentifierError, Kind};
use serde_json::json;

use crate::options::{self, input_name, is_stdin, kind_name};
use crate::target::{self, Target};
use crate::terminal::{self, note};

/// The inputs that are held, and asked about, at once. The time-out applies to each such slice.
const SLICE_LEN: usize = 1 << 16;

/// A slice also ends at this much text, since a line can be long.
const SLICE_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// MD5, SHA-1 or SHA-256 hashes, or - to read them from standard input
    #[arg(value_name = "ID", required_unless_present = "file")]
    ids: Vec<String>,
    /// A file with one hash on each line, or - for standard input
    #[arg(long, value_name = "LIST")]
    file: Option<PathBuf>,
    /// The kind of every input [default: told by its length]
    #[arg(long, value_parser = options::kind())]
    kind: Option<Kind>,
    /// Print one JSON object for each input
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

/// The outcome for one input. The worst one is the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Clear = 0,
    Listed = 1,
    Error = crate::FAILURE as isize,
}

struct Input {
    text: String,
    /// Messages name an input by its place, and never by its text.
    place: (&'static str, u64),
    identifier: Result<Identifier, IdentifierError>,
}

struct Run<'a> {
    args: &'a Args,
    /// `None` once it has failed. Every input still gets its line, as an error.
    target: Option<Target>,
    slice: Vec<Input>,
    slice_bytes: usize,
    out: BufWriter<StdoutLock<'static>>,
    worst: Option<Status>,
}

pub(crate) fn run(args: &Args) -> Result<std::process::ExitCode> {
    worst_status(args).map(|worst| (worst as u8).into())
}

fn worst_status(args: &Args) -> Result<Status> {
    let target = Target::open(&args.target).map_err(report).ok();
    let out = BufWriter::new(io::stdout().lock());
    let mut run = Run { args, target, slice: Vec::new(), slice_bytes: 0, out, worst: None };
    let read = run.read_all();
    run.flush()?;
    read?;
    run.worst.context("the input has no identifier")
}

fn report(error: anyhow::Error) {
    note(format_args!("error: {error:#}"));
}

impl Run<'_> {
    fn read_all(&mut self) -> Result<()> {
        let args = self.args;
        for (number, text) in (1..).zip(&args.ids) {
            if is_stdin(text.as_ref()) {
                self.read_list(text.as_ref())?;
                continue;
            }
            let identifier = match args.kind {
                Some(kind) => Identifier::parse(kind, text.trim()),
                None => Identifier::from_hex(text.trim()),
            };
            self.push(Input { text: text.clone(), place: ("ID", number), identifier })?;
        }
        args.file.as_ref().map_or(Ok(()), |path| self.read_list(path))
    }

    fn read_list(&mut self, path: &Path) -> Result<()> {
        let context = || format!("cannot read {}", input_name(path));
        let mut list =
            HashList::new(options::open_input(path).with_context(context)?, self.args.kind);
        while let Some(row) = list.next_row().with_context(context)? {
            let text = String::from_utf8_lossy(row.text).into();
            self.push(Input { text, place: ("line", row.line), identifier: row.identifier })?;
        }
        Ok(())
    }

    fn push(&mut self, input: Input) -> Result<()> {
        self.slice_bytes += input.text.len();
        self.slice.push(input);
        let is_full = self.slice.len() == SLICE_LEN || self.slice_bytes >= SLICE_BYTES;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// Asks about the inputs that are held, and prints their results.
    fn flush(&mut self) -> Result<()> {
        let inputs = std::mem::take(&mut self.slice);
        self.slice_bytes = 0;
        let asked =
            self.target.as_mut().and_then(|target| ask(target, &inputs).map_err(report).ok());
        if asked.is_none() {
            self.target = None;
        }
        let statuses = asked.unwrap_or_else(|| vec![Status::Error; inputs.len()]);
        for (input, status) in inputs.iter().zip(statuses) {
            self.worst = self.worst.max(Some(status));
            let word = ["clear", "listed", "error"][status as usize];
            if self.args.json {
                writeln!(self.out, "{}", json!({ "id": input.text, "status": word }))?;
            } else {
                writeln!(self.out, "{}: {word}", input.text.escape_debug())?;
            }
        }
        Ok(self.out.flush()?)
    }
}

fn ask(target: &mut Target, inputs: &[Input]) -> Result<Vec<Status>> {
    let dictionary = target.dictionary();
    let usable = |input: &'_ Input| -> Result<Identifier> {
        let identifier = input.identifier.clone()?;
        ensure!(
            dictionary.holds(identifier.kind()),
            "the dictionary holds no {} entries; it holds {}",
            identifier.kind(),
            dictionary.kinds().map(|(label, _)| kind_name(label)).collect::<Vec<_>>().join(", "),
        );
        Ok(identifier)
    };
    // A stand-in takes each unusable input's place, so the server cannot count the kinds.
    let stand_ins =
        [Identifier::md5(&[0; 16]), Identifier::sha1(&[0; 20]), Identifier::sha256(&[0; 32])];
    let stand_in = stand_ins.iter().find(|id| dictionary.holds(id.kind())).unwrap_or(&stand_ins[0]);
    let checked: Vec<_> = inputs.iter().map(usable).collect();
    let identifiers: Vec<_> =
        checked.iter().map(|id| id.as_ref().unwrap_or(stand_in).clone()).collect();

    let spinner = terminal::spinner("Asking");
    let answers = target.query_all(&identifiers);
    drop(spinner);
    let answers = match answers {
        // The dictionary changed under this slice. To stop now would tell the host what it held.
        Err(error) if matches!(error.downcast_ref(), Some(Error::KindMissing { .. })) => {
            report(error);
            return Ok(vec![Status::Error; inputs.len()]);
        }
        answers => answers?,
    };
    let status =
        |((input, checked), answer): ((&Input, Result<_>), circlegame::Answer)| match checked {
            Ok(_) if answer.is_listed() => Status::Listed,
            Ok(_) => Status::Clear,
            Err(error) => {
                report(error.context(format!("{} {}", input.place.0, input.place.1)));
                Status::Error
            }
        };
    Ok(inputs.iter().zip(checked).zip(answers).map(status).collect())
}
