//! The queries that ask one dictionary about some terms.

use std::time::Duration;

use crate::{Answer, DictionaryInfo, Error, Identifier, IdentifierError, Kind, Term};

/// The least time from learning a server's kinds to the first query.
const FIRST_PAUSE: Duration = Duration::from_millis(10);

/// One query for each term, even a bad one. So the server learns neither how many were bad, nor
/// their kinds.
pub(super) struct TermQueries {
    pub(super) queries: Vec<Identifier>,
    /// The places of those that are networks. A miss says nothing of their parts.
    networks: Vec<usize>,
    /// Each term that has a stand-in for its query, by its place.
    faults: Vec<(usize, TermFault)>,
}

enum TermFault {
    Unreadable(IdentifierError),
    KindMissing(Kind),
}

impl TermQueries {
    pub(super) fn new(terms: &[Term<'_>], dictionary: &DictionaryInfo) -> Self {
        let (held, stand_in) = (dictionary.askable_kinds(), stand_in(dictionary));
        let (mut faults, mut networks) = (Vec::new(), Vec::new());
        let query = |(place, term): (usize, &Term<'_>)| {
            let fault = match term.identify(&held) {
                Ok(query) if held.contains(&query.kind()) || dictionary.holds(query.kind()) => {
                    networks.extend((query.kind() == Kind::NETWORK).then_some(place));
                    return query;
                }
                Ok(query) => TermFault::KindMissing(query.kind()),
                Err(error) => TermFault::Unreadable(error),
            };
            faults.push((place, fault));
            stand_in.clone()
        };
        Self { queries: terms.iter().enumerate().map(query).collect(), networks, faults }
    }

    /// From the answers to the queries to an outcome for each term.
    pub(super) fn finish(
        self,
        answers: Vec<Answer>,
        dictionary: &DictionaryInfo,
    ) -> Vec<Result<Answer, Error>> {
        // First, so that a large batch reuses their memory.
        drop(self.queries);
        let mut outcomes: Vec<_> = answers.into_iter().map(Ok).collect();
        for place in self.networks {
            if outcomes[place].as_ref().is_ok_and(|answer| !answer.is_listed()) {
                outcomes[place] = Err(Error::PartOfNetwork);
            }
        }
        for (place, fault) in self.faults {
            outcomes[place] = Err(match fault {
                TermFault::Unreadable(error) => error.into(),
                TermFault::KindMissing(kind) => Error::kind_missing(dictionary, kind),
            });
        }
        outcomes
    }
}

/// What is asked in place of an input that cannot be.
#[doc(hidden)]
pub fn stand_in(dictionary: &DictionaryInfo) -> Identifier {
    let kind = dictionary.askable_kinds().first().copied().unwrap_or(Kind::MD5);
    Identifier::from_digest(kind, Default::default())
}

/// Rounds the time that reading took up to 10 ms, 40 ms, 160 ms and so on, so that it tells a server
/// little about the input. Returns what is left to wait.
#[doc(hidden)]
pub fn rest_of_pause(elapsed: Duration) -> Duration {
    let mut pause = FIRST_PAUSE;
    while pause < elapsed {
        pause = pause.saturating_mul(4);
    }
    pause - elapsed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_has_one_of_a_few_lengths() {
        let whole = |ms| ms + rest_of_pause(Duration::from_millis(ms)).as_millis() as u64;
        assert_eq!([0, 9, 11, 40, 41, 2000].map(whole), [10, 10, 40, 40, 160, 2560]);
    }
}
