//! Makes the next epoch's copies from the dictionary's chunks, in short steps.
//!
//! The steps, and what each asks of the host, follow from the plan alone.

use alloc::vec::Vec;
use core::ops::Range;

use circlegame_core::layout::Layout;
use circlegame_oblivious::blocks::{Mask, below};
use circlegame_oblivious::{Kernel, LANES, Line, Secret, SecretVec, count_below, declassify};
use ring::hmac;
use zeroize::Zeroizing;

use super::copy::{Labels, RegionCopy};
use super::plan::{LABEL_RUN, Plan};
use super::planes::{FILLER, LABELS, NUMBERS, Planes};
use crate::boundary::Need;
use crate::engines::check_overflow;
use crate::engines::oram::{Packing, RegionCursor};
use crate::exchange::Exchange;
use crate::storage::{Medium, PAGE_LEN};
use crate::{Fault, Tee};

/// The most lines that one step labels, and the most pages that one reads.
const LABELLED_LINES: usize = 256;
const READ_PAGES: u32 = 128;

/// About what each thing takes beside packing a block, so that queries can share the work evenly.
const LABELLED_LINE_WORK: u64 = 16;
const SORTED_LINE_WORK: u64 = 2;
const PAGE_WORK: u64 = 64;

/// The sort that the planes are being used for.
#[derive(Clone, Copy)]
enum Round {
    Batch(u32),
    Part(u32),
}

#[derive(Clone, Copy)]
enum Phase {
    /// Packs a batch's blocks, from this slot on.
    Pack(usize),
    /// Labels its records and then its fillers, from this line on.
    Label(usize),
    /// Reads a part's pieces, from here on. The host has been asked for that many pages.
    Collect(PiecePage, u32),
    /// Sorts this plane.
    Sort(usize),
    /// Writes a batch's pieces, from here on.
    Deal(PiecePage),
    /// Writes a part's pages, from this slot on.
    Store(usize),
    Done,
}

/// One page of one of a round's pieces.
#[derive(Clone, Copy, Default)]
struct PiecePage {
    piece: u32,
    page: u32,
}

impl PiecePage {
    #[inline(always)]
    fn slots(self, plan: &Plan) -> Range<usize> {
        let piece = (self.piece * plan.piece_len) as usize;
        let start = piece + self.page as usize * plan.piece_page_len;
        start..(start + plan.piece_page_len).min(piece + plan.piece_len as usize)
    }

    /// Moves on by at most the rest of the piece.
    #[inline(always)]
    fn advance(&mut self, pages: u32, plan: &Plan) {
        self.page += pages;
        if self.page == plan.piece_pages {
            *self = Self { piece: self.piece + 1, page: 0 };
        }
    }
}

pub(super) struct Shuffle {
    plan: Plan,
    packing: Packing,
    kernel: Kernel,
    seed: hmac::Key,
    /// The epoch that the copies are for.
    epoch: u32,
    copies: Vec<RegionCopy>,
    region: usize,
    round: Round,
    phase: Phase,
    work: u64,
    cursor: RegionCursor,
    block: SecretVec<Secret<u32>>,
    planes: Planes,
    /// The first label after each part.
    ends: SecretVec<Secret<Line>>,
    /// For each part, the batch's records up to its end, and then its fillers up to there.
    counts: SecretVec<Secret<Line>>,
}

impl Shuffle {
    /// With the copies in service.
    #[inline(always)]
    pub(super) fn memory(plan: &Plan, layout: Layout, packing: &Packing) -> usize {
        let copy = size_of::<RegionCopy>() + plan.copy_pages() * size_of::<u32>();
        let tallies = 2 * (plan.parts as usize + LANES) * size_of::<u32>();
        2 * plan.regions * copy
            + tallies
            + RegionCursor::memory(layout, packing)
            + Planes::memory(plan)
    }

