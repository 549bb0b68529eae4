//! What can be wrong with a list, or with one row. No message repeats what a list holds, since
//! that may be a query.

use std::io;

use circlegame_core::{IdentifierError, Kind};

use super::Outcome;

/// A list cannot be read to its end, or not in only one way.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", .file.escape_debug())]
pub struct ListError {
    file: String,
    cause: Cause,
}

impl ListError {
    /// The file at fault, named as in [`Row::file`](super::Row::file).
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The error of the file system or the stream, if that is the cause.
    pub fn io_error(&self) -> Option<&io::Error> {
        if let Cause::Io(error) = &self.cause { Some(error) } else { None }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the caller stopped")]
    Stopped,
    #[error("the archive is cut short or damaged ({0})")]
    Archive(String),
    #[error("the archive cannot be opened ({0}); unpack it first")]
    ZipFeature(String),
    #[error("it has archives within archives more than {0} deep")]
    DeepArchive(usize),
    #[error("it is {0}")]
    Foreign(&'static str),
    #[error("line {0} is longer than 1 MiB")]
    LongLine(u64),
    #[error("it is {0} of more than {1} MiB, which is the limit; split it into several files")]
    TooLong(&'static str, usize),
    #[error(
        "line {0} has a zero byte, so it is damaged, is no text, or is UTF-16 without a byte order \
         mark; save it as UTF-8"
    )]
    ZeroByte(u64),
    #[error("it has no entry")]
    NoEntry,
    #[error(
        "it has no entry (line {0}: {1}); --format, --kind or --column says how to read it, \
         and a list of passwords needs --kind text"
    )]
    AllRejected(u64, RowError),
    #[error("it has no entry, only titles or prose; a list of passwords needs --kind text")]
    OnlyText,
    #[error("it has no entry (line {0}: {1})")]
    OtherKinds(u64, RowError),
    #[error(
        "most of its lines are words or numbers; a list of passwords needs --kind text, one of \
         phone numbers needs --region, and --format says how to read any other"
    )]
    MostlyWords,
    #[error("line {0}: {1}. Its entry would read as clear; --skip-bad-rows accepts that")]
    BadRow(u64, RowError),
    #[error(
        "it is cut short: line {0} ends in part of a row, and has no line end; if the list is \
         whole, add one"
    )]
    Cut(u64),
    #[error("the footer on line {line} gives {stated} as the number of entries, but it is {found}")]
    Footer { line: u64, stated: u64, found: u64 },
    #[error(
        "it ends without the footer of a MalwareBazaar export, so it may be cut short; \
         --format hashes reads it as it is"
    )]
    NoFooter,
    #[error(
        "it lacks {missing} of the 1048576 {kind} ranges, first {first:05X}, so the passwords \
         there would read as clear; --allow-gaps accepts that"
    )]
    Gaps { kind: Kind, missing: usize, first: usize },
    #[error(
        "its hashes are sorted, and those from {0:05X} to {1:05X} are missing, as in a cut \
         download, so the passwords there would read as clear; --allow-gaps accepts that"
    )]
    SortedGap(u64, u64),
    #[error(
        "it is a page of a TAXII collection, which says that more follow; give a folder with all \
         the pages, or --allow-gaps"
    )]
    MorePages,
    #[error(
        "it lacks {missing} of the {named} events that its MISP manifest names; --allow-gaps \
         accepts that"
    )]
    MissingEvents { missing: usize, named: usize },
    #[error(
        "it is a range of Pwned Passwords, whose first five digits are only in the file's name; \
         give the files, or their folder, under names such as 000E7.txt"
    )]
    NoPrefix,
    #[error("it has no counts for --min-count to go by")]
    NoCounts,
    #[error("--column and --where need a table or records, but --format says that it has none")]
    NoTable,
    #[error(
        "its rows seem to have counts; --format counted-passwords takes them off, and \
         --format passwords keeps them as part of each password"
    )]
    MaybeCounts,
    #[error("the dictionary holds text and other kinds, so any line fits; give --kind")]
    TextOrOther,
    #[error("it is named as a ClamAV allow-list, of harmless files; --format hashes reads it")]
    AllowList,
    #[error("it is named as a ClamAV list of import hashes, which are not the hashes of files")]
    ImportHashes,
    #[error("line {0} has the hash of a section of a program, as in a ClamAV .mdb, not of a file")]
    Sections(u64),
    #[error("no header names a column of entries (an import hash is none); pick one with --column")]
    NoColumn,
    #[error(
        "--value names the only column that has entries; give --column too, to read it as both"
    )]
    OnlyValueColumn,
    #[error("no header has {0}, as --column or --where asks")]
    MissingColumn(String),
    #[error("no record has {0}, as --column or --where asks")]
    MissingField(String),
    #[error(
        "the field on line {0}, which --where or --value reads, comes after more than 8 MiB of its record"
    )]
    LateField(u64),
    #[error("column {1} of the header on line {0} may or may not hash files; pick with --column")]
    UnclearColumn(u64, usize),
    #[error("the quote that opens on line {0} never closes, so it is cut short or damaged")]
    OpenQuote(u64),
    #[error("it is cut short, or is no valid {0}: {1}")]
    Syntax(&'static str, String),
    #[error("line {0} nests more than {1} deep")]
    Deep(u64, usize),
    #[error("line {0} has a string longer than {1} MiB")]
    LongString(u64, usize),
    #[error("it is a warning list for no kind that a dictionary holds; --kind reads it as one")]
    OtherWarnings,
}

