//! `circlegame query`

pub(crate) mod asker;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use circlegame::lists::{Outcome, Reader, RowError, Skip};
use circlegame::{Identifier, Kind};
use zeroize::Zeroizing;

use crate::build::lists::{self, Reading};
use crate::options::{input_name, is_stdin};
use crate::target;
use crate::terminal::{counted, escaped, note};
use asker::{Asker, lacks, report};

/// The inputs that are held, and asked about, at once. The time-out applies to each such slice.
const SLICE_LEN: usize = 1 << 16;

/// A slice also ends at this much text, since a line can be long.
const SLICE_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Hashes, domain names or text, or - to read a list from standard input
    #[arg(value_name = "ID", required_unless_present = "file")]
    ids: Vec<OsString>,
    /// A list in any format that `build` reads, or - for standard input
    #[arg(long, value_name = "LIST")]
    file: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Print one JSON object for each input
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: target::Args,
}

struct Input {
    text: Zeroizing<Vec<u8>>,
    identifier: Result<Identifier, RowError>,
    /// Messages name an input by its place, and never by its text: a file and a line, or the
    /// number of an argument.
    place: (Option<String>, u64),
}

struct Run {
    asker: Asker,
    slice: Vec<Input>,
    slice_bytes: usize,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let mut asker = Asker::open(&args.target, args.json);
    let reader = args.reading.reader().queries_for(asker.kinds(Kind::BUILT_IN));
    let mut run = Run { asker, slice: Vec::new(), slice_bytes: 0 };
    let read = run.read_all(args, &reader);
    run.flush()?;
    read?;
    run.asker.finish("the input has no identifier")
}

impl Run {
    fn read_all(&mut self, args: &Args, reader: &Reader) -> Result<()> {
        for (number, id) in (1..).zip(&args.ids) {
            if is_stdin(id.as_ref()) {
                self.read_list(reader, id.as_ref())?;
            } else {
                let text = id.as_encoded_bytes();
                self.push(text, reader.identify(text), (None, number))?;
            }
        }
        args.file.as_ref().map_or(Ok(()), |path| self.read_list(reader, path))
    }

    fn read_list(&mut self, reader: &Reader, path: &Path) -> Result<()> {
        let mut left_out = 0;
        lists::read(reader, path, |row| {
            let identifier = match row.outcome {
                Outcome::Accepted(identifier) => Ok(identifier),
                Outcome::Rejected(why) => Err(why),
                Outcome::Skipped(Skip::Subdomains) => return Ok(()),
                _ => {
                    left_out += 1;
                    return Ok(());
                }
            };
            self.push(row.text, identifier, (Some(row.file.into()), row.line))
        })?;
        if left_out > 0 {
            let rows = counted(left_out, "title or row", "titles or rows");
            note(format_args!("note: left out {rows} of {}", escaped(input_name(path))));
        }
        Ok(())
    }

    fn push(
        &mut self,
        text: &[u8],
        identifier: Result<Identifier, RowError>,
        place: (Option<String>, u64),
    ) -> Result<()> {
        self.slice_bytes += text.len();
        self.slice.push(Input { text: Zeroizing::new(text.into()), identifier, place });
        let is_full = self.slice.len() == SLICE_LEN || self.slice_bytes >= SLICE_BYTES;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// Asks about the inputs that are held, and prints their results.
    fn flush(&mut self) -> Result<()> {
        let inputs = std::mem::take(&mut self.slice);
        self.slice_bytes = 0;
        let dictionary = self.asker.dictionary();
        let statuses = self.asker.ask(inputs.iter().map(|input| input.identifier.as_ref().ok()));
        for (input, status) in inputs.iter().zip(statuses) {
            let fault = match (&input.identifier, &dictionary) {
                // Without a dictionary's kinds, an input may only seem to be bad.
                (_, None) => None,
                (Err(why), _) => Some(why.to_string()),
                (Ok(id), Some(info)) => (!info.holds(id.kind())).then(|| lacks(info, &[id.kind()])),
            };
            match (fault, &input.place) {
                (None, _) => (),
                (Some(why), (None, number)) => report(format_args!("ID {number}: {why}")),
                (Some(why), (Some(file), line)) => {
                    report(format_args!("{}, line {line}: {why}", escaped(file)))
                }
            }
            self.asker.print(Some(("id", &input.text)), status)?;
        }
        Ok(self.asker.flush()?)
    }
}
