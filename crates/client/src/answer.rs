//! The outcome of a query that succeeded.

use std::fmt;

use circlegame_core::Values;
use subtle::{Choice, ConditionallySelectable, ConstantTimeGreater};

use crate::{Kind, Value};

/// Whether one identifier is listed, and with what value. Its `Debug` leaves both out, so that logs
/// stay clean.
#[derive(Clone, Copy)]
#[must_use]
pub struct Answer {
    listed: bool,
    value: Option<Value>,
    /// The place in [`Kind::BUILT_IN`] of the kind by which an item is listed, or [`NO_KIND`].
    kind: u8,
    dictionary_version: u64,
}

const NO_KIND: u8 = u8::MAX;

impl Answer {
    /// From the record of one query, in constant time.
    #[inline]
    pub(crate) fn read(record: &[u8], values: Option<&Values>, dictionary_version: u64) -> Self {
        let value = values.map(|values| values.read(&record[1..]));
        Self { listed: record[0] != 0, value, kind: NO_KIND, dictionary_version }
    }

    /// An item's answer, from those for its kinds, with no branch on them. Of several hits, the
    /// greatest count gives the value, or else the last kind.
    pub(crate) fn for_item(answers: &[Self], kinds: impl Iterator<Item = Kind>) -> Self {
        let count = |answer: &Self| answer.value.and_then(|value| value.count()).unwrap_or(0);
        answers.iter().zip(kinds).fold(answers[0], |mut best, (answer, kind)| {
            let place = Kind::BUILT_IN.iter().position(|known| *known == kind);
            let wins = Choice::from(u8::from(answer.listed)) & !count(&best).ct_gt(&count(answer));
            best.listed |= answer.listed;
            best.kind.conditional_assign(&place.map_or(NO_KIND, |place| place as u8), wins);
            if let (Some(own), Some(new)) = (&mut best.value, &answer.value) {
                own.blend(new, wins.unwrap_u8().wrapping_neg());
            }
            best
        })
    }

    /// True for every identifier on the list. For any other it is false, but for the dictionary's
    /// false-positive rate.
    pub fn is_listed(&self) -> bool {
        self.listed
    }

    /// The entry's value, if the dictionary has [values](crate::DictionaryInfo::values). It is zeros
    /// for a miss, and means nothing for a false positive. Where several rules match, the most
    /// specific gives it.
    pub fn value(&self) -> Option<Value> {
        self.value
    }

    /// For an [`Item`](crate::Item) that is listed, the kind of its identifier that gave the hit.
    pub fn kind(&self) -> Option<Kind> {
        Kind::BUILT_IN.get(usize::from(self.kind)).copied()
    }

    /// The version of the dictionary that answered.
    pub fn dictionary_version(&self) -> u64 {
        self.dictionary_version
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = &self.dictionary_version;
        f.debug_struct("Answer").field("dictionary_version", version).finish_non_exhaustive()
    }
}