    /// Starts on the copies of epoch 1. It also returns the empty ones of epoch 0.
    pub(super) fn new(
        plan: Plan,
        layout: Layout,
        packing: Packing,
        kernel: Kernel,
        tee: &mut dyn Tee,
    ) -> Result<(Self, Vec<RegionCopy>), Fault> {
        let mut seed = Zeroizing::new([0; 32]);
        tee.fill_random(&mut *seed)?;
        let seed = hmac::Key::new(hmac::HMAC_SHA256, &*seed);
        let copies = |epoch: u32| {
            (0..plan.regions)
                .map(|region| RegionCopy::new(&plan, &seed, epoch, region))
                .collect::<Result<Vec<_>, _>>()
        };
        let (empty, copies) = (copies(0)?, copies(1)?);
        let lines = (plan.parts as usize).div_ceil(LANES);
        let mut ends = SecretVec::zeroed(lines)?;
        for (end, next) in Secret::cast_slice_mut(&mut ends).iter_mut().zip(1..=plan.parts) {
            *end = Secret::new(plan.first_label(next));
        }
        let shuffle = Self {
            plan,
            packing,
            kernel,
            seed,
            epoch: 1,
            copies,
            region: 0,
            round: Round::Batch(0),
            phase: Phase::Pack(0),
            work: 0,
            cursor: RegionCursor::new(layout, &packing, 0)?,
            block: SecretVec::zeroed(plan.words)?,
            planes: Planes::new(&plan, kernel)?,
            ends,
            counts: SecretVec::zeroed(lines)?,
        };
        Ok((shuffle, empty))
    }

    /// `None` once the copies are ready.
    #[inline(always)]
    pub(super) fn need(&self) -> Option<Need> {
        match self.phase {
            Phase::Done => None,
            Phase::Pack(_) => self.cursor.need(&self.packing).or(Some(Need::Nothing)),
            Phase::Collect(_, 1..) => Some(Need::Storage),
            _ => Some(Need::Nothing),
        }
    }

    /// The work that it has done, and all that it has to do.
    #[inline(always)]
    pub(super) fn progress(&self) -> [u64; 2] {
        let Plan { blocks, batches, parts, lines, regions, .. } = self.plan;
        let planes = u64::from(batches + parts) * self.planes.count as u64;
        let per_line = u64::from(batches) * LABELLED_LINE_WORK + planes * SORTED_LINE_WORK;
        let pages = 2 * self.plan.piece_page(batches, 0) + self.plan.copy_pages() as u64;
        [
            self.work,
            regions as u64 * (u64::from(blocks) + lines as u64 * per_line + pages * PAGE_WORK),
        ]
    }

    /// Trades the ready copies for the spent ones, and starts to make those anew. Returns the epoch of
    /// the ready ones.
    #[inline(never)]
    pub(super) fn trade(&mut self, spent: &mut Vec<RegionCopy>) -> Result<u32, Fault> {
        debug_assert_eq!(self.progress(), [self.work; 2]);
        core::mem::swap(&mut self.copies, spent);
        // No key may come twice. The host then starts the engine afresh.
        self.epoch = self.epoch.checked_add(1).ok_or(Fault::Overflow)?;
        for (region, copy) in self.copies.iter_mut().enumerate() {
            copy.renew(&self.seed, self.epoch, region);
        }
        self.work = 0;
        self.phase = self.start_region(0);
        Ok(self.epoch - 1)
    }