impl Cause {
    pub(super) fn of(self, file: &str) -> ListError {
        // A cause that had to pass through `io::Read` comes out again here.
        let cause = match self {
            Self::Io(error) => error.downcast().unwrap_or_else(Self::Io),
            cause => cause,
        };
        ListError { file: file.into(), cause }
    }
}

/// Why a row is no identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct RowError(Flaw);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
    #[error(transparent)]
    Identifier(IdentifierError),
    #[error("it could be {0} or {1}, and the dictionary holds both; give --kind")]
    TwoKinds(Kind, Kind),
    #[error("not a hash, a domain name, a URL, an address or a phone number")]
    NoEntry,
    #[error("a file's name, which is no hash and no domain name")]
    FileName,
    #[error(
        "it may be a link to a source or an author; a heading or --kind says that it is an entry"
    )]
    MaybeSource,
    #[error("it may be a file's name or a domain; a heading or --kind domain says which")]
    MaybeFile,
    #[error("its last label is no top-level domain; --kind domain reads it all the same")]
    UnknownTop,
    #[error("a name that is labelled as something else, such as a source or a file")]
    OnlyMentioned,
    #[error("it is of another kind than --kind or --format asks for")]
    NotAsked,
    #[error("the hash is cut short with dots; widen the console, or use Export-Csv")]
    Shortened,
    #[error("it has a zero byte")]
    ZeroByte,
    #[error("it is a rule for only some requests, or for part of a page")]
    PartialRule,
    #[error("it has no value in the columns that are read")]
    NoValue,
    #[error("it matches a name or an address only in part, or only together with something else")]
    ConditionalName,
    #[error("its value is missing, or is no string")]
    NoString,
    #[error("its pattern is not valid STIX")]
    BadPattern,

    // Each of the rest leaves out an entry.
    #[error("its heading or label leaves open whether it hashes a file; --kind says that it does")]
    Unclear,
    #[error("it has several hashes, and no header names them; pick with --column NUMBER")]
    SeveralHashes,
    #[error("a phone number that does not start with + needs --region, such as --region GB")]
    NeedsRegion,
    #[error("a hash is joined to other text, so it may be part of a file's name")]
    Joined,
    #[error("a name has bytes that are not UTF-8; save the list as UTF-8")]
    NotUtf8,
    #[error("a name in a column of domains is part of a sentence")]
    InProse,
    #[error("its count is missing, or is no whole number")]
    Count,
    #[error("it holds an entry, but not in the columns that are read")]
    Misplaced,
    #[error("it has more fields than the header, so its columns cannot be told apart")]
    ExtraFields,
    #[error("its range ends before it starts, or mixes IPv4 and IPv6")]
    BadRange,
    #[error("it has a quote that never closes")]
    OpenQuote,
    #[error("the field that --where compares is missing, or is no plain number or ISO date")]
    NotComparable,
    #[error("it matches a hash only together with another observation")]
    ConditionalHash,
    #[error("it holds an entry, but its pattern or its dates are not valid STIX")]
    BadIndicator,
}

impl RowError {
    /// Whether the row plainly holds an entry, which would then read as clear.
    pub(super) fn loses_entry(self) -> bool {
        use Flaw::*;
        let is_in_table =
            matches!(self.0, InProse | Misplaced | ExtraFields | OpenQuote | NotComparable);
        is_in_table
            || matches!(
                self.0,
                Unclear
                    | SeveralHashes
                    | NeedsRegion
                    | Joined
                    | NotUtf8
                    | Count
                    | BadRange
                    | ConditionalHash
                    | BadIndicator
            )
    }

    pub(super) fn is_of_another_kind(self) -> bool {
        matches!(self.0, Flaw::MaybeSource | Flaw::NotAsked | Flaw::FileName)
    }
}

impl From<Flaw> for Outcome {
    fn from(flaw: Flaw) -> Self {
        Self::Rejected(flaw.into())
    }
}

impl From<Flaw> for RowError {
    fn from(flaw: Flaw) -> Self {
        Self(flaw)
    }
}

impl From<IdentifierError> for RowError {
    fn from(error: IdentifierError) -> Self {
        Self(Flaw::Identifier(error))
    }
}
