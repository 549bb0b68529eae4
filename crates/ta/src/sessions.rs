//! The open sessions, and the frames that go out to them.

use alloc::vec::Vec;

use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::FrameType;

use crate::Fault;
use crate::boundary::{SessionId, label_delivery};
use crate::pending::PendingFrame;

/// An id is a count that never repeats, followed by this many bits for the session's slot.
const SLOT_BITS: u32 = 24;

type Slot = Option<(SessionId, Channel)>;

/// All its memory is reserved at the start. Keys then stay put and are wiped where they lie, and
/// sessions cannot fragment a small heap.
pub(crate) struct Sessions {
    slots: Vec<Slot>,
    vacant: Vec<u32>,
    limit: usize,
    opened: u64,
}

impl Sessions {
    /// The bytes that each session takes.
    pub(crate) const COST: usize = size_of::<Slot>() + size_of::<u32>();

    pub(crate) fn new(limit: usize) -> Result<Self, Fault> {
        let (mut slots, mut vacant, limit) = (Vec::new(), Vec::new(), limit.min(1 << SLOT_BITS));
        let reserved = slots.try_reserve_exact(limit).and(vacant.try_reserve_exact(limit));
        reserved.map_err(|_| Fault::OutOfMemory)?;
        Ok(Self { slots, vacant, limit, opened: 0 })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.vacant.is_empty() && self.slots.len() == self.limit
            || self.opened == u64::MAX >> SLOT_BITS
    }

    /// Opens a session, for which there is room.
    pub(crate) fn open(&mut self, channel: Channel) -> SessionId {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.opened += 1;
        let session = SessionId(self.opened << SLOT_BITS | u64::from(slot));
        self.slots[slot as usize] = Some((session, channel));
        session
    }

    pub(crate) fn close(&mut self, session: SessionId) -> Result<(), Fault> {
        self.channel(session)?;
        self.slots[slot(session)] = None;
        self.vacant.push(slot(session) as u32);
        Ok(())
    }

    pub(crate) fn channel(&mut self, session: SessionId) -> Result<&mut Channel, Fault> {
        match self.slots.get_mut(slot(session)) {
            Some(Some((id, channel))) if *id == session => Ok(channel),
            _ => Err(Fault::UnknownSession),
        }
    }

    /// Seals the reply to a request, unless its session has closed.
    pub(crate) fn deliver(
        &mut self,
        frame: PendingFrame,
        kind: FrameType,
        parts: &[&[u8]],
        reply: &mut Vec<u8>,
    ) {
        if let Ok(channel) = self.channel(frame.session) {
            let len = Channel::frame_len(parts.iter().map(|part| part.len()).sum());
            label_delivery(reply, frame.session, len);
            channel.seal(kind, frame.request, frame.count as u16, parts.iter().copied(), reply);
        }
    }
}

fn slot(session: SessionId) -> usize {
    (session.0 % (1 << SLOT_BITS)) as usize
}
