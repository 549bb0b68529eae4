//! Reads lists as feeds, tools and spreadsheets write them, in bounded memory.
//!
//! A [`Reader`] finds a list's compression, encoding and format from its contents, and hands over
//! each [`Row`]. It reads by format and by column, and refuses a list that could be read
//! in two ways. Rows come in order, except those that a later row could cancel or cut a hole
//! in, which come last.
//!
//! ```
//! use circlegame_provider::lists::{Outcome, Reader};
//! # use circlegame_provider::Builder;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let feed = "name,md5,score\ntest.com,44d88612fea8a8f36de82e1278abb02f,90\n";
//! let mut builder = Builder::new()?;
//! Reader::new().filter("score>=50".parse()?).read("feed", feed.as_bytes(), |row| {
//!     match row.outcome {
//!         Outcome::Accepted(identifier) => builder.add(&identifier)?,
//!         Outcome::Rejected(why) => eprintln!("{}, line {}: {why}", row.file, row.line),
//!         _ => (),
//!     }
//!     Ok::<_, Box<dyn std::error::Error>>(())
//! })?;
//! # Ok(()) }
//! ```

mod collection;
mod columns;
mod contact;
mod empty;
mod error;
mod exceptions;
mod form;
mod format;
mod formats;
mod guess;
mod identify;
mod judge;
mod judge_network;
mod label;
mod lines;
mod network;
mod payload;
mod pending;
mod phrase;
mod purpose;
mod row;
mod sink;
mod source;
mod tokens;
mod truncation;
mod vocabulary;
mod words;

use std::io::Read;
use std::path::Path;

use circlegame_core::{Kind, Region};

pub use error::{ListError, RowError};
pub use format::Format;
pub use formats::table::{Filter, FilterError};
pub use row::{Outcome, Row, Skip};
use source::FileWalker;

/// How to read lists. With no setting, it goes by what each list holds.
///
/// Errors name the flags of `circlegame build`, which have the names of these methods. The
/// exceptions are `--where`, which is [`Self::filter`], and `--value`, which is
/// [`Self::value_column`] or [`Self::counts`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    format: Option<Format>,
    kind: Option<Kind>,
    columns: Vec<String>,
    filters: Vec<Filter>,
    value_column: Option<String>,
    reads_counts: bool,
    min_count: Option<u64>,
    region: Option<Region>,
    has_subdomains: bool,
    is_for_exclusions: bool,
    allows_gaps: bool,
    skips_bad_rows: bool,
    /// The dictionary's kinds, if the rows are queries.
    held: Option<Vec<Kind>>,
}

