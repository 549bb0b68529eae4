//! Which of an inquiry's queries are still to be sent, and the answers to the others.

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Answer, Error};

/// A query is known here by its index.
pub(super) struct AnswerLog {
    len: usize,
    unanswered: usize,
    unsent: VecDeque<Range<usize>>,
    /// Runs of answers, each with the index of its first query.
    answered: Vec<(usize, Vec<Answer>)>,
    /// An error about kinds. To stop at it would show the host which kinds were asked about.
    deferred: Option<Error>,
}

impl AnswerLog {
    pub(super) fn new(len: usize) -> Self {
        let unsent = (len > 0).then_some(0..len).into_iter().collect();
        Self { len, unanswered: len, unsent, answered: Vec::new(), deferred: None }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.unanswered == 0
    }

    /// Takes up to `most` of the unsent queries, for one request.
    pub(super) fn take_unsent(&mut self, most: usize) -> Option<Range<usize>> {
        let Range { start, end } = self.unsent.pop_front()?;
        let cut = start + most.min(end - start);
        if cut < end {
            self.unsent.push_front(cut..end);
        }
        Some(start..cut)
    }

    pub(super) fn send_again(&mut self, queries: Range<usize>) {
        self.unsent.push_back(queries);
    }

    /// Records the outcome of a request that need not be sent again.
    pub(super) fn record(&mut self, queries: Range<usize>, answers: Result<Vec<Answer>, Error>) {
        self.unanswered -= queries.len();
        match answers {
            Ok(answers) => self.answered.push((queries.start, answers)),
            Err(error) => _ = self.deferred.get_or_insert(error),
        }
    }

    /// The answers in order. The log must be complete.
    pub(super) fn finish(mut self) -> Result<Vec<Answer>, Error> {
        self.deferred.map_or(Ok(()), Err)?;
        self.answered.sort_unstable_by_key(|(start, _)| *start);
        let mut runs = self.answered.into_iter().map(|(_, answers)| answers);
        let mut answers = runs.next().unwrap_or_default();
        answers.reserve_exact(self.len - answers.len());
        runs.for_each(|run| answers.extend(run));
        Ok(answers)
    }
}
