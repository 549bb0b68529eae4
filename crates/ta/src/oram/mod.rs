//! Cuckoo-on-ORAM: a query reads its slots in each region from trees that the host holds encrypted.

mod grove;
mod planting;
mod preset;

use alloc::vec::Vec;

use bytemuck::Zeroable;
use circlegame_core::Digest;
use circlegame_core::encoding::{Cuckoo, Probed};
use circlegame_core::hashing::Key;
use circlegame_oblivious::{Gather, Kernel, Line, SecretVec, Verdict, wipe};
use grove::{Errand, Grove, Task};
pub(crate) use planting::Planting;
use preset::Packing;

use crate::boundary::{Next, Status};
use crate::budget::Budget;
use crate::load::Keyed;
use crate::orders::Orders;
use crate::tickets::{Ticket, Tickets};
use crate::{Fault, Input};

const MAX_REGIONS: usize = Cuckoo::REGIONS;

const PER_QUERY: usize = size_of::<Key>() + size_of::<Verdict>();

/// A dictionary in its trees.
pub(crate) struct Trees {
    dictionary: Keyed,
    /// A cuckoo table, or a paired one. A pair lies in one row, and so in one block.
    table: Probed,
    packing: Packing,
    kernel: Kernel,
    grove: Grove,
    /// The bytes that it takes in service.
    memory: usize,
}

/// Trees in service. Queries join at any time, and are looked up one after another.
///
/// The digests and verdicts are secret. An observer learns how many there are, and sees one random
/// path for each in every tree.
pub(crate) struct Lookups {
    trees: Trees,
    tickets: Tickets,
    queue: Queue,
}

/// Query number `n` lies at `n` modulo the capacity, which is a power of two.
struct Queue {
    keys: SecretVec<Key>,
    verdicts: SecretVec<Verdict>,
    admitted: u64,
    /// For each region, the queries whose slots have been read.
    read: [u64; MAX_REGIONS],
    answered: u64,
}

impl Queue {
    fn place(&self, query: u64) -> usize {
        query as usize & (self.keys.len() - 1)
    }
}

impl Lookups {
    pub(crate) fn new(trees: Trees, budget: Budget) -> Result<Self, Fault> {
        let capacity = capacity(budget);
        let (keys, verdicts) = (SecretVec::zeroed(capacity)?, SecretVec::zeroed(capacity)?);
        let queue = Queue { keys, verdicts, admitted: 0, read: [0; _], answered: 0 };
        Ok(Self { trees, tickets: Tickets::new(budget.frames.min(capacity))?, queue })
    }

    /// The bytes of the queue.
    fn memory(budget: Budget) -> usize {
        capacity(budget) * PER_QUERY
    }

    /// The bytes of the engine's budget that are in use.
    pub(crate) fn taken(&self) -> usize {
        self.trees.memory
    }

    pub(crate) fn dictionary(&self) -> &Keyed {
        &self.trees.dictionary
    }

    pub(crate) fn capacity(&self) -> usize {
        self.queue.keys.len()
    }

    pub(crate) fn status(&self) -> Status {
        let next = match self.due() {
            Some(_) => Next::Collect,
            None if self.tickets.is_empty() => Next::Idle,
            None => Next::Walk,
        };
        Status { next, room: self.tickets.room(self.capacity()) as u32 }
    }

    /// Takes a frame's queries, for which there is room.
    #[inline(never)]
    pub(crate) fn admit(&mut self, ticket: Ticket, digests: &[Digest]) {
        let (queue, spreader) = (&mut self.queue, self.trees.table.grid().spreader());
        for digest in digests {
            let place = queue.place(queue.admitted);
            queue.keys[place] = spreader.key(digest);
            queue.admitted += 1;
        }
        self.tickets.push(ticket, queue.admitted);
    }

    /// Moves the queries along by a path in each region. After an error, it must be dropped.
    #[inline(never)]
    pub(crate) fn walk(
        &mut self,
        input: &mut dyn Input,
        scratch: &mut [Line],
        reply: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let Trees { table, packing, kernel, grove, .. } = &mut self.trees;
        let mut errand =
            Looking { table, packing, kernel: *kernel, queue: &mut self.queue, scratch };
        grove.walk(&mut errand, input, &mut Orders::new(reply))
    }

    /// The oldest frame, once its paths have all been read. The last one also waits until they are
    /// written back, so that an idle engine owes the host nothing.
    pub(crate) fn due(&self) -> Option<Ticket> {
        let done = |(region, read): (usize, &u64)| {
            read - u64::from(*read == self.queue.admitted && self.trees.grove.is_busy(region))
        };
        self.tickets.due(
            self.queue.read[..self.trees.table.grid().regions()]
                .iter()
                .enumerate()
                .map(done)
                .min()?,
        )
    }

    /// Takes out the frame that is due, and erases its queries.
    pub(crate) fn answer(&mut self, verdicts: &mut [Verdict]) {
        let queue = &mut self.queue;
        for verdict in verdicts {
            let place = queue.place(queue.answered);
            *verdict = core::mem::replace(&mut queue.verdicts[place], Verdict::NO);
            queue.keys[place] = Key::zeroed();
            queue.answered += 1;
        }
        self.tickets.pop();
    }
}

/// The queue takes up to a sixteenth of the memory.
fn capacity(budget: Budget) -> usize {
    1 << (budget.engine / 16 / PER_QUERY).clamp(1, Gather::MAX_BATCH).ilog2()
}

struct Looking<'a> {
    table: &'a Probed,
    packing: &'a Packing,
    kernel: Kernel,
    queue: &'a mut Queue,
    scratch: &'a mut [Line],
}

impl Errand for Looking<'_> {
    fn next(&mut self, region: usize) -> Task {
        if self.queue.read[region] == self.queue.admitted {
            return Task::Rest;
        }
        let key = self.queue.keys[self.queue.place(self.queue.read[region])];
        let (block, _) = self.packing.locate(self.table.grid().position(key, region));
        Task::Access(block)
    }

    fn visit(&mut self, region: usize, block: &mut [u8]) {
        let place = self.queue.place(self.queue.read[region]);
        let (key, verdict) = (self.queue.keys[place], &mut self.queue.verdicts[place]);
        let lines = &mut self.scratch[..block.len().div_ceil(size_of::<Line>())];
        bytemuck::cast_slice_mut(lines)[..block.len()].copy_from_slice(block);
        for probe in self.table.probes_in(region) {
            let (_, bit) = self.packing.locate(self.table.position(key, probe));
            let slot = self.packing.slot(self.kernel, lines, bit);
            *verdict |= Verdict::equal(slot, self.table.grid().fingerprint(key));
        }
        wipe(lines);
        self.queue.read[region] += 1;
    }
}
