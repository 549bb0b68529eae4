//! One ORAM for each region, and their traffic with the host's storage.

use alloc::vec::Vec;

use circlegame_core::encoding::Cuckoo;
use circlegame_oblivious::Secret;
use circlegame_oram::{Config, Error, Machine, Step};
use zeroize::Zeroizing;

use crate::storage::{HostStorage, Medium};
use crate::{Fault, Tee};

pub(in crate::engines) const MAX_REGIONS: usize = Cuckoo::REGIONS;

/// The accesses to make in each region: a load's writes, or the queries' reads.
pub(in crate::engines) trait Accesses {
    /// The secret number of the next block. Whether there is one is public.
    fn next(&mut self, region: usize) -> Option<Secret<u32>>;

    /// Reads or changes that block.
    fn visit(&mut self, region: usize, block: &mut [Secret<u8>]);
}

/// After any error it must be dropped, since the host may have seen a path that was not replaced.
pub(in crate::engines) struct RegionOrams {
    machines: Vec<Machine>,
    /// Where the first starts in the host's memory.
    start: u64,
    /// The bytes of storage that each takes.
    region_len: u64,
    /// The regions for which the last step asked the host for a path.
    waiting: [bool; MAX_REGIONS],
    /// The bytes of those paths.
    expected: usize,
    /// The region that goes first: the one at which the last reply was full. The waiting ones then
    /// keep their order.
    first: usize,
}

impl RegionOrams {
    pub(in crate::engines) fn new(
        config: &Config,
        regions: usize,
        start: u64,
        tee: &mut dyn Tee,
    ) -> Result<Self, Fault> {
        let machine = |_| {
            let mut seed = Zeroizing::new([0; 32]);
            tee.fill_random(&mut *seed)?;
            Ok::<_, Fault>(Machine::new(config, &seed)?)
        };
        Ok(Self {
            machines: (0..regions).map(machine).collect::<Result<_, _>>()?,
            start,
            region_len: config.storage_len()?,
            waiting: [false; MAX_REGIONS],
            expected: 0,
            first: 0,
        })
    }

    /// Where the last ends.
    pub(in crate::engines) fn end(&self) -> u64 {
        self.start + self.region_len * self.machines.len() as u64
    }

    /// Whether a region has an access under way.
    pub(in crate::engines) fn is_busy(&self, region: usize) -> bool {
        self.machines[region].step() != Ok(Step::Idle)
    }

    /// Takes the paths that the host has read, and moves each region on as far as a reply allows.
    pub(in crate::engines) fn step(
        &mut self,
        accesses: &mut dyn Accesses,
        storage: &mut HostStorage,
    ) -> Result<(), Fault> {
        if storage.received() != self.expected {
            return Err(Fault::BadPath);
        }
        let mut full_at = None;
        for region in (self.first..self.machines.len()).chain(0..self.first) {
            if core::mem::take(&mut self.waiting[region]) {
                self.machines[region].read(|bucket| storage.receive(bucket))?;
            }
            if full_at.is_none() && !self.advance(region, accesses, storage)? {
                full_at = Some(region);
            }
        }
        self.first = full_at.unwrap_or(self.first);
        self.expected = storage.requested();
        Ok(())
    }

    /// Runs a region until it waits for a path or has no access left. False if the reply fills up
    /// before that.
    fn advance(
        &mut self,
        region: usize,
        accesses: &mut dyn Accesses,
        storage: &mut HostStorage,
    ) -> Result<bool, Error> {
        let machine = &mut self.machines[region];
        let start = self.start + region as u64 * self.region_len;
        loop {
            match machine.step()? {
                Step::Idle => match accesses.next(region) {
                    Some(block) => machine.begin_secret(block)?,
                    None => return Ok(true),
                },
                Step::Read(path) if storage.can_read(path.offsets().len(), path.bucket_len()) => {
                    path.offsets()
                        .for_each(|at| storage.read(Medium::Memory, start + at, path.bucket_len()));
                    self.waiting[region] = true;
                    return Ok(true);
                }
                Step::Visit => machine.visit_secret(|block| accesses.visit(region, block))?,
                Step::Write { offset, len } if storage.can_write(len) => {
                    storage.write(Medium::Memory, start + offset, machine.write()?);
                }
                Step::Read(_) | Step::Write { .. } => return Ok(false),
            }
        }
    }
}
