//! What `query`, `scan` and `password` share: asking, printing results, and the exit code.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use circlegame::{DictionaryInfo, Error, Identifier, Kind};

use crate::options::kind_name;
use crate::target::{self, Target};
use crate::terminal::{self, escaped, json_string, note};

/// The outcome for one input. The worst one is the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Clear = 0,
    Listed = 1,
    Error = crate::FAILURE as isize,
}

pub(crate) struct Asker {
    /// `None` once it has failed. Every input still gets its line, as an error.
    target: Option<Target>,
    out: BufWriter<StdoutLock<'static>>,
    is_json: bool,
    worst: Option<Status>,
}

impl Asker {
    pub(crate) fn open(target: &target::Args, is_json: bool) -> Self {
        let target = Target::open(target).map_err(report).ok();
        Self { target, out: BufWriter::new(io::stdout().lock()), is_json, worst: None }
    }

    pub(crate) fn dictionary(&self) -> Option<DictionaryInfo> {
        self.target.as_ref().map(Target::dictionary)
    }

    /// Those of `wanted` that the dictionary holds. If it holds none, the target has failed.
    pub(crate) fn kinds(&mut self, wanted: &[Kind]) -> Vec<Kind> {
        let Some(dictionary) = self.dictionary() else { return Vec::new() };
        let held: Vec<_> = wanted.iter().copied().filter(|kind| dictionary.holds(*kind)).collect();
        if held.is_empty() {
            report(lacks(&dictionary, wanted));
            self.target = None;
        }
        held
    }

    /// Sends one query for each of these, even for a `None`, whose status is an error. So the
    /// server learns neither how many inputs were bad, nor their kinds.
    pub(crate) fn ask<'a>(
        &mut self,
        queries: impl Iterator<Item = Option<&'a Identifier>> + Clone,
    ) -> Vec<Status> {
        let asked = self.target.as_mut().map(|target| ask(target, queries.clone()));
        let statuses = asked.and_then(|statuses| statuses.map_err(report).ok());
        statuses.unwrap_or_else(|| {
            self.target = None;
            queries.map(|_| Status::Error).collect()
        })
    }

    /// Prints a result, after its input's field name and text if it has any.
    pub(crate) fn print(&mut self, input: Option<(&str, &[u8])>, status: Status) -> io::Result<()> {
        self.worst = self.worst.max(Some(status));
        let word = ["clear", "listed", "error"][status as usize];
        match (input, self.is_json) {
            (Some((field, text)), true) => {
                writeln!(self.out, r#"{{"{field}":{},"status":"{word}"}}"#, json_string(text))
            }
            (Some((_, text)), false) => writeln!(self.out, "{}: {word}", escaped(text)),
            (None, true) => writeln!(self.out, r#"{{"status":"{word}"}}"#),
            (None, false) => writeln!(self.out, "{word}"),
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// The exit code. With no result at all, that is an error with this message.
    pub(crate) fn finish(mut self, if_empty: &str) -> Result<ExitCode> {
        self.flush()?;
        ensure!(self.worst.is_some(), "{if_empty}");
        Ok((self.worst.unwrap_or(Status::Error) as u8).into())
    }
}

pub(crate) fn report(error: impl Display) {
    note(format_args!("error: {error:#}"));
}

/// Says that the dictionary holds none of these kinds.
pub(crate) fn lacks(dictionary: &DictionaryInfo, kinds: &[Kind]) -> String {
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
    let held: Vec<_> = dictionary.kinds().map(|(label, _)| kind_name(label)).collect();
    format!("the dictionary holds no {} entries; it holds {}", kinds.join(" or "), held.join(", "))
}

fn ask<'a>(
    target: &mut Target,
    queries: impl Iterator<Item = Option<&'a Identifier>> + Clone,
) -> Result<Vec<Status>> {
    let dictionary = target.dictionary();
    let stand_in = stand_in(&dictionary);
    let usable = queries.map(|query| query.filter(|query| dictionary.holds(query.kind())));
    let identifiers: Vec<_> =
        usable.clone().map(|query| query.unwrap_or(&stand_in).clone()).collect();

    let spinner = terminal::spinner("Asking");
    let answers = target.query_all(&identifiers);
    drop(spinner);
    let answers = match answers {
        // The dictionary changed under this slice. To stop now would tell the host what it held.
        Err(error) if matches!(error.downcast_ref(), Some(Error::KindMissing { .. })) => {
            report(error);
            return Ok(vec![Status::Error; identifiers.len()]);
        }
        answers => answers?,
    };
    let status = |(query, answer): (Option<_>, circlegame::Answer)| match query {
        Some(_) if answer.is_listed() => Status::Listed,
        Some(_) => Status::Clear,
        None => Status::Error,
    };
    Ok(usable.zip(answers).map(status).collect())
}

/// Any identifier that the dictionary can answer for.
fn stand_in(dictionary: &DictionaryInfo) -> Identifier {
    let values: [&[u8]; 4] = [&[0; 16], &[0; 20], &[0; 32], b"stand-in.invalid"];
    let held = Kind::BUILT_IN.iter().filter(|kind| dictionary.holds(**kind));
    let mut fits =
        held.flat_map(|kind| values.map(|value| Identifier::new(*kind, value))).flatten();
    fits.next().unwrap_or_else(|| Identifier::md5(&[0; 16]))
}
