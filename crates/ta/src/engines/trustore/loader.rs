//! Opens a channel, and copies the regions' rows into one object, one region after another.

use alloc::boxed::Box;

use circlegame_oblivious::Secret;
use circlegame_trustore::{
    Access, Channel, DeviceKey, Entropy, Error, Handshake, ObjectId, Operation, Span,
};
use zeroize::Zeroizing;

use super::link::DeviceLink;
use super::lookup::TrustOreLookup;
use crate::boundary::Need;
use crate::engines::oram::{BlockTable, Packing, Preset, QueryRing, RegionCursor};
use crate::engines::{EngineSetup, Loader, Lookup};
use crate::exchange::Exchange;
use crate::{Fault, Tee};

/// A packet, and what a handshake holds until its reply.
const LINK_MEMORY: usize = 32 << 10;

/// Enough for a few full frames. More would only wait.
const RING_BUDGET: usize = 8 << 20;

pub(in crate::engines) fn start(
    setup: &EngineSetup,
    tee: &mut dyn Tee,
) -> Result<Box<dyn Loader>, Fault> {
    let (EngineSetup { engine, layout, kernel, .. }, table) = (*setup, setup.blocked()?);
    let device = setup.device.ok_or(Fault::NoDevice(engine))?;
    let packing = Packing::new(Preset::Row, table.grid().region(), table.grid().depth() as u32);
    let ring_budget = setup.memory.min(RING_BUDGET);
    let memory = LINK_MEMORY + QueryRing::memory(&table, ring_budget);
    setup.check_room(memory + RegionCursor::memory(layout, &packing))?;

    // A power of two, so that nothing divides by it.
    let run_rows = 1 << (Span::MAX_WIDTH.ilog2() - packing.block_len.next_power_of_two().ilog2());
    let rows = table.grid().regions() as u64 * u64::from(packing.blocks());
    let len = ((rows + run_rows - 1) & !(run_rows - 1)) * u64::from(packing.block_len);
    let full = Fault::DeviceFull(len.div_ceil(1 << 10) as u32);
    let rows = RowWriter {
        cursor: RegionCursor::new(layout, &packing, 0)?,
        packing,
        regions: table.grid().regions(),
        region: 0,
        run_rows: run_rows as usize,
        run: 0,
        packed: 0,
    };
    let mut entropy = Zeroizing::new([0; _]);
    tee.fill_random(&mut *entropy)?;
    Ok(Box::new(TrustOreLoader {
        stage: Some(Stage::Unopened(device, entropy)),
        link: DeviceLink::default(),
        rows,
        len: len.try_into().map_err(|_| full)?,
        full,
        ring: QueryRing::new(BlockTable { table, packing, kernel }, ring_budget)?,
        memory,
    }))
}

struct TrustOreLoader {
    /// `None` only within a step.
    stage: Option<Stage>,
    link: DeviceLink,
    rows: RowWriter,
    /// The bytes of the object, and the fault if the device lacks them.
    len: u32,
    full: Fault,
    ring: QueryRing,
    memory: usize,
}

enum Stage {
    Unopened(DeviceKey, Zeroizing<Entropy>),
    Greeting(Handshake),
    Allocating(Channel),
    Writing(Channel, ObjectId),
}

impl Loader for TrustOreLoader {
    fn need(&self) -> Option<Need> {
        match self.stage {
            Some(Stage::Writing(..)) if !self.link.is_waiting => {
                self.rows.cursor.need(&self.rows.packing)
            }
            _ => Some(Need::Storage),
        }
    }

    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        if self.need() == Some(Need::Storage) {
            self.link.receive(&mut host.storage)?;
            self.take_reply(host).map_err(|error| match error {
                Error::NoRoom | Error::Crowded => self.full,
                _ => Fault::BadDevice,
            })?;
        } else {
            host.lend_chunks(|chunk| self.rows.cursor.keep(chunk))?;
        }
        if let Some(Stage::Writing(channel, object)) = &mut self.stage
            && self.rows.fill(&mut self.link, *object)
        {
            self.link.seal_and_send(channel, &mut host.storage);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Lookup>, Fault> {
        let Self { stage: Some(Stage::Writing(channel, object)), link, rows, ring, memory, .. } =
            *self
        else {
            return Err(Fault::OutOfOrder);
        };
        let packing = rows.packing;
        Ok(Box::new(TrustOreLookup { link, channel, object, packing, ring, asked: 0, memory }))
    }
}

impl TrustOreLoader {
    /// Moves on to the next stage. Before the rows, each sends a packet of its own.
    #[inline(always)]
    fn take_reply(&mut self, host: &mut Exchange) -> Result<(), Error> {
        let link = &mut self.link;
        self.stage = Some(match self.stage.take().ok_or(Error::Forged)? {
            Stage::Unopened(device, entropy) => {
                let handshake = Handshake::start(&device, &entropy, &mut link.packet)?;
                link.send(&mut host.storage);
                Stage::Greeting(handshake)
            }
            Stage::Greeting(handshake) => {
                let mut channel = handshake.finish(&mut link.packet)?;
                link.packet.alloc(self.len);
                link.seal_and_send(&mut channel, &mut host.storage);
                Stage::Allocating(channel)
            }
            Stage::Allocating(channel) => {
                channel.open(&mut link.packet)?;
                Stage::Writing(channel, link.packet.object())
            }
            Stage::Writing(channel, object) => {
                channel.open(&mut link.packet)?;
                Stage::Writing(channel, object)
            }
        });
        Ok(())
    }
}

/// Puts the rows into runs, each of which is one write.
struct RowWriter {
    cursor: RegionCursor,
    packing: Packing,
    regions: usize,
    region: usize,
    run_rows: usize,
    /// The run that is being filled, and the rows that it has.
    run: u32,
    packed: usize,
}

impl RowWriter {
    /// Adds the rows that have come to the packet. True once it must be sent.
    #[inline(always)]
    fn fill(&mut self, link: &mut DeviceLink, object: ObjectId) -> bool {
        let (cursor, packing, packet) = (&mut self.cursor, &self.packing, &mut link.packet);
        let row_len = packing.block_len as usize;
        while cursor.block(packing).is_some() {
            if self.packed == 0 {
                let span = Span::Element(self.run_rows * row_len);
                packet.accesses(span, 1).expect("a run fits in a packet");
                packet.set(0, Access { operation: Operation::Write, object, position: self.run });
            }
            let row = &mut packet.data(0)[self.packed * row_len..][..row_len];
            let row = Secret::expose_into(bytemuck::cast_slice_mut(row), "it is sealed or wiped");
            cursor.pack(packing, row);
            self.packed += 1;
            if cursor.is_at_end(packing) && self.region + 1 < self.regions {
                self.region += 1;
                cursor.restart(packing, self.region);
            }
            if self.packed == self.run_rows || cursor.is_at_end(packing) {
                (self.run, self.packed) = (self.run + 1, 0);
                return true;
            }
        }
        false
    }
}
