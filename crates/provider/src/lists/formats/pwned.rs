//! Pwned Passwords, as one file or as a file for each range.

use std::collections::BTreeMap;

use circlegame_core::{Kind, Purpose};

use super::passwords;
use crate::lists::error::{Cause, Flaw};
use crate::lists::lines::{Line, LineReader};
use crate::lists::payload::Payload;
use crate::lists::sink::Sink;
use crate::lists::words::{bare, comment, count, file_name, has_hex_run, hex_len, is_comment};
use crate::lists::{Outcome, Skip};

/// The hex digits that a range's hashes share, and that only its file's name has.
const PREFIX_LEN: usize = 5;
const RANGES: usize = 1 << (4 * PREFIX_LEN);

/// The hex digits on a row, the kind that they mean, and whether they lack the prefix.
const SHAPES: [(usize, Kind, bool); 4] = [
    (27, Kind::NTLM, true),
    (32, Kind::NTLM, false),
    (35, Kind::SHA1, true),
    (40, Kind::SHA1, false),
];

pub(in crate::lists) fn fits(text: &str) -> bool {
    text.split_once(':').is_some_and(|(hex, number)| {
        SHAPES.iter().any(|(len, ..)| *len == hex.len())
            && hex_len(hex) == hex.len()
            && count(bare(number).as_bytes()).is_some()
    })
}

/// The prefix that a file's name gives, as in `000E7`, `000E7.txt` and `07/f0/07f07.gz`.
pub(in crate::lists) fn prefix(file: &str) -> Option<&str> {
    let stem = file_name(file).split('.').next()?;
    (stem.len() == PREFIX_LEN && hex_len(stem) == PREFIX_LEN).then_some(stem)
}

/// What all the rows of one file have in common.
pub(in crate::lists) struct RowFormat<'a> {
    kind: Kind,
    /// Empty if the rows have whole hashes.
    prefix: &'a str,
}

