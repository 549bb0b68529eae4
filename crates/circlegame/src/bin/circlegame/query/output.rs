//! The results of `query`, `scan` and `password`, and their exit code.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use circlegame::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::finding::StoredValue;
use crate::terminal::{escaped, escaped_json, is_quiet, note};

/// The outcome for one input. The worst one is the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Status {
    Clear = 0,
    Listed = 1,
    Error = crate::FAILURE as isize,
}

/// What a result is about. Different names never print as the same text.
#[derive(Clone, Copy)]
pub(crate) enum Name<'a> {
    Id(&'a [u8]),
    /// A file, and the members that lead into it if it is an archive.
    Path(&'a [u8], &'a [Vec<u8>]),
}

/// What a hit says beyond its status.
#[derive(Clone, Copy, Default)]
pub(crate) struct Details<'a> {
    /// The hash by which a file is listed.
    pub(crate) hash: Option<(Kind, &'a [u8])>,
    pub(crate) value: Option<&'a StoredValue>,
}

pub(crate) struct Output {
    out: BufWriter<StdoutLock<'static>>,
    is_json: bool,
    worst: Option<Status>,
}

impl Output {
    pub(crate) fn new(is_json: bool) -> Self {
        Self { out: BufWriter::new(io::stdout().lock()), is_json, worst: None }
    }

    /// Counts a result towards the exit code, and prints nothing.
    pub(crate) fn count(&mut self, status: Status) {
        self.worst = self.worst.max(Some(status));
    }

    pub(crate) fn print(
        &mut self,
        name: Option<Name<'_>>,
        status: Status,
        details: Details<'_>,
    ) -> io::Result<()> {
        self.count(status);
        match name {
            _ if self.is_json => writeln!(self.out, "{}", json(name, status, details, None)),
            _ if is_quiet() => Ok(()),
            Some(name) => writeln!(self.out, "{name}: {}{details}", status.word()),
            None => writeln!(self.out, "{}{details}", status.word()),
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// The exit code. With no result at all, that is an error with this message.
    pub(crate) fn finish(mut self, if_empty: &str) -> Result<ExitCode> {
        self.out.flush()?;
        ensure!(self.worst.is_some(), "{if_empty}");
        Ok((self.worst.unwrap_or(Status::Error) as u8).into())
    }
}

/// One result as a JSON object.
pub(crate) fn json(
    name: Option<Name<'_>>,
    status: Status,
    details: Details<'_>,
    error: Option<String>,
) -> String {
    let mut fields = name.map(Name::fields).unwrap_or_default();
    fields.insert("status".into(), status.word().into());
    if let Some((kind, hash)) = details.hash {
        fields.insert("kind".into(), kind.name().into());
        fields.insert("hash".into(), base16ct::lower::encode_string(hash).into());
    }
    fields.extend(details.value.map(|value| ("value".into(), value.json())));
    fields.extend(error.map(|why| ("error".into(), why.into())));
    escaped_json(&fields.into())
}

impl Status {
    fn word(self) -> &'static str {
        ["clear", "listed", "error"][self as usize]
    }
}

impl Name<'_> {
    /// A JSON string holds only Unicode, so a name that is not UTF-8 comes in hex as well.
    fn fields(self) -> Map<String, Value> {
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let hex = |bytes: &[u8]| Value::from(base16ct::lower::encode_string(bytes));
        let (field, name, member) = match self {
            Self::Id(id) => ("id", id, &[][..]),
            Self::Path(path, member) => ("path", path, member),
        };
        let mut fields = Map::from_iter([(field.into(), text(name))]);
        if str::from_utf8(name).is_err() {
            fields.insert(format!("{field}_hex"), hex(name));
        }
        if !member.is_empty() {
            fields.insert("member".into(), member.iter().map(|name| text(name)).collect());
        }
        if member.iter().any(|name| str::from_utf8(name).is_err()) {
            fields.insert("member_hex".into(), member.iter().map(|name| hex(name)).collect());
        }
        fields
    }
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An arrow within a name must not pass for the one before a member.
        let part = |name: &[u8]| {
            let mut text = (escaped(name) + " ").replace("-> ", r"-\x3e ");
            text.pop();
            text
        };
        match *self {
            Self::Id(id) => f.write_str(&escaped(id)),
            Self::Path(path, member) => {
                f.write_str(&part(path))?;
                member.iter().try_for_each(|name| write!(f, " -> {}", part(name)))
            }
        }
    }
}

impl Display for Details<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hash = self.hash.map(|(kind, hash)| format!("{kind} {:x}", base16ct::HexDisplay(hash)));
        match (hash, self.value.map(StoredValue::plain)) {
            (Some(hash), Some(value)) => write!(f, " ({hash}, {value})"),
            (Some(hash), None) => write!(f, " ({hash})"),
            (None, Some(value)) => write!(f, " ({value})"),
            (None, None) => Ok(()),
        }
    }
}

pub(crate) fn report(error: impl Display) {
    note(format_args!("error: {error:#}"));
}
