//! What a reader hands over.

use circlegame_core::{Identifier, Purpose};

use super::RowError;

/// One value of a list. A line with several values gives several, and comments and blank lines
/// give none. It has no `Debug`, since its text may be a query.
#[non_exhaustive]
pub struct Row<'a> {
    /// The file's path. In an archive, that is followed by a slash and the member's path.
    pub file: &'a str,
    /// The line's number, from 1.
    pub line: u64,
    /// The value as the list has it, or the whole line if no value was found there.
    pub text: &'a [u8],
    /// What became of it.
    pub outcome: Outcome,
    /// What an accepted hash stands for, if its list shows that. A list of bare hashes does not.
    pub purpose: Option<Purpose>,
    /// How often an accepted entry was seen, if its list says so. A table or a record does only
    /// for a reader that [asks for counts](super::Reader::counts).
    pub count: Option<u64>,
    /// An accepted entry's text in the reader's [value column](super::Reader::value_column),
    /// trimmed, unquoted and cut to 256 bytes. It is `None` if the row has no such column.
    pub value: Option<&'a str>,
    /// The names of the columns that the list has had so far where it lacked the value column or
    /// the counts, up to a few dozen.
    pub other_columns: &'a [String],
}

impl<'a> Row<'a> {
    pub(super) fn new(file: &'a str, line: u64, text: &'a [u8], outcome: Outcome) -> Self {
        let (purpose, count, value, other_columns) = Default::default();
        Self { file, line, text, outcome, purpose, count, value, other_columns }
    }
}

/// What became of a [`Row`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It is an identifier.
    Accepted(Identifier),
    /// It should have been one. If it plainly holds an entry, the reading fails instead, unless
    /// the reader [skips bad rows](super::Reader::skip_bad_rows).
    Rejected(RowError),
    /// It was left out on purpose.
    Skipped(Skip),
}

/// Why something was left out on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Skip {
    /// A title, a heading or prose.
    Title,
    /// The reader's kind, filters or least count exclude it.
    Filtered,
    /// The list marks it as something that has no kind here, such as a mutex, or it has no value.
    OtherType,
    /// The list marks it as cancelled, revoked, expired or harmless, or as padding.
    Withdrawn,
    /// The hash of empty content or of a lone line end, which would list every empty file.
    EmptyContent,
    /// An exception, such as `@@||ok.example.org^`. It cancels the list's rules, or cuts a hole in
    /// them.
    Exception,
    /// A file in a folder or an archive that is no list, such as a readme. Its line is 0.
    File,
}

impl From<Result<Identifier, RowError>> for Outcome {
    fn from(result: Result<Identifier, RowError>) -> Self {
        result.map_or_else(Self::Rejected, Self::Accepted)
    }
}
