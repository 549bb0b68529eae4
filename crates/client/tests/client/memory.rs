//! Servers in memory, and a driver for an inquiry whose clock moves only when it sleeps.

use std::collections::VecDeque;
use std::time::Duration;

use circlegame_client::session::{Action, Connecting, Inquiry, Session};
use circlegame_client::{Answer, Error, Evidence, EvidenceType, Reason, Unavailable, UnixTime};
use circlegame_core::Digest;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::Envelope;
use circlegame_protocol::handshake::Responder;
use circlegame_protocol::message::{Description, Greeting, Message, Offer, Refusal, VERSIONS};

use crate::fixtures::{answer, policy};

/// A server, and the client's session with it.
pub(crate) struct MemoryServer {
    pub(crate) served: Description,
    pub(crate) session: Session,
    channel: Channel,
    /// One for each of the next frames. `None` answers it.
    pub(crate) refusals: VecDeque<Option<Reason>>,
    /// The replies that the client has not read. To read when there is none is to be disconnected.
    pub(crate) replies: VecDeque<Vec<u8>>,
    /// The queries that were answered.
    pub(crate) asked: Vec<Digest>,
    pub(crate) sessions: usize,
}

impl MemoryServer {
    pub(crate) fn new(served: Description) -> Self {
        let (session, channel) = handshake(&served, Connecting::new(policy())).unwrap();
        Self {
            served,
            session,
            channel,
            refusals: VecDeque::new(),
            replies: VecDeque::new(),
            asked: Vec::new(),
            sessions: 1,
        }
    }

    pub(crate) fn reconnect(&mut self) -> Result<(), Error> {
        (self.session, self.channel) = handshake(&self.served, self.session.reconnect())?;
        self.replies.clear();
        self.sessions += 1;
        Ok(())
    }

    fn take_frame(&mut self, frame: &mut [u8]) {
        let request = Some(Envelope::peek(frame).unwrap().request);
        self.replies.push_back(match self.refusals.pop_front().flatten() {
            Some(reason) => Refusal { request, reason }.encode(),
            None => answer(&self.served, &mut self.channel, frame, &mut self.asked),
        });
    }
}

pub(crate) fn handshake(
    served: &Description,
    (connecting, hello): (Connecting, Vec<u8>),
) -> Result<(Session, Channel), Error> {
    let responder = Responder::new([1; 32].into());
    let evidence = Evidence { kind: EvidenceType::SIMULATED, data: Vec::new() };
    let offer = Offer { version: VERSIONS[0], channel_key: *responder.key(), evidence }.encode();
    let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &[2; 96])?;
    let greeting = Greeting::decode(&greeting)?;
    let (channel, welcome) = responder.welcome(&hello, &greeting, served, &[3; 96])?;
    Ok((attested.finish(&welcome.encode(), UnixTime::now())?, channel))
}

/// What an inquiry asked for, and how it ended.
pub(crate) struct Transcript {
    pub(crate) actions: Vec<Action>,
    pub(crate) answers: Result<Vec<Answer>, Error>,
}

impl Transcript {
    /// The shard and the size of each request.
    pub(crate) fn sent(&self) -> Vec<(usize, usize)> {
        let sent = |action: &Action| match *action {
            Action::Send { shard, queries } => Some((shard, queries)),
            _ => None,
        };
        self.actions.iter().filter_map(sent).collect()
    }

    pub(crate) fn pauses(&self) -> Vec<Duration> {
        let pause = |action: &Action| match *action {
            Action::Sleep(pause) => Some(pause),
            _ => None,
        };
        self.actions.iter().filter_map(pause).collect()
    }
}

pub(crate) fn run(inquiry: Inquiry<'_>, servers: &mut [MemoryServer]) -> Transcript {
    run_with(inquiry, servers, |_, _| ())
}

/// `before` sees each action, and can change the servers before it is done.
pub(crate) fn run_with(
    mut inquiry: Inquiry<'_>,
    servers: &mut [MemoryServer],
    mut before: impl FnMut(Action, &mut [MemoryServer]),
) -> Transcript {
    let mut elapsed = Duration::ZERO;
    let mut actions = Vec::new();
    while let Some(action) = inquiry.next_action(elapsed) {
        actions.push(action);
        assert!(actions.len() < 10_000, "the inquiry does not end");
        if let Action::Sleep(pause) = action {
            elapsed += pause;
        }
        before(action, servers);
        act(action, &mut inquiry, servers).unwrap_or_else(|error| inquiry.fail(error));
    }
    Transcript { actions, answers: inquiry.finish() }
}

pub(crate) fn act(
    action: Action,
    inquiry: &mut Inquiry<'_>,
    servers: &mut [MemoryServer],
) -> Result<(), Error> {
    let now = UnixTime::now();
    match action {
        Action::Connect => {
            for server in servers {
                if !server.session.is_usable(now) {
                    server.reconnect()?;
                }
                inquiry.add_shard(&server.session);
            }
        }
        Action::Send { shard, .. } => {
            let (_, mut frame) = inquiry.seal(&mut servers[shard].session, now)?;
            servers[shard].take_frame(&mut frame);
        }
        Action::Receive { shard } => {
            let message = servers[shard].replies.pop_front().ok_or(Unavailable::Disconnected)?;
            inquiry.receive(servers[shard].session.receive(&message, now)?);
        }
        Action::Sleep(_) => {}
    }
    Ok(())
}