    /// After an error it must be dropped.
    #[inline(never)]
    pub(super) fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let (Round::Batch(number) | Round::Part(number)) = self.round;
        self.phase = match self.phase {
            Phase::Pack(slot) => self.pack(number, slot, host)?,
            Phase::Label(line) => self.label(number, line)?,
            Phase::Collect(from, 0) => self.ask(number, from, host),
            Phase::Collect(from, asked) => self.collect(number, from, asked, host)?,
            Phase::Sort(plane) => self.sort(plane),
            Phase::Deal(from) => self.deal(number, from, host),
            Phase::Store(slot) => self.store(number, slot, host)?,
            Phase::Done => return Err(Fault::OutOfOrder),
        };
        Ok(())
    }

    #[inline(always)]
    fn start_region(&mut self, region: usize) -> Phase {
        if region == self.plan.regions {
            return Phase::Done;
        }
        (self.region, self.round) = (region, Round::Batch(0));
        self.cursor.restart(&self.packing, region);
        Phase::Pack(0)
    }

    fn pack(&mut self, batch: u32, mut slot: usize, host: &mut Exchange) -> Result<Phase, Fault> {
        // What a bad chunk left in the planes cannot be taken back, so it is as fatal as a bad page.
        host.lend_chunks(|chunk| self.cursor.keep(chunk)).map_err(|_| Fault::BadPage)?;
        let len = self.plan.batch(batch).len();
        while slot < len && self.cursor.block(&self.packing).is_some() {
            if self.cursor.pack(&self.packing, &mut self.block) {
                self.planes.set_block(slot, &self.block);
                (slot, self.work) = (slot + 1, self.work + 1);
            }
        }
        // A dummy's block is never used, so it is whatever its slot held.
        if slot < len && !self.cursor.is_at_end(&self.packing) {
            return Ok(Phase::Pack(slot));
        }
        let lines = self.counts.len();
        self.counts.reset(lines);
        Ok(Phase::Label(0))
    }

    fn label(&mut self, batch: u32, first: usize) -> Result<Phase, Fault> {
        let (plan, records) = (&self.plan, self.plan.batch(batch));
        let record_lines = records.len() / LANES;
        let are_records = first < record_lines;
        let end = (first + LABELLED_LINES).min(if are_records { record_lines } else { plan.lines });
        let [labels, numbers] =
            self.planes.labels_and_numbers().map(|plane| &mut plane[first..end]);
        let count_from = |numbers: &mut [Secret<Line>], start: u32| {
            let words = Secret::cast_slice_mut(numbers).iter_mut();
            words.zip(start..).for_each(|(word, number)| *word = Secret::new(number));
        };

        if are_records {
            let start = records.start + (first * LANES) as u32;
            count_from(numbers, start);
            let runs: &mut [Labels] = labels.as_chunks_mut().0;
            for (labels, run) in runs.iter_mut().zip(start / LABEL_RUN..) {
                self.copies[self.region].labels(plan, Secret::new(run), labels);
            }
            count_below(self.kernel, Secret::cast_slice(labels), &self.ends, &mut self.counts);
            if end == record_lines {
                count_fillers(plan, Secret::cast_slice_mut(&mut self.counts))?;
            }
        } else {
            // A filler's part is the number of parts that the fillers before it have filled.
            count_from(numbers, ((first - record_lines) * LANES) as u32 + 1);
            Secret::cast_slice_mut(labels).fill(Secret::new(0u32));
            let filled = &Secret::cast_slice(&self.counts)[..plan.parts as usize];
            count_below(self.kernel, filled, numbers, labels);
            for part in Secret::cast_slice_mut::<u32>(labels) {
                *part = (*part << plan.part_shift).wrapping_add(plan.first_label(0));
            }
            Secret::cast_slice_mut(numbers).fill(Secret::new(FILLER));
        }
        self.work += (end - first) as u64 * LABELLED_LINE_WORK;
        Ok(if end < plan.lines { Phase::Label(end) } else { Phase::Sort(LABELS) })
    }

    fn sort(&mut self, plane: usize) -> Phase {
        self.planes.sort(plane);
        self.work += self.plan.lines as u64 * SORTED_LINE_WORK;
        match self.round {
            _ if plane + 1 < self.planes.count => Phase::Sort(plane + 1),
            Round::Batch(_) => Phase::Deal(PiecePage::default()),
            Round::Part(_) => {
                let labels = Secret::cast_slice_mut(self.planes.words(LABELS));
                let reason = "sorted labels say nothing of whose they are";
                declassify(Secret::expose_slice_mut(labels, reason), reason);
                Phase::Store(0)
            }
        }
    }

    fn deal(&mut self, batch: u32, mut at: PiecePage, host: &mut Exchange) -> Phase {
        let plan = &self.plan;
        while at.piece < plan.parts {
            if !host.storage.can_write(PAGE_LEN) {
                return Phase::Deal(at);
            }
            let number = plan.piece_page(batch, at.piece) + u64::from(at.page);
            self.copies[self.region].write(number, host, &|page| {
                self.planes.export(LABELS, at.slots(plan), plan.piece_page_len, page);
            });
            at.advance(1, plan);
            self.work += PAGE_WORK;
        }
        let phase;
        (self.round, phase) = match batch + 1 < plan.batches {
            true => (Round::Batch(batch + 1), Phase::Pack(0)),
            false => (Round::Part(0), Phase::Collect(PiecePage::default(), 0)),
        };
        phase
    }

    fn ask(&self, part: u32, from: PiecePage, host: &mut Exchange) -> Phase {
        let (plan, mut at, mut asked) = (&self.plan, from, 0);
        while at.piece < plan.batches && asked < READ_PAGES {
            let pages = (plan.piece_pages - at.page).min(READ_PAGES - asked);
            let first = plan.piece_page(at.piece, part) + u64::from(at.page);
            host.storage.read(Medium::Disk, first * PAGE_LEN as u64, pages as usize * PAGE_LEN);
            at.advance(pages, plan);
            asked += pages;
        }
        Phase::Collect(from, asked)
    }

    fn collect(
        &mut self,
        part: u32,
        mut at: PiecePage,
        asked: u32,
        host: &mut Exchange,
    ) -> Result<Phase, Fault> {
        let plan = &self.plan;
        if host.storage.received() != asked as usize * PAGE_LEN {
            return Err(Fault::BadPage);
        }
        for _ in 0..asked {
            let number = plan.piece_page(at.piece, part) + u64::from(at.page);
            self.copies[self.region].read(number, host, &mut |page| {
                self.planes.import(at.slots(plan), plan.piece_page_len, page);
            })?;
            at.advance(1, plan);
            self.work += PAGE_WORK;
        }
        if at.piece < plan.batches {
            return Ok(Phase::Collect(at, 0));
        }
        let [labels, numbers] = self.planes.labels_and_numbers().map(Secret::cast_slice_mut::<u32>);
        numbers[(plan.batches * plan.piece_len) as usize..].fill(Secret::new(FILLER));
        // Each filler's label becomes zero.
        for (label, number) in labels.iter_mut().zip(numbers) {
            *label &= (*number >> 31).wrapping_sub(1);
        }
        Ok(Phase::Sort(LABELS))
    }

    fn store(&mut self, part: u32, mut slot: usize, host: &mut Exchange) -> Result<Phase, Fault> {
        let (plan, copy) = (&self.plan, &mut self.copies[self.region]);
        let labels = |planes: &mut Planes, slot: usize| {
            planes.words(LABELS).get(slot).map_or(0, |label| label.expose("they are sorted"))
        };
        while copy.directory.len() < ((part + 1) * plan.part_pages) as usize {
            if !host.storage.can_write(PAGE_LEN) {
                return Ok(Phase::Store(slot));
            }
            // Records with one label must share a page. The fillers all have one, so none gets in.
            let mut end = slot + plan.page_len;
            let next = labels(&mut self.planes, end);
            while end > slot && labels(&mut self.planes, end - 1) == next {
                end -= 1;
            }
            copy.write(copy.next_page(), host, &|page| {
                self.planes.export(NUMBERS, slot..end, plan.page_len, page)
            });
            // An empty page repeats the one before, which a search finds first.
            let last = if end > slot { Some(labels(&mut self.planes, end - 1)) } else { None };
            copy.directory.push(last.or(copy.directory.last().copied()).unwrap_or(0));
            (slot, self.work) = (end, self.work + PAGE_WORK);
        }
        if labels(&mut self.planes, slot) != 0 {
            return Err(Fault::Overflow);
        }
        if part + 1 == plan.parts {
            return Ok(self.start_region(self.region + 1));
        }
        self.round = Round::Part(part + 1);
        Ok(Phase::Collect(PiecePage::default(), 0))
    }
}

/// Turns the records up to each part's end into the fillers up to there.
#[inline(always)]
fn count_fillers(plan: &Plan, counts: &mut [Secret<u32>]) -> Result<(), Fault> {
    let (mut before, mut overflow) = (Secret::new(0), Mask::NO);
    for (count, pieces) in counts.iter_mut().zip(1..=plan.parts) {
        overflow |= below(plan.piece_len, count.wrapping_sub(before));
        (before, *count) = (*count, Secret::new(pieces * plan.piece_len).wrapping_sub(*count));
    }
    check_overflow(overflow)
}
