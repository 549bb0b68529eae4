//! One call of a client, from its question to its answers, as a state machine.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::answer_log::AnswerLog;
use super::fan_out::FanOut;
use super::question::Question;
use super::{Reply, RequestId, Retry, Session, rest_of_pause};
use crate::{Answer, DictionaryInfo, Error, Identifier, Item, Term, Unavailable, UnixTime};

/// One call of a client: any number of identifiers, items or terms, asked of every shard of a list.
///
/// It splits them into requests, sends each to every shard, merges the replies, and asks again
/// after a [transient](Error::is_transient) error. Do each [`Action`] that
/// [`next_action`](Self::next_action) gives, and then call [`finish`](Self::finish). The
/// [module's page](super) has an example.
///
/// Several inquiries can share sessions, and one can be dropped at any point.
pub struct Inquiry<'a> {
    question: Question<'a>,
    log: AnswerLog,
    retry: Retry,
    /// The try that is under way.
    fan_out: Option<FanOut>,
    /// The first shard's dictionary, until the question is expanded for it. That can take long, so
    /// it waits until the caller has let go of the session.
    connected: Option<Arc<DictionaryInfo>>,
    /// When it began to read its terms while a server could time that.
    reading_since: Option<Duration>,
    /// The error after which there is no other try.
    failure: Option<Error>,
}

/// What an [`Inquiry`] needs done next. If it cannot be done, give the cause to
/// [`Inquiry::fail`].
///
/// Shards are numbered in the order of [`Inquiry::add_shard`]. A list that is not split is shard 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give each shard's session to [`Inquiry::add_shard`]. First
    /// [replace](Session::reconnect) any that is not [usable](Session::is_usable), or whose
    /// connection has ended.
    Connect,
    /// Give this shard's session to [`Inquiry::seal`], and send the message.
    Send {
        /// The shard.
        shard: usize,
        /// The queries in the request, for a transport that limits how many are in flight.
        queries: usize,
    },
    /// Wait for a message from this shard. Give it to [`Session::receive`], and the reply to
    /// [`Inquiry::receive`].
    Receive {
        /// The shard.
        shard: usize,
    },
    /// Wait this long before the next try.
    Sleep(Duration),
}

impl<'a> Inquiry<'a> {
    /// Asks about identifiers.
    pub fn query(identifiers: &'a [Identifier], retry: Retry) -> Self {
        let question = Question::Identifiers { identifiers, chosen_for: None };
        Self::new(question, identifiers.len(), retry)
    }

    /// Asks about identifiers that were chosen by the kinds of this dictionary. It fails with
    /// [`Error::KindsChanged`] if the server has moved on to one with other kinds.
    pub fn query_for(
        dictionary: &'a DictionaryInfo,
        identifiers: &'a [Identifier],
        retry: Retry,
    ) -> Self {
        let question = Question::Identifiers { identifiers, chosen_for: Some(dictionary) };
        Self::new(question, identifiers.len(), retry)
    }

    /// Asks about files or passwords, by each of [their kinds](Item::kinds) in the dictionary that
    /// answers. One version answers all of an item's queries.
    pub fn check(items: &'a [Item], retry: Retry) -> Self {
        // The first session's dictionary sets the true number of queries.
        Self::new(Question::Items { items, expanded: None }, items.len(), retry)
    }

