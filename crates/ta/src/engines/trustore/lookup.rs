//! Looks queries up on the device. They join at any time, and are answered a packet at a time.

use circlegame_core::Digest;
use circlegame_oblivious::{Secret, classify};
use circlegame_trustore::{Access, Channel, ObjectId, Operation, Span};

use super::link::DeviceLink;
use crate::Fault;
use crate::boundary::{Need, Placement};
use crate::engines::Lookup;
use crate::engines::oram::{Packing, QueryRing};
use crate::exchange::Exchange;
use crate::records::Records;

pub(super) struct TrustOreLookup {
    pub(super) link: DeviceLink,
    pub(super) channel: Channel,
    /// It has each region's rows, one region after another.
    pub(super) object: ObjectId,
    pub(super) packing: Packing,
    pub(super) ring: QueryRing,
    /// The queries in the last packet.
    pub(super) asked: usize,
    pub(super) memory: usize,
}

impl Lookup for TrustOreLookup {
    fn placement(&self) -> Placement {
        Placement::of(self.memory)
    }

    fn capacity(&self) -> usize {
        self.ring.capacity()
    }

    fn room(&self) -> usize {
        self.ring.room()
    }

    fn admit(&mut self, digests: &[Secret<Digest>]) -> u64 {
        self.ring.admit(digests)
    }

    fn progress(&self) -> u64 {
        self.ring.read[0]
    }

    fn need(&self) -> Need {
        Need::Storage
    }

    /// Takes the rows of the last packet's queries, and asks for those of the next.
    #[inline(never)]
    fn step(&mut self, host: &mut Exchange) -> Result<(), Fault> {
        let Self { link, channel, object, packing, ring, asked, .. } = self;
        let regions = ring.regions();
        // There are two regions or four, so a shift divides by their number.
        let (halvings, region_of) = (regions.ilog2(), |number: usize| number & (regions - 1));
        if link.receive(&mut host.storage)? {
            channel.open(&mut link.packet).map_err(|_| Fault::BadDevice)?;
            for number in 0..*asked * regions {
                let row = link.packet.data(number);
                classify(row);
                ring.read_slots(region_of(number), Secret::slice(row), host.scratch);
            }
            link.packet.wipe();
        }

        let (span, first) = (Span::Element(packing.block_len as usize), ring.read[0]);
        *asked = (span.per_packet() >> halvings).min((ring.admitted - first) as usize);
        if *asked > 0 {
            link.packet.accesses(span, *asked * regions).expect("that many fit in a packet");
            for number in 0..*asked * regions {
                let (query, region) = (first + (number >> halvings) as u64, region_of(number));
                let row = ring.block(query, region).wrapping_add(region as u32 * packing.blocks());
                let position = row.expose("it is sealed below");
                link.packet
                    .set(number, Access { operation: Operation::Read, object: *object, position });
            }
            link.seal_and_send(channel, &mut host.storage);
        }
        Ok(())
    }

    fn take(&mut self, out: &mut Records) {
        self.ring.take(out);
    }
}
