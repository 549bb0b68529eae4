//! The frames in flight, oldest first. All of it is public.

use alloc::collections::VecDeque;

use circlegame_protocol::frame::RequestId;

use crate::Fault;
use crate::boundary::SessionId;

/// Where the answers to one frame go.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) session: SessionId,
    pub(crate) request: RequestId,
    /// Wide, to leave no padding: the taint check cannot tell padding from a leftover secret.
    pub(crate) count: usize,
}

/// Tickets, each with the step at which its answers are due. What a step is, the engine says.
pub(crate) struct Tickets {
    queue: VecDeque<(Ticket, u64)>,
    limit: usize,
    queries: usize,
}

impl Tickets {
    /// The bytes that each ticket takes.
    pub(crate) const COST: usize = size_of::<(Ticket, u64)>();

    pub(crate) fn new(limit: usize) -> Result<Self, Fault> {
        let mut queue = VecDeque::new();
        queue.try_reserve_exact(limit).map_err(|_| Fault::OutOfMemory)?;
        Ok(Self { queue, limit, queries: 0 })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The queries that can join, if `capacity` may be in flight.
    pub(crate) fn room(&self, capacity: usize) -> usize {
        if self.queue.len() < self.limit { capacity - self.queries } else { 0 }
    }

    /// Adds a ticket, for which there is room. It is due no sooner than those before it.
    pub(crate) fn push(&mut self, ticket: Ticket, due: u64) {
        self.queries += ticket.count;
        self.queue.push_back((ticket, due));
    }

    /// The oldest ticket, if it is due by this step.
    pub(crate) fn due(&self, step: u64) -> Option<Ticket> {
        self.queue.front().filter(|(_, due)| *due <= step).map(|(ticket, _)| *ticket)
    }

    /// Drops the oldest ticket.
    pub(crate) fn pop(&mut self) {
        self.queries -= self.queue.pop_front().map_or(0, |(ticket, _)| ticket.count);
    }

    pub(crate) fn clear(&mut self) {
        self.queue.clear();
        self.queries = 0;
    }
}