    /// Asks about terms, which it reads for the kinds of the dictionary that answers. End it with
    /// [`finish_each`](Self::finish_each).
    ///
    /// `likely` is the dictionary that the client last saw. The terms are read for it at once, before
    /// the call sends anything. If they must be read after connecting, the inquiry rounds that time
    /// up to 10 ms, 40 ms, 160 ms and so on.
    pub fn look_up(terms: &'a [Term<'a>], likely: Option<DictionaryInfo>, retry: Retry) -> Self {
        let mut question = Question::Terms { terms, expanded: None };
        if let Some(dictionary) = likely {
            question.expand_for(&dictionary.into());
        }
        Self::new(question, terms.len(), retry)
    }

    fn new(question: Question<'a>, queries: usize, retry: Retry) -> Self {
        Self {
            question,
            log: AnswerLog::new(queries),
            retry,
            fan_out: None,
            connected: None,
            reading_since: None,
            failure: None,
        }
    }

    /// What to do next, or `None` when it is time to [`finish`](Self::finish). `elapsed` is the
    /// time since the call began, by a monotonic clock.
    pub fn next_action(&mut self, elapsed: Duration) -> Option<Action> {
        if let Some(since) = self.reading_since.take() {
            return Some(Action::Sleep(rest_of_pause(elapsed.saturating_sub(since))));
        }
        let is_sound = self.fan_out.as_ref().is_some_and(|fan_out| fan_out.failure.is_none());
        let connected = self.connected.take().filter(|_| is_sound);
        if connected.is_some_and(|dictionary| self.question.expand_for(&dictionary)) {
            self.log = AnswerLog::new(self.question.queries().len());
            if matches!(self.question, Question::Terms { .. }) {
                self.retry.note_asking(elapsed);
                // The next call tells how long the reading took. A new try follows the pause.
                (self.fan_out, self.reading_since) = (None, Some(elapsed));
                return Some(Action::Sleep(Duration::ZERO));
            }
        }
        if self.failure.is_some() || self.log.is_complete() {
            return None;
        }
        let action = self.advance(elapsed).and_then(|action| {
            self.retry.time_left(elapsed)?;
            Ok(action)
        });
        action.map_err(|error| self.failure = Some(error)).ok()?
    }

    /// How long the last action may take. Once that has passed, give it up and
    /// [`finish`](Self::finish).
    pub fn time_left(&self, elapsed: Duration) -> Duration {
        self.retry.time_left(elapsed).unwrap_or_default()
    }

    fn advance(&mut self, elapsed: Duration) -> Result<Option<Action>, Error> {
        let Some(fan_out) = &mut self.fan_out else {
            self.fan_out = Some(FanOut::default());
            self.retry.note_connecting(elapsed);
            return Ok(Some(Action::Connect));
        };
        if let Some(action) = fan_out.next_action(&mut self.log, self.question.queries_per_item()) {
            self.retry.note_asking(elapsed);
            return Ok(Some(action));
        }
        if fan_out.has_progressed {
            self.retry.note_progress();
        }
        match self.fan_out.take().and_then(|fan_out| fan_out.failure) {
            Some(error) => Ok(Some(Action::Sleep(self.retry.pause_after(error, elapsed)?))),
            None => Ok(None),
        }
    }

    /// Does a part of [`Action::Connect`]. Call it once for each shard.
    pub fn add_shard(&mut self, session: &Session) {
        let Some(fan_out) = &mut self.fan_out else { return };
        // Shards answer only as one build, so the first one's kinds hold for all.
        if fan_out.add_shard(session) == 0 {
            self.connected = Some(session.served.dictionary.clone());
        }
    }

    /// Does [`Action::Send`], but for the sending. The id is that of the [`Reply`] to come.
    pub fn seal(
        &mut self,
        session: &mut Session,
        now: UnixTime,
    ) -> Result<(RequestId, Vec<u8>), Error> {
        const OUT_OF_TURN: Error = Error::Usage("the inquiry has no request to send now");
        let fan_out = self.fan_out.as_mut().ok_or(OUT_OF_TURN)?;
        let (shard, queries) = fan_out.next_to_seal().ok_or(OUT_OF_TURN)?;
        // The other shards get the request whatever their kinds are. A shard that has changed says
        // so only in a reply.
        if shard == 0 {
            self.question.check_suits(session.dictionary())?;
        }
        // Another inquiry's reply can change the session's limit in the middle of this try.
        let forms = self.question.queries_per_item();
        if queries.len() > session.served.capacity().identifiers(forms) {
            return Err(Unavailable::Changed.into());
        }
        let (id, message) = session.ask_items(&self.question.queries()[queries], forms, now)?;
        fan_out.note_sealed(session, id);
        Ok((id, message))
    }

    /// Takes a reply, from any shard and at any time. It drops one that it does not wait for, such
    /// as a reply to an inquiry that was given up.
    pub fn receive(&mut self, reply: Reply) {
        if let Some(fan_out) = &mut self.fan_out {
            fan_out.receive(reply);
        }
    }

    /// Reports why the last action could not be done. After [`Action::Receive`], that shard's
    /// session is no longer usable.
    pub fn fail(&mut self, error: Error) {
        match &mut self.fan_out {
            Some(fan_out) => fan_out.fail(error),
            None => _ = self.failure.get_or_insert(error),
        }
    }

    /// An answer for each identifier or item, in order.
    ///
    /// Call it also if the deadline comes in the middle of an action. It then gives the error that
    /// ended the last whole try, or [`Unavailable::TimedOut`].
    pub fn finish(self) -> Result<Vec<Answer>, Error> {
        self.check_complete()?;
        self.question.finish(self.log.finish())
    }

    /// Like [`Self::finish`], but a term that cannot be asked about gets an error of its own, and the
    /// others keep their answers.
    pub fn finish_each(self) -> Result<Vec<Result<Answer, Error>>, Error> {
        self.check_complete()?;
        self.question.finish_each(self.log.finish())
    }

    fn check_complete(&self) -> Result<(), Error> {
        match self.log.is_complete() {
            true => Ok(()),
            false => Err(self.failure.clone().unwrap_or_else(|| self.retry.last_error())),
        }
    }
}

impl fmt::Debug for Inquiry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inquiry").field("retry", &self.retry).finish_non_exhaustive()
    }
}
