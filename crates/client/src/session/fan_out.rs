//! One try of an inquiry: each request goes to every shard, and is answered only by all of them.

use std::collections::VecDeque;
use std::ops::Range;

use super::answer_log::AnswerLog;
use super::batch::Capacity;
use super::requests::SessionHandle;
use super::{Action, Reply, RequestId, Session, combine};
use crate::Error;

#[derive(Default)]
pub(super) struct FanOut {
    /// What each shard takes in a request.
    shards: Vec<Capacity>,
    /// Oldest first. Only the last can still be on its way to some shards.
    requests: VecDeque<ShardedRequest>,
    /// The shard that the last action waits for.
    awaited: Option<usize>,
    /// Once there is one, nothing more is sent, but the replies to what was sent are still taken.
    pub(super) failure: Option<Error>,
    pub(super) has_progressed: bool,
}

struct ShardedRequest {
    queries: Range<usize>,
    /// One for each shard that it has gone to.
    replies: Vec<ReplyState>,
}

enum ReplyState {
    Awaited(SessionHandle, RequestId),
    Received(Reply),
    Lost,
}

impl FanOut {
    /// Returns the shard's number.
    pub(super) fn add_shard(&mut self, session: &Session) -> usize {
        self.shards.push(session.served.capacity());
        self.shards.len() - 1
    }

    /// Sends all that is unsent, and then waits for every shard, whichever is an item's home.
    /// `None` when the try is over.
    pub(super) fn next_action(&mut self, log: &mut AnswerLog, per_item: usize) -> Option<Action> {
        self.awaited = None;
        if self.failure.is_none() && self.next_to_seal().is_none() {
            self.start_request(log, per_item).unwrap_or_else(|error| self.fail(error));
        }
        if let Some((shard, queries)) = self.next_to_seal() {
            return Some(Action::Send {
                shard,
                queries: self.shards[shard].queries(queries.len(), per_item),
            });
        }
        loop {
            let is_awaited = |reply: &ReplyState| matches!(reply, ReplyState::Awaited(..));
            if let Some(shard) = self.requests.front()?.replies.iter().position(is_awaited) {
                self.awaited = Some(shard);
                return Some(Action::Receive { shard });
            }
            let request = self.requests.pop_front()?;
            self.settle(request, log);
        }
    }

    fn start_request(&mut self, log: &mut AnswerLog, per_item: usize) -> Result<(), Error> {
        let each = self.shards.iter().map(|shard| shard.check(per_item));
        let most = each.reduce(|one, other| Ok(one?.min(other?)));
        let most = most.ok_or(Error::Usage("there is no dictionary to ask"))??;
        if let Some(queries) = log.take_unsent(most) {
            let replies = Vec::with_capacity(self.shards.len());
            self.requests.push_back(ShardedRequest { queries, replies });
        }
        Ok(())
    }

    /// The shard that the newest request goes to next, and that request's queries.
    pub(super) fn next_to_seal(&self) -> Option<(usize, Range<usize>)> {
        let ShardedRequest { queries, replies } = self.requests.back()?;
        (self.failure.is_none() && replies.len() < self.shards.len())
            .then(|| (replies.len(), queries.clone()))
    }

    pub(super) fn note_sealed(&mut self, session: &Session, id: RequestId) {
        if let Some(request) = self.requests.back_mut() {
            request.replies.push(ReplyState::Awaited(session.handle.clone(), id));
        }
    }

    pub(super) fn receive(&mut self, reply: Reply) {
        let mut states = self.requests.iter_mut().flat_map(|request| &mut request.replies);
        let state = states.find(|state| {
            matches!(state, ReplyState::Awaited(session, id)
                if *id == reply.request && session.is_same(&reply.session))
        });
        if let Some(state) = state {
            *state = ReplyState::Received(reply);
        }
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.failure = Error::worst(self.failure.take().into_iter().chain([error]));
        // A failure to receive ends the connection, so that shard's other replies are lost too.
        let Some(shard) = self.awaited.take() else { return };
        for state in self.requests.iter_mut().filter_map(|request| request.replies.get_mut(shard)) {
            if let ReplyState::Awaited(session, _) = state {
                session.retire();
                *state = ReplyState::Lost;
            }
        }
    }

    /// Records the answers to a request that waits for nothing more, or has it sent again.
    fn settle(&mut self, request: ShardedRequest, log: &mut AnswerLog) {
        let ShardedRequest { queries, replies } = request;
        let received = replies.iter().filter(|state| matches!(state, ReplyState::Received(_)));
        if received.count() < self.shards.len() {
            return log.send_again(queries);
        }
        let replies = replies.into_iter().filter_map(|state| match state {
            ReplyState::Received(reply) => Some(reply),
            _ => None,
        });
        match combine(replies) {
            Err(error) if !error.is_deferred() => {
                self.fail(error);
                log.send_again(queries);
            }
            answers => {
                self.has_progressed = true;
                log.record(queries, answers);
            }
        }
    }
}
