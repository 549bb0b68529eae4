//! Where the reader of each format puts one file's rows.

use std::sync::LazyLock;

use circlegame_core::{Identifier, Kind};

use super::error::{Cause, Flaw};
use super::lines::Line;
use super::words::{Label, bare, count, fields, has_hex_run, hex_len, split_once};
use super::{Outcome, Reader, Row, RowError, Skip};

/// Takes a row, and says whether to go on.
pub(super) type Each<'a> = &'a mut dyn FnMut(Row<'_>) -> bool;

static EMPTY_CONTENT: LazyLock<[Identifier; 4]> = LazyLock::new(|| {
    [
        (Kind::MD5, "d41d8cd98f00b204e9800998ecf8427e"),
        (Kind::SHA1, "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
        (Kind::SHA256, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        (Kind::NTLM, "31d6cfe0d16ae931b73c59d7e0c089c0"),
    ]
    .map(|(kind, hex)| Identifier::parse(kind, hex).expect("these are valid"))
});

pub(super) struct Sink<'a> {
    pub(super) reader: &'a Reader,
    pub(super) file: &'a str,
    /// The last of the lines that a blank one sets apart above the first entry, or 0.
    pub(super) title_end: u64,
    each: Each<'a>,
    /// Whether any row showed that the format is the right one.
    is_understood: bool,
    first_rejected: Option<(u64, RowError)>,
    /// The lines with data since the last footer, and the last of them.
    rows: u64,
    last_line: u64,
    /// Some lists state their count on top, where it is no footer.
    has_count_on_top: bool,
}

impl<'a> Sink<'a> {
    pub(super) fn new(reader: &'a Reader, file: &'a str, each: Each<'a>) -> Self {
        let (is_understood, has_count_on_top, first_rejected) = (false, false, None);
        Self {
            reader,
            file,
            title_end: 0,
            each,
            is_understood,
            first_rejected,
            rows: 0,
            last_line: 0,
            has_count_on_top,
        }
    }

    pub(super) fn put(
        &mut self,
        line: u64,
        text: &[u8],
        outcome: impl Into<Outcome>,
    ) -> Result<(), Cause> {
        let mut outcome = outcome.into();
        if let Outcome::Accepted(identifier) = &outcome
            && !self.reader.is_for_queries()
            && EMPTY_CONTENT.iter().any(|empty| empty.digest() == identifier.digest())
        {
            outcome = Outcome::Skipped(Skip::EmptyContent);
        }
        if !matches!(outcome, Outcome::Skipped(Skip::Title)) {
            self.rows += u64::from(std::mem::replace(&mut self.last_line, line) != line);
            match outcome {
                Outcome::Rejected(why) => _ = self.first_rejected.get_or_insert((line, why)),
                _ => self.is_understood = true,
            }
        }
        let goes_on = (self.each)(Row { file: self.file, line, text, outcome });
        if goes_on { Ok(()) } else { Err(Cause::Stopped) }
    }

    pub(super) fn reject(&mut self, line: Line<'_>, why: impl Into<RowError>) -> Result<(), Cause> {
        self.put(line.number, line.text, Outcome::Rejected(why.into()))
    }

    pub(super) fn skip(&mut self, line: Line<'_>, why: Skip) -> Result<(), Cause> {
        self.put(line.number, line.text, Outcome::Skipped(why))
    }

    /// Deals with a line that has a zero byte, and says whether it had none. In a list of entries
    /// it may stand for any number of lost rows.
    pub(super) fn is_text(&mut self, line: Line<'_>) -> Result<bool, Cause> {
        match memchr::memchr(0, line.text) {
            None => Ok(true),
            Some(_) if self.reader.is_for_queries() => {
                self.reject(line, Flaw::ZeroByte).map(|()| false)
            }
            Some(_) => Err(Cause::ZeroByte(line.number)),
        }
    }

    /// Checks a comment that states the number of entries, and says whether it was one.
    pub(super) fn check_footer(&mut self, line: Line<'_>) -> Result<bool, Cause> {
        let Some((label, number)) = split_once(bare(line.text), b':') else { return Ok(false) };
        let is_footer =
            label[label.len().min(1)..].trim_ascii().eq_ignore_ascii_case(b"number of entries");
        let Some(stated) = count(bare(number)).filter(|_| is_footer) else { return Ok(false) };
        self.has_count_on_top |= self.last_line == 0;
        let found = std::mem::take(&mut self.rows);
        if found == stated || self.has_count_on_top {
            return Ok(true);
        }
        Err(Cause::Footer { line: line.number, stated, found })
    }

    /// Whether a line that holds no entry is a title, and so no error. It is if it says so by its
    /// form, or stands where titles do: above the first entry, or after a blank line. Among
    /// queries, only words that a blank line sets apart at the top stand so.
    pub(super) fn is_title(&self, line: Line<'_>) -> bool {
        let text = bare(line.text);
        let is_one_word = fields(text).nth(1).is_none();
        let may_be_value = match is_one_word {
            true => hex_len(text) == text.len() || text.iter().any(|byte| b"./@".contains(byte)),
            false => fields(text)
                .next()
                .is_some_and(|word| word.contains(&b'.') && !word.ends_with(b".")),
        };
        if may_be_value || has_hex_run(text) {
            return false;
        }
        let is_marked = text.ends_with(b":")
            || text.iter().all(|byte| b"-=_*~` \t".contains(byte))
            || matches!(Label::of(text), Label::Kind(_) | Label::Hash | Label::Unclear);
        let is_placed = match self.reader.is_for_queries() {
            true => line.number <= self.title_end && !is_one_word,
            false => !self.is_understood || line.follows_blank && !is_one_word,
        };
        is_marked || is_placed
    }

    pub(super) fn finish(self) -> Result<(), Cause> {
        match self.first_rejected {
            _ if self.is_understood || self.reader.is_for_queries() => Ok(()),
            Some((line, why)) => Err(Cause::AllRejected(line, why)),
            None => Err(Cause::NoEntry),
        }
    }
}
