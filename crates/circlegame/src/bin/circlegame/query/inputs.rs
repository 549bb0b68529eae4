//! The inputs of `query`, and the rows that they hold for a dictionary of given kinds.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use circlegame::lists::{self, Outcome, Reader, RowError};
use circlegame::{Identifier, Kind};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use crate::options::{input_name, is_stdin, open_input};
use crate::spool::{Spool, StoredIdentifier};
use crate::terminal::{counted, escaped};

/// The kinds that a value's form tells apart.
pub(super) const BY_FORM: [Kind; 9] = [
    Kind::MD5,
    Kind::SHA1,
    Kind::SHA256,
    Kind::DOMAIN,
    Kind::URL,
    Kind::IP,
    Kind::PHONE,
    Kind::EMAIL,
    Kind::NETWORK,
];

/// Inputs that can be read again, and without waiting for whoever writes them.
pub(super) struct Inputs<'a> {
    reader: Reader,
    sources: Vec<InputSource<'a>>,
}

enum InputSource<'a> {
    Argument(u64, &'a [u8]),
    Path(&'a Path),
    Stream(String, Spool),
}

/// The inputs, as they read for a dictionary of some kinds.
#[derive(Default)]
pub(super) struct Rows {
    read_for: Vec<Kind>,
    found: BTreeSet<Kind>,
    has_bad_row: bool,
    /// An `Option<StoredIdentifier>` for each row. They are kept apart from the texts, whose
    /// lengths would show in the pauses between requests.
    pub(super) queries: Spool,
    /// An `Option<Location>` for each row. Only a dictionary with rules needs them.
    pub(super) locations: Spool,
    /// A [`RowLabel`] for each row.
    pub(super) labels: Spool,
    pub(super) notes: Vec<String>,
    /// What ended the reading early.
    pub(super) failure: Option<anyhow::Error>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RowLabel {
    pub(super) text: Vec<u8>,
    /// Messages name an input by its place, and never by its text: a file and a line, or the
    /// number of an argument.
    pub(super) place: (Option<String>, u64),
    /// Why it is no identifier.
    pub(super) fault: Option<String>,
}

impl<'a> Inputs<'a> {
    /// Takes in all of standard input, and of any other pipe.
    pub(super) fn gather(
        reader: Reader,
        ids: &'a [OsString],
        file: Option<&'a Path>,
    ) -> Result<Self> {
        let argument = |(number, id): (u64, &'a OsString)| match is_stdin(id.as_ref()) {
            true => InputSource::list(id.as_ref()),
            false => Ok(InputSource::Argument(number, id.as_encoded_bytes())),
        };
        let sources = (1..).zip(ids).map(argument).chain(file.map(InputSource::list));
        Ok(Self { reader, sources: sources.collect::<Result<_>>()? })
    }

    pub(super) fn read(&mut self, kinds: &[Kind]) -> Rows {
        let reader = self.reader.clone().queries_for(kinds.iter().copied());
        let mut rows = Rows { read_for: kinds.into(), ..Rows::default() };
        rows.failure = self.sources.iter_mut().try_for_each(|from| rows.read(&reader, from)).err();
        rows
    }
}

impl<'a> InputSource<'a> {
    fn list(path: &'a Path) -> Result<Self> {
        let is_pipe = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        if !is_stdin(path) && !is_pipe {
            return Ok(Self::Path(path));
        }
        let name = input_name(path);
        let mut copy = Spool::default();
        let copied = open_input(path).and_then(|mut input| io::copy(&mut input, &mut copy));
        copied.with_context(|| format!("cannot read {}", escaped(&name)))?;
        Ok(Self::Stream(name, copy))
    }
}

impl Rows {
    /// Whether reading for a dictionary of these kinds would give the same rows.
    pub(super) fn suits(&self, held: &[Kind]) -> bool {
        if self.read_for == held {
            return true;
        }
        // If a dictionary holds one of these two, values that look like another kind read as it.
        let overriding = [Kind::TEXT, Kind::NTLM].into_iter().find(|kind| held.contains(kind));
        self.read_for == BY_FORM
            && self.failure.is_none()
            && !self.has_bad_row
            && self.found.iter().all(|kind| held.contains(kind))
            && overriding.is_none_or(|kind| self.found.iter().eq([&kind]))
    }

    fn read(&mut self, reader: &Reader, source: &mut InputSource<'_>) -> Result<()> {
        let mut left_out = 0;
        let each = |row: lists::Row<'_>| {
            let identifier = match row.outcome {
                Outcome::Accepted(identifier) => Ok(identifier),
                Outcome::Rejected(why) => Err(why),
                _ => {
                    left_out += 1;
                    return Ok(());
                }
            };
            self.push(row.text, identifier, (Some(row.file.into()), row.line))
        };
        let name = match source {
            InputSource::Argument(number, text) => {
                return self.push(text, reader.identify(*text), (None, *number));
            }
            InputSource::Path(path) => {
                reader.read_path(*path, each)?;
                input_name(path)
            }
            InputSource::Stream(name, copy) => {
                copy.rewind()?;
                reader.read(name, copy, each)?;
                name.clone()
            }
        };
        if left_out > 0 {
            let rows = counted(left_out, "title or row", "titles or rows");
            self.notes.push(format!("note: left out {rows} of {}", escaped(name)));
        }
        Ok(())
    }

    fn push(
        &mut self,
        text: &[u8],
        identifier: Result<Identifier, RowError>,
        place: (Option<String>, u64),
    ) -> Result<()> {
        self.found.extend(identifier.as_ref().map(Identifier::kind));
        self.has_bad_row |= identifier.is_err();
        let fault = identifier.as_ref().err().map(RowError::to_string);
        self.labels.push(&RowLabel { text: text.into(), place, fault })?;
        self.locations.push(&identifier.as_ref().ok().and_then(Identifier::location))?;
        Ok(self.queries.push(&identifier.as_ref().ok().map(StoredIdentifier::from))?)
    }
}

impl Drop for RowLabel {
    fn drop(&mut self) {
        self.text.zeroize();
    }
}
