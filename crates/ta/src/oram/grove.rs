//! One ORAM for each region, and their traffic with the host.

use alloc::vec::Vec;

use circlegame_oram::{Config, Error, Machine, Step};
use zeroize::Zeroizing;

use super::MAX_REGIONS;
use crate::boundary::ChunkTag;
use crate::orders::{MAX_FETCH_LEN, ORDER_LEN, Order, Orders};
use crate::{Fault, Input, Tee};

/// What the ORAMs are used for: to load them, or to look queries up.
pub(super) trait Errand {
    /// What to do next in a region whose ORAM is idle.
    fn next(&mut self, region: usize) -> Task;

    /// Gets the block of the last [`Task::Access`].
    fn visit(&mut self, region: usize, block: &mut [u8]);

    /// Gets the tag and the chunk of the last [`Task::Chunk`].
    fn take_chunk(&mut self, _region: usize, _input: &mut dyn Input) -> Result<(), Fault> {
        Err(Fault::OutOfOrder)
    }
}

pub(super) enum Task {
    /// Access the block with this secret number.
    Access(u32),
    /// Fetch the chunk with this number and length.
    Chunk(u64, usize),
    Rest,
}

/// After any error it must be dropped, since the host may have seen a path that was not replaced.
pub(super) struct Grove {
    machines: Vec<Machine>,
    /// The bytes of storage that each takes.
    region_len: u64,
    /// The regions for which the last reply asked the host to bring something.
    waiting: [bool; MAX_REGIONS],
    /// The length of all that it must bring.
    expected: usize,
    /// The region that goes first: the one at which the last reply was full. The waiting ones then
    /// keep their order.
    first: usize,
}

impl Grove {
    pub(super) fn new(config: &Config, regions: usize, tee: &mut impl Tee) -> Result<Self, Fault> {
        let machine = |_| {
            let mut seed = Zeroizing::new([0; 32]);
            tee.fill_random(&mut *seed)?;
            Machine::new(config, &seed).map_err(fault)
        };
        Ok(Self {
            machines: (0..regions).map(machine).collect::<Result<_, _>>()?,
            region_len: config.storage_len().map_err(fault)?,
            waiting: [false; MAX_REGIONS],
            expected: 0,
            first: 0,
        })
    }

    pub(super) fn storage_len(&self) -> u64 {
        self.region_len * self.machines.len() as u64
    }

    /// Whether a region has an access under way.
    pub(super) fn is_busy(&self, region: usize) -> bool {
        self.machines[region].step() != Ok(Step::Idle)
    }

    /// Takes what the host was asked to bring, and moves each region on as far as a reply allows.
    pub(super) fn walk(
        &mut self,
        errand: &mut impl Errand,
        input: &mut dyn Input,
        orders: &mut Orders,
    ) -> Result<(), Fault> {
        if input.remaining() != core::mem::take(&mut self.expected) {
            return Err(Fault::BadPath);
        }
        let (first, mut full_at) = (self.first, None);
        for region in (first..self.machines.len()).chain(0..first) {
            if core::mem::take(&mut self.waiting[region]) {
                if self.is_busy(region) {
                    self.machines[region].read(|bucket| input.copy_to(bucket)).map_err(fault)?;
                } else {
                    errand.take_chunk(region, input)?;
                }
            }
            if full_at.is_none() && !self.advance(region, errand, orders).map_err(fault)? {
                full_at = Some(region);
            }
        }
        self.first = full_at.unwrap_or(first);
        Ok(())
    }

    /// Runs a region until it waits or rests. False if the reply fills up before that.
    fn advance(
        &mut self,
        region: usize,
        errand: &mut impl Errand,
        orders: &mut Orders,
    ) -> Result<bool, Error> {
        let (machine, start) = (&mut self.machines[region], region as u64 * self.region_len);
        let may_ask = |orders: &Orders, count: usize, len: usize| {
            orders.has_room(count * ORDER_LEN) && self.expected + count * len <= MAX_FETCH_LEN
        };
        self.expected += loop {
            match machine.step()? {
                Step::Visit => machine.visit(|block| errand.visit(region, block))?,
                Step::Write { offset, len } if orders.has_room(ORDER_LEN + len) => {
                    orders.push(Order::Store(start + offset, machine.write()?));
                }
                Step::Read(path) if may_ask(orders, path.offsets().len(), path.bucket_len()) => {
                    let len = path.bucket_len();
                    path.offsets().for_each(|at| orders.push(Order::Fetch(start + at, len)));
                    break path.offsets().len() * len;
                }
                Step::Write { .. } | Step::Read(_) => return Ok(false),
                Step::Idle => match errand.next(region) {
                    Task::Access(block) => machine.begin(block)?,
                    Task::Chunk(index, len) if may_ask(orders, 1, size_of::<ChunkTag>() + len) => {
                        orders.push(Order::Chunk(index));
                        break size_of::<ChunkTag>() + len;
                    }
                    Task::Chunk(..) => return Ok(false),
                    Task::Rest => return Ok(true),
                },
            }
        };
        self.waiting[region] = true;
        Ok(true)
    }
}

pub(super) fn fault(error: Error) -> Fault {
    match error {
        Error::OutOfMemory => Fault::OutOfMemory,
        Error::Overflow => Fault::Overflow,
        _ => Fault::BadPath,
    }
}
