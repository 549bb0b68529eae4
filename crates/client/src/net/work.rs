//! One call's identifiers, and how far they have come.

use std::ops::Range;
use std::sync::Arc;

use super::all_or_worst;
use super::connection::{Connection, Ticket};
use crate::session::combine;
use crate::{Answer, DictionaryInfo, Error, Identifier, Reason, Unavailable};

pub(super) struct Work<'a> {
    identifiers: &'a [Identifier],
    /// The dictionary whose kinds the identifiers suit, if the caller chose them by it.
    chosen_for: Option<&'a DictionaryInfo>,
    /// Requests are cut only between items, so that one version answers for each.
    per_item: usize,
    open: Vec<Range<usize>>,
    /// Runs of answers, each with the index of its first identifier.
    answered: Vec<(usize, Vec<Answer>)>,
    missing: Option<Error>,
}

impl<'a> Work<'a> {
    pub(super) fn new(identifiers: &'a [Identifier]) -> Self {
        let open = std::iter::once(0..identifiers.len()).collect();
        Self {
            identifiers,
            chosen_for: None,
            per_item: 1,
            open,
            answered: Vec::new(),
            missing: None,
        }
    }

    pub(super) fn chosen_for(self, dictionary: &'a DictionaryInfo, per_item: usize) -> Self {
        Self { chosen_for: Some(dictionary), per_item, ..self }
    }

    pub(super) fn unanswered(&self) -> usize {
        self.open.iter().map(Range::len).sum()
    }

    /// Sends all that is open over every connection, and succeeds if all of it is answered. If it
    /// is cancelled, the work is of no more use.
    pub(super) async fn send(&mut self, connections: &[Arc<Connection>]) -> Result<(), Error> {
        let most = connections.iter().map(|to| to.max_queries()).fold(usize::MAX, usize::min);
        let most = most - most % self.per_item;
        if most == 0 {
            return Err(Unavailable::Refused(Reason::TOO_LARGE).into());
        }
        let (mut sent, mut failure) = (Vec::new(), None);
        for mut range in std::mem::take(&mut self.open) {
            while failure.is_none() && !range.is_empty() {
                let request = range.start..range.start + most.min(range.len());
                match ask(connections, &self.identifiers[request.clone()], self.chosen_for).await {
                    Ok(tickets) => {
                        range.start = request.end;
                        sent.push((request, tickets));
                    }
                    Err(error) => failure = Some(error),
                }
            }
            self.open.extend((!range.is_empty()).then_some(range));
        }
        for (request, tickets) in sent {
            match answers(tickets).await {
                Ok(answers) => self.answered.push((request.start, answers)),
                // Stopping here would show the host which kinds were asked about.
                Err(error) if error.is_deferred() => self.missing = Some(error),
                Err(error) => {
                    self.open.push(request);
                    failure = failure.filter(|first| !first.is_transient()).or(Some(error));
                }
            }
        }
        failure.map_or(Ok(()), Err)
    }

    /// The answers in order, once none is open.
    pub(super) fn finish(mut self) -> Result<Vec<Answer>, Error> {
        self.missing.map_or(Ok(()), Err)?;
        self.answered.sort_unstable_by_key(|(start, _)| *start);
        let mut runs = self.answered.into_iter().map(|(_, answers)| answers);
        let mut answers = runs.next().unwrap_or_default();
        answers.reserve_exact(self.identifiers.len() - answers.len());
        runs.for_each(|run| answers.extend(run));
        Ok(answers)
    }
}

async fn ask(
    connections: &[Arc<Connection>],
    identifiers: &[Identifier],
    mut chosen_for: Option<&DictionaryInfo>,
) -> Result<Vec<Ticket>, Error> {
    let mut tickets = Vec::with_capacity(connections.len());
    for connection in connections {
        // The first speaks for all, since shards answer only as one build. The others must get the
        // request, or they would never say that they have changed.
        tickets.push(connection.ask(identifiers, chosen_for.take()).await?);
    }
    Ok(tickets)
}

/// Waits for every shard, whichever is the home.
async fn answers(tickets: Vec<Ticket>) -> Result<Vec<Answer>, Error> {
    let mut replies = Vec::with_capacity(tickets.len());
    for ticket in tickets {
        replies.push(ticket.reply().await);
    }
    combine(all_or_worst(replies)?)
}
