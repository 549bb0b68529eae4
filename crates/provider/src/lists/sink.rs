//! Where one file's rows go, once they are judged.

use circlegame_core::{Kind, Purpose};

use super::collection::Collection;
use super::empty::is_empty_content;
use super::error::{Cause, Flaw};
use super::exceptions::Rank;
use super::label::Labels;
use super::lines::Line;
use super::payload::Payload;
use super::pending::Hold;
use super::truncation::TruncationCheck;
use super::words::{bare, count};
use super::{Outcome, Reader, Row, RowError, Skip};

/// Takes a row, and says whether to go on.
pub(super) type Each<'a> = &'a mut dyn FnMut(Row<'_>) -> bool;

pub(super) struct Sink<'a> {
    pub(super) reader: &'a Reader,
    pub(super) file: &'a str,
    pub(super) collection: &'a mut Collection,
    pub(super) labels: Labels,
    pub(super) truncation: TruncationCheck,
    /// What the file's hashes stand for, if it shows that.
    pub(super) purpose: Option<Purpose>,
    /// Whether any row showed that the format is the right one.
    pub(super) is_understood: bool,
    /// Whether the values come from the fields of a table or a record.
    pub(super) is_in_record: bool,
    /// Whether the open record passes each filter, or `None` where it cannot be compared. A table
    /// filters its own rows, and leaves this empty.
    pub(super) passes: Vec<Option<bool>>,
    pub(super) payload: Payload,
    each: Each<'a>,
    /// Set while the entries belong to something that a later row may cancel.
    cancellable: Option<Hold>,
    first_rejected: Option<(u64, RowError)>,
    has_titles: bool,
    /// The lines with data since the last footer, and the last of them.
    rows: u64,
    last_line: u64,
    /// Some lists state their count on top, where it is no footer.
    has_count_on_top: bool,
}

impl<'a> Sink<'a> {
    pub(super) fn new(
        reader: &'a Reader,
        file: &'a str,
        collection: &'a mut Collection,
        each: Each<'a>,
    ) -> Self {
        Self {
            reader,
            file,
            collection,
            labels: Labels::default(),
            truncation: TruncationCheck::default(),
            purpose: None,
            is_understood: false,
            is_in_record: false,
            passes: Vec::new(),
            payload: Payload::Missing,
            each,
            cancellable: None,
            first_rejected: None,
            has_titles: false,
            rows: 0,
            last_line: 0,
            has_count_on_top: false,
        }
    }

    pub(super) fn put(
        &mut self,
        line: u64,
        text: &[u8],
        outcome: impl Into<Outcome>,
    ) -> Result<(), Cause> {
        let mut outcome = match outcome.into() {
            skipped @ Outcome::Skipped(_) => skipped,
            _ if self.passes.contains(&Some(false)) => Outcome::Skipped(Skip::Filtered),
            _ if self.passes.contains(&None) => Flaw::NotComparable.into(),
            outcome => outcome,
        };
        if let (Payload::Flawed(flaw), Outcome::Accepted(_)) = (&self.payload, &outcome) {
            outcome = (*flaw).into();
        }
        let is_entry = !self.reader.is_for_queries();
        if !matches!(outcome, Outcome::Skipped(Skip::Title)) {
            self.rows += u64::from(std::mem::replace(&mut self.last_line, line) != line);
            self.truncation.add(line, text.len(), &outcome);
            self.is_understood |= !matches!(outcome, Outcome::Rejected(_));
        }
        self.has_titles |= matches!(outcome, Outcome::Skipped(Skip::Title));
        let mut purpose = None;
        let mut payload = &Payload::Missing;
        match &outcome {
            Outcome::Accepted(identifier) if is_entry && is_empty_content(identifier) => {
                outcome = Outcome::Skipped(Skip::EmptyContent);
            }
            Outcome::Accepted(identifier) => {
                purpose = match identifier.kind() {
                    Kind::MD5 | Kind::SHA1 | Kind::SHA256 => self.purpose,
                    Kind::NTLM => Some(Purpose::Passwords),
                    _ => None,
                };
                payload = &self.payload;
                if let Some(hold) = self.cancellable {
                    let row = Row {
                        purpose,
                        count: payload.count(),
                        value: payload.text(),
                        ..Row::new(self.file, line, text, outcome.clone())
                    };
                    return Ok(self.collection.pending.hold(hold, identifier, &row)?);
                }
            }
            Outcome::Rejected(why)
                if is_entry && why.loses_entry() && !self.reader.skips_bad_rows =>
            {
                return Err(Cause::BadRow(line, *why));
            }
            Outcome::Rejected(why) => _ = self.first_rejected.get_or_insert((line, *why)),
            Outcome::Skipped(_) => (),
        }
        let goes_on = (self.each)(Row {
            file: self.file,
            line,
            text,
            outcome,
            purpose,
            count: payload.count(),
            value: payload.text(),
            other_columns: &self.collection.other_columns,
        });
        if goes_on { Ok(()) } else { Err(Cause::Stopped) }
    }

