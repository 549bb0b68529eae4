//! What an inquiry asks about, and whether that still suits the dictionary that is served.

use std::sync::Arc;

use circlegame_core::matching::Rules;
use circlegame_core::patch;

use super::Expansion;
use super::terms::TermQueries;
use crate::{Answer, DictionaryInfo, Error, Identifier, Item, Term, Unavailable};

pub(super) enum Question<'a> {
    Identifiers {
        identifiers: &'a [Identifier],
        /// The dictionary by whose kinds the caller chose them, if it did.
        chosen_for: Option<&'a DictionaryInfo>,
    },
    Items {
        items: &'a [Item],
        /// Their queries, and the dictionary that those suit. `None` until one is known.
        expanded: Option<(Expansion, Arc<DictionaryInfo>)>,
    },
    Terms {
        terms: &'a [Term<'a>],
        /// As for items.
        expanded: Option<(TermQueries, Arc<DictionaryInfo>)>,
    },
}

impl Question<'_> {
    /// Makes the queries for this dictionary, unless they already suit it. True if it did.
    pub(super) fn expand_for(&mut self, served: &Arc<DictionaryInfo>) -> bool {
        if self.expanded_for().is_some_and(|old| has_same_kinds(old, served)) {
            return false;
        }
        match self {
            Self::Identifiers { .. } => return false,
            Self::Items { items, expanded } => {
                *expanded = Some((Expansion::new(items, served), served.clone()));
            }
            Self::Terms { terms, expanded } => {
                *expanded = Some((TermQueries::new(terms, served), served.clone()));
            }
        }
        true
    }

    fn expanded_for(&self) -> Option<&DictionaryInfo> {
        match self {
            Self::Items { expanded: Some((_, dictionary)), .. }
            | Self::Terms { expanded: Some((_, dictionary)), .. } => Some(dictionary),
            _ => None,
        }
    }

    /// Fails if the queries were chosen for other kinds than this dictionary has.
    pub(super) fn check_suits(&self, served: &DictionaryInfo) -> Result<(), Error> {
        match self {
            Self::Identifiers { chosen_for: Some(old), .. } if !has_same_kinds(old, served) => {
                Err(Error::KindsChanged)
            }
            // The next try expands them again.
            _ if self.expanded_for().is_some_and(|old| !has_same_kinds(old, served)) => {
                Err(Unavailable::Changed.into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn queries(&self) -> &[Identifier] {
        match self {
            Self::Identifiers { identifiers, .. } => identifiers,
            Self::Items { expanded: Some((expansion, _)), .. } => expansion.queries(),
            Self::Terms { expanded: Some((terms, _)), .. } => &terms.queries,
            Self::Items { expanded: None, .. } | Self::Terms { expanded: None, .. } => &[],
        }
    }

    /// Requests are cut only at multiples of this, so that one version answers for each item.
    pub(super) fn queries_per_item(&self) -> usize {
        match self {
            Self::Items { expanded: Some((expansion, _)), .. } => expansion.per_item(),
            _ => 1,
        }
    }

    /// From the outcome of the queries to an answer for each thing that was asked about.
    pub(super) fn finish(self, answers: Result<Vec<Answer>, Error>) -> Result<Vec<Answer>, Error> {
        match self {
            Self::Items { expanded: Some((expansion, _)), .. } => expansion.finish(answers),
            Self::Terms { .. } => self.finish_each(answers)?.into_iter().collect(),
            _ => answers,
        }
    }

    /// Like [`Self::finish`], where a term can fail by itself.
    pub(super) fn finish_each(
        self,
        answers: Result<Vec<Answer>, Error>,
    ) -> Result<Vec<Result<Answer, Error>>, Error> {
        let answers = match self {
            Self::Terms { expanded: Some((terms, dictionary)), .. } => {
                return Ok(terms.finish(answers?, &dictionary));
            }
            Self::Terms { expanded: None, .. } => answers,
            _ => self.finish(answers),
        };
        Ok(answers?.into_iter().map(Ok).collect())
    }
}

fn has_same_kinds(one: &DictionaryInfo, other: &DictionaryInfo) -> bool {
    let has_rules = |info: &DictionaryInfo| {
        let codes = [Rules::EXTENSION, patch::RULES_EXTENSION];
        codes.into_iter().any(|code| info.header().fields().extension(code).is_some())
    };
    one.kinds().map(|(label, _)| label).eq(other.kinds().map(|(label, _)| label))
        && one.purposes().eq(other.purposes())
        && has_rules(one) == has_rules(other)
}
