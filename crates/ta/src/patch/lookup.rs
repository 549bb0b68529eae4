//! Looks queries up in a patch, a run at a time, and puts what it finds in place of the base's answers.
//!
//! An observer learns the size of the patch and the number of queries.

use alloc::boxed::Box;
use core::iter::repeat_n;

use circlegame_core::Digest;
use circlegame_core::header::SignedHeader;
use circlegame_core::patch::{PatchTable, State, order_len};
use circlegame_oblivious::blocks::{below, choose};
use circlegame_oblivious::{Gather, Line, Reach, Secret, SecretVec, Verdict};

use crate::records::Records;
use crate::{Fault, Kernel};

/// The most queries in one gather. Its networks then stay in the cache.
const LONGEST_RUN: usize = 4096;

/// A patch is refused unless it leaves room for a run of this many.
const SHORTEST_RUN: usize = 64;

/// A query's digest, slot and difference, and its part of the gather.
const RUN_COST: usize = 128;

pub(crate) struct PatchLookup {
    pub(super) header: SignedHeader,
    pub(super) body: SecretVec<Line>,
    table: PatchTable,
    gather: Gather,
    /// The queries that have not been looked up yet. They wait, so that small frames share a gather.
    run: SecretVec<Secret<Digest>>,
    run_len: usize,
    /// For each of those, its slot, and the bits in which the digest there differs from its own.
    slots: SecretVec<Secret<u32>>,
    differences: SecretVec<Secret<u32>>,
    /// The record of each query that has been looked up. It is zeros unless the patch has its digest.
    found: SecretVec<Secret<u32>>,
    capacity: usize,
    /// The queries since none was in flight, and those of them that have been answered.
    admitted: usize,
    answered: usize,
}

impl PatchLookup {
    /// With an empty body, in at most `memory` bytes.
    pub(super) fn new(
        header: SignedHeader,
        table: PatchTable,
        kernel: Kernel,
        memory: usize,
    ) -> Result<Box<Self>, Fault> {
        let (region, body_len) = (table.region(), table.layout().body_len() as usize);
        let work = |run| run * RUN_COST + Gather::least_memory(region, Reach::Slot, 1);
        // The runs get half of what is left, and the records the other half.
        let half = memory.saturating_sub(body_len) / 2;
        let mut run_lens = (SHORTEST_RUN.ilog2()..=LONGEST_RUN.ilog2()).map(|power| 1 << power);
        let Some(run_len) = run_lens.rfind(|run| work(*run) <= half) else {
            let needed = (body_len + 2 * work(SHORTEST_RUN)).div_ceil(1 << 10) as u32;
            return Err(Fault::NoRoomForPatch { needed, free: (memory >> 10) as u32 });
        };
        let halvings = table.record_words().next_power_of_two().ilog2();
        let capacity = ((half / size_of::<u32>()) >> halvings).min(Gather::MAX_BATCH);
        let own = run_len * (size_of::<Digest>() + 2 * size_of::<u32>());
        Ok(Box::new(Self {
            header,
            body: SecretVec::with_capacity(body_len / size_of::<Line>())?,
            table,
            gather: Gather::new(kernel, region, Reach::Slot, run_len, half - own)?,
            run: SecretVec::with_capacity(run_len)?,
            run_len,
            slots: SecretVec::with_capacity(run_len)?,
            differences: SecretVec::with_capacity(run_len)?,
            found: SecretVec::with_capacity(capacity * table.record_words())?,
            capacity,
            admitted: 0,
            answered: 0,
        }))
    }

    pub(crate) fn header(&self) -> &SignedHeader {
        &self.header
    }

    /// The most queries in flight at once.
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The queries that can join now.
    pub(crate) fn room(&self) -> usize {
        self.capacity - self.admitted
    }

    pub(crate) fn admit(&mut self, mut digests: &[Secret<Digest>]) {
        self.admitted += digests.len();
        while !digests.is_empty() {
            let next;
            (next, digests) = digests.split_at(digests.len().min(self.run_len - self.run.len()));
            self.run.extend(next.iter().copied());
            if self.run.len() == self.run_len {
                self.look_up_run();
            }
        }
    }

    /// Corrects the base's answers to the oldest queries.
    #[inline(never)]
    pub(crate) fn apply(&mut self, out: &mut Records) {
        if self.answered + out.count() > self.admitted - self.run.len() {
            self.look_up_run();
        }
        let (words, fields) = (self.table.record_words(), self.header.fields());
        let value_end = 1 + usize::from(fields.value_len - order_len(fields));
        for number in 0..out.count() {
            let found = &self.found[(self.answered + number) * words..][..words];
            let found: &[Secret<u8>] = Secret::cast_slice(found);
            let (answer, order) = out.record(number).split_at_mut(value_end);
            let keeps_base = below((found[0] & State::REPLACES).as_u32(), answer[0].as_u32());
            for (own, new) in answer.iter_mut().zip(found) {
                *own = choose(keeps_base, own.as_u32(), new.as_u32()).as_u8();
            }
            answer[0] &= State::LISTED;
            order.iter_mut().zip(&found[value_end..]).for_each(|(own, new)| *own = *new);
        }
        self.answered += out.count();
        if self.answered == self.admitted {
            self.clear();
        }
    }

    /// Erases all queries.
    pub(crate) fn clear(&mut self) {
        self.run.clear();
        self.found.clear();
        (self.admitted, self.answered) = (0, 0);
    }

    #[inline(never)]
    fn look_up_run(&mut self) {
        let Self { body, table, gather, run, slots, differences, found, .. } = self;
        let (spreader, lines, words) =
            (table.spreader(), table.region().lines(), table.record_words());
        let mut read =
            |region: usize, slots: &[Secret<u32>], take: &mut dyn FnMut(&[Secret<u32>])| {
                if region == 0 {
                    gather.prepare(slots.len());
                }
                gather.plan(&|_, requests| requests.copy_from_slice(slots));
                gather.scan(Secret::slice(&body[region * lines..][..lines]));
                gather.finish(&mut |_, [held, _]| take(held));
            };

        // Until there are differences, their room holds the buckets.
        differences.extend(run.iter().map(|digest| table.bucket(spreader.query_key(*digest))));
        read(0, differences, &mut |displacements| {
            let each = run.iter().zip(displacements);
            slots.extend(each.map(|(digest, by)| table.slot(spreader.query_key(*digest), *by)));
        });
        differences.reset(run.len());
        for word in 0..PatchTable::DIGEST_WORDS {
            read(1 + word, slots, &mut |held| {
                for ((difference, held), digest) in differences.iter_mut().zip(held).zip(run.iter())
                {
                    *difference |=
                        *held ^ digest.split::<u32, { PatchTable::DIGEST_WORDS }>()[word];
                }
            });
        }
        let first = found.len();
        found.extend(repeat_n(Secret::new(0), run.len() * words));
        for word in 0..words {
            read(1 + PatchTable::DIGEST_WORDS + word, slots, &mut |held| {
                for (query, (difference, held)) in differences.iter().zip(held).enumerate() {
                    let is_own = Verdict::equal(*difference, Secret::new(0));
                    found[first + query * words + word] = *held & is_own.mask();
                }
            });
        }
        gather.wipe();
        run.clear();
        slots.clear();
        differences.clear();
    }
}
