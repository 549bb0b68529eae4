//! Carries each query once round the dictionary, and answers it.

use circlegame_core::Digest;
use circlegame_oblivious::{Kernel, Line, Verdict};

use crate::boundary::{ChunkTag, MAX_CHUNKS, Next, Status};
use crate::budget::Budget;
use crate::load::Keyed;
use crate::rider::Rider;
use crate::tickets::{Ticket, Tickets};
use crate::{Fault, Input};

/// A dictionary whose chunks come past an engine, on every cycle.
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
        let within = |bytes| {
            let engine = Rider::new(dictionary.engine, dictionary.encoding, kernel, bytes)?;
            Ok::<_, Fault>((Tickets::new(budget.frames.min(engine.capacity()))?, engine))
        };
        // Earlier loads can leave a small heap in pieces. A smaller batch is better than none.
        let (tickets, engine) = within(budget.engine).or_else(|_| within(budget.engine / 4))?;
        Ok(Self { dictionary, engine, tickets, cursor: 0, turned: 0 })
    }

    pub(crate) fn dictionary(&self) -> &Keyed {
        &self.dictionary
    }

    pub(crate) fn is_oblivious(&self) -> bool {
        self.engine.is_oblivious()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.engine.capacity()
    }

    pub(crate) fn status(&self) -> Status {
        let next = match self.due() {
            Some(_) => Next::Collect,
            None if self.tickets.is_empty() => Next::Idle,
            None => Next::Turn(self.cursor),
        };
        let is_open = self.turned == 0 || self.engine.joins_anywhere();
        let room = if is_open { self.tickets.room(self.engine.capacity()) } else { 0 };
        Status { next, room: room as u32 }
    }

    /// Takes a frame's queries, for which there is room.
    pub(crate) fn admit(&mut self, ticket: Ticket, digests: &[Digest]) {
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

        let outcome = self.pass(tags, input, scratch);
        self.dictionary.erase(bytemuck::cast_slice_mut(scratch));
        outcome
    }

    fn pass(
        &mut self,
        tags: &[ChunkTag],
        input: &mut dyn Input,
        scratch: &mut [Line],
    ) -> Result<(), Fault> {
        for tag in tags {
            let chunk = &mut scratch[..self.dictionary.chunk_len(self.cursor) / size_of::<Line>()];
            input.copy_to(bytemuck::cast_slice_mut(chunk));
            self.dictionary.decrypt(self.cursor, bytemuck::cast_slice_mut(chunk));
            // Checking the tag destroys the chunk, so to check first would take a second copy.
            // This order is safe: the scan does the same whatever the chunk holds, and the cursor
            // passes only a chunk that checks out.
            self.engine.scan(chunk);
            if !self.dictionary.is_genuine(self.cursor, bytemuck::cast_slice_mut(chunk), tag) {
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

    /// The oldest frame, once it has seen a whole cycle.
    pub(crate) fn due(&self) -> Option<Ticket> {
        self.tickets.due(self.turned)
    }

    /// Takes out the frame that is due.
    pub(crate) fn answer(&mut self, verdicts: &mut [Verdict]) {
        self.engine.answer(verdicts);
        self.tickets.pop();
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
