//! Carries each query once round the dictionary, and answers it.

use alloc::vec::Vec;

use circlegame_oblivious::{Kernel, Line, classify, wipe};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{FrameType, MAX_QUERIES, Target};
use circlegame_protocol::message::{Description, Message};
use subtle::ConstantTimeEq;

use crate::boundary::{ChunkTag, LABEL_LEN, MAX_CHUNKS, MAX_REPLY_LEN, Next, Status};
use crate::budget::Budget;
use crate::load::Keyed;
use crate::rider::Rider;
use crate::sessions::Sessions;
use crate::tickets::{Ticket, Tickets};
use crate::{Fault, Input};

/// A verified dictionary in service. It is replaced only while no query is in flight, so a query
/// meets one dictionary and one engine from its admission to its answer.
pub(crate) struct Carousel {
    dictionary: Keyed,
    engine: Rider,
    tickets: Tickets,
    /// The next chunk. The host has no say in it.
    cursor: u64,
    /// The chunks that have checked out since the carousel stood still.
    turned: u64,
}

impl Carousel {
    pub(crate) fn new(dictionary: Keyed, kernel: Kernel, budget: Budget) -> Result<Self, Fault> {
        let engine = Rider::new(dictionary.engine, dictionary.encoding, kernel, budget.engine)?;
        let tickets = Tickets::new(budget.frames.min(engine.capacity()))?;
        Ok(Self { dictionary, engine, tickets, cursor: 0, turned: 0 })
    }

    pub(crate) fn description(&self) -> Description {
        Description {
            header: self.dictionary.header.bytes().to_vec(),
            engine: self.dictionary.engine,
            oblivious: self.engine.is_oblivious(),
            max_queries: self.engine.capacity().min(MAX_QUERIES) as u16,
        }
    }

    pub(crate) fn status(&self) -> Status {
        let next = match self.tickets.due(self.turned) {
            Some(_) => Next::Collect,
            None if self.tickets.is_empty() => Next::Idle,
            None => Next::Turn(self.cursor),
        };
        let is_open = self.turned == 0 || self.engine.joins_anywhere();
        let room = if is_open { self.tickets.room(self.engine.capacity()) } else { 0 };
        Status { next, room: room as u32 }
    }

    /// Takes a decrypted frame of queries, for which there is room.
    pub(crate) fn admit(
        &mut self,
        ticket: Ticket,
        plaintext: &mut [u8],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) {
        classify(&mut plaintext[Target::LEN..]);
        let Keyed { header, engine, .. } = &self.dictionary;
        let Some(digests) = (Target { header: *header.digest(), engine: *engine }).strip(plaintext)
        else {
            let description = self.description().encode();
            return sessions.deliver(ticket, FrameType::Changed, &[&description], reply);
        };
        self.engine.admit(digests);
        self.tickets.push(ticket, self.turned + self.dictionary.layout().chunks());
    }

    /// Runs the next `count` chunks past the queries. They must not run past the last chunk.
    pub(crate) fn turn(
        &mut self,
        count: u8,
        input: &mut dyn Input,
        scratch: &mut [Line],
    ) -> Result<(), Fault> {
        let Next::Turn(first) = self.status().next else { return Err(Fault::OutOfOrder) };
        let tags_len = usize::from(count) * size_of::<ChunkTag>();
        self.dictionary.check_run(first, count, input.remaining().saturating_sub(tags_len))?;
        let tags = &mut [ChunkTag::default(); MAX_CHUNKS][..count.into()];
        input.copy_to(tags.as_flattened_mut());

        for tag in tags {
            let chunk = &mut scratch[..self.dictionary.chunk_len(self.cursor) / size_of::<Line>()];
            input.copy_to(bytemuck::cast_slice_mut(chunk));
            // Checking the tag destroys the chunk, so to check first would take a second copy.
            // This order is safe: the scan does the same whatever the chunk holds, and the cursor
            // passes only a chunk that checks out.
            self.engine.scan(chunk);
            let actual = self.dictionary.tag(self.cursor, bytemuck::cast_slice_mut(chunk));
            if !bool::from(actual.ct_eq(tag)) {
                self.clear();
                return Err(Fault::BadChunk);
            }
            (self.cursor, self.turned) = (self.cursor + 1, self.turned + 1);
        }
        if self.cursor == self.dictionary.layout().chunks() {
            self.cursor = 0;
        }
        Ok(())
    }

    /// Seals the answers that have seen a whole cycle, as many as the reply has room for.
    pub(crate) fn collect(
        &mut self,
        scratch: &mut [Line],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) {
        while let Some(ticket) = self.tickets.due(self.turned) {
            if reply.len() + LABEL_LEN + Channel::frame_len(1 + ticket.count) > MAX_REPLY_LEN {
                return;
            }
            let verdicts = &mut bytemuck::cast_slice_mut(scratch)[..ticket.count];
            self.engine.answer(verdicts);
            let parts =
                [&[self.dictionary.header.fields().value_len], bytemuck::cast_slice(verdicts)];
            sessions.deliver(ticket, FrameType::Answers, &parts, reply);
            wipe(verdicts);
            self.tickets.pop();
        }
        if self.tickets.is_empty() {
            self.clear();
        }
    }

    fn clear(&mut self) {
        self.engine.clear();
        self.tickets.clear();
        (self.cursor, self.turned) = (0, 0);
    }
}