impl Reader {
    /// A reader with no setting.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads every list in this format, in place of a guess.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Reads every value as this kind. Values that the list itself marks as another are skipped.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kind = Some(kind);
        self
    }

    /// Reads phone numbers in the national form of this region too.
    pub fn region(mut self, region: Region) -> Self {
        self.region = Some(region);
        self
    }

    /// Gives each domain name a second row, with the rule that lists the names below it.
    pub fn subdomains(mut self) -> Self {
        self.has_subdomains = true;
        self
    }

    /// Reads what must never be listed, for [`Builder::exclude`](crate::Builder::exclude).
    ///
    /// What a list calls harmless is then accepted, and so are its exceptions, such as
    /// `@@||example.org^`. The list may be empty.
    pub fn exclusions(mut self) -> Self {
        self.is_for_exclusions = true;
        self
    }

    /// Reads this column of a table, given by its name or its number from 1, or this field of
    /// records. It can be repeated.
    pub fn column(mut self, column: impl Into<String>) -> Self {
        self.columns.push(column.into());
        self
    }

    /// Reads only the rows or records that pass this filter, and every other one given.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    /// Gives each entry the text of this column or field, as [`Row::value`]. It is named as for
    /// [`Self::column`], and is no longer read for entries unless that names it too.
    pub fn value_column(mut self, column: impl Into<String>) -> Self {
        self.value_column = Some(column.into());
        self
    }

    /// Also takes [`Row::count`] from tables and records: from the [value
    /// column](Self::value_column), or else from one with a name such as `count` or `prevalence`.
    pub fn counts(mut self) -> Self {
        self.reads_counts = true;
        self
    }

    /// Skips passwords that were seen fewer times than this. A list with no counts is an error.
    pub fn min_count(mut self, count: u64) -> Self {
        self.min_count = Some(count);
        self
    }

    /// Accepts a download that shows itself to be partial: Pwned Passwords without some ranges, a
    /// MISP feed without some events, or a TAXII collection without its last page.
    pub fn allow_gaps(mut self) -> Self {
        self.allows_gaps = true;
        self
    }

    /// Rejects a row that plainly holds an entry and cannot be read, in place of failing. That
    /// entry will read as clear.
    pub fn skip_bad_rows(mut self) -> Self {
        self.skips_bad_rows = true;
        self
    }

    /// Reads queries for a dictionary that holds these kinds, in place of entries for a new one.
    ///
    /// The kinds settle what a value's form leaves open. Whatever may be a query gets a row that
    /// is accepted or rejected, so the hashes of empty content stay in, and fewer lines pass as
    /// titles.
    pub fn queries_for(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        let held = self.held.insert(kinds.into_iter().collect());
        if *held == [Kind::TEXT] {
            self.kind.get_or_insert(Kind::TEXT);
        }
        self
    }

    /// Reads a file, or every file below a folder in the order of their names.
    ///
    /// It stops at the first error, be it the list's or that of `each`. Some faults show only at a
    /// list's end, so sign nothing until this has returned `Ok`.
    pub fn read_path<E: From<ListError>>(
        &self,
        path: impl AsRef<Path>,
        each: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.walk(each, |walk| walk.path(path.as_ref()))
    }

    /// Reads a stream, as [`Self::read_path`] reads a file. `name` stands for the file's name.
    ///
    /// A zip archive is first copied to a temporary file, since its index is at its end.
    pub fn read<E: From<ListError>>(
        &self,
        name: &str,
        mut input: impl Read,
        each: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.walk(each, |walk| walk.stream(name, &mut input))
    }

    /// Keeps the caller's error type out of the readers, which are then compiled only once.
    fn walk<E: From<ListError>>(
        &self,
        mut each: impl FnMut(Row<'_>) -> Result<(), E>,
        start: impl FnOnce(FileWalker<'_>) -> Result<(), ListError>,
    ) -> Result<(), E> {
        let mut stop = None;
        let mut goes_on = |row: Row<'_>| each(row).map_err(|error| stop = Some(error)).is_ok();
        let result = start(FileWalker::new(self, &mut goes_on));
        stop.map_or_else(|| Ok(result?), Err)
    }

    fn is_for_queries(&self) -> bool {
        self.held.is_some()
    }

    /// Whether a value that its list calls harmless is read all the same.
    fn takes_harmless(&self) -> bool {
        self.is_for_queries() || self.is_for_exclusions
    }

    /// Whether the values are passwords, whose bytes must stay as they are.
    fn is_for_text(&self) -> bool {
        match self.format {
            Some(Format::Passwords | Format::CountedPasswords) => true,
            _ => self.kind.map_or(self.holds(Kind::TEXT), |kind| kind == Kind::TEXT),
        }
    }

    /// Whether a download that shows itself to be partial is an error.
    fn refuses_gaps(&self) -> bool {
        !self.allows_gaps && !self.is_for_queries()
    }

    /// Whether `--column` or `--where` picks from a table or from records.
    fn picks(&self) -> bool {
        !(self.columns.is_empty() && self.filters.is_empty())
    }

    fn holds(&self, kind: Kind) -> bool {
        self.held.as_ref().is_some_and(|held| held.contains(&kind))
    }
}
