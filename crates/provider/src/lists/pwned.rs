//! Pwned Passwords, as one file or as a file for each range.

use std::collections::BTreeMap;

use circlegame_core::Kind;

use super::error::{Cause, Flaw};
use super::identify::parse;
use super::lines::{Line, Lines};
use super::sink::Sink;
use super::words::{bare, count, hex_len, is_comment, split_once};
use super::{Outcome, Skip, passwords};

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

pub(super) fn fits(text: &[u8]) -> bool {
    split_once(text, b':').is_some_and(|(hex, number)| {
        SHAPES.iter().any(|(len, ..)| *len == hex.len())
            && hex_len(hex) == hex.len()
            && count(bare(number)).is_some()
    })
}

/// The prefix that a file's name gives, as in `000E7`, `000E7.txt` and `07/f0/07f07.gz`.
pub(super) fn prefix(file: &str) -> Option<&str> {
    let stem = file.rsplit(['/', '\\']).next()?.split('.').next()?;
    (stem.len() == PREFIX_LEN && hex_len(stem.as_bytes()) == PREFIX_LEN).then_some(stem)
}

/// What all the rows of one file have in common.
pub(super) struct Layout<'a> {
    kind: Kind,
    /// Empty if the rows have whole hashes.
    prefix: &'a str,
}

impl<'a> Layout<'a> {
    /// Goes by most of the first rows, since downloads have had strays of the other kind.
    pub(super) fn of(rows: &[Line<'_>], sink: &Sink<'a>) -> Result<Self, Cause> {
        let lens: Vec<_> = rows.iter().map(|row| hex_len(bare(row.text))).collect();
        let votes =
            |(len, ..): &(usize, Kind, bool)| lens.iter().filter(|other| *other == len).count();
        let (_, kind, is_range) = SHAPES.into_iter().max_by_key(votes).expect("there are shapes");
        let prefix = if is_range { prefix(sink.file).ok_or(Cause::NoPrefix)? } else { "" };
        Ok(Self { kind: sink.reader.kind.unwrap_or(kind), prefix })
    }

    pub(super) fn read(
        self,
        lines: Lines<'_>,
        sink: &mut Sink<'_>,
        ranges: &mut Ranges,
    ) -> Result<(), Cause> {
        let (mut hash, mut has_entry) = (self.prefix.as_bytes().to_vec(), false);
        let identify = |text: &[u8]| match (self.prefix.as_bytes(), split_row(bare(text)).0) {
            ([], hex) => parse(self.kind, hex),
            (prefix, hex) => parse(self.kind, &[prefix, hex].concat()),
        };
        lines.for_each_prepared(identify, |line, identifier| {
            let text = bare(line.text);
            if !sink.is_text(line)? || text.is_empty() {
                return Ok(());
            } else if is_comment(text) {
                return sink.check_footer(line).map(drop);
            }
            let (hex, number) = split_row(text);
            hash.truncate(self.prefix.len());
            hash.extend_from_slice(hex);
            let seen = number.get(1..).and_then(|number| count(bare(number)));
            match (identifier, seen) {
                (Err(_), _) if sink.is_title(line) => sink.skip(line, Skip::Title),
                (Err(why), _) => sink.reject(line, why),
                (Ok(_), None) => sink.reject(line, Flaw::Count),
                (Ok(_), Some(0)) if !sink.reader.is_for_queries() => {
                    sink.skip(line, Skip::Withdrawn)
                }
                (Ok(identifier), Some(seen)) => {
                    has_entry = true;
                    let outcome =
                        passwords::if_common(sink.reader, seen, Outcome::Accepted(identifier));
                    sink.put(line.number, &hash, outcome)
                }
            }
        })?;
        if has_entry && let Ok(range) = usize::from_str_radix(self.prefix, 16) {
            ranges.0.entry(self.kind).or_insert_with(|| vec![false; RANGES])[range] = true;
        }
        Ok(())
    }
}

/// The hex digits, and the rest from the colon on.
fn split_row(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(memchr::memchr(b':', text).unwrap_or(text.len()))
}

/// The ranges that have been read, for each kind.
#[derive(Default)]
pub(super) struct Ranges(BTreeMap<Kind, Vec<bool>>);

impl Ranges {
    /// A download that stopped early has no hole in its middle, so the ends count too.
    pub(super) fn gap(&self) -> Option<Cause> {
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