    pub(super) fn reject(&mut self, line: Line<'_>, why: impl Into<RowError>) -> Result<(), Cause> {
        self.put(line.number, line.bytes, Outcome::Rejected(why.into()))
    }

    pub(super) fn skip(&mut self, line: Line<'_>, why: Skip) -> Result<(), Cause> {
        self.put(line.number, line.bytes, Outcome::Skipped(why))
    }

    /// Holds back the entries that `read` gives until the end, when all cancellations are known.
    pub(super) fn unless_cancelled(
        &mut self,
        hold: Hold,
        read: impl FnOnce(&mut Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let before = self.cancellable.replace(hold);
        let result = read(self);
        self.cancellable = before;
        result
    }

    /// The same for rules, in which the list's exceptions may cut holes.
    pub(super) fn with_exceptions(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let plain = Hold { version: None, rank: Some(Rank::Plain) };
        self.unless_cancelled(self.cancellable.unwrap_or(plain), read)
    }

    /// Deals with a line that has a zero byte, and says whether it had none. In a list of entries
    /// it may stand for any number of lost rows.
    pub(super) fn is_text(&mut self, line: Line<'_>) -> Result<bool, Cause> {
        match memchr::memchr(0, line.bytes) {
            None => Ok(true),
            Some(_) if self.reader.is_for_queries() => {
                self.reject(line, Flaw::ZeroByte).map(|()| false)
            }
            Some(_) => Err(Cause::ZeroByte(line.number)),
        }
    }

    /// Checks a comment that states the number of entries, and says whether it was one.
    pub(super) fn check_footer(&mut self, line: u64, comment: &str) -> Result<bool, Cause> {
        let Some((label, number)) = comment.split_once(':') else { return Ok(false) };
        let is_footer = label.trim().eq_ignore_ascii_case("number of entries");
        let Some(stated) = count(bare(number).as_bytes()).filter(|_| is_footer) else {
            return Ok(false);
        };
        self.has_count_on_top |= self.last_line == 0;
        let found = std::mem::take(&mut self.rows);
        if found == stated || self.has_count_on_top {
            return Ok(true);
        }
        Err(Cause::Footer { line, stated, found })
    }

    pub(super) fn finish(self) -> Result<(), Cause> {
        match self.first_rejected {
            _ if self.is_understood || self.reader.is_for_queries() => Ok(()),
            // The rows have had their warnings, and other files may have entries.
            Some((_, why)) if why.is_of_another_kind() && self.collection.is_packed => Ok(()),
            Some((line, why)) if why.is_of_another_kind() => Err(Cause::OtherKinds(line, why)),
            Some((line, why)) => Err(Cause::AllRejected(line, why)),
            None if self.reader.is_for_exclusions => Ok(()),
            None if self.has_titles => Err(Cause::OnlyText),
            None => Err(Cause::NoEntry),
        }
    }
}