impl<'a> RowFormat<'a> {
    /// Goes by most of the first rows, since downloads have had strays of the other kind.
    pub(in crate::lists) fn of(rows: &[Line<'_>], sink: &Sink<'a>) -> Result<Self, Cause> {
        let lens: Vec<_> = rows.iter().map(|row| hex_len(bare(&row.text()))).collect();
        let votes =
            |(len, ..): &(usize, Kind, bool)| lens.iter().filter(|other| *other == len).count();
        let (_, kind, is_range) = SHAPES.into_iter().max_by_key(votes).expect("there are shapes");
        let prefix = if is_range { prefix(sink.file).ok_or(Cause::NoPrefix)? } else { "" };
        Ok(Self { kind: sink.reader.kind.unwrap_or(kind), prefix })
    }

    pub(in crate::lists) fn read(
        self,
        lines: &mut LineReader<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Cause> {
        // `--kind` may say that the rows only look like those of Pwned Passwords.
        sink.purpose = (self.kind == Kind::SHA1).then_some(Purpose::Passwords);
        let reader = sink.reader;
        let mut hash = self.prefix.to_owned();
        let mut has_entry = false;
        let mut gaps = GapFinder::default();
        let identify =
            |line: &[u8]| match (self.prefix, split_row(bare(&String::from_utf8_lossy(line))).0) {
                ("", hex) => reader.parse(self.kind, hex.as_bytes()),
                (prefix, hex) => reader.parse(self.kind, [prefix, hex].concat().as_bytes()),
            };
        lines.for_each_prepared(identify, |line, identifier| {
            let text = line.text();
            let (hex, number) = split_row(bare(&text));
            let identifier = match identifier {
                Ok(identifier) => identifier,
                Err(_) if !sink.is_text(line)? || bare(&text).is_empty() => return Ok(()),
                Err(_) if is_comment(&text) => {
                    return sink
                        .check_footer(line.number, comment(&text).unwrap_or_default())
                        .map(drop);
                }
                Err(_)
                    if !sink.is_understood && !has_hex_run(&text) && !reader.is_for_queries() =>
                {
                    return sink.skip(line, Skip::Title);
                }
                Err(why) => return sink.reject(line, why),
            };
            hash.truncate(self.prefix.len());
            hash.push_str(hex);
            gaps.add(&hash);
            match count(bare(number).as_bytes()) {
                None => sink.reject(line, Flaw::Count),
                Some(0) if !reader.is_for_queries() => sink.skip(line, Skip::Withdrawn),
                Some(seen) => {
                    has_entry = true;
                    let outcome = passwords::if_common(reader, seen, Outcome::Accepted(identifier));
                    sink.payload = Payload::Count(seen);
                    sink.put(line.number, hash.as_bytes(), outcome)
                }
            }
        })?;
        if has_entry && let Ok(range) = usize::from_str_radix(self.prefix, 16) {
            sink.collection.ranges.0.entry(self.kind).or_insert_with(|| vec![false; RANGES])
                [range] = true;
        }
        let must_be_whole = self.prefix.is_empty() && reader.refuses_gaps();
        gaps.gap().filter(|_| must_be_whole).map_or(Ok(()), Err)
    }
}

/// The hex digits, and the count.
fn split_row(text: &str) -> (&str, &str) {
    text.split_once(':').unwrap_or((text, ""))
}

/// How a file's hashes are spread, by their first 64 bits. In a sorted file a cut shows as a gap.
#[derive(Default)]
struct GapFinder {
    rows: u64,
    first: u64,
    last: u64,
    is_unsorted: bool,
    /// The start and the end of the widest gap so far.
    widest: (u64, u64),
}

impl GapFinder {
    /// Even among billions of rows, chance leaves a gap of this many rows once in 10^8 lists.
    const MAX_MISSING_ROWS: u128 = 40;

    fn add(&mut self, hex: &str) {
        // With `--kind`, a row may be a name or a text.
        let Some(next) = hex.get(..16).and_then(|start| u64::from_str_radix(start, 16).ok()) else {
            return;
        };
        self.is_unsorted |= next < self.last;
        if self.rows == 0 {
            self.first = next;
        }
        self.rows += 1;
        self.step(next);
    }

    fn step(&mut self, next: u64) {
        if next.saturating_sub(self.last) > self.widest.1 - self.widest.0 {
            self.widest = (self.last, next);
        }
        self.last = next;
    }

    fn gap(mut self) -> Option<Cause> {
        let range = |bits: u64| bits >> (64 - 4 * PREFIX_LEN);
        // A file within one later range was chosen on purpose, since a cut download starts at the
        // first. Rows that share their first 64 bits are counters and not hashes.
        let is_picked = self.first == self.last
            || range(self.first) == range(self.last) && range(self.first) > 0;
        self.step(u64::MAX);
        let (start, end) = self.widest;
        let missing_rows = (u128::from(end - start) * u128::from(self.rows)) >> 64;
        (missing_rows >= Self::MAX_MISSING_ROWS && !self.is_unsorted && !is_picked)
            .then(|| Cause::SortedGap(range(start), range(end)))
    }
}

/// The ranges that have been read, for each kind.
#[derive(Default)]
pub(in crate::lists) struct Ranges(BTreeMap<Kind, Vec<bool>>);

impl Ranges {
    /// A download that stopped early has no hole in its middle, so the ends count too.
    pub(in crate::lists) fn gap(&self) -> Option<Cause> {
        self.0.iter().find_map(|(kind, seen)| {
            let first = seen.iter().position(|seen| !seen)?;
            Some(Cause::Gaps {
                kind: *kind,
                missing: seen.iter().filter(|seen| !**seen).count(),
                first,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_set_has_no_gap() {
        let mut ranges = Ranges([(Kind::SHA1, vec![true; RANGES])].into());
        assert!(ranges.gap().is_none());
        ranges.0.get_mut(&Kind::SHA1).unwrap()[RANGES - 1] = false;
        assert!(matches!(ranges.gap(), Some(Cause::Gaps { missing: 1, first: 0xfffff, .. })));
    }
}
