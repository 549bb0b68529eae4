//! Counts the rows that `build` reads, and tells the user of those that it leaves out.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use circlegame::lists::{Outcome, Row, Skip};
use circlegame::{Identifier, Kind};
use circlegame_core::Digest;
use indicatif::{HumanCount, ProgressBar};

use crate::terminal::{counted, escaped, note};

/// Further rejected rows and duplicates are counted, but not printed.
const MAX_WARNINGS: u64 = 20;
const MAX_REPEATS: u64 = 5;

/// The builder keeps no line numbers, so duplicates are located only among the first entries.
const MAX_REMEMBERED: usize = 1 << 16;

pub(super) struct RowCounter<'a> {
    bar: &'a ProgressBar,
    list: ListCounts,
    rejected: u64,
    repeats: u64,
    places: HashMap<Digest, RowLocation>,
    /// The last file's name, which its places share.
    file: Rc<str>,
}

/// The rows of one `LIST` argument.
#[derive(Default)]
struct ListCounts {
    is_strict: bool,
    is_exclusion: bool,
    accepted: Vec<(Kind, u64)>,
    rejected: u64,
    /// How many, and the first.
    skipped: BTreeMap<Skip, (u64, RowLocation)>,
}

#[derive(Clone)]
struct RowLocation(Rc<str>, u64);

impl<'a> RowCounter<'a> {
    pub(super) fn new(bar: &'a ProgressBar) -> Self {
        let (list, places, file) = Default::default();
        Self { bar, list, rejected: 0, repeats: 0, places, file }
    }

    pub(super) fn start_list(&mut self, is_strict: bool, is_exclusion: bool) {
        self.list = ListCounts { is_strict, is_exclusion, ..ListCounts::default() };
    }

    /// Returns the row's identifier, if it is to be added.
    pub(super) fn count<'r>(&mut self, row: &'r Row<'_>) -> Result<Option<&'r Identifier>> {
        match &row.outcome {
            Outcome::Accepted(identifier) => {
                self.accept(row, identifier);
                return Ok(Some(identifier));
            }
            Outcome::Rejected(why) if self.list.is_strict => {
                bail!("cannot read {}: line {}: {why}", escaped(row.file), row.line)
            }
            Outcome::Rejected(why) => {
                self.list.rejected += 1;
                self.rejected += 1;
                if self.rejected <= MAX_WARNINGS {
                    let place = self.place(row);
                    self.say(format_args!("warning: {place}: {why}"));
                }
            }
            Outcome::Skipped(why) => match self.list.skipped.get_mut(why) {
                Some((number, _)) => *number += 1,
                None => {
                    let first = self.place(row);
                    self.list.skipped.insert(*why, (1, first));
                }
            },
            _ => (),
        }
        Ok(None)
    }

    fn accept(&mut self, row: &Row<'_>, identifier: &Identifier) {
        match self.list.accepted.iter_mut().find(|(kind, _)| *kind == identifier.kind()) {
            Some((kind, number)) => {
                *number += 1;
                if number.is_multiple_of(1 << 18) {
                    let file = escaped(row.file);
                    let number = HumanCount(*number);
                    self.bar.set_message(format!("Reading {file}: {number} {kind} entries"));
                }
            }
            None => self.list.accepted.push((identifier.kind(), 1)),
        }
        // A rule for subdomains shares its line with its name.
        let is_own_row = !self.list.is_exclusion && identifier.kind() != Kind::SUBDOMAINS;
        if is_own_row && self.places.len() < MAX_REMEMBERED && self.repeats < MAX_REPEATS {
            let place = self.place(row);
            match self.places.entry(*identifier.digest()) {
                Entry::Vacant(free) => _ = free.insert(place),
                Entry::Occupied(first) => {
                    let message = format!("note: {place}: a duplicate of {}", first.get());
                    self.repeats += 1;
                    self.say(message);
                }
            }
        }
    }

    /// Says what one argument gave.
    pub(super) fn end_list(&mut self, name: &str) -> Result<()> {
        let (ListCounts { is_exclusion, accepted, rejected, skipped, .. }, name) =
            (std::mem::take(&mut self.list), escaped(name));
        for (why, (number, first)) in &skipped {
            let (level, one, many) = describe(*why);
            let place = if *number == 1 { first.to_string() } else { format!("first at {first}") };
            let verb = if *why == Skip::Exception { "applied" } else { "left out" };
            self.say(format_args!("{level}: {verb} {} ({place})", counted(*number, one, many)));
        }
        if accepted.is_empty() {
            if is_exclusion && rejected == 0 && skipped.is_empty() {
                self.say(format_args!("note: {name} excludes nothing"));
                return Ok(());
            }
            // As when a shell expands `feed/*`, and hands over the feed's index too.
            if rejected == 0 && skipped.keys().eq([&Skip::File]) {
                return Ok(());
            }
            let has = |why| skipped.contains_key(&why);
            let cause = if has(Skip::OtherType) {
                ", only values of other types; --kind or --column says what to read"
            } else if has(Skip::Withdrawn) || has(Skip::Exception) {
                ", only rows that it marks as withdrawn or harmless"
            } else {
                ""
            };
            // A filter may well empty one list of several. Nothing else should.
            ensure!(has(Skip::Filtered), "cannot use {name}: it has no entry{cause}");
            self.say(format_args!("warning: the flags leave no entry of {name}"));
            return Ok(());
        }
        let kinds: Vec<_> =
            accepted.iter().map(|(kind, n)| format!("{} {kind}", HumanCount(*n))).collect();
        let kinds = kinds.join(", ");
        let rejected = HumanCount(rejected);
        let verb = if is_exclusion { "excluded" } else { "accepted" };
        self.say(format_args!("Read {name}: {verb} {kinds}; rejected {rejected}"));
        Ok(())
    }

    /// Returns the number of rejected rows.
    pub(super) fn finish(self) -> u64 {
        if self.rejected > MAX_WARNINGS {
            let more = counted(self.rejected - MAX_WARNINGS, "more row was", "more rows were");
            self.say(format_args!("warning: {more} rejected"));
        }
        self.rejected
    }

    fn place(&mut self, row: &Row<'_>) -> RowLocation {
        if *self.file != *row.file {
            self.file = row.file.into();
        }
        RowLocation(self.file.clone(), row.line)
    }

    fn say(&self, message: impl Display) {
        self.bar.suspend(|| note(message));
    }
}

fn describe(why: Skip) -> (&'static str, &'static str, &'static str) {
    match why {
        Skip::Title => ("note", "title or line of prose", "titles or lines of prose"),
        Skip::Filtered => ("note", "row that the flags exclude", "rows that the flags exclude"),
        Skip::OtherType => ("note", "row of another type", "rows of other types"),
        Skip::Withdrawn => ("note", "withdrawn or harmless row", "withdrawn or harmless rows"),
        Skip::EmptyContent => ("warning", "hash of empty content", "hashes of empty content"),
        Skip::Exception => {
            ("note", "exception to the list's rules", "exceptions to the list's rules")
        }
        Skip::File => ("note", "file that is no list", "files that are no lists"),
        _ => ("note", "row", "rows"),
    }
}

impl Display for RowLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self(file, 0) => f.write_str(&escaped(&**file)),
            Self(file, line) => write!(f, "{}, line {line}", escaped(&**file)),
        }
    }
}
